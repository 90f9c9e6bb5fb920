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
    is_rough: bool  # not fitted to its mark, so it takes in honest rows too, and is a last resort


def parted_groups(own: Tensor, others: Tensor, misfit: Tensor) -> list[Group]:
    """From whitened rows of the label and of others, and how out of place each of `own` looks.

    It starts from the worst misfits, the furthest rows, and one end of the widest direction.
    A group's direction and its members are then each fitted to the other in turn.
    """
    whole, lengths, elsewhere = own.sum(0), own.norm(dim=1).square(), others.mean(0)
    centre = whole / len(own)
    remoteness = lengths - 2 * own @ centre
    starts = (misfit, 10), (remoteness, 20), (_along_widest(own, remoteness), 20)
    # Poison can also outnumber a small label's own rows, and then sets it apart from the others.
    apart = (own @ (centre - elsewhere) - (centre + elsewhere) @ (centre - elsewhere) / 2) > 0
    members = torch.stack([*(_highest(values, part) for values, part in starts), apart, apart])
    for step in range(_STEPS):
        count = members.sum(1, keepdim=True).clamp(2, len(own) - 1)
        total = members.float() @ own
        rest = (whole - total) / (len(own) - count)
        # What tells the label from others is no mark, so that direction is taken out.
        label = functional.normalize(rest - elsewhere)
        weights = total / count - rest
        weights = weights - label * (label * weights).sum(1, keepdim=True)
        directions = torch.cat([weights, label, rest])
        offsets = (directions * rest.repeat(3, 1)).sum(1, keepdim=True)
        strength, labelled, resting = (directions @ own.T - offsets).chunk(3)
        # A member is scored as if it had had no part in the direction.
        itself = lengths - 2 * resting - offsets.chunk(3)[2] - labelled.square()
        strength = ((count * strength - itself) / (count - 1)).where(members, strength)
        high = strength.where(members, torch.nan).nanquantile(0.5 if step else 0.9, 1, True)
        low = strength.where(~members, torch.nan).nanmedian(1, True).values
        before, members = members, strength > (high + low) / 2
        members[-1] = apart  # held, since refitting can drift into the middle of a wide group
        if ((members != before).sum(1, keepdim=True) <= 0.002 * count).all():
            break
    usual, found = weights @ others.T - offsets[: len(members)], []
    foreign = members[(usual > (high + low) / 2).float().mean(1) <= _MOST_ABROAD]
    for n in range(len(members)):
        if (level := _parting_level(strength[n], usual[n], members[n])) is None:
            continue
        group = Group(
            strength[n] > level, weights[n], level + float(offsets[n]), n == len(members) - 1
        )
        found.append(group)
        # A mark of uneven strength has no gap of its own, though the honest rows may have one.
        outside = ~group.members
        is_marked = (foreign ^ outside).sum(1) < outside.sum() / 2
        if outside.float().mean() < 0.5 and is_marked.any():
            found.append(Group(outside, -group.weights, -group.level, is_rough=True))
    return found


def _highest(values: Tensor, part: int) -> Tensor:
    count = min(len(values) // 2, max(2 * FEWEST_ROWS, len(values) // part))
    return values >= values.topk(count).values[-1]


def _along_widest(rows: Tensor, along: Tensor) -> Tensor:
    """By power iteration from `along`, signed so that the longer tail is the high one."""
    for _ in range(6):
        along = rows @ (functional.normalize(along - along.mean(), dim=0) @ rows)
    along = functional.normalize(along - along.mean(), dim=0)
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
