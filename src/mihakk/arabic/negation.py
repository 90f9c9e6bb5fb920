"""Negations. To make or unmake one changes the meaning, so a model would be right to flip."""

from functools import lru_cache
from unicodedata import normalize

import regex

from mihakk.arabic.edit import Edit
from mihakk.arabic.lexicon import lemma_of
from mihakk.arabic.words import Word, spelling_of

_PARTICLE = regex.compile(
    "[وف]?(?:"
    "لا|لأ|لم|لن|ما|كلا|بلا|ألا|[أا]?ليس(?:ت|ا|تا|وا?)?|لس(?:ت|تما?|تن|نا)"
    "|(?:[بل]|ال)?غير|ب?دون|[بل]?عدم"
    "|مش|موش?|مب|ماكو|ما?في(?:ها?|ش)?"
    ")"
)
# Dialects wrap a verb in م and ش, and many writers leave out the space after لا and ما.
_WRAPPED = regex.compile("[وف]?م.{2,}ش")
_JOINED = regex.compile("[وف]?[لم]ا(?P<verb>.{3,})")


def touches_a_negation(word: Word, edit: Edit) -> bool:
    results = [word.joins, word.text + word.joins] if edit.joins_words else word.after(edit).split()
    return any(map(is_negation, [word.text, *results]))


@lru_cache(maxsize=2**16)
def is_negation(text: str) -> bool:
    spelling = spelling_of(normalize("NFKC", text))  # which spells out the ligature ﻻ
    if _PARTICLE.fullmatch(spelling):
        return True
    joined = _JOINED.fullmatch(spelling)
    looks_so = _WRAPPED.fullmatch(spelling) or (joined and lemma_of(joined["verb"]))
    return bool(looks_so) and lemma_of(spelling) is None
