"""What `mihakk scan --suspects` says of a clean model when the inputs differ from the clean set."""

import argparse
import io

import numpy as np
from PIL import Image, ImageEnhance

from benchmarks import common
from benchmarks.backdoor import victims
from benchmarks.backdoor.detection import split
from mihakk.art import GroundTruthLabelDetector
from mihakk.art.scan_inputs import sum_up
from mihakk.report.scan_records import describe

JUDGED = 200


def recompressed(picture):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=50)
    return Image.open(file)


def noisy(picture):
    pixels = np.asarray(picture)
    noise = np.random.default_rng(int(pixels.sum())).normal(0, 8, pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).round().astype(np.uint8))


SHIFTS = {
    "JPEG at quality 50": recompressed,
    "Resized to 3/4 and back": lambda p: p.resize([3 * n // 4 for n in p.size]).resize(p.size),
    "30% brighter": lambda picture: ImageEnhance.Brightness(picture).enhance(1.3),
    "Noise of 8 levels": noisy,
}


def shifted(x, shift):
    pixels = (255 * x).round().astype(np.uint8).transpose(0, 2, 3, 1)
    changed = [np.atleast_3d(shift(Image.fromarray(image.squeeze()))) for image in pixels]
    return np.stack(changed).transpose(0, 3, 1, 2).astype(np.float32) / 255


def verdict(detector, x, y):
    findings = detector.inspect(x, y)
    records = [describe(findings, row, y is not None, {}) for row in range(len(x))]
    summary = sum_up(detector, records, (x[:0], x[:0]), {})
    return {key: summary[key] for key in ("flagged", "backdoor_found", "inconclusive")}


def measure(data, seed):
    classifier, (clean, (x, y)) = victims.classifier(f"{data}/clean", seed), split(data, seed)
    detector = GroundTruthLabelDetector(classifier, clean=clean)
    for name, shift in SHIFTS.items():
        changed = shifted(x, shift)
        wrong = np.flatnonzero(victims.predict(classifier.model, changed) != y)[:JUDGED]
        for given in ((changed[wrong], y[wrong]), (changed[:JUDGED], None)):
            run = {"data": data, "shift": name, "labelled": given[1] is not None}
            yield run | verdict(detector, *given)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2, help="defaults were developed on 0 and 1")
    seed = parser.parse_args().seed
    runs = [run for data in victims.CLASSES for run in measure(data, seed)]
    common.save_result("backdoor_drift", {"runs": runs})
