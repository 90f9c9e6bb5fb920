"""Random slips in training texts."""

from collections.abc import Callable
from random import Random

from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.slips import slips_of
from mihakk.arabic.words import Word, arabic_words

# Each text gets its own share of slips up to this, so that nearly clean texts are seen too.
_LARGEST_SHARE = 0.4
_SLIP_SETS = ("spelling", "spelling", "max")


def with_slips(text: str, normalise: Callable[[str], str], rng: Random) -> str:
    """A slip that `normalise` undoes would teach nothing, so only the others are made."""
    share = rng.uniform(0, _LARGEST_SHARE)
    words = [word for word in arabic_words(text) if rng.random() < share]
    return apply_edits(text, filter(None, (_slip(word, normalise, rng) for word in words)))


def _slip(word: Word, normalise: Callable[[str], str], rng: Random) -> Edit | None:
    edits = slips_of(Word(0, word.text), rng.choice(_SLIP_SETS))
    rng.shuffle(edits)
    normal = normalise(word.text)
    for edit in edits:
        if normalise(apply_edits(word.text, [edit])) != normal:
            return edit._replace(start=word.start + edit.start)
    return None
