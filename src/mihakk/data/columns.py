"""Which row of a table is its header, and which columns hold the texts and the labels."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise

from mihakk.data.tables import ARABIC, Row, Table
from mihakk.errors import InputError

NO_LABELS = "none"
RATING_NAMES = {"rating", "ratings", "stars", "التقييم", "تقييم"}

_TEXT_NAMES = {
    *("text", "texts", "sentence", "review", "review text", "tweet", "content", "comment"),
    *("النص", "نص", "الجملة", "المراجعة", "التغريدة", "التعليق"),
}
_LABEL_NAMES = RATING_NAMES | {
    *("label", "labels", "sentiment", "polarity", "class", "category", "target"),
    *("التصنيف", "تصنيف", "الفئة", "المشاعر"),
}
_ID_NAMES = {"", "#", "id", "no", "index", "idx", "row", "unnamed: 0"}
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d*)?")
_SAMPLE_ROWS = 500
_TOTAL_NAMES = {"total", "totals", "grand total", "sum", "المجموع", "الإجمالي", "الاجمالي"}


@dataclass(frozen=True)
class Layout:
    """The data starts after `skip` rows. Columns without a header are named 1, 2, 3…"""

    skip: int
    names: list[str]
    text: int
    label: int | None


def plain_name(name: str) -> str:
    return " ".join(name.replace("_", " ").strip("\ufeff\u200e\u200f").casefold().split())


def find_layout(table: Table, text_column: str | None, label_column: str | None) -> Layout:
    rows = list(islice(table.rows(), _SAMPLE_ROWS))
    header, skip = (table.columns, 0) if table.columns else _header(rows, text_column, label_column)
    rows = rows[skip:]
    if not rows:
        raise InputError(f"{table.name} has no rows of data.")
    width = len(header) if header else Counter(map(len, rows)).most_common(1)[0][0]
    names = [name.strip() for name in header] if header else [str(i + 1) for i in range(width)]
    values = [
        [row[i].strip() for row in rows if i < len(row) and row[i].strip()] for i in range(width)
    ]

    def chosen(option: str, asked: str | None, candidates: list[int]) -> int:
        if asked is not None:
            candidates = [
                i for i, name in enumerate(names) if plain_name(name) == plain_name(asked)
            ]
            if not candidates and asked.isdecimal() and 1 <= int(asked) <= width:
                candidates = [int(asked) - 1]
        if len(candidates) == 1:
            return candidates[0]
        listed = "".join(
            f"\n  {name or i + 1}: {''.join(values[i][:1])[:40]!r}" for i, name in enumerate(names)
        )
        problem = f"no single column {asked!r}" if asked else f"no clear {option} column"
        way_out = f", or --label-column {NO_LABELS}" if option == "label" else ""
        raise InputError(
            f"{table.name} has {problem}. Name one with --{option}-column{way_out}:{listed}"
        )

    named = [i for i, name in enumerate(names) if plain_name(name) in _TEXT_NAMES]
    text = chosen("text", text_column, named or _text_columns(values))
    if label_column is not None and plain_name(label_column) == NO_LABELS:
        return Layout(skip, names, text, None)
    others = [i for i in range(width) if i != text and values[i]]
    candidates = [i for i in range(width) if plain_name(names[i]) in _LABEL_NAMES and i != text]
    if not header and text == 4 and _is_brad(values):
        names[0], candidates = "rating", [0]
    candidates = candidates or [i for i in others if _may_be_labels(names[i], values[i])]
    if label_column is None and not candidates:
        return Layout(skip, names, text, None)
    return Layout(skip, names, text, chosen("label", label_column, candidates))


def data_rows(table: Table, layout: Layout) -> Iterator[Row]:
    """Less a row of dashes under the header, and a last row of totals or a closing ``` fence."""
    rows = chain(islice(table.rows(), layout.skip, None), [[]])
    for number, (row, following) in enumerate(pairwise(rows)):
        if layout.skip and (number == 0 or not following):
            filled = [plain_name(cell) for cell in row if cell.strip()]
            is_rule = not "".join(filled).strip("-`")
            is_total = filled[0].rstrip(":") in _TOTAL_NAMES and all(
                _kind(cell) == "number" for cell in filled[1:]
            )
            if is_rule or (is_total and not following):
                continue
        yield row


def _header(rows: list[Row], *asked: str | None) -> tuple[Row | None, int]:
    """The header if there is one, and how many rows come before the data."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    is_wide = sum(count > 1 for count in filled) * 2 >= len(rows) - 5 and max(filled, default=0) > 1
    known = _TEXT_NAMES | _LABEL_NAMES
    known |= {plain_name(name) for name in asked if name and not name.isdecimal()}
    for index, row in enumerate(rows[:20]):
        names = {plain_name(cell) for cell in row}
        if names & known and (filled[index] > 1 or not is_wide) and _reads_as_names(row):
            return row, index + 1
    titles = next((i for i, count in enumerate(filled) if count > 1), 0) if is_wide else 0
    first, *rest = rows[titles:] or [[]]
    recurs = any(a == b and a for row in rest for a, b in zip(first, row, strict=False))
    is_unlike_the_rest = any(
        _kind(cell) != _kind(rest[0][i]) and len({_kind(row[i]) for row in rest}) == 1
        for i, cell in enumerate(first)
        if rest and all(i < len(row) for row in rest)
    )
    lacks_arabic = not ARABIC.search("".join(first)) and ARABIC.search(str(rest))
    if _reads_as_names(first) and not recurs and (is_unlike_the_rest or lacks_arabic):
        return first, titles + 1
    return None, titles


def _reads_as_names(row: Row) -> bool:
    return all(len(cell.split()) <= 5 and _kind(cell) != "number" for cell in row)


def _kind(cell: str) -> str:
    return "number" if _NUMBER.fullmatch(cell.strip()) else "words"


def _text_columns(values: list[list[str]]) -> list[int]:
    """Columns of varied phrases, those in Arabic first."""
    filled = [i for i, column in enumerate(values) if column]

    def mostly(pattern: re.Pattern[str], columns: list[int]) -> list[int]:
        return [
            i
            for i in columns
            if 2 * sum(bool(pattern.search(v)) for v in values[i]) > len(values[i])
        ]

    arabic = mostly(ARABIC, filled) or filled
    return mostly(re.compile(r"\s"), arabic) or arabic


def _may_be_labels(name: str, values: list[str]) -> bool:
    distinct = len(set(values))
    is_id = plain_name(name) in _ID_NAMES or plain_name(name).endswith(" id")
    return not is_id and (distinct <= 5 or distinct <= len(values) / 2)


def _is_brad(values: list[list[str]]) -> bool:
    """BRAD's unbalanced file has no header: a rating, three ids and the review."""
    are_ids = all(value.isdecimal() for column in values[1:4] for value in column)
    return len(values) == 5 and are_ids and set(values[0]) <= set("12345")
