"""Slips and flourishes of the keyboard."""

from mihakk.arabic.edit import Edit
from mihakk.arabic.letters import TATWEEL
from mihakk.arabic.rules import Add, Drop, Slip
from mihakk.arabic.words import Word

_FATHA = "\u064e"
_NO_JOIN_TO_NEXT = "اأإآدذرزوؤةىءﻻ"


def diacritics(word: Word) -> list[Edit]:
    """Put a fatha on a bare letter, or take a diacritic off."""
    from camel_tools.utils.charsets import AR_DIAC_CHARSET  # half a second, which few runs need

    added = [
        Edit(letter.end, "", _FATHA, "diacritic")
        for letter in word.letters
        if len(letter.typed) == 1 and letter.plain not in "اآىإ"
    ]
    return added + [
        Edit(word.start + at, character, "", "diacritic")
        for at, character in enumerate(word.text)
        if character in AR_DIAC_CHARSET and character != TATWEEL
    ]


def doubled_letters(word: Word) -> list[Edit]:
    return [
        Edit(letter.end, "", letter.typed[0], "doubled-letter")
        for letter in word.letters
        if letter.plain not in "ةىﻻ"
    ]


def joined_words(word: Word) -> list[Edit]:
    return [Edit(word.end, " ", "", "joined-words")] if word.joins else []


RANK = 3
SLIPS: list[Slip] = [
    diacritics,
    Add("tatweel", rf"[^{_NO_JOIN_TO_NEXT}](?=[^ء])", TATWEEL),
    doubled_letters,
    # A word keeps at least two letters.
    Drop("dropped-letter", r"(?<=..).|(?<=.).(?=.)|.(?=..)"),
    Add("split-word", r".(?=[^ةى])", " "),
    joined_words,
]
