"""A search that sees only whether the answer changed.

It slips as many words as it thinks will just change the answer, since only there does a yes or a no
teach much. As it learns which edits tell, fewer are needed, until they are within the limit.
"""

from dataclasses import dataclass

import numpy as np

from mihakk.arabic.edit import Edit
from mihakk.attack.beliefs import Beliefs
from mihakk.attack.search import NOTHING_TO_EDIT, TOO_FEW_QUERIES, Asking, Board, Draft, Outcome

MOST_QUERIES = 300
_ROUND, _TRIES = 6, 2  # queries, and those of them that keep within the limit
_MOST_WORDS = 256
_IDLE_ROUNDS = 8  # with nothing new to ask, after which a short text is spent


@dataclass(frozen=True)
class LabelSearch:
    max_edits: int = 5

    def __call__(self, board: Board) -> Asking[Outcome]:
        random = board.random("labels only")
        sites = sorted(random.sample(board.sites, min(len(board.sites), _MOST_WORDS)))
        edits_by_word = [edits for site in sites if (edits := board.edits_at(site))]
        if not edits_by_word:
            return Outcome((), NOTHING_TO_EDIT)
        is_cut_short = board.budget < MOST_QUERIES - 1
        board.budget = min(board.budget, MOST_QUERIES - 1)
        beliefs = Beliefs(edits_by_word, np.random.default_rng(random.getrandbits(64)))
        asked: set[frozenset[Edit]] = set()
        last: Draft = ()
        idle = 0
        while board.budget > 0 and idle < _IDLE_ROUNDS:
            drafts = []
            for turn, (ranked, needed) in enumerate(beliefs.guesses(_ROUND)):
                size = self.max_edits if turn < _TRIES else max(needed, self.max_edits)
                draft = _first_that_fit(board, ranked, size)
                if frozenset(draft) not in asked:
                    asked.add(frozenset(draft))
                    drafts.append(draft)
            idle = 0 if drafts else idle + 1
            answers = yield from board.ask(drafts, exact=True)
            for draft, answer in zip(drafts, answers, strict=False):
                if len(draft) <= self.max_edits:
                    if answer.meets_goal:
                        return Outcome((yield from _without_spare_edits(board, draft)))
                    last = draft
                beliefs.record(draft, answer.meets_goal)
        return Outcome(last, TOO_FEW_QUERIES if is_cut_short and board.budget <= 0 else None)


def _first_that_fit(board: Board, ranked: list[Edit], size: int) -> Draft:
    """An edit that joins two words rules out the next word's."""
    draft: list[Edit] = []
    used: set[int] = set()
    for edit in ranked:
        if len(draft) < size and used.isdisjoint(touched := board.touched(edit)):
            draft.append(edit)
            used.update(touched)
    return tuple(draft)


def _without_spare_edits(board: Board, made: Draft) -> Asking[Draft]:
    while len(made) > 1:
        shorter = [tuple(other for other in made if other != edit) for edit in reversed(made)]
        answers = yield from board.ask(shorter, exact=True)
        flips = [draft for draft, a in zip(shorter, answers, strict=False) if a.meets_goal]
        if not flips:
            break
        made = flips[0]
    return made
