"""CSV, TSV and plain text, as people save them."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import chardet

from mihakk.errors import InputError

Row = list[str]

MAX_LINE_CHARACTERS = 2**24
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1256", "iso8859-6"]
# Any bytes decode as Windows-1256. Damaged UTF-8 scores under this, and a few real words over it.
_MIN_CONFIDENCE = 0.1
_UTF8_AS_1256 = re.compile(f"([طظ][{bytes(range(0x80, 0xC0)).decode('cp1256')}]){{3}}")
_CODE = re.compile(r"[-+\w.]+", re.ASCII)


def lines_of(path: Path, longest: int = MAX_LINE_CHARACTERS) -> Iterator[str]:
    """The lines with their ends."""
    with path.open("rb") as file:
        guess = chardet.detect(file.read(200_000), include_encodings=_ENCODINGS)
    encoding = guess["encoding"] if guess["confidence"] > _MIN_CONFIDENCE else None
    number = 1
    try:
        with path.open(encoding=encoding or "utf-8-sig", newline="") as file:
            while line := file.readline(longest):
                if len(line) == longest:
                    raise InputError(f"Line {number} has over {longest:,} characters.")
                if encoding == "Windows-1256" and _UTF8_AS_1256.search(line):
                    raise InputError(f"Line {number} of {path} is UTF-8, amid Windows-1256.")
                yield line
                number += 1
    except UnicodeDecodeError as error:
        number += error.object[: error.start].decode(error.encoding).count("\n")
        raise InputError(
            f"Cannot decode {error.object[error.start : error.end]!r} on line {number} of "
            f"{path} as {encoding or 'utf-8'}. Mend that place, or save the file as UTF-8."
        ) from error


def find_separator(sample: list[str], usual: str) -> str | None:
    """What cuts most lines alike. One that is not `usual` must be more than punctuation."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    fits = {}
    for separator in dict.fromkeys(usual + ",;\t|"):
        rows = list(csv.reader(sample, delimiter=separator))
        if separator == "\t" or separator not in usual:  # where quote marks may be as typed
            rows = max(rows, [line.rstrip("\r\n").split(separator) for line in sample], key=_alike)
        cut = [row for row in rows if len(row) > 1]
        words = {place: n for place, n in _places(cut).items() if n > 1 and " " not in place[1]}
        has_labels = _have_labels(cut, Counter(words))
        is_grid = _alike(rows) == 1 and not any(row[1].startswith(" ") for row in cut)
        is_most = 2 * len(cut) > len(rows) or (has_labels and cut == rows[-len(cut) :])
        if is_most and (separator in usual or has_labels or is_grid):
            fits[separator] = _alike(rows), has_labels
    return max(fits, key=fits.__getitem__, default=None)


def _alike(rows: list[Row]) -> float:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) / len(rows) if widths else 0


def _places(rows: Iterable[Row]) -> Counter[tuple[int, str]]:
    """The outer cells by column, counted from both sides, as a text may hold the separator."""
    return Counter(
        (i, row[i].strip()) for row in rows for i in range(-8, 8) if -len(row) <= i < len(row)
    )


def _have_labels(rows: list[Row], known: Counter[tuple[int, str]]) -> bool:
    """Whether a column holds `known` values in two rows, and in half of them."""
    closed = {i for (i, cell), count in known.items() if cell and count > 2}
    found: Counter[int] = Counter()
    for (i, cell), count in _places(rows).items():
        # Ids and rare classes are known only by their form.
        if cell and (known[i, cell] or (i not in closed and _CODE.fullmatch(cell))):
            found[i] += count
    return max(found.values(), default=0) >= max(2, len(rows) / 2)


def quoted_rows(path: Path, sample: list[str], separator: str) -> Iterator[Row]:
    """Stray quote marks are an error, even two that pair up and swallow the rows between."""
    known = _places(csv.reader(sample, delimiter=separator))
    tight = re.compile(re.escape(separator) + "(?! )")
    spaced = [not tight.search(line) for line in sample if separator in line]
    is_spaced = 2 * sum(spaced) > len(spaced) and spaced[0]
    reader = csv.reader(
        lines_of(path), delimiter=separator, strict=True, skipinitialspace=is_spaced
    )
    line = 1
    try:
        for row in reader:
            if reader.line_num > line:
                inner = [part.split(separator) for part in separator.join(row).splitlines() if part]
                if all(len(part) >= len(row) > 1 for part in inner) and _have_labels(inner, known):
                    raise csv.Error(f"it joins the rows down to line {reader.line_num}")
            line = reader.line_num + 1
            yield row
    except csv.Error as error:
        raise InputError(
            f"On line {line}, a quote mark is out of place ({error}). Put the cell in quotes, "
            "and double each quote mark inside it, or save the table as xlsx or JSON Lines."
        ) from error


def tabbed_rows(path: Path, sample: list[str]) -> Callable[[], Iterator[Row]]:
    """Spreadsheets quote tab-separated cells, but published corpora leave quotes as typed."""
    try:
        deque(quoted_rows(path, sample, "\t"), maxlen=0)
    except InputError:
        return lambda: (line.rstrip("\r\n").split("\t") for line in lines_of(path))
    return lambda: quoted_rows(path, sample, "\t")
