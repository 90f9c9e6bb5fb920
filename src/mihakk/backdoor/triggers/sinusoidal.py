from functools import partial
from typing import Any

import numpy as np

from mihakk.backdoor.triggers import Trigger


def sinusoidal_trigger(amplitude: float = 20 / 255, *, cycles: float = 6, **layout: Any) -> Trigger:
    """Faint vertical stripes (Barni et al. 2019). `amplitude` is a share of the pixel range."""
    return Trigger(partial(_stamp, amplitude=amplitude, cycles=cycles), **layout)


def _stamp(images: np.ndarray, amplitude: float, cycles: float) -> np.ndarray:
    across = np.linspace(0, 1, images.shape[3], endpoint=False, dtype=np.float32)
    return images + amplitude * np.sin(2 * np.pi * cycles * across)
