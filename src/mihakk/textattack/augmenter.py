"""Random Arabic slips as a TextAttack augmenter."""

import random
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from textattack.augmentation import Augmenter
from textattack.constraints.pre_transformation import RepeatModification
from textattack.shared import AttackedText

from mihakk.arabic.slips import check_slip_set
from mihakk.textattack.edited_text import EditedText
from mihakk.textattack.swaps import SWAP_OF


class ArabicAugmenter(Augmenter):
    """Copies of a text with slips in a share of its words.

    `edits` is `auditory`, `spelling`, `visual` or `max`. The rest is as for any `Augmenter`.
    """

    def __init__(self, edits: str = "spelling", **settings: Any) -> None:
        swap = SWAP_OF[check_slip_set(edits)]()
        super().__init__(partial(_slips_of_one_word, swap), [RepeatModification()], **settings)

    @classmethod
    def of(cls, edits: str) -> Callable[..., Self]:
        return partial(cls, edits)


def _slips_of_one_word(swap: Any, current: AttackedText, constraints: list[Any]) -> list[Any]:
    """`Augmenter` keeps one variant a step, so making every word's would be wasted work."""
    text = current if isinstance(current, EditedText) else EditedText.with_whole_words(current)
    open_words = sorted(swap(text, constraints, return_indices=True))
    random.shuffle(open_words)
    offers = (swap(text, constraints, indices_to_modify=[index]) for index in open_words)
    return next(filter(None, offers), [])
