"""The named sets of edits that recipes and augmenters draw on."""

from functools import lru_cache
from importlib import import_module
from math import inf
from pkgutil import iter_modules

from mihakk.arabic import kinds
from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.kinds.auditory import auditory_edits
from mihakk.arabic.negation import touches_a_negation
from mihakk.arabic.rules import Slip
from mihakk.arabic.words import Word


def _slip_sets() -> dict[str, list[Slip]]:
    modules = [import_module(f"{kinds.__name__}.{m.name}") for m in iter_modules(kinds.__path__)]
    sets: dict[str, list[Slip]] = {}
    for module in sorted(modules, key=lambda module: getattr(module, "RANK", inf)):
        for name in (*getattr(module, "SETS", ()), "max"):
            sets.setdefault(name, []).extend(module.SLIPS)
    return sets


SLIP_SETS = _slip_sets()

# A longer run of letters is keyboard noise, and each of its letters would bring a dozen edits.
LONGEST_WORD = 200
# Edits are worked out once for all places, so as if another word followed.
_ANY_WORD = "ـ"


@lru_cache(maxsize=2**15)
def kind_of(text: str, edit: Edit) -> str:
    """The name that the sets give this change to a word that stands at zero."""
    word = Word(0, text, _ANY_WORD)
    named = (made.kind for slip in SLIP_SETS["max"] for made in slip(word) if made[:3] == edit[:3])
    if not edit.after:
        return next(named, "dropped-letter")
    return next(named, "wrong-letter" if edit.before else "extra-letter")


def slips_of(word: Word, slip_set: str) -> list[Edit]:
    """The word's edits, one for each distinct misspelling."""
    if len(word.text) > LONGEST_WORD:
        return auditory_edits(word) if slip_set == "auditory" else []
    edits = _slips_at_zero(word.text, slip_set)
    return [
        Edit(word.start + edit.start, *edit[1:])
        for edit in edits
        if not edit.joins_words or _may_join(word)
    ]


def _may_join(word: Word) -> bool:
    return bool(word.joins) and not touches_a_negation(word, Edit(word.end, " ", "", ""))


@lru_cache(maxsize=4096)
def _slips_at_zero(text: str, slip_set: str) -> tuple[Edit, ...]:
    word = Word(0, text, _ANY_WORD)
    by_outcome: dict[str, Edit] = {}
    for slip in SLIP_SETS[slip_set]:
        for edit in slip(word):
            by_outcome.setdefault(apply_edits(text + " ", [edit]), edit)
    edits = sorted(by_outcome.values())
    return tuple(e for e in edits if slip_set == "auditory" or not touches_a_negation(word, e))
