"""`mihakk scan` without suspects: search the model itself."""

import numpy as np

from mihakk.art.loading import Loaded
from mihakk.art.scanner import NeuralCleanseScanner
from mihakk.backdoor.scanning.result import RecoveredTrigger
from mihakk.report import scan_pictures, scan_wording
from mihakk.report.scan import Record

_MOST_SHOWN, _ORDINARY_SHOWN = 20, 3
_FIELDS = ("target", "source", "kind", "doubtful", "score", "size", "usual_size", "success")


def search(
    loaded: Loaded, x: np.ndarray, y: np.ndarray, labels: list[int] | None, verbose: bool
) -> tuple[Record, list[Record]]:
    result = NeuralCleanseScanner(loaded.classifier, verbose=verbose).scan(x, y, labels)
    named = result.suspect_labels + result.doubtful_labels
    ordinary = [each for each in result.candidates if each.target not in named]
    shown = (result.triggers + result.doubtful_triggers + ordinary[:_ORDINARY_SHOWN])[:_MOST_SHOWN]
    records = []
    for trigger in result.candidates:
        record = {name: getattr(trigger, name) for name in _FIELDS} | {"flagged": trigger.suspect}
        record["verdict"] = scan_wording.on_trigger(record, loaded.label_names)
        records.append(record | _pictures(trigger, x, y) if trigger in shown else record)
    summary: Record = {
        "job": "model",
        "backdoor_found": bool(result.suspect_labels),
        "inconclusive": bool(named) and not result.suspect_labels,
        "target_labels": result.suspect_labels,
        "doubtful_labels": result.doubtful_labels,
        "labels_searched": result.labels_searched,
        "source_specific": result.source_specific,
    }
    return summary | {"verdict": scan_wording.on_model(summary, loaded.label_names)}, records


def _pictures(trigger: RecoveredTrigger, x: np.ndarray, y: np.ndarray) -> Record:
    victims = y != trigger.target if trigger.source is None else y == trigger.source
    plain = trigger.pixels.to_unit(x[victims.argmax()][None])
    stamped = trigger.stamp(plain)[0].numpy()
    changed = trigger.mask if trigger.is_local else abs(stamped - plain[0].numpy()).max(0)
    return {
        "picture": scan_pictures.picture(stamped),
        "location": scan_pictures.highlighted(stamped, changed / max(changed.max(), 1e-9)),
    }
