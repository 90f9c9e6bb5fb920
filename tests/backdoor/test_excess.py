import numpy as np
import pytest

from mihakk.backdoor import excess

REFERENCES, RATE = 399, 0.05


def verdict(ranks, predicted):
    p_values = np.ceil(ranks * (REFERENCES + 1)).clip(1) / (REFERENCES + 1)
    if excess.chance_of_as_many(p_values, REFERENCES, RATE) >= excess.SIGNIFICANCE:
        return "chance"
    drift = excess.looks_like_drift(p_values, predicted, REFERENCES, RATE, 10)
    return "drift" if drift else "backdoor"


@pytest.mark.parametrize(
    ("shift", "triggered", "targets", "expected"),
    [
        (1, 0, [0], "chance"),
        (1.5, 0, [0], "drift"),
        (1, 60, [0], "backdoor"),
        (1.5, 60, [0], "backdoor"),
        (1, 100, [0, 5], "backdoor"),
        (1, 200, range(10), "backdoor"),
    ],
)
def test_only_flags_that_point_somewhere_are_a_backdoor(shift, triggered, targets, expected):
    random = np.random.default_rng(0)
    ranks, predicted = random.random(2000) ** shift, random.integers(10, size=2000)
    ranks[:triggered], predicted[:triggered] = 0, np.resize(targets, triggered)
    assert verdict(ranks, predicted) == expected
