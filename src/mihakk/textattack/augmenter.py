"""Random Arabic slips as a TextAttack augmenter."""

import copy
import random
from collections.abc import Callable
from functools import partial
from itertools import chain, islice
from typing import Any, Self

from textattack.augmentation import Augmenter
from textattack.constraints.pre_transformation import RepeatModification
from textattack.shared import AttackedText

from mihakk.arabic.edit import Edit
from mihakk.arabic.edit_sets import check_edit_set
from mihakk.arabic.natural import draw_slips
from mihakk.arabic.words import arabic_words, word_spans
from mihakk.textattack.edited_text import EditedText
from mihakk.textattack.swaps import SWAP_OF, ArabicSwap

_LAST_STEP_WORDS = 8


class ArabicAugmenter(Augmenter):
    """Copies of a text with slips in a share of its words.

    `edits` is `auditory`, `spelling`, `visual`, `typos` or `max`, and the rest is as for any
    `Augmenter`. With `natural`, the writers' own rates decide the share.
    """

    transformation: Any
    pct_words_to_swap: float

    def __init__(self, edits: str = "spelling", **settings: Any) -> None:
        super().__init__(SWAP_OF[check_edit_set(edits)](), [RepeatModification()], **settings)

    @classmethod
    def of(cls, edits: str) -> Callable[..., Self]:
        return partial(cls, edits)

    def augment(self, text: Any) -> Any:
        original = AttackedText(text)
        wanted = max(int(self.pct_words_to_swap * len(word_spans(original.text))), 1)
        host = copy.copy(self)
        if self.transformation.slip_set == "natural":
            # TextAttack's loop makes one step, and takes one of the variants on offer at random.
            host.pct_words_to_swap, host.transformation = 0, _one_draw
            return Augmenter.augment(host, text)
        # TextAttack takes its share of fragments, of which a vowelled word has several.
        host.pct_words_to_swap = (wanted + 0.5) / max(original.num_words, 1)
        host.transformation = partial(_next_step, self.transformation, wanted)
        return Augmenter.augment(host, text)


def _one_draw(current: Any, constraints: list[Any]) -> list[Any]:
    rng = random.Random(random.getrandbits(64))
    slips = draw_slips(arabic_words(current.text), rng)
    return [EditedText.with_whole_words(current).edited(slips)]


def _next_step(swap: ArabicSwap, wanted: int, current: Any, constraints: list[Any]) -> list[Any]:
    """All slips but the last at once, and then a few words': a step a word would be quadratic."""
    text = current if isinstance(current, EditedText) else EditedText.with_whole_words(current)
    open_words = sorted(swap(text, constraints, return_indices=True))
    random.shuffle(open_words)
    if wanted > 1 and text is not current:
        edits = _one_edit_a_word(swap, text, open_words, wanted - 1)
        return [text.edited(edits)] if edits else []
    offers = (swap(text, constraints, indices_to_modify=[index]) for index in open_words)
    # `Augmenter` drops variants that it already has, and stops a slip short if none is left.
    return list(chain.from_iterable(islice(filter(None, offers), _LAST_STEP_WORDS)))


def _one_edit_a_word(swap: ArabicSwap, text: EditedText, order: list[int], most: int) -> list[Edit]:
    edits: list[Edit] = []
    used: set[int] = set()
    for index in order:
        offers = [
            edit
            for word in text.arabic_words_at[index]
            for edit in swap.edits_of(word)
            if not (edit.joins_words and index + 1 in used)
        ]
        if offers and index not in used:
            edits.append(random.choice(offers))
            used |= {index, index + edits[-1].joins_words}
        if len(used) >= most:
            break
    return edits
