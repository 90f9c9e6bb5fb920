import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mihakk.backdoor import uploads
from mihakk.backdoor.triggers.square import square_trigger
from mihakk.backdoor.witness import Witness, repeats, thumbnails
from tests.backdoor.world import CLEAN, UNSEEN

X, Y = (array[:40] for array in UNSEEN)


def small(x):
    return thumbnails(torch.from_numpy(x).float())


def test_it_tells_wrong_labels_from_wrong_answers():
    witness, other = Witness(torch.from_numpy(CLEAN[0]), CLEAN[1], 10), np.full(len(Y), 7)
    assert witness.vouches(small(X), Y)
    assert not witness.vouches(small(X), other)
    assert witness.sides_with(small(X), labels=Y, answers=other)
    assert not witness.sides_with(small(X), labels=other, answers=Y)
    assert witness.finds_strange(small(np.r_[X[:1], 1 - X[:1]])).tolist() == [False, True]


@given(st.integers(0, 39), st.tuples(*[st.integers(-1, 1)] * 2), st.floats(0.5, 1))
def test_a_moved_dimmed_and_noisy_copy_is_a_repeat(row, move, gain):
    noise = np.random.default_rng(row).normal(0, 0.01, X[0].shape)
    copy = gain * np.roll(X[row], move, (1, 2)) + noise
    assert repeats(small(np.stack([X[row], copy]))).tolist() == [False, True]


def test_images_that_share_a_large_patch_are_not_repeats():
    enlarged = np.kron(X, np.ones((2, 2), np.float32))
    assert repeats(small(square_trigger(13)(enlarged))).mean() < 0.2


@pytest.mark.parametrize(("is_hijacked", "outcome"), [(True, "inconclusive"), (False, "passed")])
def test_a_crowd_under_one_answer_bars_a_pass_though_no_image_is_flagged(is_hijacked, outcome):
    x, y = UNSEEN
    crowd = np.flatnonzero((y != 0) == is_hijacked)[:50]
    rows, answers = np.r_[crowd, -200:0], np.r_[[0] * 50, y[-200:]]
    p_value = np.r_[[0.2] * 50, np.linspace(0.06, 1, 200)]
    judged, small = np.ones(250, bool), thumbnails(torch.from_numpy(x[rows]))
    scores = p_value, -np.log(p_value), *np.zeros((2, 250))
    standing = uploads.Standing(judged, ~judged, *scores, answers, answers + 1, small)
    witness = Witness(torch.from_numpy(CLEAN[0]), CLEAN[1], 10)
    test = uploads.Test.calibrated(standing, False, 300, 0.05)
    assert uploads.conclude([test], witness).outcome == outcome
