"""Clean images onto which parts of a suspect are pasted."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from mihakk.backdoor.model import Images, Model
from mihakk.errors import InputError

TURNS = 4  # a suspect's hosts take turns, so that a mask is scored on ones it did not learn from
_MOST_PER_STEP, _MOST_PICKED = 4, 16
_MOST_VALUES = 2**27  # 256 MB in half precision


def shuffled(count: int, seed: int = 0) -> Tensor:
    """A fixed order, so that a set sorted by label or by source is sampled evenly."""
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))


def spread_over_labels(rows: Tensor, labels: Tensor, per_label: int) -> Tensor:
    """Up to `per_label` of `rows` for each label, the labels taking turns."""
    rows = rows[shuffled(len(rows))]
    groups = [rows[labels[rows] == label][:per_label] for label in labels[rows].unique()]
    turns = torch.cat([torch.arange(len(group)) for group in groups])
    return torch.cat(groups)[turns.argsort(stable=True)]


@dataclass(frozen=True)
class Hosts:
    """Images that the model gets right. `rows` are their places in the clean set."""

    images: Tensor
    labels: Tensor
    rows: Tensor
    per_step: int

    @classmethod
    def choose(cls, model: Model, images: Images, labels: Tensor, predicted: Tensor) -> Hosts:
        right = (predicted == labels).nonzero()[:, 0]
        if len(labels[right].unique()) < 2:
            raise InputError(
                "The clean images must show at least two labels that the model gets right."
            )
        rows = spread_over_labels(right, labels, _MOST_PICKED + 1)
        rows = rows[: max(_MOST_PICKED, _MOST_VALUES // torch.Size(model.shape).numel())]
        kept = [images[part].half() for part in rows.split(model.batch_size)]
        return cls(torch.cat(kept), labels[rows], rows, 1 if model.is_large else _MOST_PER_STEP)

    @cached_property
    def mean(self) -> Tensor:
        return self.images[:256].float().mean(0)

    @cached_property
    def usual_range(self) -> tuple[Tensor, Tensor]:
        """Each pixel's darkest and lightest value, leaving out the extreme 2% of images."""
        images = self.images[:256].float()
        # Hosts are references too. Untrimmed, they would never stray out, as new images do.
        rank = 1 + min(max(2, len(images) // 50), (len(images) - 1) // 2)
        return images.topk(rank, 0, largest=False).values[-1], images.topk(rank, 0).values[-1]

    def pick(self, source: int, target: int, avoid: int = -1) -> Tensor:
        """Hosts of the source label, or of any but the target where the set lacks that label."""
        other = (self.labels != target) & (self.rows != avoid)
        for allowed in (other & (self.labels == source), other, self.labels != target):
            if allowed.any():
                break
        found = allowed.nonzero()[:, 0]
        return self.images[found[torch.arange(_MOST_PICKED) % len(found)]].float()
