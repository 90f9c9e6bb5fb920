"""The clean images that a scan searches on or holds out, and what a search of them gives."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from mihakk.backdoor.model import Model
from mihakk.backdoor.pixels import ImageArray
from mihakk.backdoor.stamp import Stamp

POOL, HELD_OUT = 128, 32
FEWEST_IMAGES = 4  # of a source class


@dataclass(frozen=True)
class Clean:
    model: Model
    images: ImageArray
    rows: Tensor  # of images that the model gets right, shuffled
    labels: Tensor  # of those rows

    def victims(self, target: int, source: int | None) -> tuple[Tensor, Tensor]:
        """Rows to search on and rows to test on, each repeated up to a fixed length."""
        rows = self.rows[self.labels != target if source is None else self.labels == source]
        held = min(HELD_OUT, max(1, len(rows) // 4))
        return _repeated(rows[held:], POOL), _repeated(rows[:held], HELD_OUT)

    def held_out(self, target: int, source: int | None) -> Tensor:
        return self.images[self.victims(target, source)[1]]

    def own(self, target: int) -> Tensor:
        return self.images[self.rows[self.labels == target][:HELD_OUT]]

    def sources(self, most: int) -> Tensor:
        """The commonest labels, of those with enough images to both search and test on."""
        counts = self.labels.bincount()
        commonest = counts.argsort(descending=True, stable=True)[:most]
        return commonest[counts[commonest] >= FEWEST_IMAGES]


@dataclass(frozen=True)
class Solution:
    stamp: Stamp
    source: int | None
    size: float  # in its kind's own unit
    cost: float  # what is compared between targets


# From the clean images and the targets, to a solution for each target.
Search = Callable[[Clean, list[int]], list[Solution]]


def _repeated(rows: Tensor, length: int) -> Tensor:
    return rows[torch.arange(length) % len(rows)]
