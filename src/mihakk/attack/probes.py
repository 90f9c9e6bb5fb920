"""Coarse questions, for texts where trying one edit at a time would be slow or blind."""

import math

from mihakk.arabic.edit import Edit
from mihakk.attack.search import PROBE, Asking, Board, Site, keep_only

_MOST_SITES = 256
_BLOCKS = 128


def sites_that_matter(board: Board) -> Asking[list[Site]]:
    """All the sites of an ordinary text. Of a very long one, the runs whose loss tells most."""
    if len(board.sites) <= _MOST_SITES:
        return board.sites
    size = math.ceil(len(board.sites) / max(min(_BLOCKS, board.budget // 4), 1))
    blocks = [board.sites[start : start + size] for start in range(0, len(board.sites), size)]
    answers = yield from board.ask(
        (Edit(block[0].start, board.text[block[0].start : block[-1].end], "", PROBE),)
        for block in blocks
    )
    effects = [round(abs(answer.margin - board.original.margin), 4) for answer in answers]
    ranked = sorted(range(len(effects)), key=lambda index: -effects[index])
    return sorted([site for index in ranked for site in blocks[index]][:_MOST_SITES]) or board.sites


def edit_in_isolation(board: Board, edits: list[Edit]) -> Asking[Edit | None]:
    """The edit that most weakens a word on its own.

    Rounded scores can stay at 1.00 under any one edit, but a single word seldom gets them there.
    """
    edits_at = {
        site: found
        for site in board.sites[: 4 * _MOST_SITES]
        if (found := [edit for edit in edits if site.start <= edit.start <= edit.end <= site.end])
    }
    alone = {site: keep_only(board.text, site.start, site.end) for site in edits_at}
    answers = yield from board.ask(alone.values())
    if not answers:
        return None
    word = max(zip(alone, answers, strict=False), key=lambda pair: pair[1].margin)[0]
    answers = yield from board.ask((*alone[word], edit) for edit in edits_at[word])
    scored = list(zip(edits_at[word], answers, strict=False))
    return min(scored, key=lambda pair: pair[1].margin)[0] if scored else None
