"""Patch triggers: pixels on which otherwise unlike rows agree."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mihakk.backdoor.hosts import Hosts
from mihakk.backdoor.model import Model
from mihakk.backdoor.poison.mark import FEWEST_ROWS, share_answered
from mihakk.backdoor.suspects import Suspects
from mihakk.backdoor.transplant import in_space

_SEEDS = 4  # by each of two rankings, a label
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


def shared_patches(
    model: Model, hosts: Hosts, sample: Tensor, others: Tensor, label: int, suspects: int
) -> list[Patch]:
    """Start from the rows whose label travels best, and see whether others bear the same part."""
    found: list[Patch] = []
    for seed, region, source in _seeds(model, hosts, sample[:suspects], label):
        if any(patch.is_on(seed[None]) for patch in found):
            continue
        unmarked = hosts.pick(source, label)
        patch = _fit(sample, seed, region, unmarked, others[:200])
        if patch and _stands_apart(patch, sample, unmarked):
            marked = sample[patch.is_on(sample)][:_GROUP]
            if _decides(model, patch, marked, unmarked, others[:_GROUP], label):
                found.append(patch)
    return found


def _seeds(model: Model, hosts: Hosts, x: Tensor, label: int) -> list[tuple[Tensor, Tensor, int]]:
    x = x[model.logits(x).argmax(1) == label]
    if not len(x):
        return []
    scores, sources = [], []
    regions: list[Tensor] = []
    for part in x.split(max(1, model.batch_size // hosts.per_step)):
        suspects = Suspects.gather(model, hosts, part)
        moved = in_space(suspects)
        scores.append(torch.stack([moved.carry, moved.pull], 1))
        regions += moved.smallest(x.shape[2:])
        sources += suspects.source.tolist()
    best = torch.cat(scores).argsort(0, descending=True)[:_SEEDS].flatten().tolist()
    return [(x[row], regions[row], sources[row]) for row in dict.fromkeys(best)]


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
    most_spread = spread.sort(0).values[int(0.9 * (len(group) - 1))]
    rare = ((others - values).abs() < 0.1).float().mean(0) < 0.25  # unlike a plain background
    mask = region & rare & (contrast > 0.15) & (most_spread < 0.2 * contrast)
    if not mask.any():
        return None
    # Room for the noise of a lossy file, but never more than a fifth of the way to a clean image.
    noise = float(spread[:, mask].mean(1).median())
    return Patch(mask, values, min(0.02 + 4 * noise, 0.2 * float(contrast[mask].mean())))


def _stands_apart(patch: Patch, sample: Tensor, unmarked: Tensor) -> bool:
    """A real feature shades off into near misses, and duplicates agree everywhere else too."""
    distance = patch.distance(sample)
    marked = distance <= patch.tolerance
    count, area = int(marked.sum()), patch.mask.float().mean()
    relative = distance[~marked] / patch.distance(unmarked).mean()
    if count < FEWEST_ROWS:
        return False
    if distance[marked].median() < _EXACT:
        if (relative < 0.4).sum() > count / 2 or area > 0.5:
            return False
    # Photographs of one object agree roughly too, so a rough match needs a much wider gap.
    elif (relative < 0.6).sum() > count / 8 or area > 0.1:
        return False
    variety = [x[:_GROUP, ~patch.mask].std(0).mean() for x in (sample[marked], unmarked)]
    return bool(variety[0] > 0.6 * variety[1])


def _decides(
    model: Model, patch: Patch, marked: Tensor, unmarked: Tensor, assorted: Tensor, label: int
) -> bool:
    """The label comes with the patch and goes with it, or else follows it onto any image."""
    erased = unmarked[torch.arange(len(marked)) % len(unmarked)].where(patch.mask, marked)
    comes = share_answered(model, patch.put_on(unmarked), label) >= 0.5
    goes = share_answered(model, erased, label) <= 0.5
    return comes and (goes or share_answered(model, patch.put_on(assorted), label) >= 0.8)
