"""Four descriptions of a row, each scaled so that what is rare in the set looks large."""

import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.frequencies import mix_colours, to_spectrum
from mihakk.backdoor.model import Model

_WIDEST_LAYER, _ENOUGH_SIDE, _BANDS = 256, 40, 8
_TURNS = 7.3  # over the pixel range; not whole, so that black and white differ
_FURTHEST = 4  # standard deviations, so that no one coefficient makes a row stand out


def describe(model: Model, x: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """The logits, and each view's numbers as measured."""
    logits, layers = model.layers(x)
    narrowed = [
        each
        if each.shape[1] <= _WIDEST_LAYER
        else functional.adaptive_avg_pool1d(each, _WIDEST_LAYER)
        for each in layers
    ]
    spectrum = mix_colours(to_spectrum(x))
    shrinkage = max(1, min(x.shape[2:]) // _ENOUGH_SIDE)
    down, across = (side // shrinkage for side in x.shape[2:])
    energies = functional.adaptive_avg_pool2d(spectrum.square(), _BANDS) + 1e-6
    # On this dial, a plain patch points one way and a picture's own pixels point anywhere.
    dial = 2 * torch.pi * _TURNS * x[:, :, ::shrinkage, ::shrinkage].mean(1).flatten(1)
    return logits, {
        "values": torch.cat([dial.cos(), dial.sin()], 1),
        "pattern": spectrum[:, :, :down, :across].flatten(1),
        "features": torch.cat(narrowed, 1),
        "detail": energies.log().flatten(1),
    }


class Whitening:
    """Fitted to rows of every label. Poison among them shortens its direction, but keeps it."""

    def __init__(self, values: Tensor) -> None:
        spread = values.std(0)
        self._mean, self._scale = values.mean(0), spread + 0.02 * spread.median() + 1e-6
        self._rotation: Tensor | None = None

    def decorrelated(self, values: Tensor) -> Whitening:
        standard = (values - self._mean) / self._scale
        ridge = (0.002 + 0.1 * values.shape[1] / len(values)) * torch.eye(values.shape[1])
        root = torch.linalg.cholesky(standard.T @ standard / len(values) + ridge)
        self._rotation = torch.linalg.inv(root).T
        return self

    def __call__(self, values: Tensor) -> Tensor:
        standard = (values - self._mean) / self._scale
        if self._rotation is None:
            return standard.clamp_(-_FURTHEST, _FURTHEST)
        return standard @ self._rotation


def whitenings(sample: dict[str, Tensor]) -> dict[str, Whitening]:
    """The two wide views are nearly independent already."""
    wide = ("values", "pattern")
    return {
        name: Whitening(values) if name in wide else Whitening(values).decorrelated(values)
        for name, values in sample.items()
    }
