"""`inspect` with and without labels, beside the baselines, on every case."""

import argparse

import numpy as np

from benchmarks import common
from benchmarks.backdoor import baselines, victims
from mihakk.art import GroundTruthLabelDetector
from mihakk.runs.rates import rate

CLEAN, TRIGGERED, HONEST = 1000, 200, 80
PAPER_TRIGGERED, PAPER_HONEST = 40, 15  # the L1 table costs ten default verdicts an image
SHAPES = ("patch", "blended", "sinusoidal")
HARDER = ("unsure-patch", "all-to-all", "two-triggers")
HARDEST = ("warping", "unsure-large", "unsure-blended")
CASES = [
    *(f"mnist/square{size}" for size in victims.SIZES),
    *(f"{data}/{kind}" for data in ("cifar10", "gtsrb") for kind in SHAPES),
    *(f"{data}/{kind}" for kind in HARDER + HARDEST for data in ("mnist", "cifar10")),
    *(f"{data}/clean" for data in victims.CLASSES),
]


def share(flags):
    return rate(np.sum(flags), len(flags))


def split(case, seed, clean=CLEAN):
    """Clean images for calibration and the rest of the test set, dealt anew for each model."""
    x, y = victims.images(case.split("/")[0], "test")
    order = np.random.default_rng([seed, *case.encode()]).permutation(len(y))
    return (x[order[:clean]], y[order[:clean]]), (x[order[clean:]], y[order[clean:]])


def measure(case, seed):
    classifier = victims.classifier(case, seed)
    clean, (x, y) = split(case, seed)
    wrong = victims.predict(classifier.model, x) != y
    ours = GroundTruthLabelDetector(classifier, clean=clean)
    paper = GroundTruthLabelDetector(classifier, rule="paper")

    def flagged(detector, count, *arrays):
        return share(detector.inspect(*(array[:count] for array in arrays)).flagged)

    result = {
        "accuracy": share(~wrong),
        "false_alarms": {
            "ours": flagged(ours, HONEST, x[wrong], y[wrong]),
            "paper": flagged(paper, PAPER_HONEST, x[wrong], y[wrong]),
            "no labels": flagged(ours, HONEST, x),
        },
    }
    if victims.backdoors(case, seed):
        stamped, truth, success = victims.triggered(case, seed, classifier.model, x, y)
        against = classifier.model, stamped[:TRIGGERED], x[wrong][:500], clean[0]
        result["attack_success"] = float(success)
        result["detected"] = {
            "ours": flagged(ours, TRIGGERED, stamped, truth),
            "paper": flagged(paper, PAPER_TRIGGERED, stamped, truth),
            **{n: share(baselines.detected(f, *against)) for n, f in baselines.SCORES.items()},
            "no labels": flagged(ours, TRIGGERED, stamped),
        }
    return result


def small_clean_sets(data, seed):
    """False alarms of a clean model calibrated on only 300 images, over five such sets."""
    classifier, flags = victims.classifier(f"{data}/clean", seed), []
    for draw in range(5):
        clean, (x, y) = split(f"{data}/draw{draw}", seed, clean=300)
        wrong = np.flatnonzero(victims.predict(classifier.model, x) != y)[:HONEST]
        detector = GroundTruthLabelDetector(classifier, clean=clean)
        flags += detector.inspect(x[wrong], y[wrong]).flagged.tolist()
    return share(flags)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2, help="defaults were developed on 0 and 1")
    seed = parser.parse_args().seed
    cases = {}
    for case in CASES:
        cases[case] = measure(case, seed)
        print(case, {k: v["value"] for k, v in cases[case].get("detected", {}).items()}, flush=True)
    small = {data: small_clean_sets(data, seed) for data in victims.CLASSES}
    common.save_result("backdoor_detection", {"cases": cases, "small_clean_sets": small})
