"""Each image command and call on a small and a large input."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from transformers import ConvNextImageProcessor

from benchmarks import common
from benchmarks.backdoor import large_model, victims
from benchmarks.backdoor.detection import split
from benchmarks.backdoor.speed import keras_twin, timed
from mihakk import art

CASE, SEED = "mnist/square4", 2
OWN_MODEL = f"""
import torch
from art.estimators.classification import PyTorchClassifier
network = torch.load("network.pt", weights_only=False)
model = PyTorchClassifier(network, torch.nn.CrossEntropyLoss(), {victims.SHAPES["mnist"]}, 10)
"""
MODELS = {
    "PyTorch CNN": ("mine.py:model", "small", 2000),
    "Keras CNN": ("model.keras", "small", 2000),
    "Hugging Face ResNet-18, 224x224": ("resnet", "large", 30),
}
VERDICTS = (0, 1, 3)


def plain_classifier():
    """As users save it: the benchmarks' own weights are laid out for speed."""
    classifier = victims.classifier(CASE, SEED)
    classifier.model.to(memory_format=torch.contiguous_format)
    return classifier


def repeated(count, *arrays):
    return [array[np.arange(count) % len(array)] for array in arrays]


def calls():
    classifier, (clean, (x, y)) = plain_classifier(), split(CASE, SEED, clean=5000)
    stamped, truth, _ = victims.triggered(CASE, SEED, classifier.model, x, y)
    training = victims.training_set(CASE, SEED)[:2]
    detector = art.GroundTruthLabelDetector(classifier, clean=repeated(1000, *clean))
    paper = art.GroundTruthLabelDetector(classifier, rule="paper")
    defended = plain_classifier()
    defended.set_params(preprocessing_defences=[art.TriggerRemoval(detector)])
    detector.calibrate()
    suspects = stamped, truth

    def calibrate(*clean):
        art.GroundTruthLabelDetector(classifier, clean=clean).calibrate()

    def filtered(*rows):
        art.GroundTruthLabelDetector(classifier, *rows).detect_poison()

    unlearn = art.BackdoorUnlearning(classifier, flagged=stamped[:10])
    work = {
        "`calibrate`": (calibrate, clean, (300, 5000)),
        "`inspect(x, y)`": (detector.inspect, suspects, (1, 1000)),
        "`inspect(x)`": (detector.inspect, [stamped], (1, 1000)),
        "`inspect(x, y)`, the paper's rule": (paper.inspect, suspects, (1, 100)),
        "`repair`": (detector.repair, [stamped], (1, 1000)),
        "`predict` behind `TriggerRemoval`": (defended.predict, [x], (1, 1000)),
        "`detect_poison`": (filtered, training, (2000, 50_000)),
        "`NeuralCleanseScanner.scan`": (
            art.NeuralCleanseScanner(classifier).scan,
            clean,
            (300, 5000),
        ),
        "`BackdoorUnlearning`": (unlearn, clean[:1], (300, 5000)),
        "`square_trigger`": (art.square_trigger(), [x], (1, 50_000)),
        "`warping_trigger`": (art.warping_trigger(), [x], (1, 50_000)),
    }
    for what, (call, arrays, counts) in work.items():
        for count in counts:
            given = repeated(count, *arrays)
            yield {"what": what, "images": count, "seconds": timed(partial(call, *given))[1]}


def save_models(folder):
    """Each kind of model that `mihakk scan` opens, with clean and triggered images by size."""
    network, (clean, rest) = plain_classifier().model, split(CASE, SEED)
    torch.save(network, folder / "network.pt")
    (folder / "mine.py").write_text(OWN_MODEL)
    keras_twin(network).save(folder / "model.keras")
    large_model.backdoored_resnet().model.save_pretrained(folder / "resnet")
    scaling = {"image_mean": [0.45] * 3, "image_std": [0.225] * 3, "do_resize": False}
    ConvNextImageProcessor(**scaling).save_pretrained(folder / "resnet")
    x, y = victims.images("cifar10", "test")
    x, (patch, target) = large_model.enlarged(x[:400]), large_model.BACKDOORS["patch"]
    rows = 300 + np.flatnonzero(y[300:400] != target)
    return {
        "small": (clean, victims.triggered(CASE, SEED, network, *rest)[:2]),
        "large": ((x[:300], y[:300]), (patch(x[rows]), y[rows])),
    }


def commands(folder):
    images = save_models(folder)
    for what, (model, size, many) in MODELS.items():
        clean, triggered = images[size]
        np.savez(folder / "clean.npz", *clean)
        for count in (1, many):
            np.savez(folder / f"{count}.npz", *repeated(count, *triggered))
        saved = f"--calibration {model}-calibration.npz".replace(":", "-")
        jobs = {
            "Save a calibration, and judge 1 image": f"{saved} --suspects 1.npz",
            "Judge 1 image with it": f"{saved} --suspects 1.npz",
            f"Judge {many:,} with it": f"{saved} --suspects {many}.npz",
        }
        if size == "small":  # large_model.py times the other
            jobs["Search the model"] = ""
        for job, options in jobs.items():
            command = f"mihakk scan --model {model} --clean clean.npz --out out {options}"
            yield {"what": what, "job": job, **common.run_measured(command, folder, VERDICTS)}
            shutil.rmtree(folder / "out")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        results = {"calls": list(calls()), "commands": list(commands(Path(folder)))}
    common.save_result("backdoor_scale", results)
