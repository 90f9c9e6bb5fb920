"""From a user's rows to the examples of an audit."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from mihakk.arabic.words import first_words
from mihakk.attack.results import Example
from mihakk.data.groups import group_names
from mihakk.data.label_sets import match_label_sets
from mihakk.data.labels import match_labels, plain_label
from mihakk.data.pairs import BETWEEN, halves, joined
from mihakk.data.texts import LabelKind, TextFile
from mihakk.errors import InputError, one_line
from mihakk.runs.provenance import Source
from mihakk.runs.verdict import Coverage, Gap
from mihakk.victims.decisions import Label

_MAX_DISTINCT_LABELS = 100_000


@dataclass
class Examples:
    """`rows` is read more than once, and never held in memory. `about` says where they are from.

    `groups` has, for each column that results are broken down by, every row's value.
    """

    rows: Iterable[tuple[str, object]]
    label_kind: LabelKind = field(default_factory=LabelKind)
    label_map: Mapping[Any, Any] = field(default_factory=dict)
    truncate_words: int | None = None
    limit: int | None = None
    about: Mapping[str, Any] = field(default_factory=dict)
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    are_pairs: bool = False
    _class_of: Mapping[str, Label | None] = field(default_factory=dict)
    _labels: Counter[str | None] = field(default_factory=Counter)

    def first_texts(self, count: int) -> list[str]:
        texts = (self._cut(text) for text, _ in islice(self.rows, self.limit) if text.strip())
        return list(islice(texts, count))

    def spread_texts(self, count: int) -> list[str]:
        step = sum(1 for _ in islice(self.rows, self.limit)) // count + 1
        return [
            self._cut(text) for text, _ in islice(self.rows, 0, self.limit, step) if text.strip()
        ]

    def match_to(self, class_names: Sequence[str], as_sets: bool = False) -> None:
        """Checks the labels of all rows, as those past the limit may show what the rest mean."""
        self._labels.clear()
        for _, label in self.rows:
            self._labels[None if label is None else str(label)] += 1
            if len(self._labels) > _MAX_DISTINCT_LABELS:
                raise InputError("Nearly every row has its own label. Name the --label-column.")
        if self.label_map and None in self._labels:
            raise InputError("There is a label map, but no labels. Name a --label-column.")
        if self.label_kind.columns and not as_sets:
            raise InputError(
                "The data has no clear label column, and the model gives one class a text. Name "
                f"one with --label-column: {one_line(', '.join(self.label_kind.columns))}."
            )
        written = [
            each for each in self._labels if each is not None and (as_sets or plain_label(each))
        ]
        match = match_label_sets if as_sets and written else match_labels
        self._class_of = match(written, class_names, self.label_map, self.label_kind)

    def coverage(self, judged: int, gaps: Sequence[Gap]) -> Coverage:
        """Of all the source's rows, given what became of the examples."""
        skipped = sum(self._labels[label] for label, to in self._class_of.items() if to is None)
        usable = self._labels.total() - skipped
        total, passed_over = self._labels.total(), Counter[str]()
        if isinstance(self.rows, TextFile):
            total, passed_over = self.rows.total, self.rows.passed_over
        ours = [
            Gap(usable - min(self.limit or usable, usable), f"past --limit {self.limit}", "chosen"),
            Gap(skipped, "their label is mapped to skip", "chosen"),
            *(Gap(count, reason, "out of scope") for reason, count in passed_over.items()),
        ]
        return Coverage(total, judged, [*gaps, *ours])

    def source(self, digest: str) -> Source:
        return Source(name=self.about.get("data", "texts given in Python"), digest=digest)

    @property
    def settings(self) -> dict[str, Any]:
        return {
            **{key: value for key, value in self.about.items() if key != "data"},
            "label_map": {str(ours): str(theirs) for ours, theirs in self.label_map.items()},
            "truncate_words": self.truncate_words,
            "limit": self.limit,
        }

    @property
    def has_labels(self) -> bool:
        return next(iter(self.rows))[1] is not None

    def __iter__(self) -> Iterator[Example]:
        return islice(self._all(), self.limit)

    def _all(self) -> Iterator[Example]:
        for row, (text, label) in enumerate(self.rows):
            if label is None:
                yield Example(row, self._cut(text))
            elif str(label) not in self._class_of:
                yield Example(row, self._cut(text), fault="the row has no label")
            elif (index := self._class_of[str(label)]) is not None:
                yield Example(row, self._cut(text), index)

    def _cut(self, text: str) -> str:
        if not self.truncate_words:
            return text
        parts = halves(text) if self.are_pairs else [text]
        return BETWEEN.join(first_words(part, self.truncate_words) for part in parts)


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
    texts: Iterable[Any],
    labels: Iterable[object] | None,
    label_map: Mapping[Any, Any] | None,
    truncate_words: int | None,
    group_by: Any = None,
) -> Examples:
    check_counts(truncate_words=truncate_words)
    if isinstance(texts, str | pd.DataFrame):
        raise InputError(f"texts must be a list of strings, not a {type(texts).__name__}.")
    texts, kind = list(texts), LabelKind()
    if are_pairs := bool(texts) and all(map(_is_pair, texts)):
        texts = [joined(*pair) for pair in texts]
    if isinstance(labels, pd.DataFrame):
        kind, labels = LabelKind(columns=list(map(str, labels))), labels.to_numpy()
    rows = _rows(texts, labels)
    groups = {} if group_by is None else _groups(group_by, len(rows))
    return Examples(rows, kind, label_map or {}, truncate_words, groups=groups, are_pairs=are_pairs)


def _is_pair(item: Any) -> bool:
    return np.shape(item) == (2,) and all(isinstance(half, str) for half in item)


def _groups(group_by: Any, count: int) -> dict[str, list[str]]:
    if isinstance(group_by, str) or not isinstance(group_by, Iterable):
        raise InputError(f"group_by must hold a value for each text, not {group_by!r:.50}.")
    if not isinstance(group_by, Mapping | pd.DataFrame):
        group_by = {getattr(group_by, "name", None) or "group": group_by}
    groups = {str(name): group_names(str(name), values) for name, values in group_by.items()}
    for name, values in groups.items():
        if len(values) != count:
            raise InputError(f"There are {count} texts but {len(values)} values of {name!r}.")
    return groups


def _rows(texts: list[Any], labels: Iterable[object] | None) -> list[tuple[str, object]]:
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
    return list(zip(map(str, texts), map(_written, labels), strict=True))


def _written(label: Any) -> object:
    """As a file would hold it."""
    if isinstance(label, list | tuple | set | frozenset | np.ndarray):
        return [np.asarray(each).item() for each in label]
    return "" if pd.isna(label) is True else label
