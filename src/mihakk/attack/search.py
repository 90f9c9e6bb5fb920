"""The seam between a search and its host. A search yields what it wants scored, and waits."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from random import Random
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from mihakk.arabic.edit import Edit
from mihakk.arabic.words import Span
from mihakk.victims.decisions import Label, agreement, labels_given

NOTHING_TO_EDIT = "the text has no word that this attack can edit"
TOO_FEW_QUERIES = "the query budget ran out before the search was over"

# The kind of an edit that only measures the text, and is no part of an attack.
PROBE = "probe"

# A text to score, as its edits to the original. That way a sentence pair stays a pair.
Draft = tuple[Edit, ...]


class Ask(NamedTuple):
    """`exact` asks for full precision from a host that otherwise trades it for speed."""

    drafts: list[Draft]
    exact: bool = False


class Answer(NamedTuple):
    """`confidence` is the paper's F, and `margin` the log-odds left between here and the goal."""

    confidence: float
    margin: float
    meets_goal: bool
    exact: bool = True


class QueryFailed(Exception):
    """Thrown into a search when the model could not score something that it asked for."""


class Outcome(NamedTuple):
    """The edits settled on. `doubt` says why a failure to flip would prove nothing.

    `draws` are all the versions of the text, where they were drawn at random and not searched for.
    """

    draft: Draft
    doubt: str | None = None
    draws: Sequence[Draft] = ()


class Site(NamedTuple):
    """A word that a search may edit."""

    start: int
    end: int
    is_arabic: bool = True


T = TypeVar("T")
Asking = Generator[Ask, list[Answer], T]


@dataclass
class Board:
    """One text under attack. Hosts say which edits exist."""

    text: str
    sites: list[Site]
    visible: Span
    original: Answer
    classes: int
    seed: int
    budget: float = math.inf

    def edits_at(self, site: Site) -> list[Edit]:
        """The word's candidate edits, sorted."""
        raise NotImplementedError

    def permitted(self, made: Draft, edits: list[Edit]) -> list[Edit]:
        """Those of `edits` that may come on top of `made`: at most one edit goes into a word."""
        if not made:
            return edits
        used = {index for edit in made for index in self.touched(edit)}
        return [edit for edit in edits if used.isdisjoint(self.touched(edit))]

    def random(self, purpose: object) -> Random:
        """Fixed by the seed and the text, so neither the order of texts nor max_edits matters."""
        return Random(f"{self.seed}:{purpose}:{self.text}".encode(errors="surrogatepass"))

    def touched(self, edit: Edit) -> range:
        """The places of the sites that an edit lies in or beside."""
        starts, ends = self._bounds
        return range(bisect_left(ends, edit.start), bisect_right(starts, edit.end))

    @cached_property
    def _bounds(self) -> tuple[list[int], list[int]]:
        return [site.start for site in self.sites], [site.end for site in self.sites]

    def ask(self, drafts: Iterable[Draft], *, exact: bool = False) -> Asking[list[Answer]]:
        """Answers in order, for as many drafts as the budget allows."""
        answers: list[Answer] = []
        waiting = iter(drafts)
        # In slices, because all the prefixes of a long text would not fit in memory at once.
        while chunk := list(islice(waiting, int(min(self.budget, 128)))):
            received = yield Ask(chunk, exact)
            self.budget = self.budget - len(chunk) if len(received) == len(chunk) else 0
            answers += received
        return answers


class Search(Protocol):
    @property
    def max_edits(self) -> int | None: ...

    def __call__(self, board: Board) -> Asking[Outcome]: ...


def keep_only(text: str, start: int, end: int) -> Draft:
    return Edit(0, text[:start], "", PROBE), Edit(end, text[end:], "", PROBE)


def is_probe(draft: Draft) -> bool:
    return any(edit.kind == PROBE for edit in draft)


def visible_sites(sites: Sequence[Site], visible: Span) -> list[Site]:
    return [site for site in sites if site.start < visible[1] and site.end > visible[0]]


def class_answer(
    probabilities: NDArray[np.float64], label: Label, target: int | None = None, exact: bool = True
) -> Answer:
    """How far a classifier is from giving up `label`, or from answering `target`."""
    if isinstance(label, tuple):
        shares = agreement(probabilities, label).clip(1e-12, 1 - 1e-12)
        odds, weakest = (1 - shares) / shares, float(shares.min())
        # The nearest label may be one that no edit moves, so the others must tell too.
        nearest = -math.log(odds.max())
        lead = nearest if nearest <= 0 else max(nearest / 2, -math.log(odds.sum()))
        return Answer(weakest, lead, labels_given(probabilities) != label, exact)
    values = probabilities.tolist()
    watched = label if target is None else target
    rival = max(values[:watched] + values[watched + 1 :])
    # Rounded probabilities reach zero, which has no logarithm.
    lead = math.log(values[watched] or 1e-6) - math.log(rival or 1e-6)
    predicted = values.index(max(values))
    if target is None:
        return Answer(values[label], lead, predicted != label, exact)
    return Answer(1 - values[target], -lead, predicted == target, exact)
