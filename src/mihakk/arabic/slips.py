"""The named sets of edits that recipes and augmenters draw on."""

from functools import lru_cache

from mihakk.arabic.auditory import auditory_edits
from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.rules import Slip
from mihakk.arabic.spelling import spelling_slips
from mihakk.arabic.typing_slips import TYPING_SLIPS
from mihakk.arabic.visual import VISUAL_SLIPS
from mihakk.arabic.words import Word
from mihakk.errors import InputError

SLIP_SETS: dict[str, list[Slip]] = {
    "auditory": [auditory_edits],
    "spelling": [spelling_slips],
    "visual": VISUAL_SLIPS,
    "max": [spelling_slips, *VISUAL_SLIPS, *TYPING_SLIPS, auditory_edits],
}

# A longer run of letters is keyboard noise, and each of its letters would bring a dozen edits.
_LONGEST_WORD = 200


def check_slip_set(name: str) -> str:
    if name not in SLIP_SETS:
        raise InputError(f"Unknown edits {name!r}. Choose from {', '.join(SLIP_SETS)}.")
    return name


def slips_of(word: Word, slip_set: str) -> list[Edit]:
    """The word's edits, one for each distinct misspelling."""
    if len(word.text) > _LONGEST_WORD:
        return auditory_edits(word) if slip_set == "auditory" else []
    return [
        Edit(word.start + start, before, after, kind)
        for start, before, after, kind in _slips_at_zero(word.text, word.is_joinable, slip_set)
    ]


@lru_cache(maxsize=4096)
def _slips_at_zero(text: str, is_joinable: bool, slip_set: str) -> tuple[Edit, ...]:
    word = Word(0, text, is_joinable)
    by_outcome: dict[str, Edit] = {}
    for slip in SLIP_SETS[slip_set]:
        for edit in slip(word):
            by_outcome.setdefault(apply_edits(text + " ", [edit]), edit)
    return tuple(sorted(by_outcome.values()))
