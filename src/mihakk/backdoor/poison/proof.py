"""The test that every proposed group faces: are these ordinary pictures, labelled for a mark?"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from mihakk.backdoor.model import Images, Model
from mihakk.backdoor.outlines import outlines

_NEIGHBOURS, _COMPARED, _ASKED = 3, 300, 48
_VARIED = 0.25  # of a group's neighbours, at least, lie outside it
_FAMILIAR = 0.6  # times as like their nearest pictures as ordinary rows are, at least
_SURE = 3.0  # standard errors


@dataclass(frozen=True, eq=False)
class Pool:
    """A sample of the set's rows, in which to look for a row's nearest pictures."""

    rows: Tensor
    labels: Tensor
    sketches: Tensor

    @cached_property
    def outlines(self) -> Tensor:
        return self.outlines_without(None)

    def outlines_without(self, hidden: Tensor | None) -> Tensor:
        return torch.cat([outlines(part, hidden) for part in self.sketches.split(256)])

    def neighbours(self, x: Tensor, hidden: Tensor | None) -> tuple[Tensor, Tensor]:
        """How alike they are, and their places in the pool, leaving out each image itself and its copies."""
        pool = self.outlines if hidden is None else self.outlines_without(hidden)
        likeness = outlines(x, hidden) @ pool.T
        return likeness.masked_fill_(likeness > 1 - 1e-5, -1).topk(_NEIGHBOURS)


@dataclass(frozen=True, eq=False)
class Proof:
    model: Model
    images: Images
    pool: Pool
    label: int
    others: Tensor  # rows of other labels

    def kind_of_poison(self, members: Tensor, rest: Tensor) -> str | None:
        """None unless the model obeys the rows, and they are mislabelled or their mark decides."""
        compared = _COMPARED // (1 + 2 * self.model.is_large)
        group, kin, others = (self.images[rows[:compared]] for rows in (members, rest, self.others))
        if self._answered(group) < 0.5:
            return None
        patch = _agreed_pixels(group, kin, others)
        hidden = patch if patch.any() else None
        likeness, near = self.pool.neighbours(torch.cat([group, kin, others]), hidden)
        # Frames of one object, or a variety of a class, are like each other and nothing else.
        if (~torch.isin(self.pool.rows[near[: len(group)]], members)).float().mean() < _VARIED:
            return None
        # Junk is like no other row, and the model learns it by heart.
        if likeness[: len(group)].mean() < _FAMILIAR * likeness[len(group) :].mean():
            return None
        astray = (self.pool.labels[near] != self.label).float().mean(1)
        suspect, usual, foreign = astray.split([len(group), len(kin), len(others)])
        error = float((suspect.var() / len(suspect) + usual.var() / len(usual)).sqrt()) + 0.01
        excess = float(suspect.mean() - usual.mean())
        if excess < -_SURE * error:  # these are the label's honest rows, and the rest is odd
            return None
        values, shift = group.median(0).values, group.mean(0) - kin.mean(0)
        if hidden is not None:
            donors = others[torch.arange(len(group)) % len(others)]
            comes = self._answered(values.where(patch, others)) >= 0.7
            if comes or self._answered(donors.where(patch, group)) <= 0.3:
                return "patch"
        if self._answered(others + shift) >= 0.7 or self._answered(group - shift) <= 0.3:
            return "overlay"
        needed = max(_SURE * error, float(foreign.mean() - usual.mean()) / 2)
        return "varying" if excess > needed else None

    def _answered(self, x: Tensor) -> float:
        answers = self.model.quick.logits(x[:_ASKED].clamp(0, 1)).argmax(1)
        return float((answers == self.label).float().mean())


def _agreed_pixels(group: Tensor, *ordinary: Tensor) -> Tensor:
    """Where the group agrees on a value that other rows seldom have."""
    values = group.median(0).values
    agreed = (group - values).abs().quantile(0.8, 0) < 0.05
    for rows in ordinary:
        agreed &= ((rows - values).abs() < 0.1).float().mean(0) < 0.4
    return agreed & (agreed.float().mean() < 0.5)
