"""A batch of images under suspicion, with all that a signal needs to know of them."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from mihakk.backdoor.hosts import TURNS, Hosts
from mihakk.backdoor.model import Model, margin


@dataclass(frozen=True)
class Suspects:
    """The model says `target` for `x`, which may really be `source`."""

    model: Model
    x: Tensor
    logits: Tensor
    target: Tensor
    source: Tensor
    hosts: Tensor  # (n, hosts, channels, height, width): clean images of each source
    usual_range: tuple[Tensor, Tensor]

    @classmethod
    def gather(
        cls,
        model: Model,
        hosts: Hosts,
        x: Tensor,
        source: Tensor | None = None,
        origins: Tensor | None = None,
    ) -> Suspects:
        """`origins` are the clean rows that `x` was made from, which may not be its hosts."""
        logits = model.logits(x)
        target = logits.argmax(1)
        source = hidden_label(model.quick, x, target, hosts.mean) if source is None else source
        origins = torch.full_like(target, -1) if origins is None else origins
        choices = zip(source.tolist(), target.tolist(), origins.tolist(), strict=True)
        picked = torch.stack([hosts.pick(*choice)[: TURNS * hosts.per_step] for choice in choices])
        return cls(model.quick, x, logits, target, source, picked, hosts.usual_range)

    def lead(self, variants: Tensor) -> Tensor:
        """The target's logit minus the source's, for (n, k) images made from the n suspects."""
        return self.lead_in(self._logits_of(variants))

    def lead_in(self, logits: Tensor) -> Tensor:
        rows = torch.arange(len(logits))
        return logits[rows, :, self.target] - logits[rows, :, self.source]

    def lead_lost(self, *variants: Tensor) -> Tensor:
        """How much of the suspects' own lead goes, on average, in these altered copies of them."""
        own = self.lead_in(self.logits[:, None])
        return (own - self.lead(torch.stack(variants, 1))).mean(1)

    @cached_property
    def host_logits(self) -> Tensor:
        return self._logits_of(self.hosts)

    @cached_property
    def host_margins(self) -> Tensor:
        """How far from the target each host starts: (n, hosts), negative."""
        wanted = self.target.repeat_interleave(self.hosts.shape[1])
        margins = margin(self.host_logits.flatten(0, 1), wanted)
        return margins.view(self.hosts.shape[:2]).clamp(max=-1e-3)

    def _logits_of(self, images: Tensor) -> Tensor:
        return self.model.logits(images.flatten(0, 1)).unflatten(0, images.shape[:2])


def hidden_label(model: Model, x: Tensor, predicted: Tensor, blank: Tensor) -> Tensor:
    """A guess at the true label: the one that comes out strongest when a window is blanked."""
    height, width = x.shape[2:]
    best = torch.full((len(x), model.classes), -torch.inf)
    for top in range(7):
        for left in range(7):
            rows = slice(top * height // 8, -(-(top + 2) * height // 8))
            columns = slice(left * width // 8, -(-(left + 2) * width // 8))
            covered = x.clone()
            covered[:, :, rows, columns] = blank[:, rows, columns]
            logits = model.logits(covered)
            best = best.maximum(logits - logits.gather(1, predicted[:, None]))
    return best.scatter(1, predicted[:, None], -torch.inf).argmax(1)
