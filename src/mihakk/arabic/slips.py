"""The named sets of edits that recipes and augmenters draw on."""

from functools import lru_cache
from importlib import import_module
from math import inf
from pkgutil import iter_modules

from mihakk.arabic import kinds
from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.kinds.auditory import auditory_edits
from mihakk.arabic.rules import Slip
from mihakk.arabic.words import Word
from mihakk.errors import InputError


def _slip_sets() -> dict[str, list[Slip]]:
    modules = [import_module(f"{kinds.__name__}.{m.name}") for m in iter_modules(kinds.__path__)]
    sets: dict[str, list[Slip]] = {}
    for module in sorted(modules, key=lambda module: getattr(module, "RANK", inf)):
        for name in (*getattr(module, "SETS", ()), "max"):
            sets.setdefault(name, []).extend(module.SLIPS)
    return sets


SLIP_SETS = _slip_sets()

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
