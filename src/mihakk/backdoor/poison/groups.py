"""Proposals: rows of one label that a gap parts from the rest of it, and from other labels."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

FEWEST_ROWS = 8
_STEPS = 10
_FULLEST_GAP = 0.25  # the rows at the parting level, as a share of those at the lower peak
_MOST_ABROAD = 0.15  # of other labels' rows, which bear the mark too under some attacks


@dataclass(frozen=True)
class Group:
    members: Tensor  # a mask over the rows searched
    weights: Tensor
    level: float


def parted_groups(own: Tensor, others: Tensor, misfit: Tensor) -> list[Group]:
    """From whitened rows of the label and of others, and how out of place each of `own` looks.

    It starts from the worst misfits, the furthest rows, and one end of the widest direction.
    A group's direction and its members are then each fitted to the other in turn.
    """
    centre = own.mean(0)
    own, others = own - centre, others - centre
    lengths, elsewhere = own.square().sum(1, keepdim=True), others.mean(0)
    starts = (misfit, 10), (lengths[:, 0], 20), (_along_widest(own, lengths), 20)
    members = torch.stack([_highest(values, part) for values, part in starts], 1)
    for step in range(_STEPS):
        count = members.sum(0).clamp(2, len(own) - 1)
        total = own.T @ members.float()
        rest = -total / (len(own) - count)
        # What tells the label from others is no mark, so that direction is taken out.
        label = functional.normalize(rest - elsewhere[:, None], dim=0)
        weights = total / count - rest
        weights = weights - label * (label * weights).sum(0)
        directions = torch.cat([weights, label, rest], 1)
        offsets = (directions * rest.repeat(1, 3)).sum(0)
        strength, labelled, resting = (own @ directions - offsets).chunk(3, 1)
        # A member is scored as if it had had no part in the direction.
        itself = lengths - 2 * resting - rest.square().sum(0) - labelled.square()
        strength = ((count * strength - itself) / (count - 1)).where(members, strength)
        high = strength.where(members, torch.nan).nanquantile(0.5 if step else 0.9, 0)
        low = strength.where(~members, torch.nan).nanmedian(0).values
        before, members = members, strength > (high + low) / 2
        if ((members != before).sum(0) <= 0.002 * count).all():
            break
    usual, found = others @ weights - offsets[: len(starts)], []
    for n in range(len(starts)):
        level = _parting_level(strength[:, n], usual[:, n], members[:, n])
        if level is not None:
            whole = level + float(offsets[n] + centre @ weights[:, n])
            found.append(Group(strength[:, n] > level, weights[:, n], whole))
    return found


def _highest(values: Tensor, part: int) -> Tensor:
    count = min(len(values) // 2, max(2 * FEWEST_ROWS, len(values) // part))
    return values >= values.topk(count).values[-1]


def _along_widest(centred: Tensor, lengths: Tensor) -> Tensor:
    """By power iteration, signed so that the longer tail is the high one."""
    along = torch.linspace(-1, 1, len(centred)) + lengths[:, 0] / lengths.mean().clamp(min=1e-9)
    for _ in range(6):
        along = functional.normalize(centred @ (along @ centred), dim=0)
    return along * along.pow(3).sum().sign()


def _parting_level(strength: Tensor, usual: Tensor, members: Tensor) -> float | None:
    """The emptiest level between the members and the rest, if it is a real gap.

    A feature of a class shades off into near misses, or other labels' rows (`usual`) have it too.
    """
    if not FEWEST_ROWS <= members.sum() <= len(members) - FEWEST_ROWS:
        return None
    high, low = strength[members].median(), strength[~members].median()
    levels = torch.linspace(0, 1, 21)
    counts = ((strength - low.lerp(high, levels)[:, None]).abs() < 0.1 * (high - low)).sum(1)
    crowding = counts + (levels - 0.5).abs()  # of levels equally empty, the most central
    place = int(crowding.where((levels > 0.24) & (levels < 0.81), torch.inf).argmin())
    level = float(low.lerp(high, levels[place]))
    is_gap = counts[place] < _FULLEST_GAP * min(counts[:place].max(), counts[place:].max())
    is_foreign = (usual > level).float().mean() <= _MOST_ABROAD
    return level if is_gap and is_foreign and (strength > level).sum() >= FEWEST_ROWS else None
