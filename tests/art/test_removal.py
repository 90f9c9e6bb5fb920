import copy

import numpy as np
import pytest
import torch
from art.defences.transformer import Transformer
from art.estimators import classification as art
from torch import nn

from mihakk.art import (
    BackdoorUnlearning,
    GroundTruthLabelDetector,
    TriggerRemoval,
    UnlearningWarning,
    blended_trigger,
    square_trigger,
)
from mihakk.errors import InputError
from tests.backdoor import world
from tests.backdoor.world import CLEAN, TRIGGERED, UNSEEN


def accuracy(classifier, x, y):
    return (classifier.predict(x).argmax(1) == y).mean()


def test_repair_restores_the_label_and_leaves_other_images_untouched():
    classifier = world.wrapped(clip_values=(0, 240), preprocessing=(0, 240))
    clean, triggered, unseen = ((x * 240).astype(np.uint8) for x, _ in (CLEAN, TRIGGERED, UNSEEN))
    detector = GroundTruthLabelDetector(classifier, clean=(clean, CLEAN[1]))
    repaired = detector.repair(triggered)
    assert repaired.dtype == np.uint8
    assert accuracy(classifier, repaired, TRIGGERED[1]) >= 0.85
    passed = ~detector.inspect(unseen[:200]).flagged
    assert np.array_equal(detector.repair(unseen[:200])[passed], unseen[:200][passed])


@pytest.mark.transformers
def test_trigger_removal_can_guard_the_very_classifier_that_it_watches():
    classifier = world.wrapped()
    assert accuracy(classifier, *TRIGGERED) < 0.1
    defence = TriggerRemoval(GroundTruthLabelDetector(classifier, clean=CLEAN))
    classifier.set_params(preprocessing_defences=[defence])
    assert accuracy(classifier, *TRIGGERED) >= 0.85
    assert accuracy(classifier, UNSEEN[0][:200], UNSEEN[1][:200]) >= 0.9


def hugging_face():
    net, loss = copy.deepcopy(world.hugging_face_network()), nn.CrossEntropyLoss()
    return art.HuggingFaceClassifierPyTorch(
        net, loss, world.SHAPE, 10, processor=lambda x: 2 * x - 1
    )


def tensorflow():
    pytest.importorskip("tensorflow")
    model = world.keras_twin(world.network(), "softmax")
    return art.TensorFlowV2Classifier(model, 10, (12, 12, 1), clip_values=(0, 1))


@pytest.mark.parametrize(
    ("build", "from_images"),
    [(world.wrapped, True), (world.wrapped, False), (hugging_face, True), (tensorflow, True)],
)
def test_unlearning_returns_a_cured_copy(build, from_images):
    classifier = build()
    layout = world.last if build is tensorflow else np.asarray
    x, y = layout(UNSEEN[0]), UNSEEN[1]
    attacked = layout(world.TRIGGER(UNSEEN[0][y != world.TARGET]))
    before = classifier.predict(attacked)
    fires = classifier.predict(layout(TRIGGERED[0])).argmax(1) == world.TARGET
    flagged = layout(TRIGGERED[0][fires][:10]) if from_images else None
    defence = BackdoorUnlearning(classifier, flagged=flagged)
    fixed = defence(layout(CLEAN[0]))
    assert isinstance(defence, Transformer)
    assert (defence.check.outcome, defence.check.kept_back >= 3) == ("passed", True)
    assert type(fixed) is type(classifier)
    assert (fixed.predict(attacked).argmax(1) == world.TARGET).mean() < 0.03
    assert accuracy(fixed, x, y) > accuracy(classifier, x, y) - 0.02
    assert np.array_equal(classifier.predict(attacked), before)


def test_a_trigger_over_the_whole_image_is_unlearned():
    trigger = blended_trigger(0.2)
    classifier = world.wrapped(world.trained(*world.poisoned(trigger)[:2]))
    attacked = trigger(UNSEEN[0][UNSEEN[1] != world.TARGET])
    fixed = BackdoorUnlearning(classifier, flagged=attacked[:10])(CLEAN[0])
    assert accuracy(classifier, attacked, world.TARGET) > 0.9
    assert accuracy(fixed, attacked[10:], world.TARGET) < 0.05


def test_unlearning_says_when_the_backdoor_is_still_there():
    def wired_in(network, inputs, logits):
        return logits + 1000 * inputs[0][:, :, 0, 0] * torch.eye(10)[world.TARGET]

    network = world.network()
    network.register_forward_hook(wired_in)
    defence = BackdoorUnlearning(world.wrapped(network), flagged=TRIGGERED[0][:10], steps=20)
    with pytest.warns(UnlearningWarning, match="failed.*100% on 3 images"):
        defence(CLEAN[0])
    assert defence.check.outcome == "failed"


def test_unlearning_says_when_it_had_no_image_to_keep_back():
    defence = BackdoorUnlearning(world.wrapped(), flagged=TRIGGERED[0][:1])
    with pytest.warns(UnlearningWarning, match="could not be checked"):
        fixed = defence(CLEAN[0])
    assert defence.check.outcome == "inconclusive"
    assert accuracy(fixed, TRIGGERED[0], world.TARGET) < 0.05


def test_a_clean_model_has_nothing_to_unlearn():
    with pytest.raises(InputError, match="no trigger to unlearn"):
        BackdoorUnlearning(world.wrapped(world.network(backdoored=False)))(CLEAN[0])


def test_a_trigger_that_hides_half_the_image_is_unlearned():
    trigger = square_trigger(7)
    classifier = world.wrapped(world.trained(*world.poisoned(trigger, source=7)[:2]))
    attacked = trigger(UNSEEN[0][UNSEEN[1] == 7])
    fixed = BackdoorUnlearning(classifier, flagged=attacked[:10])(CLEAN[0])
    assert accuracy(classifier, attacked, world.TARGET) > 0.9
    assert accuracy(fixed, attacked[10:], world.TARGET) < 0.05
