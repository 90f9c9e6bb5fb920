"""Find the poisoned rows of a training set, trusting neither its labels nor any row.

Testing rows one by one would drop a share of every clean set. So each view of a label's rows only
proposes groups, and rows are dropped when their group passes one test.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import Images, Model
from mihakk.backdoor.outlines import outlines, sketches
from mihakk.backdoor.poison.groups import FEWEST_ROWS, Group, parted_groups
from mihakk.backdoor.poison.learned import require_learned
from mihakk.backdoor.poison.proof import Pool, Proof
from mihakk.backdoor.poison.views import describe, whitenings

_MOST_SEARCHED, _MOST_SAMPLED, _MOST_POOLED, _MOST_OTHERS = 6000, 5000, 20_000, 1000
_MOST_ROUNDS = 4
_MOST_LOGITS = 2**24


@dataclass(frozen=True)
class Poison:
    label: int
    kind: str
    rows: Tensor


@dataclass(frozen=True)
class _Mark:
    kind: str
    view: str
    group: Group


def find_poison(model: Model, images: Images, labels: Tensor) -> list[Poison]:
    search, found = _Search(model, images, labels), []
    for (label,) in model.batches(labels.unique(), "Searching labels", model.batch_size):
        found += search.label(int(label))
    require_learned(images, labels, search.checked, search.logits)
    return found


class _Search:
    """The model sees each row once, and a sample twice. One label's views are held at a time."""

    def __init__(self, model: Model, images: Images, labels: Tensor) -> None:
        self.model, self.images, self.labels = model, images, labels
        self.order = shuffled(len(labels))
        self._places = self.order.argsort()
        self.checked = self.order[: _MOST_LOGITS // model.classes]
        self.logits = torch.empty(len(self.checked), model.classes)
        self._sample = self.order[:_MOST_SAMPLED]
        measured = self._measured(self._sample)
        self._whitenings = whitenings(measured)
        self._sampled = self._whitened(measured)
        pooled = self.order[:_MOST_POOLED]
        small = torch.cat([sketches(images[part]) for part in pooled.split(model.batch_size)])
        self._pool = Pool(pooled, labels[pooled], small)

    def label(self, label: int) -> list[Poison]:
        rows = self.order[self.labels[self.order] == label]
        first, later = rows[:_MOST_SEARCHED], rows[_MOST_SEARCHED:]
        views = self._whitened(self._measured(first))
        marks = self._marks(label, first, views)
        marked = [_bear(marks, views)]
        for part in later.split(_MOST_SEARCHED) if len(later) else ():
            marked.append(_bear(marks, self._whitened(self._measured(part))))
        if not marks:
            return []
        kind = max(marks, key=lambda mark: int(mark.group.members.sum())).kind
        return [Poison(label, kind, rows[torch.cat(marked)].sort().values)]

    def _marks(self, label: int, rows: Tensor, views: dict[str, Tensor]) -> list[_Mark]:
        """One trigger can hide another, so the rows that are left are searched again."""
        elsewhere = (self.labels[self._sample] != label).nonzero()[:_MOST_OTHERS, 0]
        left = _distinct(views["detail"])
        if min(len(left), len(elsewhere)) < 2 * FEWEST_ROWS:
            return []
        proof = Proof(self.model, self.images, self._pool, label, self._sample[elsewhere])
        misfit = self._misfit(rows, elsewhere)
        marks: list[_Mark] = []
        for _ in range(_MOST_ROUNDS):
            taken = torch.zeros(len(left), dtype=torch.bool)
            tried: list[Tensor] = []
            proposed = [
                (view, group)
                for view, values in views.items()
                for own in [values if len(left) == len(values) else values[left]]
                for group in parted_groups(own, self._sampled[view][elsewhere], misfit[left])
            ]
            for view, group in sorted(proposed, key=lambda each: each[1].is_rough):
                members = group.members
                # One that adds next to nothing would add mostly its own mistakes.
                is_known = (members & ~taken).sum() <= 0.02 * members.sum()
                if is_known or (marks and group.is_rough) or any(map(members.equal, tried)):
                    continue
                tried.append(members)
                if kind := proof.kind_of_poison(rows[left[members]], rows[left[~members]]):
                    marks.append(_Mark(kind, view, group))
                    taken |= members
            left = left[~taken]
            if not taken.any() or len(left) < 2 * FEWEST_ROWS:
                break
        return marks

    def _misfit(self, rows: Tensor, elsewhere: Tensor) -> Tensor:
        """How much more each row looks like other labels' rows than like its own."""
        own = torch.cat([outlines(self.images[part]) for part in rows.split(self.model.batch_size)])
        foreign = self._pool.outlines[elsewhere]
        abroad, home = own @ foreign.T, own @ own[: len(foreign)].T
        home[home > 1 - 1e-5] = -1
        return abroad.topk(3).values.mean(1) - home.topk(3).values.mean(1)

    def _measured(self, rows: Tensor) -> dict[str, Tensor]:
        parts = []
        for part in self.model.batches(rows, "Describing rows"):
            logits, views = describe(self.model, self.images[part])
            is_checked = self._places[part] < len(self.checked)
            self.logits[self._places[part][is_checked]] = logits[is_checked]
            parts.append(views)
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    def _whitened(self, views: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: self._whitenings[name](values) for name, values in views.items()}


def _bear(marks: list[_Mark], views: dict[str, Tensor]) -> Tensor:
    marked = torch.zeros(len(views["pattern"]), dtype=torch.bool)
    for mark in marks:
        marked |= views[mark.view] @ mark.group.weights > mark.group.level
    return marked


def _distinct(values: Tensor) -> Tensor:
    """Copies of a row, such as oversampling makes, would seem to share a mark."""
    places = {
        hash(row.numpy().tobytes()): n for n, row in enumerate(values.mul(64).round().short())
    }
    return torch.tensor(sorted(places.values()))
