from functools import partial
from typing import Any

import numpy as np

from mihakk.backdoor.triggers import Trigger, corner_patch


def checkerboard_trigger(
    size: int = 4, *, inset: int = 0, corner: str = "bottom-right", **layout: Any
) -> Trigger:
    """A black and white patch, which shows on any background."""
    return Trigger(partial(_stamp, size=size, inset=inset, corner=corner), **layout)


def _stamp(images: np.ndarray, size: int, inset: int, corner: str) -> np.ndarray:
    patch = corner_patch(images, size, inset, corner)
    patch[:] = 1 - np.indices((size, size)).sum(axis=0) % 2
    return images
