"""From a user's rows to the examples of an audit."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import islice
from typing import Any

from mihakk.arabic.words import first_words
from mihakk.attack.results import Example
from mihakk.data.labels import match_labels, plain_label
from mihakk.data.texts import LabelKind
from mihakk.errors import InputError

_MAX_DISTINCT_LABELS = 100_000


@dataclass
class Examples:
    """`rows` is read more than once, and never held in memory."""

    rows: Iterable[tuple[str, object]]
    label_kind: LabelKind = field(default_factory=LabelKind)
    label_map: Mapping[Any, Any] = field(default_factory=dict)
    truncate_words: int | None = None
    limit: int | None = None
    _class_of: dict[str, int | None] = field(default_factory=dict)

    def first_texts(self, count: int) -> list[str]:
        texts = (self._cut(text) for text, _ in islice(self.rows, self.limit) if text.strip())
        return list(islice(texts, count))

    def match_to(self, class_names: Sequence[str]) -> None:
        """Checks the labels of all rows, as those past the limit may show what the rest mean."""
        found: set[str] = set()
        for _, label in self.rows:
            if label is not None and len(found) < _MAX_DISTINCT_LABELS:
                found.add(plain_label(label))
        if self.label_map and not found:
            raise InputError("There is a label map, but no labels. Name a --label-column.")
        self._class_of = match_labels(found - {""}, class_names, self.label_map, self.label_kind)

    def count_and_digest(self) -> tuple[int, str]:
        count, digest = 0, sha256()
        for example in self:
            count += 1
            digest.update(json.dumps(example).encode())
        if not count:
            raise InputError("No rows are left to use.")
        return count, digest.hexdigest()

    def __iter__(self) -> Iterator[Example]:
        return islice(self._all(), self.limit)

    def _all(self) -> Iterator[Example]:
        for row, (text, label) in enumerate(self.rows):
            if label is None:
                yield Example(row, self._cut(text))
            elif not plain_label(label):
                yield Example(row, self._cut(text), fault="the row has no label")
            elif (index := self._class_of[plain_label(label)]) is not None:
                yield Example(row, self._cut(text), index)

    def _cut(self, text: str) -> str:
        return first_words(text, self.truncate_words) if self.truncate_words else text
