from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from mihakk.backdoor.triggers import Trigger


def warping_trigger(pixels: float = 0.5, *, seed: int = 0, **layout: Any) -> Trigger:
    """One fixed smooth warp that moves points by `pixels` on average (Nguyen & Tran 2021)."""
    return Trigger(partial(_stamp, pixels=pixels, seed=seed), **layout)


def _stamp(images: np.ndarray, pixels: float, seed: int) -> np.ndarray:
    height, width = images.shape[2:]
    knots = torch.rand(1, 2, 4, 4, generator=torch.Generator().manual_seed(seed)) * 2 - 1
    flow = functional.interpolate(
        knots / knots.abs().mean(), (height, width), mode="bicubic", align_corners=True
    )
    still = functional.affine_grid(torch.eye(2, 3)[None], [1, 1, height, width], False)
    grid = still + flow.permute(0, 2, 3, 1) * 2 * pixels / torch.tensor([width, height])
    return functional.grid_sample(
        torch.from_numpy(images),
        grid.expand(len(images), -1, -1, -1),
        padding_mode="border",
        align_corners=False,
    ).numpy()
