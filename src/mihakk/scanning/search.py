"""`mihakk scan` without suspects: search the model itself."""

from mihakk.art.scanner import NeuralCleanseScanner
from mihakk.backdoor.scanning import MOST_CLASSES_PAIRED, MOST_SOURCES
from mihakk.backdoor.scanning.clean import FEWEST_IMAGES
from mihakk.report import scan_wording
from mihakk.report.scan_records import describe_trigger, illustrate_trigger
from mihakk.runs.verdict import Coverage, Gap
from mihakk.scanning.subject import Evidence, Subject

_MOST_SHOWN, _ORDINARY_SHOWN = 20, 3


def search(subject: Subject, labels: list[int] | None) -> Evidence:
    loaded, x, y, classes = subject.loaded, subject.x, subject.y, subject.model.classes
    result = NeuralCleanseScanner(loaded.classifier, verbose=subject.progress).scan(x, y, labels)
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
    left_out = Gap(classes - targets, reason, "chosen")
    coverage = {
        "target labels": Coverage(classes, targets, [left_out]),
        "source classes": Coverage(classes, sources, [_unsearched(classes, sources, labels)]),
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
