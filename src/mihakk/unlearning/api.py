"""Unlearning, as one call."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from mihakk.art.bridge import model_of, require_gradients, trainable_copy
from mihakk.backdoor.model import with_autograd
from mihakk.backdoor.unlearning_plan import Plan, seconds_to_unlearn
from mihakk.errors import InputError, blamed_on_model
from mihakk.report.page import job_page
from mihakk.runs import checkpoint
from mihakk.runs.folder import PROGRESS, REPORT, RESULTS, SUMMARY, RunFolder
from mihakk.runs.provenance import Source, digest_of, provenance
from mihakk.runs.verdict import Coverage, Finished, Gap, decide
from mihakk.scanning import feeding
from mihakk.scanning.api import label_list, scan
from mihakk.scanning.found_triggers import TRIGGERS, load_triggers
from mihakk.scanning.options import ModelOptions
from mihakk.scanning.search import scope_of
from mihakk.scanning.subject import Evidence, Subject, name_of
from mihakk.unlearning import findings
from mihakk.unlearning.sources import read_leads

FORMAT_VERSION = 1
_FIRST_SCAN, _FRESH_SCAN = "scan-before", "scan-after"
_MOST_KEPT_BACK = 1000


@with_autograd
def unlearn(
    model: Any,
    clean: Any,
    flagged: Any = None,
    *,
    out: str | PathLike[str],
    labels: Iterable[int] | None = None,
    progress: bool = False,
    **model_options: Any,
) -> Finished:
    """Save a copy of a model without its backdoor in `out`, as `mihakk unlearn` does.

    `model` may also be an ART classifier, `clean` a pair `(x, y)`, and `flagged` an array.
    """
    options, path, labels = (
        ModelOptions(**model_options),
        Path(out).expanduser(),
        label_list(labels),
    )
    folder = RunFolder(path, "unlearn", FORMAT_VERSION, ("[!.]*",))
    folder.check()
    for source in clean, flagged:
        folder.require_outside(source)
    if isinstance(model, str | PathLike):
        given = Path(model).expanduser().resolve()
        if path.resolve() == (given if given.is_dir() else given.parent):
            raise InputError(
                f"{path} holds the model, which is never overwritten. Choose another --out."
            )
    trusted = options.read(clean, "clean images")
    loaded = options.load(model, trusted)
    require_gradients(loaded.classifier)
    if loaded.file_name in (RESULTS, SUMMARY, REPORT, PROGRESS, folder.record_name):
        raise InputError(f"Rename {model}, as a result file has that name.")
    x, y = feeding.clean_arrays(loaded, trusted, options)
    subject = Subject(loaded, x, y, x[:0], progress)
    leads, scope = read_leads(flagged, subject), scope_of(subject, labels, None)
    data = {"clean": Source(name=trusted.origin, digest=digest_of([x, y]))}
    data |= {"flagged": leads.source} if leads.source else {}
    settings = options.settings | {"labels": labels}
    identity: dict[str, Any] = {"flagged": None} | {
        role: source["digest"] for role, source in data.items()
    }
    identity |= subject.identity | {"settings": settings}

    def scanned(model: Any, out: Path) -> Finished:
        return scan(model, clean, out=out, labels=labels, progress=progress, **asdict(options))

    with ExitStack() as stack:
        stack.enter_context(folder.claimed_by(identity, {"model_answers": subject.answered}))
        if (path / SUMMARY).exists():
            return Finished(folder.read(SUMMARY), list(folder.results()))

        stack.enter_context(checkpoint.kept_in(path / PROGRESS))
        checks = subject.begin(
            lambda: (
                (1 if leads.source else 2) * scope.seconds(subject.model, subject.pace)
                + seconds_to_unlearn(subject.pace)
            )
        )
        is_sound = all(check.holds is not False for check in checks)
        found = _nothing_done("")
        if is_sound and not leads.source:
            first = scanned(model, out=path / _FIRST_SCAN)
            found = _nothing_done(first.verdict.sentence)
            if (path / _FIRST_SCAN / TRIGGERS).exists():
                leads.triggers = load_triggers(path / _FIRST_SCAN / TRIGGERS)
        if is_sound and (len(leads.flagged) or leads.triggers):
            images = subject.pixels.checked(x)
            marked = subject.pixels.to_unit(leads.flagged)
            kept_back = max(1, min(_MOST_KEPT_BACK, len(x) // 5))
            plan = Plan(
                subject.model, images, torch.from_numpy(y), marked, leads.triggers, kept_back
            )
            if "saved" not in folder.record:
                _train_and_save(plan, subject, folder)
            # Read back, so that the verdict is on what users will load.
            saved = loaded.reopened(path / loaded.file_name)
            fresh = scanned(saved, out=path / _FRESH_SCAN)
            cured = model_of(options.load(saved, trusted).classifier, subject.pixels)
            found = findings.evidence(plan, cured, fresh, loaded.label_names)
            found.coverage.update(leads.coverage)
            found.summary["cleaned_model"] = loaded.file_name or "."
            data["cleaned model"] = fresh.verdict.provenance["model"] | {
                "name": str(path / loaded.file_name)
            }
        about = provenance(Source(name=name_of(model), digest=subject.digest), data, settings)
        verdict = decide(
            found.outcome, found.statement, found.advice, found.coverage, checks, about
        )
        summary = {"format_version": FORMAT_VERSION, **verdict.to_json(), **found.summary}
        folder.write_results(found.records)
        folder.finish(summary, job_page("unlearning.html", summary))
        return Finished(folder.read(SUMMARY), found.records)


def _nothing_done(scan_verdict: str) -> Evidence:
    coverage = {"models": Coverage(1, 0, [Gap(1, "not retrained, and no copy was saved")])}
    statement = f"There is no trigger to unlearn. The model was scanned. {scan_verdict}"
    advice = ["If you know of images that bear a trigger, give them as --flagged."]
    return Evidence("inconclusive", statement, advice, coverage, {"cleaned_model": None})


def _train_and_save(plan: Plan, subject: Subject, folder: RunFolder) -> None:
    student, finished = trainable_copy(subject.loaded.classifier, subject.pixels, verbose=False)
    plan.train(student)
    with folder.saving_model() as partial, blamed_on_model("as its copy was saved"):
        subject.loaded.write(finished(), partial)
    folder.note(saved=True)
