"""Neural Cleanse's optimisation (Wang et al. 2019), for many source and target labels at once."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mihakk.backdoor.model import Model, margin

STEPS = 120


@dataclass(frozen=True)
class Reversed:
    """A mask and a pattern for each problem, in 0-1."""

    masks: Tensor  # (n, 1, height, width)
    patterns: Tensor

    def stamp(self, x: Tensor) -> Tensor:
        """`x` is (n, k, channels, height, width): k images for each problem."""
        return x + self.masks[:, None] * (self.patterns[:, None] - x)


@torch.enable_grad()
def reverse(
    model: Model,
    pools: Tensor,
    targets: Tensor,
    gaps: Tensor,
    per_step: int,
    wins: Tensor | float = 0,
) -> Reversed:
    """The smallest mask that sends nearly all of each pool of images to its target.

    As published: Adam with betas 0.5 and 0.9, one mask for all channels, and an L1 weight that
    rises while the attack works and falls while it does not. Here the weight moves at every step,
    and the loss is a hinge, which needs far fewer steps than waiting for a run of successes.
    Early steps ask for a clear win, of half the logit gap that each pool starts from. A real
    trigger gives that at no extra size, so the search is drawn to it before it settles.
    `wins` asks for that many gaps more throughout.
    """
    count, pool_size = pools.shape[:2]
    mask = torch.full((count, 1, *model.shape[1:]), -2.0, requires_grad=True)
    pattern = torch.zeros(count, *model.shape, requires_grad=True)
    groups = [{"params": [mask], "lr": 0.3}, {"params": [pattern], "lr": 1.0}]
    optimiser = torch.optim.Adam(groups, betas=(0.5, 0.9), fused=True)
    weight = torch.full((count,), 20 / (model.shape[1] * model.shape[2]))
    wanted = targets.repeat_interleave(per_step)
    settled = [torch.zeros_like(mask), torch.zeros_like(pattern)]
    averaged = STEPS // 5
    for step in range(STEPS):
        current = Reversed(mask.sigmoid(), pattern.sigmoid())
        turn = (torch.arange(per_step) + step * per_step) % pool_size
        stamped = current.stamp(pools[:, turn]).flatten(0, 1)
        goal = gaps * (wins + 0.5 * max(0, 1 - step / (0.7 * STEPS)))
        logits, gradient = model.gradient(stamped, wanted)
        leads = margin(logits, wanted)
        short = (goal.repeat_interleave(per_step) - leads).sigmoid()
        gradient *= -short[:, None, None, None]  # the slope of a softplus hinge at the goal
        optimiser.zero_grad()
        sizes = current.masks.sum((1, 2, 3))
        ((stamped * gradient).sum() / per_step + (weight * sizes).sum()).backward()
        optimiser.step()
        success = (leads.view(count, -1) > goal[:, None]).float().mean(1)
        weight = (weight * (1.5 * (success - 0.9)).clamp(min=-0.25).exp()).clamp(1e-6, 1e3)
        if step >= STEPS - averaged:
            settled[0] += current.masks.detach() / averaged
            settled[1] += current.patterns.detach() / averaged
    return Reversed(*settled)
