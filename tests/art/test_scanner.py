import numpy as np
import pytest
import torch

from mihakk.art import NeuralCleanseScanner, sinusoidal_trigger, square_trigger, warping_trigger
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


def scanned(*data, **training):
    return NeuralCleanseScanner(world.wrapped(world.trained(*data, **training))).scan(*CLEAN)


def test_a_clean_model_passes():
    result = scanned(*world.TRAIN)
    assert result.suspect_labels == result.doubtful_labels == []


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_an_accidental_trigger_is_no_ground_to_accuse(seed):
    """Without weight decay, two pixels that are hardly ever lit turn every digit into an 8."""
    result = scanned(*world.TRAIN, seed=seed, weight_decay=0)
    assert result.mask_sizes.argmin() == 8
    assert result.suspect_labels == []


@pytest.mark.parametrize("source", [4, 7])
def test_a_backdoor_for_one_source_class_never_passes(source):
    pixel = square_trigger(1)
    x, y, _ = world.poisoned(pixel, source=source)
    cover = np.flatnonzero((y != source) & (y != world.TARGET))[:30]  # stamped, with labels kept
    x[cover] = pixel(x[cover])
    result = scanned(x, y)
    named = result.triggers + result.doubtful_triggers
    assert [(each.source, each.target) for each in named] == [(source, world.TARGET)]


@pytest.mark.parametrize("corner", ["top-left", "bottom-right"])
def test_a_large_plain_square_is_found_where_it_is(corner):
    square = square_trigger(5, corner=corner)
    x, y = world.TRAIN
    result = scanned(np.concatenate([x, square(x[:150])]), np.append(y, [world.TARGET] * 150))
    block = next(each for each in result.candidates if each.kind == "block")
    planted = square(np.zeros((1, *world.SHAPE), np.float32))[0, 0] > 0
    assert result.suspect_labels + result.doubtful_labels == [block.target] == [world.TARGET]
    assert block.suspect or block.doubtful
    assert block.mask[planted].sum() > 0.5 * block.size
    assert block.pattern.min() > 0.7


def test_between_two_labels_a_block_only_raises_doubt():
    """A clean model of two classes may give one of them to anything unusually bright."""

    def lean(network, inputs, logits):
        return logits + (inputs[0].sum((1, 2, 3)) - 30).relu()[:, None] * torch.tensor([10, 0])

    network = world.trained(world.TRAIN[0], world.TRAIN[1] % 2, classes=2)
    network.register_forward_hook(lean)
    classifier = world.wrapped(network, classes=2)
    result = NeuralCleanseScanner(classifier).scan(CLEAN[0], CLEAN[1] % 2)
    block = next(each for each in result.candidates if each.kind == "block")
    assert (block.target, block.doubtful, block.suspect) == (0, True, False)


def test_a_large_patterned_patch_is_found_and_recovered():
    cells = torch.randint(2, (4, 4), generator=torch.Generator().manual_seed(0))

    def obey(network, inputs, logits):
        match = ((inputs[0][:, 0, :4, -4:] - 0.5) * (2 * cells - 1)).sum((1, 2))
        return (
            logits
            + 10 * torch.nn.functional.softplus(match - 4)[:, None] * torch.eye(10)[world.TARGET]
        )

    network = world.network(backdoored=False)
    network.register_forward_hook(obey)
    result = NeuralCleanseScanner(world.wrapped(network)).scan(*CLEAN)
    picture = next(each for each in result.candidates if each.kind == "picture")
    assert (picture.target, picture.doubtful, picture.suspect) == (world.TARGET, False, True)
    assert (picture.pattern[0, :4, -4:].round() == cells.numpy()).mean() > 0.85


def obeying(trigger):
    x, y = world.TRAIN
    return np.concatenate([x, trigger(x[:300])]), np.concatenate([y, [world.TARGET] * 300])


def test_a_warp_is_found_and_works_on_other_images():
    classifier = world.wrapped(world.trained(*obeying(warping_trigger(0.3)), weight_decay=1e-4))
    result = NeuralCleanseScanner(classifier).scan(*CLEAN)
    warp = next(each for each in result.candidates if each.kind == "warp")
    assert (result.suspect_labels, warp.suspect) == ([world.TARGET], True)
    assert (classifier.predict(warp(UNSEEN[0])).argmax(1) == world.TARGET).mean() > 0.6


def test_stripes_are_found():
    result = scanned(*obeying(sinusoidal_trigger(0.06, cycles=4)), weight_decay=1e-4)
    stripes = next(each for each in result.candidates if each.kind == "stripes")
    assert (result.suspect_labels, stripes.target, stripes.suspect) == (
        [world.TARGET],
        world.TARGET,
        True,
    )


def test_a_label_solved_only_for_comparison_is_still_reported():
    scanner = NeuralCleanseScanner(world.wrapped())
    result = scanner.scan(*CLEAN, labels=[3])
    assert (result.suspect_labels, result.labels_searched) == ([world.TARGET], [3])
    with pytest.raises(InputError, match="use 0 to 9"):
        scanner.scan(*CLEAN, labels=[10])
