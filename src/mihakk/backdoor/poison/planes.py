"""Images as brightness and hues, which vary apart from each other as red, green and blue do not."""

import torch
from torch import Tensor
from torch.nn import functional

_ENOUGH_SIDE = 48


def colour_axes(x: Tensor) -> Tensor:
    """A rotation of the channels. Its last row is the one in which `x` varies most."""
    covariance = shrunk(x[:256]).transpose(0, 1).flatten(1).cov().reshape(x.shape[1], -1)
    axes: Tensor = torch.linalg.eigh(covariance).eigenvectors.T
    return axes


def recoloured(axes: Tensor, x: Tensor) -> Tensor:
    return (axes @ x.flatten(-2)).view(x.shape)


def shrinkage(x: Tensor) -> int:
    return max(1, min(x.shape[-2:]) // _ENOUGH_SIDE)


def shrunk(x: Tensor) -> Tensor:
    """For the searches that need no fine detail of a large image."""
    return x if shrinkage(x) == 1 else functional.avg_pool2d(x, shrinkage(x))
