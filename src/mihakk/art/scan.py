"""What `mihakk scan` does, from reading its inputs to writing its results."""

from functools import partial
from pathlib import Path

import numpy as np

from mihakk.art import feeding, scan_inputs, scan_model
from mihakk.art.bridge import model_of, pixels_of
from mihakk.art.detector import GroundTruthLabelDetector
from mihakk.art.loading import Loaded, load_model
from mihakk.backdoor import checkpoint
from mihakk.backdoor.hosts import shuffled
from mihakk.data.images import ImageSet, read_images
from mihakk.errors import InputError
from mihakk.report import scan as report
from mihakk.report.scan import Record
from mihakk.runs.rates import rate

_MOST_CLEAN_IMAGES = 10_000
_CHECKED_IMAGES = 100  # beside a saved calibration, they only show that the model is fed rightly
_MOST_CLEAN_VALUES = 2**27  # 512 MB: 891 images of 224x224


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
    height, width = clean_set.read(0).shape[:2]
    loaded = load_model(model, (width, height))
    classifier, names = loaded.classifier, loaded.label_names
    saved = calibration is not None and calibration.exists()
    most = _CHECKED_IMAGES if saved and rule != "paper" else _MOST_CLEAN_IMAGES
    x, y = _clean_arrays(loaded, clean_set, input_range, most)
    pixels = pixels_of(classifier, x)
    wrong = model_of(classifier, pixels, verbose).predict(pixels.checked(x)).numpy() != y
    summary = {
        "model": model,
        "input_range": [float(pixels.low.min()), float(pixels.high.max())],
        "clean": clean_set.origin,
        "clean_accuracy": rate(int((~wrong).sum()), len(y)),
    }
    with checkpoint.kept_in(out / report.PROGRESS):
        if suspect_set is None:
            found, records = scan_model.search(loaded, x, y, labels, verbose)
        else:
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
    loaded: Loaded, clean: ImageSet, input_range: tuple[float, float] | None, most: int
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
    most = min(most, _MOST_CLEAN_VALUES // values)
    rows = sorted(shuffled(len(clean))[:most].tolist())
    x, y = feeding.arrays(loaded, clean, rows), labels[rows]
    sample = shuffled(len(x))[:256].numpy()
    feeding.require_best_range(loaded, x[sample], y[sample])
    return x, y
