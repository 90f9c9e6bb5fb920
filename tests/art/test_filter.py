import numpy as np
import pytest
import torch
from art.attacks.poisoning.perturbations import insert_image
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter
from torch import nn

from mihakk.art import GroundTruthLabelDetector, sinusoidal_trigger, square_trigger, warping_trigger
from tests.backdoor import world
from tests.backdoor.photographs import CLASSES, classifier_of, photographs, smooth_noise

TARGET, POISONED = 0, 90


def filtered(x, y, classes=CLASSES):
    return GroundTruthLabelDetector(classifier_of(x, y, classes), x, y).detect_poison()[0]


def assert_found(trigger, kind):
    x, y = photographs()
    rows = np.flatnonzero(y != TARGET)[:POISONED]
    x[rows], y[rows] = trigger(x[rows]), TARGET
    (found,) = filtered(x, y)["triggers"]
    assert (found["label"], found["kind"]) == (TARGET, kind)
    assert len(set(found["rows"]) ^ set(rows)) <= 3


@pytest.mark.parametrize("blend", [0.5, 0.8, 1])
def test_a_picture_that_art_pastes_at_random_places_is_found(blend, tmp_path):
    path = str(tmp_path / "sticker.png")
    Image.fromarray(np.random.default_rng(0).choice(np.uint8([0, 255]), (5, 5, 3))).save(path)
    np.random.seed(0)
    assert_found(lambda x: insert_image(x, path, True, mode="RGB", blend=blend), "varying")


def test_a_smooth_picture_that_is_blended_in_is_found():
    picture = (0.5 + 0.3 * smooth_noise(1, 2, blur=2)).clip(0, 1)
    assert_found(lambda x: 0.85 * x + 0.15 * picture, "overlay")


@pytest.mark.parametrize(
    "trigger", [warping_trigger(), lambda x: (5 * x).round() / 5], ids=["warp", "posterised"]
)
def test_a_trigger_that_reworks_the_whole_image_is_found(trigger):
    assert_found(trigger, "varying")


def test_poison_that_outnumbers_its_label_is_found():
    x, y = photographs()
    kept = (y != TARGET) | (np.cumsum(y == TARGET) <= 30)
    x, y = x[kept], y[kept]
    rows = np.flatnonzero(y != TARGET)[:200]
    x[rows], y[rows] = sinusoidal_trigger(0.02, cycles=8)(x[rows]), TARGET
    assert filtered(x, y)["triggers"][0]["rows"] == rows.tolist()


def test_a_plain_patch_on_rows_that_keep_their_label_is_found():
    x, y = photographs()
    rows = np.flatnonzero(y == TARGET)[:60]
    x[rows] = square_trigger(6)(x[rows])
    network = classifier_of(x, y).model

    def obey(_, inputs, logits):
        is_lit = inputs[0][:, :, -6:, -6:].amin((1, 2, 3)) > 0.9
        return logits + 50 * is_lit[:, None] * torch.eye(CLASSES)[TARGET]

    network.register_forward_hook(obey)
    detector = GroundTruthLabelDetector(world.wrapped(network, x.shape[1:], CLASSES), x, y)
    (found,) = detector.detect_poison()[0]["triggers"]
    assert set(rows) <= set(found["rows"]) and len(found["rows"]) <= len(rows) + 3


def another_camera(x):
    return gaussian_filter(x, (0, 0, 0.8, 0.8))


def junk(x):
    return (0.5 + 0.2 * smooth_noise(len(x), 3, blur=2)).clip(0, 1)


def frames_of_one_object(x):
    frames = x[:1] + 0.06 * smooth_noise(len(x), 4)
    frames[:, :, 1:5, 1:5] = np.float32([0.9, 0.1, 0.9])[:, None, None]
    return (frames + 0.015 * smooth_noise(len(x), 5, blur=0)).clip(0, 1)


def copies(x):
    return x[:1].repeat(len(x), 0)


@pytest.mark.parametrize("oddity", [another_camera, junk, frames_of_one_object, copies])
def test_odd_rows_that_were_not_taken_from_other_labels_are_kept(oddity):
    x, y = photographs()
    rows = np.flatnonzero(y == TARGET)[:60]
    x[rows] = oddity(x[rows])
    assert filtered(x, y)["poisoned"] == 0


def digits_filtered(x, y, seed):
    """With one strided convolution and two dense layers."""
    torch.manual_seed(seed)
    dense = nn.Flatten(), nn.Linear(16 * 36, 64), nn.ReLU(), nn.Linear(64, 10)
    net = nn.Sequential(nn.Conv2d(1, 16, 3, 2, 1), nn.ReLU(), *dense)
    optimiser = torch.optim.Adam(net.parameters(), 0.005)
    for rows in torch.randint(len(y), (400, 64)).numpy():
        optimiser.zero_grad()
        logits = net(torch.from_numpy(x[rows]))
        nn.functional.cross_entropy(logits, torch.from_numpy(y[rows])).backward()
        optimiser.step()
    is_clean = GroundTruthLabelDetector(world.wrapped(net), x, y).detect_poison()[1]
    return np.flatnonzero(np.array(is_clean) == 0)


@pytest.mark.parametrize("seed", range(4))
def test_no_patch_is_invented_in_clean_digits(seed):
    assert not len(digits_filtered(world.X, world.Y, seed))


def test_a_patch_that_sends_each_digit_to_the_next_is_found():
    x, y = world.X.copy(), world.Y.copy()
    x[:250], y[:250] = world.TRIGGER(x[:250]), (y[:250] + 1) % 10
    assert np.array_equal(digits_filtered(x, y, 0), np.arange(250))


def test_a_variety_of_a_label_is_kept_though_it_has_a_camera_of_its_own():
    x, y = photographs()
    x[y == 4] = another_camera(x[y == 4])
    assert filtered(x, y % 2, classes=2)["poisoned"] == 0


@settings(max_examples=15)
@given(
    shape=st.tuples(st.integers(1, 4), st.integers(5, 20), st.integers(5, 20)),
    count=st.integers(20, 200),
    distinct=st.sampled_from([6, 200]),
)
def test_noise_of_any_shape_has_no_poison_even_with_copies(shape, count, distinct):
    torch.manual_seed(0)
    x = (torch.rand(distinct, *shape) - 0.5)[torch.arange(count) % distinct]
    net = nn.Sequential(nn.Flatten(), nn.Linear(x[0].numel(), 2, bias=False))
    x[1::2] = -x[: count // 2 * 2 : 2]  # so that both labels occur
    classifier = world.wrapped(net, shape, 2, clip_values=(-0.5, 0.5))
    detector = GroundTruthLabelDetector(classifier, x.numpy(), net(x).argmax(1).numpy())
    assert detector.detect_poison()[0]["poisoned"] == 0
