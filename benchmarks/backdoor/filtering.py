"""`detect_poison` on whole training sets, with no clean data, beside activation clustering."""

import time

import numpy as np
from art.defences.detector.poison import ActivationDefence

from benchmarks import common
from benchmarks.backdoor import victims
from benchmarks.backdoor.detection import share
from mihakk.art import GroundTruthLabelDetector

# The filter was developed on lower seeds.
SEED = 21
CASES = [
    *("mnist/square2", "mnist/square4", "mnist/square8", "mnist/clean"),
    *("cifar10/patch2", "cifar10/patch8", "cifar10/blended", "cifar10/clean"),
    *("gtsrb/patch", "gtsrb/clean", "mnist/moving8", "mnist/warping"),
    *(f"cifar10/{kind}" for kind in ("moving6", "sheer6", "watermark", "sinusoidal")),
    *(f"cifar10/{kind}" for kind in ("warping", "tint", "posterised", "unsure-blended")),
    *(f"gtsrb/{kind}" for kind in ("moving6", "watermark", "sinusoidal", "warping")),
]
FILTERS = {
    "ours": lambda *data: GroundTruthLabelDetector(*data).detect_poison(),
    "ActivationDefence": lambda *data: ActivationDefence(*data).detect_poison(
        nb_clusters=2, nb_dims=10, reduce="PCA"
    ),
}


def measure(case):
    classifier = victims.classifier(case, SEED)
    x, labels, poisoned = victims.training_set(case, SEED)
    results = {}
    for name, run in FILTERS.items():
        np.random.seed(0)
        start = time.process_time()
        dropped = np.array(run(classifier, x, labels)[1]) == 0
        results[name] = {
            "found": share(dropped[poisoned]),
            "clean_dropped": share(dropped[~poisoned]),
            "seconds": round(time.process_time() - start, 1),
        }
        print(case, name, results[name], flush=True)
    return results


if __name__ == "__main__":
    common.save_result("backdoor_filtering", {"cases": {case: measure(case) for case in CASES}})
