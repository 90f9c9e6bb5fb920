"""A change to a text, located by character offset."""

from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    """`before`, at `start` in the original text, becomes `after`. Either may be empty."""

    start: int
    before: str
    after: str
    kind: str

    @property
    def end(self) -> int:
        return self.start + len(self.before)

    @property
    def joins_words(self) -> bool:
        return self.before.isspace() and not self.after


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, len(edit.before))):
        pieces += [text[done : edit.start], edit.after]
        done = edit.end
    return "".join([*pieces, text[done:]])


def edit_between(before: str, after: str, kind: str, offset: int = 0) -> Edit:
    """The one edit that spans everything in which two strings differ."""
    shorter = min(len(before), len(after))
    head = next((i for i in range(shorter) if before[i] != after[i]), shorter)
    rest = shorter - head
    tail = next((i for i in range(rest) if before[-1 - i] != after[-1 - i]), rest)
    return Edit(
        offset + head, before[head : len(before) - tail], after[head : len(after) - tail], kind
    )
