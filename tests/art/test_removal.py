import copy

import numpy as np
import pytest
from art.defences.transformer import Transformer
from art.estimators import classification as art
from torch import nn

from mihakk.art import BackdoorUnlearning, GroundTruthLabelDetector, TriggerRemoval, square_trigger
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
    flagged = layout(TRIGGERED[0][:10]) if from_images else None
    defence = BackdoorUnlearning(classifier, flagged=flagged)
    fixed = defence(layout(CLEAN[0]))
    assert isinstance(defence, Transformer)
    assert type(fixed) is type(classifier)
    assert (fixed.predict(attacked).argmax(1) == world.TARGET).mean() < 0.03
    assert accuracy(fixed, x, y) > accuracy(classifier, x, y) - 0.02
    assert np.array_equal(classifier.predict(attacked), before)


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
