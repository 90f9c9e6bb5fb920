"""What a picture shows, in terms that no model and no faint trigger has a part in."""

import torch
from torch import Tensor
from torch.nn import functional

_SIDE, _DIRECTIONS = 16, 8


def outlines(x: Tensor, hidden: Tensor | None = None) -> Tensor:
    """A unit vector an image: how strongly its edges run in each direction, place by place.

    `hidden` is a part of the picture to leave out.
    """
    down, across = torch.gradient(sketches(x), dim=(2, 3))
    angles = (torch.arange(_DIRECTIONS) * 2 * torch.pi / _DIRECTIONS)[:, None, None]
    edges = (down * angles.sin() + across * angles.cos() - 0.7 * down.hypot(across)).relu()
    if hidden is not None:
        coarse = functional.adaptive_max_pool2d(hidden.any(0, keepdim=True).float(), _SIDE)
        edges *= 1 - functional.max_pool2d(coarse, 3, 1, 1)
    cells = functional.avg_pool2d(edges, 4, 2).flatten(1).sqrt()
    return functional.normalize(cells - cells.mean(1, keepdim=True))


def sketches(x: Tensor) -> Tensor:
    """Small grey copies, with the same outlines."""
    return functional.adaptive_avg_pool2d(x.mean(1, keepdim=True), _SIDE)
