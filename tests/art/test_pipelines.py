"""Our defences among ART's own attacks and defences."""

import logging
import random

import numpy as np
import pytest
import torch
from art.attacks.evasion import FastGradientMethod, ProjectedGradientDescent
from art.defences import postprocessor, preprocessor
from art.defences.preprocessor.preprocessor import PreprocessorPyTorch
from art.estimators import classification as art
from art.estimators.certification.randomized_smoothing import PyTorchRandomizedSmoothing
from torch import nn

from mihakk.art import (
    BackdoorUnlearning,
    GroundTruthLabelDetector,
    NeuralCleanseScanner,
    TriggerRemoval,
)
from tests.backdoor import world
from tests.backdoor.world import CLEAN, TRIGGERED, UNSEEN


class Shrink(PreprocessorPyTorch):
    def forward(self, x, y=None):
        return nn.functional.avg_pool2d(x, 2), y


class Round(PreprocessorPyTorch):
    def forward(self, x, y=None):
        return (x * 16).round() / 16, y

    def estimate_forward(self, x, y=None):
        return x


def doubled(x):
    return x.repeat(2, 2).repeat(2, 3)


def test_a_preprocessor_that_resizes():
    classifier = world.wrapped(shape=(1, 24, 24), preprocessing_defences=Shrink())
    detector = GroundTruthLabelDetector(classifier, clean=(doubled(CLEAN[0]), CLEAN[1]))
    assert detector.inspect(doubled(TRIGGERED[0]), TRIGGERED[1]).flagged.mean() >= 0.9


def test_a_preprocessor_whose_gradient_is_estimated():
    classifier = world.wrapped(preprocessing_defences=Round())
    assert NeuralCleanseScanner(classifier).scan(*CLEAN, [0]).candidates[0].mask[:2, :2].sum() > 2


def test_a_random_defence_keeps_its_calibration_and_another_model_does_not(tmp_path):
    def noisy(net):
        noise = preprocessor.GaussianAugmentation(
            0.03, augmentation=False, apply_fit=False, apply_predict=True
        )
        return world.wrapped(net, preprocessing_defences=noise)

    np.random.seed(0)
    file = tmp_path / "calibration.npz"
    GroundTruthLabelDetector(noisy(world.network()), clean=CLEAN).save_calibration(file)
    loaded = GroundTruthLabelDetector(noisy(world.network()), calibration=file)
    assert loaded.inspect(*TRIGGERED).flagged.mean() >= 0.9
    with pytest.raises(ValueError, match="different model"):
        GroundTruthLabelDetector(noisy(world.network(backdoored=False)), calibration=file)


def in_pytorch():
    return world.wrapped(postprocessing_defences=postprocessor.Rounded(3)), Round(), np.asarray


def in_tensorflow():
    tf = pytest.importorskip("tensorflow")
    model, loss = world.keras_twin(world.network()), tf.losses.CategoricalCrossentropy(True)
    classifier = art.TensorFlowV2Classifier(model, 10, (12, 12, 1), loss, clip_values=(0, 1))
    return classifier, preprocessor.CutoutTensorFlowV2(2), world.last


@pytest.mark.parametrize("build", [in_pytorch, in_tensorflow])
def test_trigger_removal_chains_with_another_defence_and_can_be_attacked(build):
    classifier, other, layout = build()
    removal = TriggerRemoval(
        GroundTruthLabelDetector(classifier, clean=(layout(CLEAN[0]), CLEAN[1]))
    )
    classifier.set_params(preprocessing_defences=[removal, other])
    assert (classifier.predict(layout(TRIGGERED[0])).argmax(1) == TRIGGERED[1]).mean() >= 0.8
    classifier.set_params(preprocessing_defences=[removal])
    x, y = layout(UNSEEN[0][:10]), UNSEEN[1][:10]
    attack = ProjectedGradientDescent(classifier, eps=0.3, eps_step=0.15, max_iter=2, verbose=False)
    assert (classifier.predict(attack.generate(x, y)).argmax(1) == y).mean() <= 0.5


def test_a_server_may_call_in_inference_mode():
    classifier = world.wrapped()
    with torch.inference_mode():
        detector = GroundTruthLabelDetector(classifier, clean=CLEAN)
        assert detector.inspect(*TRIGGERED).location_of([0]).max() == 1
        assert not np.array_equal(detector.repair(TRIGGERED[0][:2]), TRIGGERED[0][:2])


def test_unlearning_keeps_a_smoothed_classifier_smoothed():
    smoothed = PyTorchRandomizedSmoothing(
        world.network(), nn.CrossEntropyLoss(), world.SHAPE, 10, clip_values=(0, 1), scale=0.07
    )
    fixed = BackdoorUnlearning(smoothed, flagged=TRIGGERED[0][:10], steps=20)(CLEAN[0])
    assert (type(fixed), fixed.scale) == (PyTorchRandomizedSmoothing, 0.07)
    assert not torch.equal(fixed.model[1].weight, smoothed.model[1].weight)


def global_state():
    loggers = [logging.getLogger(name) for name in ("", "art")]
    return (
        random.getstate(),
        np.random.get_state()[1].tobytes(),
        np.random.get_state()[2],
        torch.get_rng_state().numpy().tobytes(),
        (torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()),
        [(logger.level, list(logger.handlers)) for logger in loggers],
    )


@pytest.mark.parametrize("build", [in_pytorch, in_tensorflow])
def test_no_call_of_ours_changes_a_built_in_or_any_global_state(build):
    classifier, _, layout = build()
    x, y, triggered = layout(CLEAN[0]), CLEAN[1], layout(TRIGGERED[0][:5])
    attacked = FastGradientMethod(classifier).generate(x[:20])
    before = global_state()
    GroundTruthLabelDetector(classifier, x[:100], y[:100]).detect_poison()
    GroundTruthLabelDetector(classifier, clean=(x[:100], y[:100])).repair(triggered)
    BackdoorUnlearning(classifier, flagged=triggered, steps=20)(x)
    assert global_state() == before
    assert np.array_equal(FastGradientMethod(classifier).generate(x[:20]), attacked)
