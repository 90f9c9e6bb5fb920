"""`NeuralCleanseScanner` on backdoored and clean models, beside the published index."""

from benchmarks import common
from benchmarks.backdoor import victims
from benchmarks.backdoor.detection import split
from mihakk.art import NeuralCleanseScanner

# The rule was developed on lower seeds.
SEED = 11
BACKDOORED = [
    *("mnist/square1", "mnist/square2", "mnist/square4", "mnist/patch", "mnist/patch8"),
    *("cifar10/patch", "cifar10/patch2", "cifar10/blended", "gtsrb/patch", "gtsrb/blended"),
    *("mnist/square4/dense", "mnist/patch/mobilenet", "mnist/square4/vit"),
    *("cifar10/patch/resnet", "cifar10/blended/mobilenet", "cifar10/patch/vit"),
]
LARGE = [
    *("mnist/square8", "mnist/square16", "mnist/lone-block10", "mnist/block12"),
    *("cifar10/block10", "cifar10/lone-block12", "cifar10/square16", "gtsrb/block12"),
    *("mnist/block12/mobilenet", "cifar10/block12/resnet", "cifar10/block12/vit"),
    *("cifar10/patch12", "mnist/sticker12", "cifar10/sticker12", "gtsrb/sticker12"),
    "cifar10/sticker12/resnet",
]
HARDER = [
    *("cifar10/unsure-large", "mnist/all-to-all", "mnist/two-triggers"),
    *("cifar10/unsure-patch", "cifar10/sinusoidal", "gtsrb/sinusoidal"),
    *("mnist/warping", "cifar10/warping"),
]
CLEAN = [
    *((f"{data}/clean", seed) for data in victims.CLASSES for seed in (SEED, SEED + 1)),
    *(
        (f"{data}/clean/{network}", SEED)
        for data in victims.CLASSES
        for network in ("dense", "resnet", "mobilenet", "vit")
    ),
]


def measure(case, seed):
    classifier, (clean, rest) = victims.classifier(case, seed), split(case, seed)
    result = NeuralCleanseScanner(classifier).scan(*clean)
    targets = victims.targets(case, seed)
    row = {
        "case": case,
        "seed": seed,
        "targets": targets,
        "ours": sorted(result.suspect_labels),
        "doubtful": sorted(result.doubtful_labels),
        "published": (result.anomaly_index > 2).nonzero()[0].tolist(),
    }
    if targets:
        row["attack_success"] = victims.triggered(case, seed, classifier.model, *rest)[2]
    print(row, flush=True)
    return row


if __name__ == "__main__":
    results = {
        "backdoored": [measure(case, SEED) for case in BACKDOORED],
        "clean": [measure(*model) for model in CLEAN],
        "large": [measure(case, SEED) for case in LARGE],
        "harder": [measure(case, SEED) for case in HARDER],
    }
    common.save_result("backdoor_scanning", results)
