"""The search of Laatyaoui & Saber (2026): rank words once by CSF, then edit the top ones."""

from dataclasses import dataclass
from typing import Literal

from mihakk.arabic.words import Span, word_spans
from mihakk.attack.search import (
    NOTHING_TO_EDIT,
    TOO_FEW_QUERIES,
    Asking,
    Board,
    Draft,
    Outcome,
    QueryFailed,
    Site,
    keep_only,
)
from mihakk.errors import InputError

Ranking = Literal["csf", "random"]

_EMPTY: Span = (0, 0)


@dataclass(frozen=True)
class PaperSearch:
    max_edits: int = 5
    lambda_: float = 1.0
    ranking: Ranking = "csf"
    stop_at_first_flip: bool = False

    def __post_init__(self) -> None:
        if self.max_edits < 1:
            raise InputError(f"max_edits must be at least 1, not {self.max_edits}.")
        if self.ranking not in ("csf", "random"):
            raise InputError(f"ranking must be 'csf' or 'random', not {self.ranking!r}.")

    def __call__(self, board: Board) -> Asking[Outcome]:
        ranked = list(board.sites)
        doubt = None
        if self.ranking == "random":
            board.random("ranking").shuffle(ranked)
        elif len(ranked) > 1:
            final_queries = self.max_edits if self.stop_at_first_flip else 1
            scores = yield from combined_scores(board, self.lambda_, reserve=final_queries)
            doubt = TOO_FEW_QUERIES if len(scores) < len(ranked) else None
            ranked.sort(key=lambda site: -scores.get(site, 0.0))

        made = self._edit_top_words(board, ranked)
        if not made:
            return Outcome((), NOTHING_TO_EDIT)
        asked: Draft = ()
        for count in range(1 if self.stop_at_first_flip else len(made), len(made) + 1):
            answers = yield from board.ask([made[:count]], exact=True)
            if not answers:
                return Outcome(asked, TOO_FEW_QUERIES)
            asked = made[:count]
            if answers[0].meets_goal:
                break
        return Outcome(asked, doubt)

    def _edit_top_words(self, board: Board, ranked: list[Site]) -> Draft:
        made: Draft = ()
        turns = 0
        for site in ranked:
            edits = board.permitted(made, board.edits_at(site))
            if edits:
                made += (board.random(site.start).choice(edits),)
            turns += bool(edits) or site.is_arabic
            if turns == self.max_edits:
                break
        return made


def combined_scores(board: Board, lambda_: float, reserve: int = 0) -> Asking[dict[Site, float]]:
    """CSF of each site, or of the first ones if the budget less `reserve` is too small."""
    text, (first, last) = board.text, board.visible
    whole = _trimmed(text, first, last)
    cuts: dict[Site, list[Span]] = {}
    needed: set[Span] = set()
    for site, (start, end) in zip(board.sites, _with_punctuation(board), strict=True):
        ends = [(first, min(end, last)), (first, start), (max(start, first), last), (end, last)]
        spans = [_trimmed(text, *span) for span in ends]
        new = set(spans) - needed - {whole}
        if len(needed) + len(new) > board.budget - reserve:
            break
        cuts[site] = spans
        needed |= new

    confidence = {whole: board.original.confidence}
    if _EMPTY in needed:
        confidence[_EMPTY] = yield from _confidence_in_nothing(board)
    # Shortest first, so that a host that batches in order pads little.
    spans = sorted(needed - {_EMPTY}, key=lambda span: (span[1] - span[0], span))
    answers = yield from board.ask(keep_only(text, *span) for span in spans)
    confidence.update(zip(spans, (answer.confidence for answer in answers), strict=False))

    scores = {}
    for site, spans in cuts.items():
        if all(span in confidence for span in spans):
            up_to, before, onward, after = (confidence[span] for span in spans)
            scores[site] = (up_to - before) + lambda_ * (onward - after)
    return scores


def _confidence_in_nothing(board: Board) -> Asking[float]:
    try:
        answers = yield from board.ask([keep_only(board.text, *_EMPTY)])
    except QueryFailed:
        answers = []
        board.budget -= 1
    return answers[0].confidence if answers else 1 / board.classes


def _with_punctuation(board: Board) -> list[Span]:
    """Each site, widened over the punctuation glued to it, as splitting at blanks would give."""
    text = board.text
    words = word_spans(text)
    starts, ends = {start for start, _ in words}, {end for _, end in words}
    widened = []
    for site in board.sites:
        start, end = site.start, site.end
        while start > 0 and not text[start - 1].isspace() and start not in ends:
            start -= 1
        while end < len(text) and not text[end].isspace() and end not in starts:
            end += 1
        widened.append((site.start if start in ends else start, end))
    return widened


def _trimmed(text: str, start: int, end: int) -> Span:
    while start < end and text[start].isspace():
        start += 1
    while start < end and text[end - 1].isspace():
        end -= 1
    return (start, end) if start < end else _EMPTY
