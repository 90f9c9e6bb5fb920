"""The edit of Laatyaoui & Saber (2026): swap a light or heavy consonant, or add an alif."""

from typing import Literal, get_args

from mihakk.arabic.edit import Edit
from mihakk.arabic.words import Word
from mihakk.errors import InputError

Mode = Literal["both", "replace", "add"]

_PARTNER = dict(zip("سصدضتط", "صسضدطت", strict=True))


def check_mode(mode: Mode) -> Mode:
    if mode not in get_args(Mode):
        raise InputError(f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}.")
    return mode


def auditory_edits(word: Word, mode: Mode = "both") -> list[Edit]:
    """Every edit that the paper's rule could pick. `replace` and `add` are its two halves."""
    swaps = [
        edit
        for letter in word.letters
        if letter.plain in _PARTNER
        for edit in letter.swap(_PARTNER[letter.plain], "emphatic")
    ]
    if mode == "replace" or (mode == "both" and swaps):
        return swaps
    return [Edit(word.end, "", "ا", "added-alif")]


SLIPS, SETS, RANK = [auditory_edits], ["auditory"], 4
