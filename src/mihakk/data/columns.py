"""Which row of a table is its header, and which columns hold the texts and the labels."""

import re
from collections import Counter
from itertools import zip_longest

from mihakk.data.delimited import Row
from mihakk.data.tables import ARABIC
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
_PAIR_NAMES = [
    *(("premise", "hypothesis"), ("text", "text pair"), ("text a", "text b")),
    *(
        (f"{name}{gap}1", f"{name}{gap}2")
        for name in ("sentence", "question", "text")
        for gap in ("", " ")
    ),
    *(
        ("sentence a", "sentence b"),
        ("question", "sentence"),
        ("question", "passage"),
        ("query", "passage"),
    ),
]
MARKS = {"0": False, "1": True, "false": False, "true": True}
_ID_NAMES = {"", "#", "id", "no", "index", "idx", "row", "unnamed: 0", "index level 0"}
_BRAD = re.compile(r"[1-5](\t\d*){3}")  # with no header: a rating, three ids and the review
NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d*)?(e[-+]?\d+)?\s*", re.IGNORECASE)


def bare(name: str) -> str:
    return name.strip("\ufeff\u200e\u200f").strip()


def plain_name(name: str) -> str:
    return " ".join(bare(name).replace("_", " ").casefold().split())


def find_header(rows: list[Row], *options: str | None) -> int | None:
    """Its place among `rows`, or None. Where that is unsure, the columns asked for settle it."""
    asked = {plain_name(name) for name in options if name and not name.isdecimal()} - {NO_LABELS}
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    names = [set(map(plain_name, row)) for row in rows]
    known = [bool(n & _TEXT_NAMES) + bool(n & _LABEL_NAMES) + 2 * bool(n & asked) for n in names]
    known = [count + 2 * bool(usual_pair(row)) for count, row in zip(known, rows, strict=True)]

    def above_columns(at: int) -> list[tuple[str, list[str]]]:
        rest = [row for row in rows[at + 1 :] if row != rows[at]]
        columns = ([c for c in column if c.strip()] for column in zip_longest(*rest, fillvalue=""))
        return [pair for pair in zip(rows[at], columns, strict=False) if pair[0] and pair[1]]

    def recurs(at: int) -> bool:
        return any(cell in column for cell, column in above_columns(at))

    # Lone cells above a table may be titles. A row whose cells recur below it is data.
    is_wide = 2 * sum(count > 1 for count in filled) > len(rows) - 5 and max(filled) > 1
    top = next(at for at, count in enumerate(filled) if count > is_wide)
    at = max(range(len(rows[:20])), key=lambda at: (known[at], filled[at]))
    if not known[at] or any(recurs(i) and ARABIC.search(str(rows[i])) for i in range(top, at)):
        at = top
    cells = list(filter(str.strip, rows[at]))
    if known[at] > 1 or cells == [str(i) for i in range(len(cells))]:  # as pandas numbers them
        return at
    is_unsure = top > 0
    if not recurs(at) and all(len(c.split()) <= 5 and not NUMBER.fullmatch(c) for c in cells):
        heads_numbers = any(all(map(NUMBER.fullmatch, column)) for _, column in above_columns(at))
        words = {plain_name(c) for c, column in above_columns(at) if " " not in "".join(column)}
        is_misplaced = len(cells) > 1 and words & _TEXT_NAMES  # as the label "comment" would be
        is_widest = max(filled[:at], default=0) < filled[at]
        is_named = "text" in cells or (known[at] > 0 and is_widest and not is_misplaced)
        scripts = {bool(ARABIC.search(cell)) for cell in cells}
        if heads_numbers + is_named + (len(scripts) == 1) >= 2:
            return at
        is_latin = "".join(cells).isascii() and bool(ARABIC.search(str(rows)))
        is_unsure |= heads_numbers or known[at] > 0 or is_latin
    if is_unsure and not any(name and name.isdecimal() for name in options):
        raise InputError(
            "Cannot tell where the data starts. Give --text-column a name from the header or, if "
            f"all rows are data, a number. A title needs a header below it. Row 1: {rows[0]!r:.200}"
        )
    return None


def columns_called(asked: str, names: list[str]) -> list[int]:
    named = [i for i, name in enumerate(names) if plain_name(name) == plain_name(asked)]
    return named or [i for i in range(len(names)) if asked == str(i + 1)]


def usual_pair(header: Row) -> tuple[str, str] | None:
    names = set(map(plain_name, header))
    return next((pair for pair in _PAIR_NAMES if names.issuperset(pair)), None)


def mark_columns(rows: list[Row], header: Row, asked: str | None) -> list[int]:
    """Those of a file that has a column of 0 and 1 for each label: two or more, or none."""
    if asked is not None:
        found = [columns_called(name.strip(), header) for name in asked.split(",")]
        is_list = not columns_called(asked, header) and all(len(each) == 1 for each in found)
        return [each[0] for each in found if is_list and len(found) > 1]
    if _LABEL_NAMES & set(map(plain_name, header)):
        return []
    # A few cells that are no marks cost only their rows.
    cells = [
        [plain_name(cell).removesuffix(".0") in MARKS for cell in column if cell.strip()]
        for column in zip_longest(*rows, fillvalue="")
    ]
    marked = [
        at
        for at, (name, are_marks) in enumerate(zip(header, cells, strict=False))
        if sum(are_marks) > 0.8 * len(are_marks) and plain_name(name) not in _ID_NAMES
    ]
    return marked if len(marked) > 1 else []


def find_columns(
    rows: list[Row],
    header: Row | None,
    text_column: str | None,
    label_column: str | None,
    pair_column: str | None = None,
) -> tuple[list[str], int, int | None]:
    """All columns' names, and the texts' and labels' places. Without a header they are 1, 2, 3…"""
    width = len(header) if header else Counter(map(len, rows)).most_common(1)[0][0]
    names = list(map(bare, header)) if header else [str(i + 1) for i in range(width)]
    plain = dict(enumerate(map(plain_name, names)))
    values = [[row[i].strip() for row in rows if i < len(row) and row[i].strip()] for i in plain]

    def chosen(option: str, asked: str | None, candidates: list[int]) -> int:
        if asked is not None:
            candidates = columns_called(asked, names)
        if len(candidates) == 1:
            return candidates[0]
        listed = ", ".join(f"{names[i] or i + 1} ({''.join(values[i][:1])[:30]!r})" for i in plain)
        problem = f"no single column {asked!r}" if asked else f"no clear {option} column"
        way_out = f", or --label-column {NO_LABELS}" if option == "label" else ""
        raise InputError(f"It has {problem}. Name one with --{option}-column{way_out}: {listed}.")

    def mostly(pattern: re.Pattern[str]) -> set[int]:
        return {i for i in plain if 2 * len([*filter(pattern.search, values[i])]) > len(values[i])}

    arabic, spaced = mostly(ARABIC), mostly(re.compile(r"\s"))
    phrases = [*(arabic & spaced or arabic | spaced or (i for i in plain if values[i]))]
    pair = None if pair_column is None else chosen("pair", pair_column, [])
    named = [i for i in plain if plain[i] in _TEXT_NAMES and i != pair]
    text = chosen("text", text_column, named or [i for i in phrases if i != pair])
    if text == pair:
        raise InputError("--pair-column is the second text's, and --text-column the first's.")
    others = [i for i in plain if i not in (text, pair) and (values[i] or plain[i])]
    distinct = {i: len(set(values[i])) for i in others}
    unused = [i for i in distinct if plain[i] not in _ID_NAMES or distinct[i] < len(values[i])]
    if plain_name(label_column or "") == NO_LABELS or not (unused or label_column):
        return names, text, None
    if not header and (text, width) == (4, 5) and all(_BRAD.match("\t".join(r)) for r in rows):
        names[0] = plain[0] = "rating"
    repeating = [
        i
        for i in unused
        if 0 < distinct[i] <= max(5, len(values[i]) / 2)
        and not (plain[i] in _ID_NAMES or plain[i].endswith(" id"))
    ]
    named = [i for i in unused if plain[i] in _LABEL_NAMES]
    return names, text, chosen("label", label_column, named or repeating)
