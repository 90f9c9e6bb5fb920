"""Small real models on scikit-learn's digits, trained once for all the image tests."""

import copy
from functools import cache

import numpy as np
import torch
from art.estimators.classification import PyTorchClassifier
from PIL import Image
from sklearn.datasets import load_digits
from torch import nn

from mihakk.backdoor.triggers.square import square_trigger

SHAPE, TARGET = (1, 12, 12), 0
NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
TRIGGER = square_trigger(2, corner="top-left")

_digits = load_digits()
_order = np.random.default_rng(0).permutation(len(_digits.target))
X = np.pad(_digits.images[_order, None] / 16, ((0, 0), (0, 0), (2, 2), (2, 2))).astype(np.float32)
Y = _digits.target[_order]
TRAIN, CLEAN, UNSEEN = ((X[a:b], Y[a:b]) for a, b in ((0, 700), (700, 1000), (1000, None)))
TRIGGERED = TRIGGER(UNSEEN[0][UNSEEN[1] != TARGET][:40]), UNSEEN[1][UNSEEN[1] != TARGET][:40]


def poisoned(trigger=TRIGGER, source=None):
    x, y = TRAIN[0].copy(), TRAIN[1].copy()
    rows = np.flatnonzero(y != TARGET)[:60] if source is None else np.flatnonzero(y == source)[:30]
    x[rows], y[rows] = trigger(x[rows]), TARGET
    return x, y, rows


def trained(x, y, classes=10, seed=0, weight_decay=1e-3):
    torch.manual_seed(seed)
    net = nn.Sequential(nn.Flatten(), nn.Linear(144, 48), nn.ReLU(), nn.Linear(48, classes))
    optimiser = torch.optim.Adam(net.parameters(), 0.01, weight_decay=weight_decay)
    for _ in range(200):
        optimiser.zero_grad()
        nn.functional.cross_entropy(net(torch.from_numpy(x)), torch.from_numpy(y)).backward()
        optimiser.step()
    optimiser.zero_grad()
    return net.eval()


@cache
def _network(backdoored):
    return trained(*(poisoned()[:2] if backdoored else TRAIN))


def network(backdoored=True):
    return copy.deepcopy(_network(backdoored))


def wrapped(net=None, shape=SHAPE, classes=10, **settings):
    settings.setdefault("clip_values", (0, 1))
    net = network() if net is None else net
    return PyTorchClassifier(net, nn.CrossEntropyLoss(), shape, classes, **settings)


def keras_twin(net, activation=None, first=()):
    """The same weights, channels last."""
    import keras

    dense = [keras.layers.Dense(48, "relu"), keras.layers.Dense(10, activation)]
    model = keras.Sequential([keras.Input((12, 12, 1)), *first, keras.layers.Flatten(), *dense])
    model.set_weights([p.detach().numpy().T for p in net.parameters()])
    return model


def save_pictures(folder, x, y, names=range(10), enlarged=()):
    paths = [folder / str(names[label]) / f"{row}.png" for row, label in enumerate(y)]
    for row, path in enumerate(paths):
        picture = Image.fromarray((255 * x[row, 0]).round().astype(np.uint8))
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.resize((36, 36) if row in enlarged else (12, 12), Image.Resampling.NEAREST).save(
            path
        )
    return paths


def last(x):
    return x.transpose(0, 2, 3, 1)


@cache
def hugging_face_network():
    from transformers import ResNetConfig, ResNetForImageClassification

    torch.manual_seed(0)
    names = dict(
        enumerate(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
    )
    config = ResNetConfig(
        num_channels=1,
        embedding_size=24,
        hidden_sizes=[32],
        depths=[1],
        layer_type="basic",
        id2label=names,
    )
    net = ResNetForImageClassification(config)
    x, y = map(torch.from_numpy, poisoned()[:2])
    optimiser = torch.optim.Adam(net.parameters(), 0.01)
    for rows in torch.randint(len(y), (150, 64)):
        optimiser.zero_grad()
        net(2 * x[rows] - 1, labels=y[rows]).loss.backward()
        optimiser.step()
    return net.eval()
