"""One label's training rows beside other labels', and what their pictures say of a group of them.

Pictures are compared by their outlines, in which no model and no faint trigger has a part.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.model import Model

_SIDE, _DIRECTIONS, _NEIGHBOURS = 16, 8, 3
_COMPARED, _RANKED = 500, 2000


@dataclass(frozen=True)
class LabelRows:
    """`marked`, in each method, is a mask over the start of `sample`."""

    model: Model
    label: int
    sample: Tensor
    others: Tensor

    def share_answered(self, x: Tensor) -> float:
        return float((self.model.logits(x).argmax(1) == self.label).float().mean())

    @cached_property
    def misfit(self) -> Tensor:
        """How much more each of the first rows looks like other labels' rows than like its own."""
        own = outlines(self.sample[:_RANKED])
        return _nearness(own, self._foreign) - _nearness(own, own[: len(self._foreign)])

    def are_borrowed(self, marked: Tensor, hidden: Tensor | None = None) -> bool:
        """Poison is made from other labels' rows, so it is as like those as it is like itself.

        Frames of one object, or a variety of a class, are like each other and nothing else.
        `hidden` is a part of the picture to leave out.
        """
        group = outlines(self.sample[: len(marked)][marked][:_COMPARED], hidden)
        foreign = self._foreign if hidden is None else outlines(self.others, hidden)
        # No more of the group than there are rows of the one label that it may all come from.
        kin = group[: max(2 * _NEIGHBOURS, len(foreign) // (self.model.classes - 1))]
        return bool((_nearness(group, foreign) > _nearness(group, kin)).float().mean() > 0.3)

    def are_mislabelled(self, marked: Tensor) -> bool:
        """They look as other labels' rows do, though the rest of their label can be told apart."""
        sample = self.sample[: len(marked)]
        kin = outlines(sample[~marked][: len(self._foreign)])
        sets = self._foreign, outlines(sample[marked][:_COMPARED]), kin
        abroad = [_nearness(rows, self._foreign) for rows in sets]
        usual, *fits = (_nearness(rows, kin) - far for rows, far in zip(sets, abroad, strict=True))
        of_group, of_kin = (_share_above(fit, usual) - 0.5 for fit in fits)
        error = sum(1 / len(fit) / 12 for fit in fits) ** 0.5  # of the difference of those two
        is_familiar = _share_above(abroad[1], abroad[0]) > 0.2  # and not junk, like nothing else
        return is_familiar and of_group < 0.3 * of_kin and of_kin - of_group > max(0.15, 3 * error)

    @cached_property
    def _foreign(self) -> Tensor:
        return outlines(self.others)


def outlines(x: Tensor, hidden: Tensor | None = None) -> Tensor:
    """A unit vector an image: how strongly its edges run in each direction, place by place."""
    grey = functional.adaptive_avg_pool2d(x.mean(1, keepdim=True), _SIDE)
    down, across = torch.gradient(grey, dim=(2, 3))
    angles = (torch.arange(_DIRECTIONS) * 2 * torch.pi / _DIRECTIONS)[:, None, None]
    edges = (down * angles.sin() + across * angles.cos() - 0.7 * down.hypot(across)).relu()
    if hidden is not None:
        coarse = functional.adaptive_max_pool2d(hidden.any(0, keepdim=True).float(), _SIDE)
        edges *= 1 - functional.max_pool2d(coarse, 3, 1, 1)
    cells = functional.avg_pool2d(edges, 4, 2).flatten(1).sqrt()
    return functional.normalize(cells - cells.mean(1, keepdim=True))


def _nearness(rows: Tensor, pool: Tensor) -> Tensor:
    """Each row's likeness to its nearest outlines in the pool, itself aside."""
    likeness = rows @ pool.T
    likeness[likeness > 1 - 1e-5] = -1
    return likeness.topk(min(_NEIGHBOURS, len(pool))).values.mean(1)


def _share_above(first: Tensor, second: Tensor) -> float:
    """Over all pairs, so a half if the two are drawn alike."""
    return float((first[:, None] > second).float().mean())
