"""`mihakk scan --suspects`: a verdict on each input, and on the model from them all."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from mihakk.art.detector import GroundTruthLabelDetector
from mihakk.backdoor import excess
from mihakk.backdoor.findings import Findings
from mihakk.report import scan_wording
from mihakk.report.scan import Record
from mihakk.report.scan_records import describe, illustrate
from mihakk.runs.rates import rate

_CHUNK_VALUES = 2**25
_MOST_SHOWN = 40
_SOLVED_PIXELS = 50_000  # the L1 table costs many verdicts, so larger images get fewer or none


def judge(
    detector: GroundTruthLabelDetector,
    read: Callable[[Sequence[int]], np.ndarray],
    names: Sequence[str],
    labels: np.ndarray | None,
    label_names: dict[int, str],
) -> list[Record]:
    """A record an input. The most suspicious also get pictures and the L1 table."""

    def inspect(rows: Sequence[int]) -> Findings:
        return detector.inspect(read(rows), None if labels is None else labels[list(rows)])

    shape = sorted(detector.classifier.input_shape)
    chunk = max(1, _CHUNK_VALUES // int(np.prod(shape)))
    records = []
    for start in range(0, len(names), chunk):
        rows = range(start, min(start + chunk, len(names)))
        findings = inspect(rows)
        for place, row in enumerate(rows):
            verdict = describe(findings, place, labels is not None, label_names)
            records.append({"row": row, "name": names[row], **verdict})
    judged = [record for record in records if record["judged"]]
    judged.sort(key=lambda record: -(record["score"] or 0))
    flagged = sum(record["flagged"] for record in judged)
    if shown := judged[: np.clip(flagged, 5, _MOST_SHOWN)]:
        places = np.array([record["row"] for record in shown])
        if len(names) > chunk:  # only the last chunk's findings are still at hand
            findings, places = inspect(places.tolist()), np.arange(len(shown))
        solved = None if detector.rule == "paper" else _SOLVED_PIXELS // (shape[-1] * shape[-2])
        evidence = illustrate(findings, places, solved)
        for record, pictures in zip(shown, evidence, strict=True):
            record.update(pictures)
    return records


def sum_up(
    detector: GroundTruthLabelDetector,
    records: list[Record],
    honest: tuple[np.ndarray, np.ndarray],
    names: dict[int, str],
) -> Record:
    """`honest` are clean images that the model gets wrong, to try the paper's rule on."""
    judged = [record for record in records if record["judged"]]
    labelled = records[0]["true_label"] is not None
    flagged = np.array([record["flagged"] for record in judged], bool)
    drift = False
    if detector.rule == "paper":
        alarms = detector.inspect(*honest).flagged if len(honest[0]) else np.zeros(0, bool)
        alarm_rate = float((alarms.sum() + 1) / (len(alarms) + 2))
        chance = excess.chance_at_measured_rate(flagged, alarms)
    else:
        alarm_rate = detector.false_alarm_rate
        p_values = np.array([record["p_value"] for record in judged])
        predicted = np.array([record["predicted"] for record in judged], int)
        scale = detector.calibrate(labelled), alarm_rate
        chance = excess.chance_of_as_many(p_values, *scale)
        drift = excess.looks_like_drift(p_values, predicted, *scale, detector.classifier.nb_classes)
    totals = Counter(record["predicted"] for record in judged)
    counts = Counter(record["predicted"] for record in judged if record["flagged"]).most_common()
    found = bool(chance < excess.SIGNIFICANCE) and not drift
    summary: Record = {
        "job": "inputs",
        "rule": detector.rule,
        "labelled": labelled,
        "inputs": len(records),
        "flagged": rate(int(flagged.sum()), len(judged)),
        "false_alarm_rate": alarm_rate,
        "expected_false_alarms": alarm_rate * len(judged),
        "chance": chance,
        "backdoor_found": found,
        "inconclusive": not found and bool(chance < excess.DOUBT or not judged),
        "target_labels": _targets(judged) if found else [],
        "by_label": [
            {"label": n, "name": scan_wording.named(n, names), "flagged": k, "judged": totals[n]}
            for n, k in counts
        ],
    }
    return summary | {"verdict": scan_wording.on_inputs(summary, names)}


def _targets(judged: list[Record]) -> list[int]:
    """False alarms barely pass the threshold, so only the lowest p-values are counted."""
    flagged = [record for record in judged if record["flagged"]]
    flagged.sort(key=lambda record: -record["score"])
    clearest = flagged[0]["p_value"]
    clear = [r for r in flagged if r["p_value"] == clearest] if clearest else flagged
    counts = Counter(record["predicted"] for record in clear).most_common()
    return [label for label, count in counts if count > counts[0][1] / 4]
