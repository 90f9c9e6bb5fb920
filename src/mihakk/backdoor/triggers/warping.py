from functools import partial
from typing import Any

import numpy as np
import torch

from mihakk.backdoor.stamp import warped
from mihakk.backdoor.triggers import Trigger


def warping_trigger(pixels: float = 0.5, *, seed: int = 0, **layout: Any) -> Trigger:
    """One fixed smooth warp that moves points by `pixels` on average (Nguyen & Tran 2021)."""
    return Trigger(partial(_stamp, pixels=pixels, seed=seed), **layout)


def _stamp(images: np.ndarray, pixels: float, seed: int) -> np.ndarray:
    knots = torch.rand(1, 2, 4, 4, generator=torch.Generator().manual_seed(seed)) * 2 - 1
    sides = torch.tensor([images.shape[3], images.shape[2]])[:, None, None]
    return warped(torch.from_numpy(images), knots / knots.abs().mean() * pixels / sides).numpy()
