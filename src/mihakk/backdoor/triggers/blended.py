from functools import partial
from typing import Any

import numpy as np

from mihakk.backdoor.triggers import Trigger


def blended_trigger(opacity: float = 0.15, *, seed: int = 0, **layout: Any) -> Trigger:
    """One fixed noise pattern, blended over the whole image (Chen et al. 2017)."""
    return Trigger(partial(_stamp, opacity=opacity, seed=seed), **layout)


def _stamp(images: np.ndarray, opacity: float, seed: int) -> np.ndarray:
    pattern = np.random.default_rng(seed).random(images.shape[1:], dtype=np.float32)
    return (1 - opacity) * images + opacity * pattern
