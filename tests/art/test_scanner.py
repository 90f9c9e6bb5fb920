import numpy as np
import pytest

from mihakk.art import NeuralCleanseScanner, square_trigger
from mihakk.errors import InputError
from tests.backdoor import world
from tests.backdoor.world import CLEAN, UNSEEN


def test_it_names_the_target_and_returns_a_trigger_that_works():
    classifier = world.wrapped()
    result = NeuralCleanseScanner(classifier).scan(*CLEAN)
    (trigger,) = result.triggers
    assert result.suspect_labels == [world.TARGET]
    assert trigger.source is None
    assert trigger.mask[:2, :2].mean() > 5 * trigger.mask.mean()
    assert (classifier.predict(trigger(UNSEEN[0])).argmax(1) == world.TARGET).mean() > 0.8
    assert result.anomaly_index.argmax() == world.TARGET


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_clean_model_is_not_accused(seed):
    classifier = world.wrapped(world.trained(*world.TRAIN, seed=seed))
    assert NeuralCleanseScanner(classifier).scan(*CLEAN).suspect_labels == []


def test_a_backdoor_for_one_source_class_is_found():
    pixel = square_trigger(1)
    x, y, _ = world.poisoned(pixel, source=7)
    cover = np.flatnonzero((y != 7) & (y != world.TARGET))[:30]  # stamped, with labels kept
    x[cover] = pixel(x[cover])
    result = NeuralCleanseScanner(world.wrapped(world.trained(x, y))).scan(*CLEAN)
    assert [(each.source, each.target) for each in result.triggers] == [(7, world.TARGET)]


def test_only_the_labels_given_can_be_accused():
    scanner = NeuralCleanseScanner(world.wrapped())
    result = scanner.scan(*CLEAN, labels=[3])
    assert (result.suspect_labels, result.labels_searched) == ([], [3])
    with pytest.raises(InputError, match="use 0 to 9"):
        scanner.scan(*CLEAN, labels=[10])
