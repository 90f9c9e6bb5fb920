"""Ways to write a word and its likely misspellings alike."""

from typing import NamedTuple

from camel_tools.utils.charsets import AR_DIAC_CHARSET
from camel_tools.utils.normalize import (
    normalize_alef_ar,
    normalize_alef_maksura_ar,
    normalize_teh_marbuta_ar,
)

from mihakk.arabic.letters import TATWEEL

# A regular expression, and what its matches become.
Rule = tuple[str, str]

_LETTER = "[\u0621-\u064a]"


class Fold(NamedTuple):
    """`anywhere` holds for any piece of a word, and `at_the_end` then for the word's last."""

    anywhere: list[Rule]
    at_the_end: list[Rule]


def _as_first_letter(groups: str) -> list[Rule]:
    return [(f"[{group[1:]}]", group[0]) for group in groups.split()]


def _camel_tools_rules() -> list[Rule]:
    letters = "".join(map(chr, range(0x621, 0x6D4)))
    normal = normalize_teh_marbuta_ar(normalize_alef_maksura_ar(normalize_alef_ar(letters)))
    marks = "".join(sorted(AR_DIAC_CHARSET | {TATWEEL}))
    return [(f"[{marks}]", ""), *((a, b) for a, b in zip(letters, normal, strict=True) if a != b)]


def _ending(kept: int) -> str:
    """A word's last run of weak letters, once `kept` others have followed its article, if any."""
    articles = [f"(?<!{_LETTER}){start}ال" for start in ("", "[وبف]")]
    too_soon = [f"(?<!{article}{_LETTER * count})" for count in range(kept) for article in articles]
    return f"(?<={_LETTER * kept}){''.join(too_soon)}[اهوي]+(?!{_LETTER})"


_LIGHT = _camel_tools_rules()

# Strongest first.
FOLDS = {
    "sound": Fold(
        [*_LIGHT, *_as_first_letter("اءئؤ تسصطث دضذظز كقغ"), ("اا+", "ا"), ("ن(?=ب)", "م")],
        [(_ending(kept=3), ""), (_ending(kept=2), "ه")],
    ),
    "light": Fold(_LIGHT, []),
    "none": Fold([], []),
}
