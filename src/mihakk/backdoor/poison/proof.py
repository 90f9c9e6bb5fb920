"""The test that every proposed group faces: are these ordinary pictures, labelled for a mark?"""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from mihakk.backdoor.model import Images, Model
from mihakk.backdoor.outlines import outlines
from mihakk.backdoor.stamp import agreed_pixels

_NEIGHBOURS, _COMPARED, _ASKED = 3, 200, 24
_FEWEST_WITHOUT_PATCH = 24  # fewer can be picked from any label to look out of place
_VARIED = 0.5  # times as many of a group's neighbours lie outside it as of its label's rows do
_ORDINARY = 0.6  # times as varied as other rows, and as like their nearest pictures, at least
_SURE = 3.0  # standard errors


@dataclass(frozen=True, eq=False)
class Pool:
    """A sample of the set's rows, in which to look for a row's nearest pictures."""

    rows: Tensor
    labels: Tensor
    sketches: Tensor
    hidden: Tensor | None = None

    def without(self, patch: Tensor) -> Pool:
        return replace(self, hidden=patch)

    @cached_property
    def outlines(self) -> Tensor:
        return torch.cat([outlines(part, self.hidden) for part in self.sketches.split(256)])

    def neighbours(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """How alike they are, and their places in the pool. No image is its own neighbour."""
        likeness, places = (outlines(x, self.hidden) @ self.outlines.T).topk(_NEIGHBOURS + 1)
        order = (likeness > 1 - 1e-5).byte().argsort(stable=True)[:, :-1]
        return likeness.gather(1, order), places.gather(1, order)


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
        patch = agreed_pixels(group, kin, others)
        variety = [float(rows.std(0)[~patch].mean()) for rows in (group, kin, others)]
        if variety[0] < _ORDINARY * min(variety[1:]):
            return None
        is_patch = bool(patch.any()) and self._patch_decides(patch, group, kin, others)
        if not is_patch and len(members) < _FEWEST_WITHOUT_PATCH:
            return None
        pool = self.pool.without(patch) if is_patch else self.pool
        likeness, near = pool.neighbours(group)
        # Frames of one object, or a variety of a class, are like each other and nothing else.
        outside = (~torch.isin(pool.rows[near], members)).float().mean()
        share = len(members) / (len(members) + len(rest))
        if outside < _VARIED * max(0.5, 1 - share):
            return None
        usual_likeness, usually_near = pool.neighbours(torch.cat([kin, others]))
        # Junk is like no other row, and the model learns it by heart.
        familiarity = likeness.mean() / usual_likeness.mean()
        astray = (pool.labels[torch.cat([near, usually_near])] != self.label).float().mean(1)
        suspect, usual, foreign = astray.split([len(group), len(kin), len(others)])
        error = float((suspect.var() / len(suspect) + usual.var() / len(usual)).sqrt()) + 0.01
        excess = float(suspect.mean() - usual.mean())
        # A gap has two sides. Most of a label is taken for its honest side, unless it is astray.
        is_honest_side = excess < _SURE * error * (1 if share > 0.6 else -1)
        if (
            familiarity < _ORDINARY
            or (is_honest_side and share > 0.6)
            or self._answered(group) < 0.5
        ):
            return None
        if is_patch and not is_honest_side:
            return "patch"
        # A strong overlay makes its rows each other's neighbours, so they may not look astray.
        shift = group.mean(0) - kin.mean(0)
        if self._answered(others + shift) >= 0.7:
            return "overlay"
        if not is_honest_side and self._answered(group - shift) <= 0.3:
            return "overlay"
        needed = max(_SURE * error, float(foreign.mean() - usual.mean()) / 2)
        return "varying" if excess > needed else None

    def _patch_decides(self, patch: Tensor, group: Tensor, kin: Tensor, others: Tensor) -> bool:
        """The label comes or goes with that part of the group, and not with its kin's."""

        def answered(inside: Tensor, outside: Tensor) -> float:
            turns = torch.arange(_ASKED)
            return self._answered(
                inside[turns % len(inside)].where(patch, outside[turns % len(outside)])
            )

        if (comes := answered(group, others)) > 0.5 and comes - answered(kin, others) > 0.5:
            return True
        return (stays := answered(others, group)) < 0.5 and answered(others, kin) - stays > 0.5

    def _answered(self, x: Tensor) -> float:
        answers = self.model.quick.logits(x[:_ASKED].clamp(0, 1)).argmax(1)
        return float((answers == self.label).float().mean())
