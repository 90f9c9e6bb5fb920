"""Labelled texts from a user's file, streamed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from mihakk.data.columns import RATING_NAMES, data_rows, find_layout, plain_name
from mihakk.data.tables import Nested, open_table
from mihakk.errors import InputError


@dataclass(frozen=True)
class LabelKind:
    """What a file says about its labels: their `names` by number, and if they `are_ratings`."""

    names: list[str] | None = None
    are_ratings: bool = False


class TextFile:
    """Yields each row's text and its label as written, or None where the file has no labels."""

    def __init__(
        self,
        source: str,
        text_column: str | None = None,
        label_column: str | None = None,
        split: str | None = None,
        default_split: str = "test",
    ) -> None:
        self._table = open_table(source, split, default_split)
        self._layout = layout = find_layout(self._table, text_column, label_column)
        self.total = 0
        self.passed_over: Counter[str] = Counter()
        self.text_column = layout.names[layout.text]
        self.label_column = None if layout.label is None else layout.names[layout.label]
        self.label_kind = LabelKind(
            self._table.class_names.get(self.label_column or ""),
            plain_name(self.label_column or "") in RATING_NAMES,
        )

    def __iter__(self) -> Iterator[tuple[str, str | None]]:
        layout, width = self._layout, len(self._layout.names)
        number = repeats = 0
        for number, row in enumerate(data_rows(self._table, layout), 1):
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{self._table.name}, data row {number} ({row[0][:30]!r}) has {len(row)} cells "
                    f"where {width} were expected. Quote any text that holds the separator."
                )
            row += [""] * (width - len(row))
            if isinstance(row[layout.text], Nested):
                raise InputError(
                    f"{self._table.name}, data row {number}: the column {self.text_column} must "
                    f"hold text, not {row[layout.text]}."
                )
            if [cell.strip() for cell in row] != layout.names or layout.skip == 0:
                yield row[layout.text], None if layout.label is None else row[layout.label]
            else:
                repeats += 1
        self.total, self.passed_over = number, +Counter({"a repeat of the header": repeats})
