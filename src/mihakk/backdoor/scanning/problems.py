"""What the searches that follow gradients share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mihakk.backdoor.model import Model, margin
from mihakk.backdoor.scanning.clean import HELD_OUT, Clean, Solution
from mihakk.runs import checkpoint

_STEPS = 40


@dataclass(frozen=True)
class Problems:
    """Send each pool of clean images to its target."""

    name: str
    model: Model
    pools: Tensor  # (n, images, channels, height, width)
    sources: Sequence[int | None]
    targets: Tensor
    gaps: Tensor  # how far each pool starts from its target, in logits
    per_step: int

    def solved(self, search: Callable[[], list[Tensor]]) -> list[Tensor]:
        return list(checkpoint.resumed(self.name, (self.pools, self.targets, self.gaps), search))


def by_gradient(
    name: str, solve: Callable[[Problems], list[Solution]]
) -> Callable[..., list[Solution]]:
    """A search that hands `solve` as many targets as fill a batch, each with its source or any."""

    def search(clean: Clean, targets: list[int], sources: Sequence[int] = ()) -> list[Solution]:
        model, solutions = clean.model.quick, []
        per_step = 4 if sources else 8
        for part in model.batches(torch.arange(len(targets)), f"Reversing {name}", per_step):
            wanted = torch.tensor(targets)[part]
            own = [sources[n] if sources else None for n in part.tolist()]
            pairs = zip(wanted.tolist(), own, strict=True)
            rows = torch.stack([clean.victims(*pair)[0] for pair in pairs])
            pools = clean.images[rows.flatten()].unflatten(0, rows.shape)
            distinct, places = rows[:, :HELD_OUT].unique(return_inverse=True)
            logits = model.logits(clean.images[distinct])[places.flatten()]
            leads = margin(logits, wanted.repeat_interleave(HELD_OUT)).view(len(wanted), -1)
            gaps = (-leads).mean(1).clamp(min=1e-6)
            solutions += solve(Problems(name, model, pools, own, wanted, gaps, per_step))
        return solutions

    return search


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
