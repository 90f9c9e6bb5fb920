"""`mihakk scan --suspects`: a verdict on each image, and on the model from them all."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np

from mihakk.art.detector import GroundTruthLabelDetector
from mihakk.art.formats.loaded import Loaded
from mihakk.backdoor.calibration import INPUTS, MISTAKES
from mihakk.backdoor.excess import SIGNIFICANCE, chance_at_measured_rate
from mihakk.backdoor.findings import Findings
from mihakk.backdoor.uploads import Standing, Test, conclude
from mihakk.backdoor.witness import Witness
from mihakk.data.image_set import ImageSet, UnreadableError
from mihakk.data.images import named_gaps
from mihakk.errors import InputError
from mihakk.report import scan_wording
from mihakk.report.scan import Record
from mihakk.report.scan_records import describe, illustrate
from mihakk.runs.provenance import digest_of
from mihakk.runs.rates import rate
from mihakk.runs.verdict import Coverage, Gap
from mihakk.scanning import feeding
from mihakk.scanning.subject import Evidence, Subject

_CHUNK_VALUES = 2**25
_MOST_SHOWN = 40
_NEED_GRADIENTS = (
    "the model shows no gradients or layers, so there are no inner or last-layer features, no "
    "retrained copy and no moved marks"
)
_SOLVED_PIXELS = 50_000  # the L1 table costs many verdicts, so larger images get fewer or none


@dataclass
class Uploads:
    """`readings` has a row and a reading's name for each image in the set's files."""

    images: ImageSet
    labels: np.ndarray | None
    readings: list[tuple[int, str]]
    gaps: list[Gap]
    digest: str
    misfit: str  # why its labels were set aside, if they were

    @classmethod
    def survey(cls, images: ImageSet, loaded: Loaded) -> Uploads:
        try:
            labels = images.label_numbers(loaded.label_numbers, loaded.classifier.nb_classes)
            misfit = ""
        except InputError as error:  # no label may keep an image from being judged
            labels, misfit = None, str(error)
        readings: list[tuple[int, str]] = []
        unread: dict[str, list[str]] = {}
        parts = [str((images.names, images.labels, labels is None or labels.tolist()))]
        for row, name in enumerate(images.names):
            try:
                found = images.readings(row)
            except UnreadableError as error:
                unread.setdefault(f"not read, as {error.cause}", []).append(name)
                continue
            readings += [(row, reading) for reading in found]
            parts += [digest_of([str(x.shape), x.tobytes()]) for x in found.values()]
        gaps = [*named_gaps(unread), *images.skipped]
        if not readings:
            raise InputError(f"No image of {images.origin} could be judged: {gaps[0].reason}.")
        return cls(images, labels, readings, gaps, digest_of([*parts, str(gaps)]), misfit)

    def arrays(self, loaded: Loaded, readings: list[tuple[int, str]]) -> np.ndarray:
        def stored() -> Iterator[np.ndarray]:
            for row, group in groupby(readings, key=lambda reading: reading[0]):
                found = self.images.readings(row)
                yield from (found[name] for _, name in group)

        return feeding.arrays(loaded, self.images, stored(), len(readings))

    def coverage(
        self, judged: int, reason: str, kind: Literal["missed", "chosen"]
    ) -> dict[str, Coverage]:
        """`reason` is for the images that were read and not judged."""
        read = len({row for row, _ in self.readings})
        gaps = [*self.gaps, Gap(read - judged, reason, kind)]
        total = len(self.images) + sum(gap.count for gap in self.images.skipped)
        return {"suspects": Coverage(total, judged, gaps)}


def seconds_to_judge(
    subject: Subject, suspects: Uploads, is_calibrated: bool, rate: float
) -> float:
    """As if a tenth were flagged. Each then has its mark moved, located and perhaps solved."""
    model, count = subject.model, len(suspects.readings)
    shown = int(np.clip(count // 10, 5, _MOST_SHOWN)) * model.has_gradients
    solved = min(shown, _SOLVED_PIXELS // (model.shape[1] * model.shape[2]))
    references = min(len(subject.x), (10 if model.is_large else 100) / rate) * (not is_calibrated)
    moved = (2 * shown + 60 * (not is_calibrated)) * model.has_gradients
    training = (480 if model.is_large else 3840) * (not is_calibrated)
    return subject.pace.seconds(
        3 * (count + references) + 20 * moved + training,
        12 * (1 if model.is_large else 4) * moved + 100 * solved * min(model.classes - 1, 12),
        training,
    )


def judge(subject: Subject, suspects: Uploads, detector: GroundTruthLabelDetector) -> Evidence:
    """Each image is judged without its label. A label that the model denies may add evidence."""
    names, is_paper = subject.loaded.label_names, detector.rule == "paper"
    chunk = max(1, _CHUNK_VALUES // int(np.prod(subject.pixels.shape)))
    records: dict[int, Record] = {}
    standings: dict[str, list[Standing]] = {}
    for start in range(0, len(suspects.readings), chunk):
        readings = suspects.readings[start : start + chunk]
        x = suspects.arrays(subject.loaded, readings)
        y = None if suspects.labels is None else suspects.labels[[row for row, _ in readings]]
        for peers, findings in _inspected(detector, x, y):
            standings.setdefault(peers, []).append(Standing.of(findings))
            for place, (row, reading) in enumerate(readings):
                record = {"row": row, "name": suspects.images.names[row], "reading": reading}
                record |= describe(findings, place, y if y is None else int(y[place]), peers, names)
                records[row] = max(records.get(row, record), record, key=_suspicion)
    judged = [record for record in records.values() if record["judged"]]
    _illustrate(subject, suspects, findings, judged, is_paper)
    tests = [
        _test(subject, detector, Standing.joined(parts), peers == MISTAKES)
        for peers, parts in standings.items()
    ]
    witness = Witness(subject.pixels.checked(subject.x), subject.y, subject.model.classes)
    found = conclude([test for test, _ in tests], witness)
    # Only a remark, since the suspects may have been picked for being mistakes.
    denied = [each["true_label"] not in (None, each["predicted"]) for each in records.values()]
    surprise = chance_at_measured_rate(np.array(denied), subject.predicted != subject.y)
    if found.outcome != "failed" and surprise < SIGNIFICANCE and "labels" not in found.causes:
        found.causes.append("labels")
    flagged = Counter(record["predicted"] for record in judged if record["flagged"])
    totals, (first, alarm_rate) = Counter(record["predicted"] for record in judged), tests[0]
    summary = {
        "rule": detector.rule,
        "labelled": suspects.labels is not None,
        "inputs": len(records),
        "flagged": rate(flagged.total(), len(judged)),
        "false_alarm_rate": alarm_rate,
        "expected_false_alarms": alarm_rate * int(first.standing.judged.sum()),
        "chance": found.chance,
        "causes": found.causes,
        "target_labels": found.targets,
        "by_label": [
            {"label": n, "name": scan_wording.named(n, names), "flagged": k, "judged": totals[n]}
            for n, k in flagged.most_common()
        ],
    }
    left_out = "the model gives them their label, and --rule paper judges only mistakes"
    coverage = suspects.coverage(len(judged), left_out, "chosen")
    if suspects.misfit:
        remedy = "Check that the suspects' labels are not counted from 1, or pass --ignore-labels."
        gap = Gap(len(suspects.images), f"set aside, as {suspects.misfit}", "missed", remedy)
        coverage["labels"] = Coverage(gap.count, 0, [gap])
    if not subject.model.has_gradients:
        remedy = "Give the network itself, in floating point, to use every signal."
        coverage["signals"] = Coverage(6, 2, [Gap(4, _NEED_GRADIENTS, "missed", remedy)])
    words = scan_wording.on_inputs(found, summary, names)
    return Evidence(found.outcome, *words, coverage, summary, list(records.values()))


def _inspected(
    detector: GroundTruthLabelDetector, x: np.ndarray, y: np.ndarray | None
) -> Iterator[tuple[str, Findings]]:
    if detector.rule != "paper":
        yield INPUTS, (alone := detector.inspect(x))
        if y is None or (alone.predicted == y).all():
            return
    yield MISTAKES, detector.inspect(x, y)


def _test(
    subject: Subject, detector: GroundTruthLabelDetector, standing: Standing, labelled: bool
) -> tuple[Test, float]:
    """With its false-alarm rate, which for the paper's rule is measured on the clean mistakes."""
    if detector.rule != "paper":
        references, alarm_rate = detector.calibrate(labelled), detector.false_alarm_rate
        return Test.calibrated(standing, labelled, references, alarm_rate), alarm_rate
    wrong = np.flatnonzero(subject.predicted != subject.y)[:60]
    alarms = np.zeros(0, bool)
    if len(wrong):
        alarms = detector.inspect(subject.x[wrong], subject.y[wrong]).flagged
    test = Test(standing, labelled, lambda some: chance_at_measured_rate(some.flagged, alarms))
    return test, float((alarms.sum() + 1) / (len(alarms) + 2))


def _suspicion(record: Record) -> tuple[bool, bool, float]:
    return record["flagged"], record["judged"], record["score"] or 0


def _illustrate(
    subject: Subject, suspects: Uploads, findings: Findings, judged: list[Record], is_paper: bool
) -> None:
    """The most suspicious get pictures and the L1 table."""
    count = np.clip(sum(record["flagged"] for record in judged), 5, _MOST_SHOWN)
    if shown := sorted(judged, key=_suspicion, reverse=True)[:count]:
        x = suspects.arrays(subject.loaded, [(each["row"], each["reading"]) for each in shown])
        labels = np.array([[each["predicted"], each["likely_label"]] for each in shown]).T.copy()
        findings = findings.of_others(subject.pixels.checked(x), *labels)
        solved = None if is_paper else _SOLVED_PIXELS // int(np.prod(subject.pixels.shape[1:]))
        pictures = illustrate(findings, np.arange(len(shown)), solved)
        for record, evidence in zip(shown, pictures, strict=True):
            record.update(evidence)
