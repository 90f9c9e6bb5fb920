"""Where the label screen ranks a backdoor's target, on 43-class models that it was not made on."""

import torch

from benchmarks.backdoor import victims
from benchmarks.common import save_result
from mihakk.art.bridge import model_of, pixels_of
from mihakk.backdoor.scanning import rightly_answered
from mihakk.backdoor.scanning.screening import likeliest_first

CASES, SEED = ("patch", "blended", "block12", "sinusoidal", "sticker12"), 11


def rank(case):
    classifier, (x, y) = victims.classifier(case, SEED), victims.images("gtsrb", "test")
    pixels = pixels_of(classifier, None)
    clean = pixels.checked(x[:1000]), torch.from_numpy(y[:1000])
    order = likeliest_first(rightly_answered(model_of(classifier, pixels), *clean))
    return 1 + order.index(victims.targets(case, SEED)[0])


if __name__ == "__main__":
    save_result("backdoor_screening", {"ranks": {case: rank(f"gtsrb/{case}") for case in CASES}})
