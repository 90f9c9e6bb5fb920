"""CSV, TSV and plain text, as people save them."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import chardet

from mihakk.errors import InputError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1256"]
_SEPARATORS = {".txt": "\t", ".tsv": "\t,;|", ".tab": "\t,;|"}
_USUAL_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 500
MAX_LINE_CHARACTERS = 2**24


def lines_of(path: Path, longest: int = MAX_LINE_CHARACTERS) -> Iterator[str]:
    """The lines with their ends."""
    with path.open("rb") as file:
        encoding = chardet.detect(
            file.read(200_000), include_encodings=_ENCODINGS, no_match_encoding="utf-8"
        )["encoding"]
    unreadable = f"{path} is not text in UTF-8, UTF-16 or Windows-1256"
    if encoding is None:
        raise InputError(f"{unreadable}.")
    try:
        with path.open(encoding=encoding, newline="") as file:
            while line := file.readline(longest):
                if len(line) == longest:
                    raise InputError(f"{path} has a line of over {len(line):,} characters.")
                yield line
    except UnicodeError as error:
        raise InputError(f"{unreadable} throughout: {error}.") from error


class DelimitedFile:
    """Rows of cells. A `.txt` file without tabs `is_plain`: a text a line, and no header."""

    def __init__(self, path: Path) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
        self._path = path
        sample = list(islice(filter(str.strip, lines_of(path)), _SAMPLE_LINES))
        choices = _SEPARATORS.get(path.suffix.lower(), _USUAL_SEPARATORS)
        agreement = {choice: _agreement(sample, choice) for choice in choices}
        best = max(choices, key=agreement.__getitem__)
        self._separator = best if agreement[best] >= 0.5 else choices[0]
        self.is_plain = path.suffix.lower() == ".txt" and agreement[best] <= 0.5
        self._is_quoted = not self.is_plain and (self._separator != "\t" or self._quotes_work())

    def __iter__(self) -> Iterator[list[str]]:
        if self._is_quoted:
            return self._quoted_rows()
        lines = (line.rstrip("\r\n") for line in lines_of(self._path))
        return ([line] if self.is_plain else line.split("\t") for line in lines)

    def _quoted_rows(self) -> Iterator[list[str]]:
        reader = csv.reader(
            lines_of(self._path),
            delimiter=self._separator,
            strict=True,
            skipinitialspace=self._has_spaces_after_separators(),
        )
        line = 0
        try:
            for row in reader:
                line = reader.line_num
                yield row
        except csv.Error as error:
            raise InputError(
                f"{self._path}, line {line + 1}: a quote mark is out of place ({error}). "
                "Put the cell in quotes, and double each quote mark inside it."
            ) from error

    def _has_spaces_after_separators(self) -> bool:
        first = next(filter(lambda line: self._separator in line, lines_of(self._path)), "")
        return first.count(self._separator) == first.count(self._separator + " ") > 0

    def _quotes_work(self) -> bool:
        """Spreadsheets quote tab-separated cells, but published corpora leave quotes as typed."""
        try:
            for row in self._quoted_rows():
                if any("\t" in cell and "\n" in cell for cell in row):
                    return False  # a stray quote has swallowed the rows below it
        except InputError:
            return False
        return True


def _agreement(lines: list[str], separator: str) -> float:
    """The share of rows that `separator` cuts into the same number of cells, two or more."""
    rows = list(csv.reader(lines, delimiter=separator))
    if separator == "\t" and all("\t" in line for line in lines):
        rows = [line.split("\t") for line in lines]
    # Titles above the table are left out, unless that would leave little else.
    titles = next((i for i, row in enumerate(rows) if len(row) > 1), len(rows))
    table = rows[titles:] if titles <= min(5, len(rows) - 2) and separator != "\t" else rows
    widths = Counter(len(row) for row in table if len(row) > 1)
    return max(widths.values(), default=0) / max(len(table), 1)
