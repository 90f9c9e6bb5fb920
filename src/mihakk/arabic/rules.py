"""A small notation for slips: what is written, what it becomes, and where."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import regex

from mihakk.arabic.edit import Edit
from mihakk.arabic.words import Word

Slip = Callable[[Word], list[Edit]]


@dataclass(frozen=True)
class _Rule:
    """`where` is a regular expression that matches one letter of a word's plain spelling."""

    kind: str
    where: str

    def _positions(self, word: Word) -> Iterator[int]:
        return (found.start() for found in self._pattern.finditer(word.spelling))

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        return regex.compile(self.where)


@dataclass(frozen=True)
class Swap(_Rule):
    """The letter is written as any other of `letters`."""

    letters: str

    def __call__(self, word: Word) -> list[Edit]:
        return [
            edit
            for at in self._positions(word)
            for other in self.letters
            if other != word.spelling[at]
            for edit in word.letters[at].swap(other, self.kind)
        ]


@dataclass(frozen=True)
class Drop(_Rule):
    """The letter is left out."""

    def __call__(self, word: Word) -> list[Edit]:
        return [edit for at in self._positions(word) for edit in word.letters[at].drop(self.kind)]


@dataclass(frozen=True)
class Add(_Rule):
    """Any of `characters` is written after the letter and its marks."""

    characters: str

    def __call__(self, word: Word) -> list[Edit]:
        return [
            edit
            for at in self._positions(word)
            for character in self.characters
            for edit in word.letters[at].append(character, self.kind)
        ]


def confusions(kind: str, groups: str) -> list[Slip]:
    """Each letter of a blank-separated group, for any other of that group, anywhere."""
    return [Swap(kind, f"[{group}]", group) for group in groups.split()]
