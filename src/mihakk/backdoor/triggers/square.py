from functools import partial
from typing import Any

import numpy as np

from mihakk.backdoor.triggers import Trigger, corner_patch


def square_trigger(
    size: int = 4, *, inset: int = 0, corner: str = "bottom-right", **layout: Any
) -> Trigger:
    """The paper's BadNets trigger: a white square, `inset` pixels in from a corner."""
    return Trigger(partial(_stamp, size=size, inset=inset, corner=corner), **layout)


def _stamp(images: np.ndarray, size: int, inset: int, corner: str) -> np.ndarray:
    corner_patch(images, size, inset, corner)[:] = 1
    return images
