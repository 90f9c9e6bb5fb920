"""A guess at a trigger, which can be put on any image."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.frequencies import fineness, from_spectrum, mix_colours, to_spectrum

_NOTHING = torch.zeros(1)


@dataclass(frozen=True, eq=False)
class Stamp:
    """A warp, a filter, a pattern pasted through a mask, and then a grain added everywhere."""

    pattern: Tensor = _NOTHING
    mask: Tensor = _NOTHING
    grain: Tensor = _NOTHING
    knots: Tensor | None = None
    gains: Tensor | None = None

    def __call__(self, x: Tensor) -> Tensor:
        x = x if self.knots is None else warped(x, self.knots[None])
        x = x if self.gains is None else retuned(x, self.gains)
        return (x.lerp(self.pattern, self.mask) + self.grain).clamp(0, 1)


def retuned(x: Tensor, gains: Tensor) -> Tensor:
    """`gains` is (channels, rows, columns): a coarse grid over the spectrum, 0 for no change."""
    fine = functional.interpolate(gains[None], x.shape[2:], mode="bilinear", align_corners=True)
    factors = (1 + fine * (3 * fineness(x)).clamp(max=1)).clamp(min=0)
    return from_spectrum(mix_colours(factors * mix_colours(to_spectrum(x)), back=True))


def warped(x: Tensor, knots: Tensor) -> Tensor:
    """`knots` is (n or 1, 2, rows, columns): a coarse grid of moves, as shares of the side."""
    flow = functional.interpolate(knots, x.shape[2:], mode="bicubic", align_corners=True)
    still = functional.affine_grid(torch.eye(2, 3)[None], [1, 1, *x.shape[2:]], False)
    grid = (still + 2 * flow.permute(0, 2, 3, 1)).expand(len(x), -1, -1, -1)
    return functional.grid_sample(x, grid, padding_mode="border", align_corners=False)


def agreed_pixels(group: Tensor, *ordinary: Tensor) -> Tensor:
    """A patch: where the group agrees on values that ordinary images seldom have."""
    values = group.median(0).values
    # In every channel, since overexposure saturates them one at a time.
    agreed = ((group - values).abs().amax(1) < 0.05).float().mean(0) >= 0.8
    for rows in ordinary:
        agreed &= ((rows - values).abs().amax(1) < 0.1).float().mean(0) < 0.4
    return (agreed & (agreed.float().mean() < 0.5)).expand_as(values)
