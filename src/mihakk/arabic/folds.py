"""Ways to write a word and its likely misspellings alike."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from camel_tools.utils.charsets import AR_DIAC_CHARSET
from camel_tools.utils.normalize import (
    normalize_alef_ar,
    normalize_alef_maksura_ar,
    normalize_teh_marbuta_ar,
)

from mihakk.arabic.letters import TATWEEL
from mihakk.arabic.lexicon import common_words, lemma_of
from mihakk.arabic.natural import is_misspelt
from mihakk.arabic.words import Word

# A regular expression, and what its matches become.
Rule = tuple[str, str]

_LETTER = "[\u0621-\u064a]"


class Fold(NamedTuple):
    """`anywhere` holds for any piece of a word, and `at_the_end` then for the word's last.

    `in_context` makes the rules that need whole words, which come before both.
    """

    anywhere: list[Rule]
    at_the_end: list[Rule]
    in_context: Callable[[], list[Rule]] = list


def _as_first_letter(groups: str) -> list[Rule]:
    return [(f"[{group[1:]}]", group[0]) for group in groups.split()]


def _normalised(text: str) -> str:
    return str(normalize_teh_marbuta_ar(normalize_alef_maksura_ar(normalize_alef_ar(text))))


def _camel_tools_rules() -> list[Rule]:
    letters = "".join(map(chr, range(0x621, 0x6D4)))
    normal = _normalised(letters)
    marks = "".join(sorted(AR_DIAC_CHARSET | {TATWEEL}))
    return [(f"[{marks}]", ""), *((a, b) for a, b in zip(letters, normal, strict=True) if a != b)]


def _ending(kept: int) -> str:
    """A word's last run of weak letters, once `kept` others have followed its article, if any."""
    articles = [f"(?<!{_LETTER}){start}ال" for start in ("", "[وبف]")]
    too_soon = [f"(?<!{article}{_LETTER * count})" for count in range(kept) for article in articles]
    return f"(?<={_LETTER * kept}){''.join(too_soon)}[اهوي]+(?!{_LETTER})"


_LIGHT = _camel_tools_rules()


def _is_meant(word: str) -> bool:
    """The lexicon has entries that merely lack a hamza, but none that merely has ه for ة."""
    return not is_misspelt(Word(0, word)) or (word.endswith("ه") and lemma_of(word) == word)


@cache
def _keeping_words_apart() -> list[Rule]:
    """Where common words fall together, as كرة and كره do, all but the commonest get stars."""
    alike: dict[str, list[str]] = defaultdict(list)
    for word in common_words():
        alike[_normalised(word)].append(word)
    by_rank: dict[int, list[str]] = defaultdict(list)
    for _, *rivals in alike.values():
        for rank, word in enumerate(filter(_is_meant, rivals), 1):
            by_rank[rank].append(word)
    stars = [
        (rf"(?<!{_LETTER})(?:{'|'.join(sorted(words))})(?!{_LETTER})\K", "*" * rank)
        for rank, words in sorted(by_rank.items())
    ]
    without_marks, attached_waw = _LIGHT[0], (rf"(?<!{_LETTER})و\K (?={_LETTER})", "")
    return [without_marks, attached_waw, *stars]


FOLDS = {
    "sound": Fold(
        [*_LIGHT, *_as_first_letter("اءئؤ تسصطث دضذظز كقغ"), ("اا+", "ا"), ("ن(?=ب)", "م")],
        [(_ending(kept=3), ""), (_ending(kept=2), "ه")],
    ),
    "light": Fold(_LIGHT, []),
    "safe": Fold(_LIGHT, [], _keeping_words_apart),
    "none": Fold([], []),
}
