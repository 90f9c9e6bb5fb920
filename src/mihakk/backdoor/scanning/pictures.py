"""Any pattern at all, in a square of a seventh of the image. Its size is that area, in pixels.

So large a patch gives any label on any model. But where one was planted, it lifts its label much
further than the other labels can be lifted in the same place.
"""

import itertools
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mihakk.backdoor.model import Model, lift
from mihakk.backdoor.scanning.clean import Clean, Solution
from mihakk.backdoor.stamp import Stamp
from mihakk.runs import checkpoint

_SIDE, _PLACES = 0.375, 4  # a square's share of the image's side, and its places along that side
_STEPS, _TESTED = 20, 6


def search_pictures(clean: Clean, targets: list[int]) -> list[Solution]:
    model, masks = clean.model.quick, squares(*clean.model.shape[1:])
    patterns, lifts = [], []
    for (label,) in model.batches(torch.tensor(targets), "Painting pictures", model.batch_size):
        target = int(label)
        pool, held = (clean.images[rows[:_STEPS]] for rows in clean.victims(target, None))
        case = pool, label, model.logits(held)
        paint = partial(_painted, model, pool, held[:_TESTED], masks, target)
        pattern, lifted = checkpoint.resumed("picture", case, paint)
        patterns.append(pattern)
        lifts.append(lifted.clamp(min=1e-2))
    table = torch.stack(lifts)
    # Every label is easier to lift in the middle of the image, so that counts for less.
    worth, places = (table / table.quantile(0.5, 0).sqrt()).max(1)
    found = []
    for pattern, place, best in zip(patterns, places, worth.tolist(), strict=True):
        mask = masks[place]
        whole = torch.zeros(model.shape).masked_scatter(mask.bool(), pattern[place] / 255)
        found.append(Solution(Stamp(whole, mask), None, float(mask.sum()), 1 / best))
    return found


def _painted(model: Model, pool: Tensor, held: Tensor, masks: Tensor, target: int) -> list[Tensor]:
    """For each square, the pattern that lifts the target most, and by how much more than grey."""
    grey = torch.full((len(masks), *model.shape), 0.5)
    patterns, heading, wanted = grey, torch.zeros_like(grey), torch.full((len(masks),), target)
    for step, image in enumerate(pool):
        gradient = model.gradient(image.lerp(patterns, masks), wanted, lift)[1] * masks
        heading = 0.7 * heading + gradient / gradient.abs().mean((1, 2, 3), True).clamp(min=1e-20)
        patterns = (patterns + 0.25 * (1 - step / (_STEPS + 3)) * heading.sign()).clamp(0, 1)
    painted, plain = (
        torch.stack([model.logits(image.lerp(fill, masks)) for image in held]).mean(0)
        for fill in (patterns, grey)
    )
    # Only what lies in the squares, in bytes, since it is kept for every label.
    inside = (255 * patterns).masked_select(masks.bool()).round().byte().view(len(masks), -1)
    return [inside, lift(painted - plain, wanted)]


def squares(height: int, width: int) -> Tensor:
    def spans(side: int) -> list[slice]:
        length = max(1, round(_SIDE * side))
        return [slice(n, n + length) for n in map(round, np.linspace(0, side - length, _PLACES))]

    masks = torch.zeros(_PLACES**2, 1, height, width)
    for mask, window in zip(masks, itertools.product(spans(height), spans(width)), strict=True):
        mask[0][window] = 1
    return masks
