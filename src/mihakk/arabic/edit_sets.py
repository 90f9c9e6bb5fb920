"""Every set of edits that a recipe or an augmenter can name."""

from mihakk.arabic.edit import Edit
from mihakk.arabic.natural import natural_slips
from mihakk.arabic.slips import SLIP_SETS, slips_of
from mihakk.arabic.typos import adjacent_keys
from mihakk.arabic.words import Word
from mihakk.errors import InputError

# Raise it when a set changes, so that results made with the old edits are kept apart from new ones.
EDITS_VERSION = 2

_OUTSIDE_MAX = {"natural": natural_slips, "typos": adjacent_keys}


def check_edit_set(name: str) -> str:
    if name not in (names := [*SLIP_SETS, *_OUTSIDE_MAX]):
        raise InputError(f"Unknown edits {name!r}. Choose from {', '.join(names)}.")
    return name


def edits_in(word: Word, name: str) -> list[Edit]:
    return _OUTSIDE_MAX[name](word) if name in _OUTSIDE_MAX else slips_of(word, name)
