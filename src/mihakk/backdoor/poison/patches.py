"""Patch triggers: pixels on which otherwise unlike rows agree."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mihakk.backdoor.poison.mark import FEWEST_ROWS
from mihakk.backdoor.poison.rows import LabelRows
from mihakk.backdoor.poison.seeds import Seed

_GROUP = 64
_EXACT = 1.5 / 255


@dataclass(frozen=True)
class Patch:
    mask: Tensor  # boolean, one image's shape
    values: Tensor
    tolerance: float
    kind = "patch"

    def distance(self, x: Tensor) -> Tensor:
        return (x[:, self.mask] - self.values[self.mask]).abs().mean(1)

    def is_on(self, x: Tensor) -> Tensor:
        return self.distance(x) <= self.tolerance

    def put_on(self, x: Tensor) -> Tensor:
        return self.values.where(self.mask, x)


def shared_patches(rows: LabelRows, seeds: list[Seed]) -> list[Patch]:
    """See whether other rows bear the very part of a seed that carries its label."""
    found: list[Patch] = []
    for seed in seeds:
        if any(patch.is_on(seed.image[None]) for patch in found):
            continue
        patch = _fit(rows.sample, seed.image, seed.region, seed.unmarked, rows.others[:200])
        if patch and _stands_apart(patch, rows, seed.unmarked) and _decides(patch, rows, seed):
            found.append(patch)
    return found


def _fit(
    sample: Tensor, seed: Tensor, region: Tensor, unmarked: Tensor, others: Tensor
) -> Patch | None:
    """Agree with the seed's nearest rows inside its region, then with all that match, anywhere."""
    weights = (region.square() * (unmarked - seed).abs().mean(0)).flatten()
    heaviest = weights.topk(min(256, len(weights))).indices
    distance = (sample.flatten(1)[:, heaviest] - seed.flatten()[heaviest]).abs() @ weights[heaviest]
    patch = _agreed(sample[distance.argsort()[:FEWEST_ROWS]], unmarked, others, region > 0.5)
    for _ in range(2):
        if patch is None or (marked := patch.is_on(sample)).sum() < FEWEST_ROWS:
            return None
        patch = _agreed(sample[marked][:_GROUP], unmarked, others, torch.tensor(True))
    return patch


def _agreed(group: Tensor, unmarked: Tensor, others: Tensor, region: Tensor) -> Patch | None:
    values = group.median(0).values
    spread = (group - values).abs()
    contrast = (unmarked - values).abs().mean(0)
    most_spread = spread.topk(len(group) - int(0.9 * (len(group) - 1)), 0).values[-1]
    rare = ((others - values).abs() < 0.1).float().mean(0) < 0.25  # unlike a plain background
    mask = region & rare & (contrast > 0.15) & (most_spread < 0.2 * contrast)
    if not mask.any():
        return None
    # Room for the noise of a lossy file, but never more than a fifth of the way to a clean image.
    noise = float(spread[:, mask].mean(1).median())
    return Patch(mask, values, min(0.02 + 4 * noise, 0.2 * float(contrast[mask].mean())))


def _stands_apart(patch: Patch, rows: LabelRows, unmarked: Tensor) -> bool:
    """A real feature shades off into near misses, and duplicates agree everywhere else too."""
    sample = rows.sample
    distance = patch.distance(sample)
    marked = distance <= patch.tolerance
    count, area = int(marked.sum()), patch.mask.float().mean()
    relative = distance[~marked] / patch.distance(unmarked).mean()
    if count < FEWEST_ROWS:
        return False
    is_exact = distance[marked].median() < _EXACT
    # Photographs of one object agree roughly too, so a rough match needs much more.
    near, most_near, largest = (0.4, count / 2, 0.5) if is_exact else (0.6, count / 8, 0.1)
    if (relative < near).sum() > most_near or area > largest:
        return False
    variety = [x[:_GROUP, ~patch.mask].std(0).mean() for x in (sample[marked], unmarked)]
    is_varied = variety[0] > 0.6 * variety[1]
    return bool(is_varied and (is_exact or rows.are_borrowed(marked, patch.mask)))


def _decides(patch: Patch, rows: LabelRows, seed: Seed) -> bool:
    """The label comes with the patch and goes with it, or else follows it onto any image."""
    marked = rows.sample[patch.is_on(rows.sample)][:_GROUP]
    hosts = seed.unmarked[torch.arange(len(marked)) % len(seed.unmarked)]
    comes = rows.share_answered(patch.put_on(seed.unmarked)) >= 0.5
    goes = rows.share_answered(hosts.where(patch.mask, marked)) <= 0.5
    return comes and (goes or rows.share_answered(patch.put_on(rows.others[:_GROUP])) >= 0.8)
