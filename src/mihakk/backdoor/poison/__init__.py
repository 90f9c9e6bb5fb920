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
from mihakk.backdoor.pace import timed
from mihakk.backdoor.poison.groups import FEWEST_ROWS, Group, parted_groups
from mihakk.backdoor.poison.learned import sign_of_not_learning
from mihakk.backdoor.poison.proof import Pool, Proof
from mihakk.backdoor.poison.views import describe, whitenings
from mihakk.runs import checkpoint

_MOST_SEARCHED, _MOST_SAMPLED, _MOST_POOLED, _MOST_OTHERS = 6000, 5000, 20_000, 1000
_MOST_ROUNDS = 4
_MOST_LOGITS = 2**24
_TOO_SMALL = "too small"


@dataclass(frozen=True)
class Poison:
    label: int
    kind: str
    rows: Tensor


@dataclass(frozen=True)
class Searched:
    poison: list[Poison]
    too_small: list[int]  # labels with too few distinct rows to search
    unlearned: str  # why the model cannot show the poison, if it cannot


@dataclass(frozen=True)
class _Mark:
    kind: str
    view: str
    group: Group


def find_poison(model: Model, images: Images, labels: Tensor) -> Searched:
    search, found, too_small = _Search(model, images, labels), [], []
    for (label,) in model.batches(labels.unique(), "Searching labels", model.batch_size):
        rows, kind = search.resumed(int(label))
        if kind == _TOO_SMALL:
            too_small.append(int(label))
        elif len(rows):
            found.append(Poison(int(label), kind, rows))
    unlearned = sign_of_not_learning(images, labels, search.checked, search.logits)
    return Searched(found, too_small, unlearned)


def seconds_to_search(model: Model, batch: Tensor, rows: int) -> float:
    """Sorting a row into groups takes about as long as describing it, the model's part aside."""
    own, whole = timed(lambda: model.logits(batch)), timed(lambda: describe(model, batch))
    return (rows + min(rows, _MOST_SAMPLED)) * (whole + max(0, whole - own)) / len(batch)


class _Search:
    """The model sees each row once, and a sample twice. One label's views are held at a time."""

    def __init__(self, model: Model, images: Images, labels: Tensor) -> None:
        self.model, self.images, self.labels = model, images, labels
        self.order = shuffled(len(labels))
        self._places = self.order.argsort()
        self.checked = self.order[: _MOST_LOGITS // model.classes]
        self.logits = torch.zeros(len(self.checked), model.classes)
        self._sample = self.order[:_MOST_SAMPLED]
        measured = self._measured(self._sample)
        self._whitenings = whitenings(measured)
        self._sampled = self._whitened(measured)
        pooled = self.order[:_MOST_POOLED]
        small = torch.cat([sketches(images[part]) for part in pooled.split(model.batch_size)])
        self._pool = Pool(pooled, labels[pooled], small)

    def resumed(self, label: int) -> tuple[Tensor, str]:
        own = self.labels[self.checked] == label

        def search() -> list[Tensor]:
            rows, kind = self._label(label)
            return [rows, torch.tensor(list(kind.encode())), self.logits[own]]

        case = torch.tensor(label), self.labels, self._sampled["features"][:16]
        rows, kind, self.logits[own] = checkpoint.resumed("poison", case, search)
        return rows, bytes(kind.tolist()).decode()

    def _label(self, label: int) -> tuple[Tensor, str]:
        """Its poisoned rows, and their kind of trigger."""
        rows = self.order[self.labels[self.order] == label]
        first, later = rows[:_MOST_SEARCHED], rows[_MOST_SEARCHED:]
        views = self._whitened(self._measured(first))
        marks = self._marks(label, first, views)
        if marks is None:
            return rows[:0], _TOO_SMALL
        marked = [_bear(marks, views)]
        for part in later.split(_MOST_SEARCHED) if len(later) else ():
            marked.append(_bear(marks, self._whitened(self._measured(part))))
        if not marks:
            return rows[:0], ""
        kind = max(marks, key=lambda mark: int(mark.group.members.sum())).kind
        return rows[torch.cat(marked)].sort().values, kind

    def _marks(self, label: int, rows: Tensor, views: dict[str, Tensor]) -> list[_Mark] | None:
        """One trigger can hide another, so the rows that are left are searched again."""
        elsewhere = (self.labels[self._sample] != label).nonzero()[:_MOST_OTHERS, 0]
        left = _distinct(views["detail"])
        if min(len(left), len(elsewhere)) < 2 * FEWEST_ROWS:
            return None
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
