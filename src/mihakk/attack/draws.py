"""No search at all: the text as ordinary writers would have typed it, several times over."""

from dataclasses import dataclass

from mihakk.arabic.natural import draw_slips
from mihakk.arabic.words import arabic_words
from mihakk.attack.search import NOTHING_TO_EDIT, TOO_FEW_QUERIES, Asking, Board, Draft, Outcome
from mihakk.errors import InputError


@dataclass(frozen=True)
class RandomDraws:
    """The outcome is the first draw, and never the worst, so a count of flips is unbiased."""

    max_edits: int | None = None
    draws: int = 9

    def __post_init__(self) -> None:
        for name, count in ("max_edits", self.max_edits), ("draws", self.draws):
            if count is not None and count < 1:
                raise InputError(f"{name} must be at least 1, not {count}.")

    def __call__(self, board: Board) -> Asking[Outcome]:
        if not any(map(board.edits_at, board.sites)):
            return Outcome((), NOTHING_TO_EDIT)
        starts = {site.start for site in board.sites}
        words = [word for word in arabic_words(board.text) if word.start in starts]
        drafts: list[Draft] = []
        for number in range(int(min(self.draws, board.budget))):
            edits = draw_slips(words, rng := board.random(f"draw {number}"))
            if self.max_edits and len(edits) > self.max_edits:
                edits = rng.sample(edits, self.max_edits)
            drafts.append(tuple(edits))
        new = list(dict.fromkeys(filter(None, drafts)))
        answers = yield from board.ask(new, exact=True)
        if not drafts or len(answers) < len(new):
            return Outcome((), TOO_FEW_QUERIES)
        return Outcome(drafts[0], draws=drafts)
