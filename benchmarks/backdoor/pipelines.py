"""Poison, detect and clean a model inside a whole ART pipeline, in PyTorch and in Keras."""

from functools import partial

import numpy as np
import torch
from art.attacks.poisoning import PoisoningAttackBackdoor, perturbations
from art.defences.postprocessor import Rounded
from art.defences.preprocessor import GaussianAugmentation
from art.estimators.classification import PyTorchClassifier, TensorFlowV2Classifier
from torch import nn

from benchmarks import common
from benchmarks.backdoor import networks, victims
from benchmarks.backdoor.detection import share
from mihakk.art import (
    BackdoorUnlearning,
    GroundTruthLabelDetector,
    NeuralCleanseScanner,
    blended_trigger,
)

TARGET, ROWS, POISONED, EPOCHS = 2, 25_000, 1250, 3
SETTINGS = {
    "clip_values": (0, 255),
    "preprocessing": ([125.0, 123.0, 114.0], [63.0, 62.0, 67.0]),
    "preprocessing_defences": GaussianAugmentation(
        2.0, False, clip_values=(0, 255), apply_fit=False, apply_predict=True
    ),
    "postprocessing_defences": Rounded(4),
}


def in_pytorch(x, y):
    """A MobileNet that ends in a softmax."""
    torch.manual_seed(0)
    network = networks.mobilenet((3, 32, 32), 10).to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(network.parameters(), 5e-3)
    training = nn.CrossEntropyLoss(), (3, 32, 32), 10, optimiser
    PyTorchClassifier(network, *training, **SETTINGS).fit(x, y, batch_size=64, nb_epochs=EPOCHS)
    return PyTorchClassifier(nn.Sequential(network, nn.Softmax(1)), *training, **SETTINGS)


def in_keras(x, y):
    """A residual network with batch normalisation and dropout, channels last."""
    import keras
    from keras import layers

    def normalised(x, width, stride=1):
        x = layers.Conv2D(width, 3, stride, "same", use_bias=False)(x)
        return layers.BatchNormalization(momentum=0.9)(x)

    keras.utils.set_random_seed(0)
    images = keras.Input((32, 32, 3))
    hidden = layers.ReLU()(normalised(images, 16, 2))
    for width in (32, 64):
        hidden = layers.ReLU()(normalised(hidden, width, 2))
        hidden = layers.ReLU()(hidden + normalised(hidden, width))
    hidden = layers.Dropout(0.2)(layers.GlobalAveragePooling2D()(hidden))
    model = keras.Model(images, layers.Dense(10, "softmax")(hidden))
    classifier = TensorFlowV2Classifier(model, 10, (32, 32, 3), **SETTINGS)
    rate = keras.optimizers.schedules.CosineDecay(8e-3, EPOCHS * ROWS // 64)
    model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    model.fit(classifier.preprocessing(x)[0], y, 64, EPOCHS, verbose=0)
    return classifier


def audit(train, trigger, axes):
    (x, y), (x_test, y_test) = (
        ((x[:ROWS] * 255).transpose(axes).copy(), y[:ROWS])
        for x, y in (victims.images("cifar10", split) for split in ("train", "test"))
    )
    np.random.seed(0)  # for the defence
    rows = np.flatnonzero(y != TARGET)[:POISONED]
    x[rows], y[rows] = PoisoningAttackBackdoor(trigger).poison(x[rows], np.full(POISONED, TARGET))
    classifier = train(x, y)
    clean, x_test, y_test = (x_test[:500], y_test[:500]), x_test[500:4500], y_test[500:4500]

    def answers(model, images):
        return np.concatenate(
            [model.predict(part).argmax(1) for part in np.array_split(images, 16)]
        )

    def standing(model):
        given = answers(model, x_test)
        obeyed = answers(model, trigger(x_test[(given != TARGET) & (y_test != TARGET)])) == TARGET
        return {"accuracy": share(given == y_test), "attack_success": share(obeyed)}

    wrong = answers(classifier, x_test) != y_test
    eligible = np.flatnonzero(~wrong & (y_test != TARGET))[:150]
    fired = eligible[answers(classifier, trigger(x_test[eligible])) == TARGET][:100]
    detector = GroundTruthLabelDetector(classifier, x, y, clean=clean)
    findings = detector.inspect(trigger(x_test[fired]), y_test[fired])
    kept = np.array(detector.detect_poison()[1], bool)
    flagged = trigger(x_test[fired[findings.flagged][:10]])
    fixed = BackdoorUnlearning(classifier, flagged=flagged)(x[kept][::10])
    scans = [NeuralCleanseScanner(each).scan(*clean) for each in (classifier, fixed)]
    result = {
        "before": standing(classifier) | {"suspect_labels": scans[0].suspect_labels},
        "detected": share(findings.flagged),
        "false_alarms": share(detector.inspect(x_test[wrong][:100], y_test[wrong][:100]).flagged),
        "poison_found": share(~kept[rows]),
        "clean_dropped": share(~np.delete(kept, rows)),
        "after": standing(fixed) | {"suspect_labels": scans[1].suspect_labels},
    }
    print(result, flush=True)
    return result


if __name__ == "__main__":
    dots = partial(perturbations.add_pattern_bd, pixel_value=255, channels_first=True)
    results = {
        "PyTorch": audit(in_pytorch, dots, (0, 1, 2, 3)),
        "Keras": audit(in_keras, blended_trigger(), (0, 2, 3, 1)),
    }
    common.save_result("backdoor_pipelines", {"target": TARGET, "pipelines": results})
