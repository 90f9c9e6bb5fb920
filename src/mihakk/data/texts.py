"""Labelled texts from a user's file, streamed, with every row accounted for."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

from mihakk.data.columns import (
    NO_LABELS,
    NUMBER,
    RATING_NAMES,
    bare,
    columns_called,
    find_columns,
    find_header,
    mark_columns,
    plain_name,
    usual_pair,
)
from mihakk.data.delimited import Row
from mihakk.data.pairs import joined
from mihakk.data.tables import SAMPLE_ROWS, Nested, open_table
from mihakk.errors import InputError, one_line

_FORMATS = {".xlsx": "a workbook", ".parquet": "Parquet", "": "a file or a Hugging Face data set"}
_TOTALS = {"total", "totals", "grand total", "sum", "المجموع", "الإجمالي", "الاجمالي"}


@dataclass(frozen=True)
class LabelKind:
    """What a file says about its labels: their `names` by number, and if they `are_ratings`.

    Where each label has one of the `columns`, a row's label is the list of its marks in them.
    """

    names: list[str] | None = None
    are_ratings: bool = False
    columns: list[str] | None = None


class TextFile:
    """Yields each row's text and its label as written, or None where the file has no labels.

    A whole pass leaves the `total` of rows met, and those `passed_over`, by reason. A file that
    `may_be_wide` can hold sentence pairs, or a column for each label.
    """

    def __init__(
        self,
        source: str,
        text_column: str | None = None,
        label_column: str | None = None,
        split: str | None = None,
        default_split: str = "test",
        pair_column: str | None = None,
        may_be_wide: bool = False,
    ) -> None:
        self._source, self.total = source, 0
        self.passed_over: Counter[str] = Counter()
        with self._naming_the_source():
            self._table = table = open_table(source, split, default_split)
            rows = list(islice((row for row in table.rows() if "".join(row).strip()), SAMPLE_ROWS))
            is_among_rows = rows and not table.columns
            at = (
                find_header(rows, text_column, label_column, pair_column) if is_among_rows else None
            )
            self._start, header = (0, table.columns) if at is None else (at + 1, rows[at])
            if not rows[self._start :]:
                raise InputError("It has no rows of data.")
            rows, wide = rows[self._start :], (header or []) if may_be_wide else []
            if not (text_column or pair_column):
                text_column, pair_column = usual_pair(wide) or (None, None)
            self._marks = mark_columns(rows, wide, label_column)
            self._names, self._text, self._label = find_columns(
                rows, header, text_column, NO_LABELS if self._marks else label_column, pair_column
            )
        self._pair = columns_called(pair_column, self._names)[0] if pair_column else None
        self.pair_column = None if self._pair is None else self._names[self._pair]
        self.text_column = self._names[self._text]
        self.label_column = None if self._label is None else self._names[self._label]
        name = self.label_column or ""
        self.label_kind = LabelKind(table.class_names.get(name), plain_name(name) in RATING_NAMES)
        if self._marks:
            self.label_kind = LabelKind(columns=[self._names[at] for at in self._marks])
            self.label_column = ",".join(self._names[at] for at in self._marks)

    def __iter__(self) -> Iterator[tuple[str, str | None]]:
        for row in self._data_rows():
            text = (
                row[self._text] if self._pair is None else joined(row[self._text], row[self._pair])
            )
            if self._marks:
                yield text, str([row[at].strip() for at in self._marks])
            else:
                yield text, None if self._label is None else row[self._label]

    def column(self, asked: str) -> tuple[str, Iterator[str]]:
        """A further column's name and its cells, by its name or its number from 1."""
        found = columns_called(asked, self._names)
        if len(found) != 1:
            listed = one_line(", ".join(self._names))
            raise InputError(f"{self._source} has no single column {asked!r}, but {listed}.")
        return self._names[found[0]] or asked, (row[found[0]] for row in self._data_rows())

    def _data_rows(self) -> Iterator[Row]:
        text, start, names = self._text, self._start, self._names
        passed = Counter({"hidden files, or a README": self._table.hidden_files})
        met = 0

        def filled_rows() -> Iterator[Row]:
            nonlocal met
            for row in self._table.rows():
                met += 1
                if "".join(row).strip():
                    yield row
                else:
                    passed["empty"] += 1

        with self._naming_the_source():
            rows = filled_rows()
            passed["a title above the header"] = len(list(islice(rows, start))[:-1])
            for number, (row, following) in enumerate(pairwise(chain(rows, [[]])), 1):
                if len(row) != len(names):
                    if "".join(row[len(names) :]).strip():
                        raise InputError(
                            f"Data row {number} ({row[0][:30]!r}) has {len(row)} cells, not "
                            f"{len(names)}. Quote any text that holds the separator."
                        )
                    row += [""] * (len(names) - len(row))
                for cell in row[text], row[text if self._pair is None else self._pair]:
                    if isinstance(cell, Nested):
                        raise InputError(f"Data row {number} must hold text, not {cell[:100]}.")
                if start and (number == 1 or not following) and not "".join(row).strip(" -`"):
                    passed["a line of dashes or backticks"] += 1
                elif not following and not self._table.columns and self._is_total(row, number - 1):
                    passed["a row of totals"] += 1
                elif start and names[text] in row[text] and list(map(bare, row)) == names:
                    passed["a repeat of the header"] += 1
                else:
                    yield row
        self.total, self.passed_over = met - bool(start) + self._table.hidden_files, +passed

    def _is_total(self, row: Row, above: int) -> bool:
        """A text that says "total" is data, unless its label is blank, or adds up the rest."""
        name, *figures = filter(str.strip, row)
        if plain_name(name).rstrip(":") not in _TOTALS or not all(map(NUMBER.fullmatch, figures)):
            return False
        if self._label is None or name != row[self._text]:
            return name != row[self._text]
        at, label = self._label, row[self._label].strip()
        labels = Counter("".join(other[at : at + 1]).strip() for other in self._table.rows())
        twice = sum(int(cell) * n for cell, n in labels.items() if re.fullmatch(r"-?\d+", cell))
        return not label or (labels[label] == 1 and label in (str(twice // 2), str(above)))

    @contextmanager
    def _naming_the_source(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            kind = _FORMATS.get(Path(self._source).suffix.lower(), "texts")
            how = "." if isinstance(error, InputError) else f" as {kind}. {type(error).__name__}:"
            raise InputError(one_line(f"Cannot read {self._source}{how} {error}")) from error
