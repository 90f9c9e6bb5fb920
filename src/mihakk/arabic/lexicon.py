"""Which spellings are words, by simplemma's lexicon, and which get written, by a corpus's counts.

Neither does alone: the counts hold common misspellings, and the lexicon words that nobody uses.
"""

from collections.abc import Mapping
from functools import cache, lru_cache

import simplemma
from spellchecker import SpellChecker

_COMMON = 1000  # about four in a million words


@cache
def _counts() -> Mapping[str, int]:
    return dict(SpellChecker(language="ar").word_frequency.dictionary)


def common_words() -> list[str]:
    """The commonest first. Misspellings are among them, where the lexicon lists those too."""
    counts = _counts()
    common = (word for word, count in counts.items() if count >= _COMMON and lemma_of(word))
    return sorted(common, key=lambda word: (-counts[word], word))


def times_seen(spelling: str) -> int:
    """In 270 million words of subtitles. It is 0 for anything seen under 50 times."""
    return _counts().get(spelling, 0)


@lru_cache(maxsize=2**16)
def lemma_of(spelling: str) -> str | None:
    """None for what is no word."""
    if not spelling:
        return None
    lemma = simplemma.lemmatize(spelling, "ar")
    return lemma if lemma != spelling or simplemma.is_known(spelling, "ar") else None


def is_another_word(spelling: str, meant: str) -> bool:
    """Whether `spelling` is a common word, and no form of the one that was `meant`."""
    return times_seen(spelling) > 0 and lemma_of(spelling) not in (None, lemma_of(meant))


def starts_with_and(spelling: str) -> bool:
    """Whether a first و is the conjunction, as in وكتاب, and not the stem's, as in وسائل."""
    if len(spelling) < 3 or spelling[0] != "و":
        return False
    return (lemma_of(spelling) or " ")[0] != "و" or times_seen(spelling[1:]) > times_seen(spelling)
