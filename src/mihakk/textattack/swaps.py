"""Arabic slips as TextAttack transformations."""

from collections.abc import Iterable
from typing import Any

from textattack.shared import AttackedText
from textattack.transformations import WordSwap

from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.edit_sets import edits_in
from mihakk.arabic.kinds.auditory import Mode, auditory_edits, check_mode
from mihakk.arabic.words import Word, arabic_words
from mihakk.textattack.edited_text import EditedText


class ArabicSwap(WordSwap):
    """Changes one character of one Arabic word, and leaves all else as it was typed."""

    edits_only_arabic = True
    slip_set: str

    def edits_of(self, word: Word) -> list[Edit]:
        return edits_in(word, self.slip_set)

    def __call__(self, current_text: AttackedText, *args: Any, **kwargs: Any) -> Any:
        found = super().__call__(current_text, *args, **kwargs)
        if isinstance(found, set):  # a search asks which words are worth ranking
            return found & set(EditedText.with_same_words(current_text).arabic_words_at)
        return found

    def _get_transformations(
        self, current_text: AttackedText, indices_to_modify: Iterable[int]
    ) -> list[AttackedText]:
        text = EditedText.with_same_words(current_text)
        earlier = text.attack_attrs["modified_indices"]
        variants = []
        for index in sorted(indices_to_modify):
            for word in text.arabic_words_at.get(index, []):
                for edit in self.edits_of(word):
                    variant = text.edited([edit])
                    newly = variant.attack_attrs["newly_modified_indices"]
                    if edit.joins_words and max(newly) in earlier:
                        continue
                    if index not in newly:  # the edit fell in a later fragment of the word
                        newly = newly - {min(newly)} | {index}
                        variant.attack_attrs["newly_modified_indices"] = newly
                        variant.attack_attrs["modified_indices"] = earlier | newly
                    variants.append(variant)
        return variants

    def _get_replacement_words(self, word: str) -> list[str]:
        edits = (edit for found in arabic_words(word) for edit in self.edits_of(found))
        return [apply_edits(word, [edit]) for edit in edits]


class ArabicAuditorySwap(ArabicSwap):
    """Every edit that the rule of Laatyaoui & Saber (2026) could pick.

    It swaps س/ص, د/ض or ت/ط, and adds ا to a word with none of them. `mode="replace"` only
    swaps, and `mode="add"` only adds.
    """

    slip_set = "auditory"

    def __init__(self, mode: Mode = "both") -> None:
        super().__init__()
        self.mode = check_mode(mode)

    def edits_of(self, word: Word) -> list[Edit]:
        return auditory_edits(word, self.mode)

    def extra_repr_keys(self) -> list[str]:
        return ["mode"]


class ArabicNaturalSwap(ArabicSwap):
    """Every slip that `ar-natural` can draw. A search takes no account of their rates."""

    slip_set = "natural"


class ArabicTyposSwap(ArabicSwap):
    """The next key of the standard Arabic keyboard."""

    slip_set = "typos"


class ArabicSpellingSwap(ArabicSwap):
    """Slips that writers are known to make: mostly of the hamza and of endings."""

    slip_set = "spelling"


class ArabicVisualSwap(ArabicSwap):
    """Letters that differ only in their dots."""

    slip_set = "visual"


class ArabicMaxSwap(ArabicSwap):
    """Any misspelling by ear or by eye, marks, doubled or dropped letters, splits and joins."""

    slip_set = "max"


SWAP_OF: dict[str, type[ArabicSwap]] = {swap.slip_set: swap for swap in ArabicSwap.__subclasses__()}
