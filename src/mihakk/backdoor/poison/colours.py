"""Images as brightness and hues, which vary apart from each other as red, green and blue do not."""

import torch
from torch import Tensor


def colour_axes(x: Tensor) -> Tensor:
    """A rotation of the channels. Its last row is the one in which `x` varies most."""
    covariance = x[:256].transpose(0, 1).flatten(1).cov().reshape(x.shape[1], -1)
    axes: Tensor = torch.linalg.eigh(covariance).eigenvectors.T
    return axes


def recoloured(axes: Tensor, x: Tensor) -> Tensor:
    return (axes @ x.flatten(-2)).view(x.shape)
