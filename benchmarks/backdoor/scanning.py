"""`NeuralCleanseScanner` on backdoored and clean models, beside the published index."""

import time

from benchmarks import common
from benchmarks.backdoor import victims
from benchmarks.backdoor.detection import split
from mihakk.art import NeuralCleanseScanner

BACKDOORED = [
    *("mnist/square1", "mnist/square2", "mnist/square4", "mnist/patch", "mnist/patch8"),
    *("cifar10/patch", "cifar10/patch2", "cifar10/blended", "gtsrb/patch", "gtsrb/blended"),
]
HARDER = [
    *("mnist/square8", "mnist/square16", "mnist/all-to-all", "mnist/two-triggers"),
    *("cifar10/unsure-patch", "cifar10/sinusoidal", "cifar10/warping", "gtsrb/sinusoidal"),
]
CLEAN_SEEDS = {"mnist": (1, 2, 3, 4), "cifar10": (1, 2, 3), "gtsrb": (1, 2, 3)}


def measure(case, seed):
    classifier, clean = victims.classifier(case, seed), split(case, seed)[0]
    start = time.perf_counter()
    result = NeuralCleanseScanner(classifier).scan(*clean)
    targets = [door.target for door in victims.backdoors(case, seed)]
    row = {
        "case": case,
        "seed": seed,
        "targets": list(range(10)) if targets == [None] else sorted(targets),
        "ours": sorted(result.suspect_labels),
        "published": (result.anomaly_index > 2).nonzero()[0].tolist(),
        "seconds": round(time.perf_counter() - start, 1),
    }
    print(row, flush=True)
    return row


if __name__ == "__main__":
    clean = [(f"{data}/clean", seed) for data, seeds in CLEAN_SEEDS.items() for seed in seeds]
    results = {
        "backdoored": [measure(case, 1) for case in BACKDOORED],
        "clean": [measure(*model) for model in clean],
        "harder": [measure(case, 1) for case in HARDER],
    }
    common.save_result("backdoor_scanning", results)
