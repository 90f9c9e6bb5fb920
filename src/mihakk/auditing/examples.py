"""From a user's rows to the examples of an audit."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import islice
from numbers import Integral
from typing import Any

import pandas as pd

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
                found.add(str(label))
        if self.label_map and not found:
            raise InputError("There is a label map, but no labels. Name a --label-column.")
        written = filter(plain_label, found)
        self._class_of = match_labels(written, class_names, self.label_map, self.label_kind)

    @property
    def has_labels(self) -> bool:
        return next(iter(self.rows))[1] is not None

    def __iter__(self) -> Iterator[Example]:
        return islice(self._all(), self.limit)

    def _all(self) -> Iterator[Example]:
        for row, (text, label) in enumerate(self.rows):
            if label is None:
                yield Example(row, self._cut(text))
            elif not plain_label(label):
                yield Example(row, self._cut(text), fault="the row has no label")
            elif (index := self._class_of[str(label)]) is not None:
                yield Example(row, self._cut(text), index)

    def _cut(self, text: str) -> str:
        return first_words(text, self.truncate_words) if self.truncate_words else text


def count_and_digest(examples: Iterable[Example]) -> tuple[int, str]:
    count, digest = 0, sha256()
    for example in examples:
        count += 1
        digest.update(json.dumps(example).encode())
    if not count:
        raise InputError("No rows are left to use.")
    return count, digest.hexdigest()


def check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and (not isinstance(count, Integral) or count < 1):
            raise InputError(f"{name} must be a whole number of at least 1, not {count!r}.")


def examples_of(
    texts: Iterable[str],
    labels: Iterable[object] | None,
    label_map: Mapping[Any, Any] | None,
    truncate_words: int | None,
) -> Examples:
    check_counts(truncate_words=truncate_words)
    return Examples(_rows(texts, labels), LabelKind(), label_map or {}, truncate_words)


def _rows(texts: Iterable[str], labels: Iterable[object] | None) -> list[tuple[str, object]]:
    if isinstance(texts, str | pd.DataFrame):
        raise InputError(f"texts must be a list of strings, not a {type(texts).__name__}.")
    texts = list(texts)
    if not texts:
        raise InputError("There are no texts.")
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"Text {row} is {text!r:.50}, not a string.")
    if labels is None:
        return [(str(text), None) for text in texts]
    labels = list(labels.tolist() if hasattr(labels, "tolist") else labels)
    if len(labels) != len(texts):
        raise InputError(f"There are {len(texts)} texts but {len(labels)} labels.")
    return [
        (str(text), "" if pd.isna(label) is True else label)
        for text, label in zip(texts, labels, strict=True)
    ]
