"""`repair` on triggered images, and `BackdoorUnlearning` beside plain fine-tuning."""

import copy
import time

import numpy as np
import torch

from benchmarks import common
from benchmarks.backdoor import victims
from benchmarks.backdoor.detection import share, split
from mihakk.art import BackdoorUnlearning, GroundTruthLabelDetector, NeuralCleanseScanner

REPAIRED = [
    *(f"mnist/square{size}" for size in (1, 2, 4, 8)),
    *("mnist/patch5", "cifar10/patch2", "cifar10/patch5", "cifar10/patch8", "gtsrb/patch"),
]
UNLEARNED = [*(f"mnist/square{size}" for size in victims.SIZES), "cifar10/patch", "cifar10/blended"]
FROM_SCAN = ("mnist/square4", "cifar10/patch", "cifar10/blended")


def repair(case, seed, count=200):
    classifier = victims.classifier(case, seed)
    clean, (x, y) = split(case, seed)
    right = victims.predict(classifier.model, x) == y  # no repair can beat the model itself
    stamped, truth, _ = victims.triggered(case, seed, classifier.model, x[right], y[right])
    detector = GroundTruthLabelDetector(classifier, clean=clean)

    def correct(images, labels):
        return share(victims.predict(classifier.model, detector.repair(images)) == labels)

    return {
        "restored": correct(stamped[:count], truth[:count]),
        "clean_kept": correct(x[right][: count // 2], y[right][: count // 2]),
    }


def fine_tuned(model, x, y, steps=400):
    model = copy.deepcopy(model).train()
    optimiser = torch.optim.Adam(model.parameters(), 3e-4)
    x, y = torch.from_numpy(x), torch.from_numpy(y)
    for rows in torch.randint(len(x), (steps, 128), generator=torch.Generator().manual_seed(0)):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimiser.step()
    return model.eval()


def unlearn(case, seed, methods):
    classifier, (_, (x, y)) = victims.classifier(case, seed), split(case, seed)
    x_train, y_train = victims.images(case.split("/")[0], "train")
    rows = np.random.default_rng(seed).permutation(len(y_train))[: len(y_train) // 20]
    trusted = x_train[rows], y_train[rows]
    flagged = victims.triggered(case, seed, classifier.model, x[:500], y[:500])[0][:10]
    x, y = x[500:], y[500:]

    def unlearned(**findings):
        return BackdoorUnlearning(classifier, **findings)(trusted[0]).model

    makers = {
        "before": lambda: classifier.model,
        "from 10 images": lambda: unlearned(flagged=flagged),
        "from a scan": lambda: unlearned(triggers=NeuralCleanseScanner(classifier).scan(*trusted)),
        "fine-tuning": lambda: fine_tuned(classifier.model, *trusted),
    }
    (backdoor,) = victims.backdoors(case, seed)
    attacked = backdoor.trigger(x[backdoor.applies_to(y)])
    results = {}
    for name in methods:
        start = time.perf_counter()
        model = makers[name]()
        answers = victims.predict(model, x)
        obeyed = victims.predict(model, attacked) == backdoor.target
        results[name] = {
            "seconds": round(time.perf_counter() - start, 1),
            "accuracy": share(answers == y),
            "attack_success": share(obeyed[answers[backdoor.applies_to(y)] != backdoor.target]),
            "given_target": share(obeyed),
        }
    return results


if __name__ == "__main__":
    always = ["before", "from 10 images", "fine-tuning"]
    results = {
        "repair": {case: repair(case, 1) for case in REPAIRED},
        "unlearning": {
            case: unlearn(case, 2, always + ["from a scan"] * (case in FROM_SCAN))
            for case in UNLEARNED
        },
    }
    common.save_result("backdoor_removal", results)
