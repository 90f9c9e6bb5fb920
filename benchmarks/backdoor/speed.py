"""Time beside ART's ElasticNet, growth with the images, and PyTorch against TensorFlow."""

import resource
import time

import numpy as np
import torch
from art.attacks.evasion import ElasticNet
from art.estimators.classification import TensorFlowV2Classifier

from benchmarks import common
from benchmarks.backdoor import victims
from benchmarks.backdoor.detection import share, split
from mihakk.art import GroundTruthLabelDetector

CASE, SEED, IMAGES = "mnist/square4", 1, 4


def timed(work):
    start = time.process_time()
    result = work()
    return result, time.process_time() - start


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def against_elastic_net(classifier, detector, x, y):
    """The same images and labels, in one batch on both sides, with ElasticNet's own defaults."""
    labels = np.tile(np.arange(1, 10), len(x))
    repeated = x.repeat(9, 0)
    attack = ElasticNet(classifier, targeted=True, batch_size=len(labels), verbose=False)
    changed, theirs = timed(lambda: attack.generate(repeated, np.eye(10)[labels]))
    reached = classifier.predict(changed).argmax(1) == labels
    findings, verdicts = timed(lambda: detector.inspect(x, y))
    l1, ours = timed(lambda: findings.l1[:, 1:].ravel())
    their_l1 = np.abs(changed - repeated).sum((1, 2, 3))
    return {
        "images": len(x),
        "seconds": {"ElasticNet": theirs, "L1 table": ours, "verdict": verdicts},
        "reached": {"ElasticNet": share(reached), "L1 table": share(np.isfinite(l1))},
        "median_l1": {
            "ElasticNet": float(np.median(their_l1[reached])),
            "L1 table": float(np.median(l1[reached])),
        },
    }


def growth(detector, x, y):
    rows = []
    for count in (100, 1000, 10_000):
        arrays = [array[np.arange(count) % len(y)] for array in (x, y)]
        seconds = timed(lambda arrays=arrays: detector.inspect(*arrays))[1]
        rows.append({"images": count, "seconds": seconds, "peak_megabytes": peak_megabytes()})
    return rows


def keras_twin(network):
    import keras
    from keras import layers

    model = keras.Sequential([keras.Input((28, 28, 1))])
    for filters in (16, 32):
        model.add(layers.Conv2D(filters, 5, activation="relu"))
        model.add(layers.MaxPool2D())
    for layer in (layers.Permute((3, 1, 2)), layers.Flatten(), layers.Dense(512, "relu")):
        model.add(layer)
    model.add(layers.Dense(10, "softmax"))
    weights = [p.detach().numpy() for p in network.parameters()]
    model.set_weights([w.transpose(2, 3, 1, 0) if w.ndim == 4 else w.T for w in weights])
    return model


def frameworks(classifier, detector, clean, x, y):
    twin = TensorFlowV2Classifier(keras_twin(classifier.model), 10, (28, 28, 1), clip_values=(0, 1))
    other = GroundTruthLabelDetector(twin, clean=(clean[0].transpose(0, 2, 3, 1), clean[1]))
    other.calibrate()
    ours, pytorch = timed(lambda: detector.inspect(x, y))
    theirs, tensorflow = timed(lambda: other.inspect(x.transpose(0, 2, 3, 1), y))
    seconds = {"PyTorch": pytorch, "TensorFlow": tensorflow}
    return {"same_verdict": share(ours.flagged == theirs.flagged), "seconds": seconds}


if __name__ == "__main__":
    torch.set_num_threads(1)
    classifier, (clean, (x, y)) = victims.classifier(CASE, SEED), split(CASE, SEED)
    stamped, truth, _ = victims.triggered(CASE, SEED, classifier.model, x, y)
    wrong = victims.predict(classifier.model, x) != y
    mixed = np.concatenate([x[wrong], stamped[:200]]), np.concatenate([y[wrong], truth[:200]])
    detector = GroundTruthLabelDetector(classifier, clean=clean)
    results = {
        "calibration_seconds": timed(detector.calibrate)[1],
        "growth": growth(detector, stamped, truth),
        "elastic_net": against_elastic_net(classifier, detector, stamped[:IMAGES], truth[:IMAGES]),
        "frameworks": frameworks(classifier, detector, clean, *mixed),
    }
    common.save_result("backdoor_speed", results)
