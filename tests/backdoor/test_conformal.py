import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mihakk.backdoor.conformal import Reference
from mihakk.backdoor.excess import SIGNIFICANCE, chance_of_as_many


def draw(random, count):
    shared = random.normal(size=(count, 1))
    signals = shared + random.normal(size=(count, 4))
    return np.c_[signals[:, :2], np.exp(3 * signals[:, 2]), signals[:, 3] > 1]


@pytest.mark.parametrize("references", [39, 200])
def test_the_rate_holds_for_correlated_heavy_tailed_and_tied_signals(references):
    random, flagged = np.random.default_rng(0), []
    for _ in range(400):
        reference = Reference(draw(random, references))
        flagged.append(reference.p_value(reference.score(draw(random, 100))) <= 0.05)
    assert 0.03 < np.mean(flagged) < 0.055


@given(arrays(float, (40, 3), elements=st.floats(-100, 100)), st.integers(0, 2))
def test_one_signal_far_past_every_reference_is_enough(values, signal):
    reference, suspect = Reference(values), values.min(0, keepdims=True)
    suspect[0, signal] = 1e9
    assert reference.p_value(reference.score(suspect)) == 1 / 41


def test_honest_inputs_seldom_accuse_a_model_and_a_few_clear_triggers_do():
    random, accused = np.random.default_rng(1), []
    for _ in range(200):
        reference = Reference(draw(random, 200))
        p_values = reference.p_value(reference.score(draw(random, 1000)))
        accused.append(chance_of_as_many(p_values, 200, 0.05) < SIGNIFICANCE)
    assert np.mean(accused) <= 0.01
    mixed = np.r_[np.full(15, 1 / 201), np.linspace(0.01, 1, 200)]
    assert chance_of_as_many(mixed, 200, 0.05) < SIGNIFICANCE
