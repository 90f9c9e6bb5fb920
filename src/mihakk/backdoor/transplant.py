"""Move ever less of a suspect onto clean images, and see how long its label comes along.

A trigger works on any image, and is small in space or in frequency. An honest mistake is neither.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.frequencies import filtered
from mihakk.backdoor.hosts import TURNS
from mihakk.backdoor.model import margin
from mihakk.backdoor.suspects import Suspects

SHARES = np.geomspace(0.3, 0.003, 12)
_MEMORY = 0.8  # the weight of earlier steps' gradients


@dataclass(frozen=True)
class Transplant:
    """One entry a step, as the share that is moved shrinks through `SHARES`."""

    masks: Tensor  # (n, steps, 1, rows, columns)
    before: Tensor  # (n, steps): the hosts' mean margin for the suspect's label
    after: Tensor

    @property
    def progress(self) -> Tensor:
        """0 where the hosts did not move, 1 where they reached the suspect's label."""
        return (1 - self.after / self.before).clamp(0, 1)

    @property
    def carry(self) -> Tensor:
        """Stops counting at the flip, so it also sees triggers trained to answer unsurely."""
        return self.progress.square().mean(1)

    @property
    def pull(self) -> Tensor:
        return (self.after - self.before).mean(1)

    def smallest(self, size: torch.Size) -> Tensor:
        """(n, 1, *size): the last mask that did nearly as well as any, which marks the trigger."""
        good = self.progress >= 0.9 * self.progress.amax(1, keepdim=True)
        step = (good * torch.arange(len(SHARES))).argmax(1)
        mask = self.masks[torch.arange(len(step)), step]
        return functional.interpolate(mask / mask.amax((1, 2, 3), keepdim=True), size)


def in_space(suspects: Suspects) -> Transplant:
    height, width = suspects.x.shape[2:]
    prices = torch.ones(min(height, 32), min(width, 32))
    return _shrink(suspects, prices, lambda masks, change: masks * change)


def in_frequency(suspects: Suspects) -> Transplant:
    # Natural images fall off as 1/frequency, so a band is priced by how much picture it holds.
    down, across = (torch.arange(min(side, 16)) + 0.5 for side in suspects.x.shape[2:])
    prices = 1 / down[:, None].hypot(across)
    return _shrink(suspects, prices / prices.mean(), filtered)


@torch.enable_grad()
def _shrink(
    suspects: Suspects, prices: Tensor, select: Callable[[Tensor, Tensor], Tensor]
) -> Transplant:
    """Each step scores its mask on hosts other than the last step's, then learns from them."""
    count, host_count = suspects.hosts.shape[:2]
    per_step = host_count // TURNS
    wanted = suspects.target.repeat_interleave(per_step)
    worth = torch.zeros(count, 1, *prices.shape)
    masks, before, after = [], [], []
    for step, share in enumerate(SHARES):
        turn = (torch.arange(per_step) + step * per_step) % host_count
        hosts = suspects.hosts[:, turn]
        mask = _best_within(worth, prices, share).requires_grad_()
        enlarged = functional.interpolate(mask, suspects.x.shape[2:])[:, None]
        pasted = (hosts + select(enlarged, suspects.x[:, None] - hosts)).flatten(0, 1)
        logits, gradient = suspects.model.gradient(pasted.detach().clamp(0, 1), wanted)
        gain = torch.autograd.grad(pasted, mask, gradient)[0] / prices
        typical = gain.square().mean((1, 2, 3), keepdim=True).sqrt()
        worth = _MEMORY * worth + gain / typical.clamp(min=1e-20)
        masks.append(mask.detach())
        before.append(suspects.host_margins[:, turn].mean(1))
        after.append(margin(logits, wanted).view(count, -1).mean(1))
    return Transplant(torch.stack(masks, 1), torch.stack(before, 1), torch.stack(after, 1))


def _best_within(worth: Tensor, prices: Tensor, share: float) -> Tensor:
    """A soft mask over the cells worth most, whose price is `share` of the whole."""
    low = worth.amin((1, 2, 3), keepdim=True) - 10
    high = worth.amax((1, 2, 3), keepdim=True) + 10
    for _ in range(16):
        middle = (low + high) / 2
        over = ((worth - middle).sigmoid() * prices).mean((1, 2, 3), keepdim=True) > share
        low, high = middle.where(over, low), high.where(over, middle)
    return (worth - high).sigmoid()
