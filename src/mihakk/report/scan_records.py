"""Findings on inputs, as the records of results.jsonl."""

import numpy as np

from mihakk.backdoor.findings import Findings
from mihakk.backdoor.signals import MEANINGS
from mihakk.report import scan_pictures, scan_wording
from mihakk.report.scan import Record


def describe(findings: Findings, row: int, labelled: bool, names: dict[int, str]) -> Record:
    signals = {name: float(values[row]) for name, values in findings.signals.items()}
    predicted, likely = int(findings.predicted[row]), int(findings.true_label[row])
    record = {
        "predicted": predicted,
        "true_label": likely if labelled else None,
        "likely_label": likely,
        "judged": predicted != likely,
        "flagged": bool(findings.flagged[row]),
        "score": _number(findings.score[row]),
        "p_value": _number(findings.p_value[row]),
        "signals": signals,
    }
    reason = MEANINGS[max(signals, key=signals.__getitem__)] if signals else None
    return record | {"verdict": scan_wording.on_input(record, reason, names)}


def illustrate(findings: Findings, rows: np.ndarray, solved: int | None = None) -> list[Record]:
    """Pictures for each row, and the L1 table for the first `solved` of them."""
    records: list[Record] = [
        {
            "picture": scan_pictures.picture(image),
            "location": scan_pictures.highlighted(image, location),
        }
        for image, location in zip(
            findings.images[rows].numpy(), findings.location_of(rows), strict=True
        )
    ]
    rows = rows[:solved]
    evidence = findings.l1_of(rows), findings.anomaly_index_of(rows), findings.predicted[rows]
    for record, l1, index, predicted in zip(records, *evidence, strict=False):
        record["anomaly_index"] = _number(index)
        record["l1"] = [
            {"label": label, "cost": _number(cost)}
            for label, cost in enumerate(l1)
            if label != predicted and not np.isnan(cost)
        ]
    return records


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
