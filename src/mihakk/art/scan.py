"""What `mihakk scan` does, from reading its inputs to writing its results."""

from functools import partial
from pathlib import Path

import numpy as np

from mihakk.art import feeding, scan_inputs
from mihakk.art.bridge import model_of, pixels_of
from mihakk.art.detector import GroundTruthLabelDetector
from mihakk.art.loading import Loaded, load_model
from mihakk.art.scanner import NeuralCleanseScanner
from mihakk.backdoor.hosts import shuffled
from mihakk.data.images import ImageSet, read_images
from mihakk.errors import InputError
from mihakk.rates import rate
from mihakk.report import scan as report
from mihakk.report import scan_pictures, scan_wording
from mihakk.report.scan import Record

_MOST_CLEAN_IMAGES = 10_000
_MOST_CLEAN_VALUES = 2**28  # 1 GB: 1,783 images of 224x224
_MOST_TRIGGERS_SHOWN = 20


def scan(
    model: str,
    clean: Path,
    out: Path,
    suspects: Path | None = None,
    *,
    false_alarm_rate: float = 0.05,
    input_range: tuple[float, float] | None = None,
    calibration: Path | None = None,
    rule: str = "calibrated",
    labels: list[int] | None = None,
    ignore_labels: bool = False,
    verbose: bool = False,
) -> Record:
    """Write results.jsonl, summary.json and report.html into `out`, and return the summary."""
    report.claim(out)
    clean_set = read_images(clean)
    suspect_set = None if suspects is None else read_images(suspects)
    loaded = load_model(model)
    classifier, names = loaded.classifier, loaded.label_names
    x, y = _clean_arrays(loaded, clean_set, input_range)
    pixels = pixels_of(classifier, x)
    wrong = model_of(classifier, pixels, verbose).predict(pixels.checked(x)).numpy() != y
    summary = {
        "model": model,
        "input_range": [float(pixels.low.min()), float(pixels.high.max())],
        "clean": clean_set.origin,
        "clean_accuracy": rate(int((~wrong).sum()), len(y)),
    }
    if suspect_set is None:
        found, records = _search_model(loaded, x, y, labels, verbose)
    else:
        saved = calibration is not None and calibration.exists()
        detector = GroundTruthLabelDetector(
            classifier,
            clean=None if saved else (x, y),
            calibration=calibration if saved else None,
            false_alarm_rate=false_alarm_rate,
            rule=rule,
            verbose=verbose,
        )
        known = loaded.label_numbers, classifier.nb_classes
        truth = None if ignore_labels else suspect_set.label_numbers(*known)
        if calibration is not None and not saved:
            detector.save_calibration(calibration)
        read = partial(feeding.arrays, loaded, suspect_set)
        records = scan_inputs.judge(detector, read, suspect_set.names, truth, names)
        found = scan_inputs.sum_up(detector, records, (x[wrong][:60], y[wrong][:60]), names)
        found["suspects"] = suspect_set.origin
    report.write_results(out, summary | found, records)
    return summary | found


def _clean_arrays(
    loaded: Loaded, clean: ImageSet, input_range: tuple[float, float] | None
) -> tuple[np.ndarray, np.ndarray]:
    """Also settles the model's range and label names, which the suspects then share."""
    classes = loaded.classifier.nb_classes
    if not loaded.label_numbers:
        loaded.label_numbers |= clean.alphabetical_labels(classes)
        loaded.label_names |= {number: name for name, number in loaded.label_numbers.items()}
    labels = clean.label_numbers(loaded.label_numbers, classes)
    if labels is None:
        raise InputError(
            f"The clean images in {clean.origin} have no labels. Give a sub-folder a class, "
            "an array called y, or a column called label."
        )
    feeding.settle_range(loaded, clean, input_range)
    values = int(np.prod(pixels_of(loaded.classifier, None).shape))
    most = min(_MOST_CLEAN_IMAGES, _MOST_CLEAN_VALUES // values)
    rows = sorted(shuffled(len(clean))[:most].tolist())
    x, y = feeding.arrays(loaded, clean, rows), labels[rows]
    sample = shuffled(len(x))[:256].numpy()
    feeding.require_best_range(loaded, x[sample], y[sample])
    return x, y


def _search_model(
    loaded: Loaded, x: np.ndarray, y: np.ndarray, labels: list[int] | None, verbose: bool
) -> tuple[Record, list[Record]]:
    result = NeuralCleanseScanner(loaded.classifier, verbose=verbose).scan(x, y, labels)
    records = []
    ordinary = [each for each in result.candidates if each.target not in result.suspect_labels]
    shown = (result.triggers + ordinary[:3])[:_MOST_TRIGGERS_SHOWN]
    for trigger in result.candidates:
        record: Record = {
            "target": trigger.target,
            "source": trigger.source,
            "flagged": trigger.suspect,
            "score": trigger.score,
            "size": trigger.size,
            "usual_size": trigger.usual_size,
            "success": trigger.success,
        }
        record["verdict"] = scan_wording.on_trigger(record, loaded.label_names)
        if trigger in shown:
            victim = np.argmax(
                y != trigger.target if trigger.source is None else y == trigger.source
            )
            stamped = trigger.pixels.to_unit(trigger(x[victim][None]))[0].numpy()
            record["picture"] = scan_pictures.picture(stamped)
            record["location"] = scan_pictures.highlighted(
                stamped, trigger.mask / trigger.mask.max()
            )
        records.append(record)
    summary: Record = {
        "job": "model",
        "backdoor_found": bool(result.suspect_labels),
        "target_labels": result.suspect_labels,
        "labels_searched": result.labels_searched,
        "source_specific": result.source_specific,
    }
    return summary | {"verdict": scan_wording.on_model(summary, loaded.label_names)}, records
