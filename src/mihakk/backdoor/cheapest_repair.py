"""The smallest change, in L1, that makes the model give a chosen label."""

import math

import torch
from torch import Tensor

from mihakk.backdoor.model import Model, margin

_CLEAR = 1e-3  # the margin that counts as a flip, so that rounding cannot undo one
_CLEAR_IF_ROUNDED = 0.25


def cheapest_repair(model: Model, x: Tensor, labels: Tensor, steps: int = 100) -> Tensor:
    """Each image, changed as little as we can until it gets its label. NaN where none does.

    Proximal gradient descent: a step up the margin, then a shrink towards the original that
    grows while the label holds and relaxes while it does not.
    """
    change, direction = torch.zeros_like(x), torch.zeros_like(x)
    best, best_cost = torch.full_like(x, torch.nan), torch.full((len(x),), torch.inf)
    shrink = torch.full((len(x), 1, 1, 1), 0.3)
    floor, ceiling = -x, 1 - x
    quick, clear = model.quick, _CLEAR_IF_ROUNDED if model.is_large else _CLEAR
    for step in range(steps):
        logits, gradient = quick.gradient(x + change, labels)
        flipped = margin(logits, labels) > clear
        cost = change.abs().sum((1, 2, 3))
        better = flipped & (cost < best_cost)
        best[better], best_cost[better] = change[better], cost[better]

        direction.lerp_(gradient, 0.3 if step else 1.0)
        free = torch.where(direction > 0, change < ceiling, change > floor)
        steepest = (direction.abs() * free).amax((1, 2, 3), keepdim=True).clamp(min=1e-20)
        left = 0.5 + 0.5 * math.cos(math.pi * step / steps)
        rate, adapt = 0.02 + 0.6 * left, 1.03 + 0.15 * left
        shrink *= torch.where(flipped, adapt, 1 / adapt).view_as(shrink)
        change += rate * direction / steepest
        change = (change - change.clamp(-rate * shrink, rate * shrink)).clamp(floor, ceiling)
    return _trimmed(model, x, best, labels)


def _trimmed(model: Model, x: Tensor, change: Tensor, labels: Tensor) -> Tensor:
    """Scale each change down to the boundary, and keep it only if the model itself agrees."""

    def holds(scale: Tensor, clear: float) -> Tensor:
        logits = model.logits(x + scale * change.nan_to_num())
        return (margin(logits, labels) > clear).view_as(scale)

    low, high = torch.zeros(len(x), 1, 1, 1), torch.ones(len(x), 1, 1, 1)
    for _ in range(8):
        middle = (low + high) / 2
        enough = holds(middle, _CLEAR)
        low, high = low.where(enough, middle), middle.where(enough, high)
    return (x + high * change).where(holds(high, 0), torch.nan)
