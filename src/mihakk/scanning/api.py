"""The scan, as one call."""

import math
import operator
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from numbers import Real
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mihakk.art.bridge import require_gradients
from mihakk.art.detector import GroundTruthLabelDetector
from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import with_autograd
from mihakk.backdoor.scanning.scope import Scope
from mihakk.errors import InputError
from mihakk.report.scan import page
from mihakk.runs import checkpoint
from mihakk.runs.folder import PROGRESS, REPORT, RESULTS, SUMMARY, RunFolder
from mihakk.runs.provenance import Source, digest_of, provenance
from mihakk.runs.rates import rate
from mihakk.runs.verdict import Finished, decide
from mihakk.scanning import feeding
from mihakk.scanning.found_triggers import TRIGGERS
from mihakk.scanning.options import ModelOptions
from mihakk.scanning.search import nothing_searched, scope_of, search
from mihakk.scanning.subject import Evidence, Subject, name_of
from mihakk.scanning.uploads import Uploads, judge, seconds_to_judge

FORMAT_VERSION = 1
_ROLES = ("clean", "suspects", "calibration")


@with_autograd
def scan(
    model: Any,
    clean: Any,
    suspects: Any = None,
    *,
    out: str | PathLike[str] | None = None,
    false_alarm_rate: float = 0.05,
    calibration: str | PathLike[str] | None = None,
    rule: str = "calibrated",
    labels: Iterable[int] | None = None,
    ignore_labels: bool = False,
    time_limit: float | None = None,
    progress: bool = False,
    **model_options: Any,
) -> Finished:
    """Judge `suspects` or, without them, search the model, as `mihakk scan` does.

    `model` may also be an ART classifier, `clean` a pair `(x, y)`, and `suspects` either `x` or
    `(x, y)`. With `out`, the results are written there, and a stopped run goes on from them.
    """
    options = ModelOptions(**model_options)
    settings = options.settings | _settings(suspects, false_alarm_rate, rule, labels, ignore_labels)
    if time_limit is not None:
        if suspects is not None or not (isinstance(time_limit, Real) and 0 < time_limit < math.inf):
            raise InputError("--time-limit is a number of minutes, for searching the model.")
        settings["time_limit"] = time_limit
    if calibration is not None and suspects is None:
        raise InputError("A calibration is for judging suspects, and there are none.")
    with ExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory()) if out is None else out).expanduser()
        folder = RunFolder(
            path, "scan", FORMAT_VERSION, (RESULTS, SUMMARY, REPORT, PROGRESS, TRIGGERS)
        )
        folder.check()
        file = None if calibration is None else Path(calibration).expanduser()
        stored = _loaded_calibration(file, folder)
        few = bool(stored) and rule != "paper"
        subject, uploads, data = _read(
            model, clean, suspects, options, ignore_labels, few, progress
        )
        if stored:
            data["calibration"] = stored
        name, loaded, pixels = name_of(model), subject.loaded, subject.pixels
        if uploads is None:
            require_gradients(loaded.classifier)
        identity: dict[str, Any] = dict.fromkeys(_ROLES) | {
            role: source["digest"] for role, source in data.items()
        }
        identity |= subject.identity | {"settings": settings}
        stack.enter_context(folder.claimed_by(identity, {"model_answers": subject.answered}))
        if all((path / output).exists() for output in (RESULTS, SUMMARY, REPORT)):
            return Finished(folder.read(SUMMARY), list(folder.results()))

        stack.enter_context(checkpoint.kept_in(path / PROGRESS))
        if uploads is None:
            # The pace varies, and a resumed run must search what it began to.
            scope = Scope(
                *folder.record.get("scope") or scope_of(subject, settings["labels"], time_limit)
            )
            folder.note(scope=scope)
            checks = subject.begin(lambda: scope.seconds(subject.model, subject.pace))
        else:
            folder.note_source(suspects)
            checks = subject.begin(
                partial(seconds_to_judge, subject, uploads, few, false_alarm_rate)
            )
        if any(check.holds is False for check in checks):
            found = _unjudged(subject, uploads, settings)
        elif uploads is None:
            found = search(subject, settings["labels"], scope, path / TRIGGERS)
        else:
            detector = GroundTruthLabelDetector(
                loaded.classifier,
                clean=None if stored else (subject.x, subject.y),
                calibration=file if stored else None,
                false_alarm_rate=false_alarm_rate,
                rule=rule,
                verbose=progress,
            )
            if file and not file.exists():
                folder.note(made_calibration=None)
                detector.save_calibration(file)
                folder.note(made_calibration=digest_of([file.read_bytes()]))
            found = judge(subject, uploads, detector)
        if found.records:
            checks = subject.checked_again(checks)
        about = provenance(Source(name=name, digest=subject.digest), data, settings)
        verdict = decide(
            found.outcome, found.statement, found.advice, found.coverage, checks, about
        )
        summary = {
            "format_version": FORMAT_VERSION,
            "job": "model" if uploads is None else "inputs",
            **verdict.to_json(),
            "backdoor_found": verdict.outcome == "failed",
            "inconclusive": verdict.outcome == "inconclusive",
            "model": name,
            "input_range": [float(pixels.low.min()), float(pixels.high.max())],
            "clean_accuracy": rate((subject.predicted == subject.y).sum(), len(subject.y)),
            **{role: source["name"] for role, source in data.items()},
            **found.summary,
        }
        if verdict.outcome != "failed":
            summary["target_labels"] = []
        folder.write_results(found.records)
        folder.finish(summary, page(summary, found.records))
        return Finished(folder.read(SUMMARY), found.records)


def label_list(labels: Iterable[int] | None) -> list[int] | None:
    try:
        return None if labels is None else sorted(set(map(operator.index, labels)))
    except TypeError as error:
        raise InputError(f"Give labels as a list of class numbers: {error}.") from error


def _settings(
    suspects: Any, alarm_rate: Any, rule: str, labels: Any, ignore_labels: bool
) -> dict[str, Any]:
    if not (isinstance(alarm_rate, Real) and 0 < float(alarm_rate) < 1):
        raise InputError(f"The false-alarm rate is {alarm_rate!r}; give a share such as 0.05.")
    if rule not in ("calibrated", "paper"):
        raise InputError(f'rule is {rule!r}; use "calibrated" or "paper".')
    if suspects is None:
        if (alarm_rate, rule, ignore_labels) != (0.05, "calibrated", False):
            raise InputError("A false-alarm rate, a rule and ignore_labels are for suspects only.")
        return {"labels": label_list(labels)}
    if labels is not None:
        raise InputError("--labels is for searching the model, so leave out --suspects.")
    judging = {"false_alarm_rate": float(alarm_rate), "rule": rule}
    return {**judging, "ignore_labels": bool(ignore_labels)}


def _loaded_calibration(file: Path | None, folder: RunFolder) -> Source | None:
    """One that this very run saved is its output, and not part of what it was given."""
    if file is None or not file.exists():
        return None
    digest = digest_of([file.read_bytes()])
    is_own = folder.record.get("made_calibration", "") in (None, digest)
    return None if is_own else Source(name=str(file), digest=digest)


def _read(
    model: Any,
    clean: Any,
    suspects: Any,
    options: ModelOptions,
    ignore_labels: bool,
    few: bool,
    progress: bool,
) -> tuple[Subject, Uploads | None, dict[str, Source]]:
    trusted = options.read(clean, "clean images")
    if suspects is not None:
        suspects = options.read(suspects, "suspects", not ignore_labels)
    loaded = options.load(model, trusted)
    x, y = feeding.clean_arrays(loaded, trusted, options, few)
    data = {"clean": Source(name=trusted.origin, digest=digest_of([x, y]))}
    subject = Subject(loaded, x, y, x[:0], progress)
    if suspects is None:
        return subject, None, data
    uploads = Uploads.survey(suspects, loaded)
    places = shuffled(len(uploads.readings))[: subject.probe_count].sort().values
    subject.suspects = uploads.arrays(loaded, [uploads.readings[place] for place in places])
    data["suspects"] = Source(name=suspects.origin, digest=uploads.digest)
    return subject, uploads, data


def _unjudged(subject: Subject, uploads: Uploads | None, settings: dict[str, Any]) -> Evidence:
    reason, classes = "not judged, as a check failed", subject.model.classes
    if uploads is None:
        return nothing_searched(classes, reason)
    summary: dict[str, Any] = {name: settings[name] for name in ("rule", "false_alarm_rate")}
    summary |= {"labelled": uploads.labels is not None, "inputs": 0, "by_label": []}
    summary |= {"flagged": rate(0, 0), "expected_false_alarms": 0, "chance": 1, "causes": []}
    return Evidence("inconclusive", "", [], uploads.coverage(0, reason, "missed"), summary)
