"""Where the words of a text are. Marks, tatweel and joiners belong to their Arabic word."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import regex

from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.letters import LETTER, MARK, TATWEEL, Letter, letters_in

Span = tuple[int, int]

_INVISIBLE = r"\u061c\u200c-\u200f\u2060\ufeff"
_ARABIC_WORD = rf"{LETTER}(?:{MARK}|{TATWEEL}|[{_INVISIBLE}]*{LETTER}|[{_INVISIBLE}]+{MARK})*"
_OTHER = rf"[\w--{LETTER}--[_{TATWEEL}{_INVISIBLE}]]"
_OTHER_WORD = rf"[{_OTHER}--\p{{M}}]{_OTHER}*(?:['’-]{_OTHER}+)*"
# An edit to an address would change where it leads, and no writer's slip does that.
_ADDRESS = "|".join(
    [
        r"(?:[A-Za-z][A-Za-z0-9+]{1,15}://|(?i:www)\.)\S+",
        r"(?:[A-Za-z0-9-]{1,63}\.){1,5}[A-Za-z]{2,12}/\S*",
        r"(?<![\w.+-])[\w+-][\w.+-]{0,63}@[\w-]+(?:\.[\w-]+)+",
        r"@\w+",
    ]
)
_TOKEN = regex.compile(rf"(?V1){_ADDRESS}|(?P<arabic>{_ARABIC_WORD})|(?P<other>{_OTHER_WORD})")
_PLAIN = regex.compile("[ء-غف-ي]*")
_CHUNK = regex.compile(r"\S+")


@dataclass(frozen=True)
class Word:
    """An Arabic word. `joins` is the next one's text, if one space alone parts the two."""

    start: int
    text: str
    joins: str = ""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @cached_property
    def letters(self) -> list[Letter]:
        return letters_in(self.text, self.start)

    @cached_property
    def spelling(self) -> str:
        """One plain letter for each of `letters`."""
        return "".join(letter.plain for letter in self.letters)

    def after(self, edit: Edit) -> str:
        """Its text once `edit`, which is located in the whole text, is made."""
        return apply_edits(self.text, [edit._replace(start=edit.start - self.start)])


def spelling_of(text: str) -> str:
    """Its plain letters, with no marks or spaces."""
    return text if _PLAIN.fullmatch(text) else Word(0, text).spelling


def word_spans(text: str) -> list[Span]:
    """The words in any script. URLs, e-mail addresses and @mentions are not words."""
    return [token.span() for token in _TOKEN.finditer(text) if token.lastgroup]


def arabic_words(text: str) -> list[Word]:
    tokens = [token for token in _TOKEN.finditer(text) if token.lastgroup == "arabic"]
    after_a_space = {t.start() - 1: t[0] for t in tokens if text[t.start() - 1 : t.start()] == " "}
    return [Word(token.start(), token[0], after_a_space.get(token.end(), "")) for token in tokens]


def first_words(text: str, count: int) -> str:
    """The text up to the end of its first `count` blank-separated words."""
    chunks = list(islice(_CHUNK.finditer(text), count + 1))
    return text[: chunks[count - 1].end()] if len(chunks) > count else text
