"""Images as sums of cosines."""

from functools import cache

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor


def to_spectrum(x: Tensor) -> Tensor:
    return _cosines(x.shape[-2]) @ x @ _cosines(x.shape[-1]).T


def from_spectrum(spectrum: Tensor) -> Tensor:
    return _cosines(spectrum.shape[-2]).T @ spectrum @ _cosines(spectrum.shape[-1])


def mix_colours(x: Tensor, back: bool = False) -> Tensor:
    """Brightness, and then differences of colour, which vary far less in photographs."""
    axes = _cosines(x.shape[-3])
    return ((axes.T if back else axes) @ x.flatten(-2)).view_as(x)


def filtered(gains: Tensor, x: Tensor) -> Tensor:
    return from_spectrum(gains * to_spectrum(x))


def fineness(x: Tensor) -> Tensor:
    """Each frequency of an image of this size: 0 is flat, and 1 is stripes a pixel wide."""
    down, across = (torch.arange(side) / side for side in x.shape[-2:])
    return down[:, None].hypot(across)


@cache
def _cosines(size: int) -> Tensor:
    return torch.from_numpy(dct(np.eye(size), norm="ortho", axis=0)).float()
