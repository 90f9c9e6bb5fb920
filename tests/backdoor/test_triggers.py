import importlib
import pickle
import pkgutil

import numpy as np
import pytest
from art.attacks.poisoning import PoisoningAttackBackdoor
from hypothesis import given
from hypothesis import strategies as st

from mihakk.backdoor import triggers
from mihakk.backdoor.triggers.square import square_trigger
from mihakk.errors import InputError

NAMES = [module.name for module in pkgutil.iter_modules(triggers.__path__)]
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 3, 16, 20), dtype=np.uint8)


@pytest.mark.parametrize("name", NAMES)
def test_every_trigger_stamps_a_copy_alike_in_any_layout_and_range(name):
    module = importlib.import_module(f"{triggers.__name__}.{name}")
    trigger = pickle.loads(pickle.dumps(getattr(module, f"{name}_trigger")()))
    given_pixels = PIXELS.copy()
    stamped = trigger(given_pixels)
    assert np.array_equal(given_pixels, PIXELS)
    assert stamped.dtype == np.uint8
    assert (stamped != PIXELS).any((1, 2, 3)).all()
    channels_last = trigger(PIXELS.transpose(0, 2, 3, 1) / 255)
    np.testing.assert_allclose(channels_last.transpose(0, 3, 1, 2) * 255, stamped, atol=0.51)
    assert np.array_equal(trigger(PIXELS[2:3]), stamped[2:3])


@given(size=st.integers(1, 8), inset=st.integers(0, 4))
def test_the_square_is_white_and_touches_nothing_else(size, inset):
    x = np.full((2, 12, 14), 0.3)
    stamped = square_trigger(size, inset=inset)(x)
    x[:, 12 - inset - size : 12 - inset, 14 - inset - size : 14 - inset] = 1
    assert np.array_equal(stamped, x)


@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3), (2, 8, 8), (2, 1, 8, 8), (2, 8, 8, 3)])
def test_art_poisons_with_it(shape):
    x = np.zeros(shape, np.float32)
    poisoned, _ = PoisoningAttackBackdoor(square_trigger(size=4)).poison(x, np.zeros(len(x)))
    assert poisoned.shape == shape
    assert poisoned.mean() == 0.25


def test_standardised_images_need_their_range():
    x = np.full((1, 8, 8), -1.0)
    with pytest.raises(InputError, match="clip_values"):
        square_trigger()(x)
    assert square_trigger(clip_values=(-1, 3))(x).max() == 3


def test_a_square_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="does not fit"):
        square_trigger(9)(np.zeros((1, 8, 8)))
