"""A trigger recovered from training rows, and the level of it that parts them in two."""

from typing import Protocol

import torch
from torch import Tensor

FEWEST_ROWS = 8


class Mark(Protocol):
    @property
    def kind(self) -> str: ...

    def is_on(self, x: Tensor) -> Tensor: ...


def parting_level(strength: Tensor, usual: Tensor, marked: Tensor, fullest: float) -> float | None:
    """The emptiest level between the marked rows and the rest, if it is a real gap.

    A feature of a class shades off into near misses, or other labels' rows (`usual`) have it too.
    `fullest` is how many rows may lie at that level, as a share of those at the lower peak.
    """
    if marked.sum() < FEWEST_ROWS or marked.all():
        return None
    high, low = strength[marked].median(), usual.median().maximum(strength[~marked].median())
    levels = torch.linspace(0, 1, 21)
    counts = ((strength - low.lerp(high, levels)[:, None]).abs() < 0.1 * (high - low)).sum(1)
    crowding = counts + (levels - 0.5).abs()  # of levels equally empty, the most central
    place = int(crowding.where((levels > 0.39) & (levels < 0.81), torch.inf).argmin())
    level = float(low.lerp(high, levels[place]))
    is_gap = counts[place] < fullest * min(counts[:place].max(), counts[place:].max())
    is_foreign = (usual > level).float().mean() <= 0.03
    is_parted = FEWEST_ROWS <= (strength > level).sum() < len(strength)
    return level if is_gap and is_foreign and is_parted else None
