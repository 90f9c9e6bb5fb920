"""Our search: make the best edit that a few well-aimed queries can find, until the answer flips."""

from dataclasses import dataclass

import numpy as np

from mihakk.arabic.edit import Edit
from mihakk.attack.probes import edit_in_isolation, sites_that_matter
from mihakk.attack.prospects import Indices, Prospects
from mihakk.attack.search import (
    NOTHING_TO_EDIT,
    TOO_FEW_QUERIES,
    Answer,
    Asking,
    Board,
    Draft,
    Outcome,
)
from mihakk.errors import InputError

_ROUND = 6
_QUERIES_BEFORE_THRIFT = 45
_WORDS_RECHECKED = 8
_QUERIES_AN_EDIT = 300
_BLIND_QUERIES = 200
# A round is worth its queries while each has this chance of a flip, or of a better edit.
_WORTHWHILE_FLIP_CHANCE = 0.0001
_WORTHWHILE_BETTER_CHANCE = 0.005
# Half precision moves a margin by less than this.
_NEAR_BOUNDARY = 0.1


@dataclass(frozen=True)
class GreedySearch:
    """`effort` scales the queries spent on each edit. With infinity, every edit is tried."""

    max_edits: int = 5
    effort: float = 1.0

    def __post_init__(self) -> None:
        if self.max_edits < 1:
            raise InputError(f"max_edits must be at least 1, not {self.max_edits}.")
        if not self.effort > 0:
            raise InputError(f"effort must be above 0, not {self.effort}.")

    def __call__(self, board: Board) -> Asking[Outcome]:
        sites = yield from sites_that_matter(board)
        edits_by_word = [edits for site in sites if (edits := board.edits_at(site))]
        if not edits_by_word:
            return Outcome((), NOTHING_TO_EDIT)
        return (yield from _Descent(self, board, edits_by_word).run())


class _Descent:
    def __init__(self, search: GreedySearch, board: Board, edits_by_word: list[list[Edit]]) -> None:
        self.max_edits = min(search.max_edits, len(edits_by_word))
        self.effort = search.effort
        self.board = board
        self.prospects = Prospects(edits_by_word, board.random("ties"))
        self.answers: dict[frozenset[Edit], Answer] = {frozenset(): board.original}
        self.is_cut_short = False
        self.telling_queries = 0

    def run(self) -> Asking[Outcome]:
        made: Draft = ()
        while len(made) < self.max_edits and not self._known(made).meets_goal:
            longer = yield from self._extend(made, self.max_edits - len(made))
            if longer is None:
                break
            made = longer
        # An early edit may be a poor partner for the later ones, so each gets a second look.
        for edit in made[:-1]:
            if self._known(made).meets_goal or self.is_cut_short:
                break
            other = yield from self._extend(_without(made, edit), steps_left=1)
            if other and self._rank(other) < self._rank(made):
                made = other
        yield from self._ask([made], exact=True)
        if self._known(made).meets_goal and self._known(made).exact:
            return Outcome((yield from self._without_spare_edits(made)))
        return Outcome(made, TOO_FEW_QUERIES if self.is_cut_short else None)

    def _extend(self, made: Draft, steps_left: int) -> Asking[Draft | None]:
        """`made` and the best further edit found."""
        prospects = self.prospects
        permitted = set(self.board.permitted(made, prospects.edits))
        is_open = np.array([edit in permitted for edit in prospects.edits])
        if not permitted or not (yield from self._ask([made])):
            return None
        margin = self._known(made).margin
        # Under a tight budget, leave each later edit its share, and the pruning its queries.
        share = max(self.board.budget - self.max_edits, 1) / steps_left
        allowance = _QUERIES_AN_EDIT * self.effort
        # Flips with few edits matter most, so queries get dearer with each edit's spending.
        price = 1 + (self.telling_queries / (_QUERIES_BEFORE_THRIFT * self.effort)) ** 3
        prospects.text_changed()
        chosen = prospects.best_of_each_word(np.flatnonzero(is_open))
        chosen = chosen[:_WORDS_RECHECKED] if made else chosen
        spent = 0
        best: Draft | None = None
        while len(chosen):
            if spent + len(chosen) > share:
                self.is_cut_short = True
                chosen = chosen[: max(int(share) - spent, best is None)]
            drafts = [(*made, prospects.edits[index]) for index in chosen]
            answers = yield from self._ask(drafts)
            if not answers:
                break
            spent += len(answers)
            gains = margin - np.array([answer.margin for answer in answers])
            prospects.record(chosen[: len(answers)], gains)
            self.telling_queries += int(np.count_nonzero(gains.round(4)))
            best = yield from self._best_of([*([best] if best else []), *drafts[: len(answers)]])
            if self._known(best).meets_goal or spent >= allowance:
                break
            untried = np.flatnonzero(is_open & ~prospects.is_fresh)
            gain = margin - self._known(best).margin
            chosen = prospects.for_unseen_words(untried)
            if not len(chosen):
                chosen = self._worth_trying(untried, margin, gain, steps_left == 1, price)

        if best and not self._known(best).meets_goal and prospects.is_flat:
            edit = yield from edit_in_isolation(self.board, sorted(permitted))
            if edit and (yield from self._ask([(*made, edit)], exact=True)):
                return *made, edit
        return best

    def _worth_trying(
        self, untried: Indices, margin: float, gain: float, is_last_edit: bool, price: float
    ) -> Indices:
        if not len(untried) or self.effort == np.inf:
            return untried
        flips, betters = self.prospects.chances(untried, margin, min(gain + 0.05 * margin, margin))
        worth = flips / _WORTHWHILE_FLIP_CHANCE
        if not is_last_edit:
            worth = np.maximum(worth, betters / _WORTHWHILE_BETTER_CHANCE)
        top = np.argsort(-worth, kind="stable")[:_ROUND]
        # Scores that have not moved at all say nothing about the edits not yet tried.
        is_blind = self.prospects.is_flat and len(self.answers) < _BLIND_QUERIES * self.effort
        is_worthwhile = is_blind or worth[top].mean() * self.effort >= price
        return untried[top] if is_worthwhile else untried[:0]

    def _best_of(self, drafts: list[Draft]) -> Asking[Draft]:
        """Near the boundary, only full precision can say which side a text is on."""
        while True:
            best = min(drafts, key=self._rank)
            answer = self._known(best)
            if answer.exact or answer.margin > _NEAR_BOUNDARY:
                return best
            if not (yield from self._ask([best], exact=True)):
                return best

    def _without_spare_edits(self, made: Draft) -> Asking[Draft]:
        while len(made) > 1:
            shorter = [_without(made, edit) for edit in made]
            answers = yield from self._ask(shorter, exact=True)
            flips = [draft for draft, a in zip(shorter, answers, strict=False) if a.meets_goal]
            if not flips:
                break
            made = min(flips, key=self._rank)
        return made

    def _ask(self, drafts: list[Draft], exact: bool = False) -> Asking[list[Answer]]:
        """Answers for as many of the first drafts as the budget allows. None is asked twice."""

        def is_known(draft: Draft) -> bool:
            return frozenset(draft) in self.answers and (self._known(draft).exact or not exact)

        new = [draft for draft in drafts if not is_known(draft)]
        answers = yield from self.board.ask(new, exact=exact)
        self.answers.update(zip(map(frozenset, new), answers, strict=False))
        if len(answers) < len(new):
            self.is_cut_short = True
            drafts = drafts[: drafts.index(new[len(answers)])]
        return [self._known(draft) for draft in drafts]

    def _known(self, draft: Draft) -> Answer:
        return self.answers[frozenset(draft)]

    def _rank(self, draft: Draft) -> tuple[bool, float]:
        answer = self._known(draft)
        return not answer.meets_goal, round(answer.margin, 4)


def _without(draft: Draft, edit: Edit) -> Draft:
    return tuple(other for other in draft if other != edit)
