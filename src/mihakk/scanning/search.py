"""`mihakk scan` without suspects: search the model itself."""

from pathlib import Path

import torch

from mihakk.backdoor.scanning import scan
from mihakk.backdoor.scanning.clean import FEWEST_IMAGES
from mihakk.backdoor.scanning.scope import MOST_CLASSES_PAIRED, MOST_SOURCES, Scope
from mihakk.report import scan_wording
from mihakk.report.scan_records import describe_trigger, illustrate_trigger
from mihakk.runs.progress import duration
from mihakk.runs.verdict import Coverage, Gap
from mihakk.scanning.found_triggers import save_triggers
from mihakk.scanning.subject import Evidence, Subject

_MOST_SHOWN, _ORDINARY_SHOWN = 20, 3


def scope_of(subject: Subject, labels: list[int] | None, minutes: float | None) -> Scope:
    model = subject.model
    if minutes is None:
        return Scope.usual(model, labels)
    left = 60 * minutes - subject.pace.seconds(2 * len(subject.x))
    return Scope.whole(model, labels).within(left, model, subject.pace)


def nothing_searched(classes: int, reason: str, remedy: str = "") -> Evidence:
    coverage = {"target labels": Coverage(classes, 0, [Gap(classes, reason, remedy=remedy)])}
    summary = {"doubtful_labels": [], "labels_searched": [], "source_specific": False}
    return Evidence("inconclusive", "No label was searched.", [], coverage, summary)


def search(subject: Subject, labels: list[int] | None, scope: Scope, triggers: Path) -> Evidence:
    """What it finds is saved in `triggers`."""
    loaded, x, y, model = subject.loaded, subject.x, subject.y, subject.model
    classes, whole = model.classes, Scope.whole(model, labels)
    if not scope.targets:
        least = duration(whole.least().seconds(model, subject.pace))
        remedy = f"Raise --time-limit: the smallest search takes {least}."
        return nothing_searched(classes, "not searched within --time-limit", remedy)
    result = scan(model, subject.pixels.checked(x), torch.from_numpy(y), labels, scope)
    if found := result.triggers or result.doubtful_triggers:
        save_triggers(triggers, found)
    named = result.suspect_labels + result.doubtful_labels
    ordinary = [each for each in result.candidates if each.target not in named]
    shown = (result.triggers + result.doubtful_triggers + ordinary[:_ORDINARY_SHOWN])[:_MOST_SHOWN]
    records = [
        describe_trigger(trigger, loaded.label_names)
        | (illustrate_trigger(trigger, x, y) if trigger in shown else {})
        for trigger in result.candidates
    ]
    targets, sources = len(result.labels_searched), len(result.sources_searched)
    reason = "not in --labels, and at most solved for comparison"
    wanted, longer = len(labels or range(classes)), "Give a long --time-limit, to search more."
    screened = "only screened, and less likely than those searched"
    left_out = [
        Gap(classes - wanted, reason, "chosen"),
        Gap(wanted - targets, screened, remedy=longer),
    ]
    unsearched = _unsearched(classes, sources, labels)
    if scope.sources < whole.sources:
        unsearched = Gap(classes - sources, "not searched alone within --time-limit", remedy=longer)
    coverage = {
        "target labels": Coverage(classes, targets, left_out),
        "source classes": Coverage(classes, sources, [unsearched]),
    }
    summary = {
        "target_labels": result.suspect_labels,
        "doubtful_labels": result.doubtful_labels,
        "labels_searched": result.labels_searched,
        "source_specific": result.source_specific,
    }
    words = scan_wording.on_model(result, loaded.label_names)
    return Evidence(result.outcome, *words, coverage, summary, records)


def _unsearched(classes: int, searched: int, labels: list[int] | None) -> Gap:
    if classes > MOST_CLASSES_PAIRED and labels is None:
        why = f"past {MOST_CLASSES_PAIRED} classes that is slow, and done only on request"
        remedy = (
            f"Name the targets that matter with --labels, or all with --labels 0-{classes - 1}."
        )
    else:
        why = f"that takes {FEWEST_IMAGES} clean images of it that the model gets right"
        remedy = "Give more clean images of every class."
    if searched == MOST_SOURCES or (classes > MOST_SOURCES and labels is None):
        why = f"that is done for {MOST_SOURCES} at most, and only with --labels"
        remedy = "Give recent inputs as --suspects, which are judged whatever their class."
    reason = f"not searched for a backdoor that works on that class alone, as {why}"
    return Gap(classes - searched, reason, "missed", remedy)
