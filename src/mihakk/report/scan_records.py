"""Findings on inputs and in a model, as the records of results.jsonl."""

import numpy as np

from mihakk.backdoor.findings import Findings
from mihakk.backdoor.scanning.result import RecoveredTrigger
from mihakk.backdoor.signals import MEANINGS
from mihakk.report import scan_pictures, scan_wording
from mihakk.report.scan import Record

_TRIGGER_FIELDS = ("target", "source", "kind", "doubtful", "score", "size", "usual_size", "success")


def describe(
    findings: Findings, row: int, label: int | None, peers: str, names: dict[int, str]
) -> Record:
    """`peers` is the kind of reference that `findings` were ranked among."""
    signals = {name: float(values[row]) for name, values in findings.signals.items()}
    predicted, likely = int(findings.predicted[row]), int(findings.true_label[row])
    record = {
        "predicted": predicted,
        "true_label": label,
        "likely_label": likely,
        "judged": predicted != likely,
        "flagged": bool(findings.flagged[row]),
        "score": _number(findings.score[row]),
        "p_value": _number(findings.p_value[row]),
        "compared_with": peers,
        "signals": signals,
    }
    reason = MEANINGS[max(signals, key=signals.__getitem__)] if signals else None
    return record | {"verdict": scan_wording.on_input(record, reason, names)}


def describe_trigger(trigger: RecoveredTrigger, names: dict[int, str]) -> Record:
    record = {name: getattr(trigger, name) for name in _TRIGGER_FIELDS}
    record["flagged"] = trigger.suspect
    return record | {"verdict": scan_wording.on_trigger(record, names)}


def illustrate_trigger(trigger: RecoveredTrigger, x: np.ndarray, y: np.ndarray) -> Record:
    victims = y != trigger.target if trigger.source is None else y == trigger.source
    plain = trigger.pixels.to_unit(x[victims.argmax()][None])
    stamped = trigger.stamp(plain)[0].numpy()
    changed = trigger.mask if trigger.is_local else abs(stamped - plain[0].numpy()).max(0)
    return {
        "picture": scan_pictures.picture(stamped),
        "location": scan_pictures.highlighted(stamped, changed / max(changed.max(), 1e-9)),
    }


def illustrate(findings: Findings, rows: np.ndarray, solved: int | None = None) -> list[Record]:
    """Pictures for each row, and the L1 table for the first `solved` of them."""
    if not findings.has_gradients:
        return [
            {"picture": scan_pictures.picture(image)} for image in findings.images[rows].numpy()
        ]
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
