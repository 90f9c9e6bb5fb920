"""What the search for each kind of trigger is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from mihakk.backdoor import checkpoint
from mihakk.backdoor.model import Model, margin
from mihakk.backdoor.stamp import Stamp

_STEPS = 40


@dataclass(frozen=True)
class Problems:
    """Send each pool of clean images to its target."""

    model: Model
    pools: Tensor  # (n, images, channels, height, width)
    targets: Tensor
    gaps: Tensor  # how far each pool starts from its target, in logits
    per_step: int

    def solved(self, name: str, search: Callable[[], list[Tensor]]) -> list[Tensor]:
        return list(checkpoint.resumed(name, (self.pools, self.targets, self.gaps), search))


@dataclass(frozen=True)
class Solution:
    stamp: Stamp
    size: float  # in the kind's own unit
    cost: float  # what is compared between targets
    slight: bool = True  # False: so gross a change that a clean model may fairly be fooled


@dataclass(frozen=True)
class Kind:
    """A family of triggers, and how many times cheaper than usual one must be to stand out."""

    name: str
    search: Callable[[Problems], list[Solution]]
    doubt: float
    accuse: float
    size_weight: float = 0  # a saving in bare size counts this much, where it beats that in cost


def least_change(
    problems: Problems,
    apply: Callable[[Tensor, Tensor], Tensor],
    start: Tensor,
    radius: float,
    project: Callable[[Tensor, float], Tensor] = lambda change, progress: change,
) -> Tensor:
    """For each problem, the change of least root mean square that moves four images in five.

    Gradient steps turn the change, and its radius shrinks while it works and grows while it does
    not (Rony et al. 2019). `apply` takes (n, images, ...) and a change for each of the n.
    """
    count, per_step = len(problems.targets), problems.per_step
    wanted, gaps = (each.repeat_interleave(per_step) for each in (problems.targets, problems.gaps))
    change, radii = start.repeat(count, 1, 1, 1), torch.full((count, 1, 1, 1), radius)
    for step in range(_STEPS):
        turn = (torch.arange(per_step) + step * per_step) % problems.pools.shape[1]
        with torch.enable_grad():
            changed = apply(problems.pools[:, turn], change.requires_grad_()).flatten(0, 1)
        logits, gradient = problems.model.gradient(changed, wanted)
        lead = margin(logits, wanted)
        gradient *= (-4 * lead / gaps).sigmoid()[:, None, None, None]
        (direction,) = torch.autograd.grad(changed, change, gradient)
        left, success = 1 - step / _STEPS, (lead > 0).view(count, -1).float().mean(1)
        radii *= ((0.1 + 0.5 * left) * (0.8 - success).clamp(-0.4, 0.4)).exp().view_as(radii)
        change = change.detach() + (0.05 + 0.4 * left) * radii * _unit(direction)
        change = radii * _unit(project(change, (step + 1) / _STEPS))
    return change


def root_mean_square(x: Tensor) -> Tensor:
    return x.square().mean((-3, -2, -1), keepdim=True).sqrt().clamp(min=1e-12)


def _unit(x: Tensor) -> Tensor:
    return x / root_mean_square(x)
