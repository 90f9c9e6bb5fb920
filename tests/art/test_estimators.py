"""One model, wrapped in each way that ART allows, must get one set of verdicts."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from art.defences.preprocessor import FeatureSqueezing
from art.estimators import classification as art
from torch import nn

from mihakk.art import GroundTruthLabelDetector
from tests.backdoor import world
from tests.backdoor.world import CLEAN, TRIGGERED, UNSEEN, last, wrapped

X = np.concatenate([TRIGGERED[0], UNSEEN[0]])
Y = np.concatenate([TRIGGERED[1], UNSEEN[1]])


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def around(before=lambda x: x, after=lambda z: z):
    return nn.Sequential(Apply(before), world.network(), Apply(after))


def tensorflow(activation=None, **settings):
    pytest.importorskip("tensorflow")
    model = world.keras_twin(world.network(), activation)
    return art.TensorFlowV2Classifier(model, 10, (12, 12, 1), **settings)


def same(x):
    return x


WAYS = {
    "softmax": (lambda: wrapped(around(after=nn.Softmax(1))), same),
    "saturated softmax": (lambda: wrapped(around(after=lambda z: (30 * z).softmax(1))), same),
    "log softmax": (lambda: wrapped(around(after=nn.LogSoftmax(1))), same),
    "float64 model": (lambda: wrapped(world.network().double()), np.float64),
    "channels last": (lambda: wrapped(shape=(12, 12, 1), channels_first=False), last),
    "no channel axis": (lambda: wrapped(shape=(12, 12)), lambda x: x[:, 0]),
    "uint8 with ART's scaling": (
        lambda: wrapped(clip_values=(0, 240), preprocessing=(0, 240)),
        lambda x: (x * 240).astype(np.uint8),
    ),
    "0-255, no clip_values": (
        lambda: wrapped(around(lambda x: x / 255), clip_values=None),
        lambda x: x * 255,
    ),
    "standardised, no clip_values": (
        lambda: wrapped(around(lambda x: x / 4 + 0.25), clip_values=None),
        lambda x: 4 * x - 1,
    ),
    "a NumPy defence": (
        lambda: wrapped(preprocessing_defences=FeatureSqueezing((0, 1), bit_depth=12)),
        same,
    ),
    "TensorFlow": (lambda: tensorflow(clip_values=(0, 1)), last),
    "TensorFlow softmax, 0-255": (
        lambda: tensorflow("softmax", clip_values=(0, 255), preprocessing=(0, 255)),
        lambda x: last(x) * 255,
    ),
    "Keras": (lambda: art.KerasClassifier(tensorflow("softmax").model), last),
}


@pytest.fixture(scope="module")
def plain():
    return GroundTruthLabelDetector(wrapped(), clean=CLEAN).inspect(X, Y)


@pytest.mark.parametrize("way", WAYS)
def test_the_verdicts_do_not_depend_on_the_wrapping(way, plain):
    build, convert = WAYS[way]
    detector = GroundTruthLabelDetector(build(), clean=(convert(CLEAN[0]), CLEAN[1]))
    findings = detector.inspect(convert(X), np.eye(10)[Y])
    assert (findings.flagged != plain.flagged).sum() <= 1
    np.testing.assert_allclose(findings.l1_of([0]), plain.l1_of([0]), rtol=0.1)


@pytest.mark.transformers
def test_a_hugging_face_estimator_with_a_processor():
    net = copy.deepcopy(world.hugging_face_network())
    classifier = art.HuggingFaceClassifierPyTorch(
        net,
        nn.CrossEntropyLoss(),
        world.SHAPE,
        10,
        clip_values=(0, 1),
        processor=lambda x: 2 * x - 1,
    )
    findings = GroundTruthLabelDetector(classifier, clean=CLEAN).inspect(*TRIGGERED)
    assert findings.flagged.mean() >= 0.85


@pytest.mark.parametrize("output", ["two logits", "one logit", "one sigmoid"])
def test_two_classes_get_a_verdict_but_no_index(output):
    x, y, _ = world.poisoned()
    net = world.trained(x, y % 2, classes=2)
    if output != "two logits":
        net.append(Apply(lambda z: z[:, 1:] - z[:, :1]))
        net.append(nn.Sigmoid() if output == "one sigmoid" else nn.Identity())
    detector = GroundTruthLabelDetector(wrapped(net, classes=2), clean=(CLEAN[0], CLEAN[1] % 2))
    odd = TRIGGERED[0][TRIGGERED[1] % 2 == 1]
    findings = detector.inspect(odd, np.ones(len(odd)))
    assert findings.flagged.mean() >= 0.9
    assert np.isnan(findings.anomaly_index[findings.flagged]).all()


def test_a_thousand_classes_most_of_which_the_clean_set_lacks():
    net = world.trained(*world.poisoned()[:2], classes=1000)
    kept = CLEAN[1] < 6
    clean = CLEAN[0][kept], CLEAN[1][kept]
    findings = GroundTruthLabelDetector(wrapped(net, classes=1000), clean=clean).inspect(*TRIGGERED)
    assert findings.flagged.mean() >= 0.9
    assert findings.l1_of([0]).shape == (1, 1000)


def test_the_model_and_the_random_state_are_left_as_they_were():
    net = nn.Sequential(nn.BatchNorm2d(1), world.network(), nn.Dropout(0.5)).train()
    net[1][1].eval()
    classifier, before = wrapped(net), copy.deepcopy(net)
    state = torch.get_rng_state()
    with torch.no_grad():
        assert GroundTruthLabelDetector(classifier, clean=CLEAN).inspect(*TRIGGERED).l1.any()
    torch.testing.assert_close(net.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert [m.training for m in net.modules()] == [m.training for m in before.modules()]
    assert all(p.grad is None and p.requires_grad for p in net.parameters())
    assert torch.equal(torch.get_rng_state(), state)


IMPORTING = """
import logging, random, sys
import art, numpy, torch

def state():
    modules = [module for name, module in sys.modules.items() if name.split(".")[0] == "art"]
    owners = modules + [v for m in modules for v in vars(m).values() if isinstance(v, type)]
    return (
        {(id(o), name): id(v) for o in owners for name, v in vars(o).items() if callable(v)},
        random.getstate(),
        numpy.random.get_state()[1].tobytes(),
        torch.get_rng_state().tolist(),
        torch.get_num_threads(),
        logging.root.level,
        list(logging.root.handlers),
    )

before = state()
import mihakk.scanning.api
assert state() == before
assert "tensorflow" not in sys.modules
"""


def test_importing_us_patches_nothing_in_art_and_leaves_tensorflow_alone():
    subprocess.run([sys.executable, "-c", IMPORTING], check=True)
