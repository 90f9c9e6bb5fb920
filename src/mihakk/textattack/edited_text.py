"""An `AttackedText` that knows where its words are."""

from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

from textattack.shared import AttackedText

from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.words import Span, Word, arabic_words, word_spans


class EditedText(AttackedText):
    """Words are spans that follow the edits, so no edit renumbers them.

    TextAttack would split the text anew, and take a new diacritic for the end of a word. Here a
    split word stays one word, and the second of two joined words becomes empty.
    """

    def __init__(
        self,
        text_input: Any,
        earlier_spans: list[Span],
        attack_attrs: Any = None,
        latest_edits: Sequence[Edit] = (),
    ) -> None:
        self._earlier_spans = earlier_spans
        self.latest_edits = latest_edits
        super().__init__(text_input, attack_attrs)

    @classmethod
    def with_whole_words(cls, text: AttackedText) -> Self:
        return cls(text._text_input, word_spans(text.text), _inherited(text))

    @classmethod
    def with_same_words(cls, text: AttackedText) -> Self:
        """Keeps the word numbers that a stock search already holds."""
        if isinstance(text, cls):
            return text
        spans, end, whole = [], 0, text.text
        for word in text.words:
            start = whole.index(word, end)
            end = start + len(word)
            spans.append((start, end))
        return cls(text._text_input, spans, dict(text.attack_attrs))

    @property
    def num_words(self) -> int:
        return len(self._earlier_spans)

    @cached_property
    def spans(self) -> list[Span]:
        """Worked out only on demand, as most variants of a text are scored and thrown away."""
        spans = list(self._earlier_spans)
        for edit in sorted(self.latest_edits, reverse=True):
            first, *joined = _words_changed(spans, edit)
            start, end = min(spans[first][0], edit.start), max(spans[first][1], edit.end)
            for index in joined:
                end = spans[index][1]
                spans[index] = (end, end)
            growth = len(edit.after) - len(edit.before)
            spans[first] = (start, end + growth)
            spans[first + 1 :] = [(a + growth, b + growth) for a, b in spans[first + 1 :]]
        return spans

    @cached_property
    def words(self) -> list[str]:
        text = self.text
        return [text[start:end] for start, end in self.spans]

    @property
    def words_per_input(self) -> list[list[str]]:
        starts = [start for start, _ in self.spans]
        return [
            self.words[bisect_left(starts, start) : bisect_right(starts, end)]
            for start, end in self._columns()
        ]

    @cached_property
    def arabic_words_at(self) -> dict[int, list[Word]]:
        """Each Arabic word, under the number of its first fragment."""
        ends = [end for _, end in self.spans]
        words: dict[int, list[Word]] = {}
        for word in arabic_words(self.text):
            words.setdefault(bisect_right(ends, word.start), []).append(word)
        return words

    def _text_index_of_word_index(self, i: int) -> int:
        return self.spans[i][0]

    def generate_new_attacked_text(self, new_words: Iterable[str]) -> Self:
        return self.edited(
            [
                Edit(start, word, new_word, "word-swap")
                for (start, _), word, new_word in zip(
                    self.spans, self.words, new_words, strict=True
                )
                if word and word != new_word
            ]
        )

    def edited(self, edits: Sequence[Edit]) -> Self:
        modified = {index for edit in edits for index in _words_changed(self.spans, edit)}
        attributes = {
            **_inherited(self),
            "original_index_map": self.attack_attrs["original_index_map"],
            "modified_indices": self.attack_attrs["modified_indices"] | modified,
            "newly_modified_indices": modified,
            "previous_attacked_text": self,
        }
        return type(self)(self.inputs_after(edits), self.spans, attributes, edits)

    def inputs_after(self, edits: Sequence[Edit]) -> OrderedDict[str, str]:
        """Each column with its share of the edits. A cut across columns leaves them all there."""
        inputs = OrderedDict()
        for (name, value), (first, last) in zip(
            self._text_input.items(), self._columns(), strict=True
        ):
            inside = []
            for edit in edits:
                start, end = max(edit.start, first) - first, min(edit.end, last) - first
                if start <= end:
                    inside.append(Edit(start, value[start:end], edit.after, edit.kind))
            inputs[name] = apply_edits(value, inside)
        return inputs

    def _columns(self) -> list[Span]:
        columns, start = [], 0
        for value in self._text_input.values():
            columns.append((start, start + len(value)))
            start += len(value) + 1
        return columns


def _inherited(text: AttackedText) -> dict[str, Any]:
    return {key: value for key, value in text.attack_attrs.items() if key == "label_names"}


def _words_changed(spans: list[Span], edit: Edit) -> list[int]:
    # An insertion belongs to the word before it, even if another word starts right there.
    last_start = edit.start if edit.before else edit.start - 1
    index = max(bisect_right(spans, last_start, key=lambda span: span[0]) - 1, 0)
    while index and spans[index][0] == spans[index][1]:
        index -= 1
    joins_next = edit.joins_words and index + 1 < len(spans) and spans[index + 1][0] == edit.end
    return [index, index + 1] if joins_next else [index]
