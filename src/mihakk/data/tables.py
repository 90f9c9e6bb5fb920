"""Any supported source of texts, as rows of cells that can be read again and again."""

import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from mihakk.data.delimited import Row, find_separator, lines_of, quoted_rows, tabbed_rows
from mihakk.data.json_records import open_records
from mihakk.errors import InputError

ARABIC = re.compile(r"[\u0621-\u064a\ufb50-\ufefc]")
MAX_UNPACKED_BYTES = 2**31
SAMPLE_ROWS = 500
_SEPARATORS = {".txt": "\t", ".tsv": "\t,;|", ".tab": "\t,;|", ".csv": ",;\t|", "": ",;\t|"}
_UNREAD_SUFFIXES = (".xls", ".ods", ".numbers", ".zip", ".gz", ".bz2", ".pkl", ".feather", ".arrow")
_FASTTEXT_LABEL = re.compile(r"^\s*__label__([^\s,;|]+)(?:\s|$)|\s__label__([^\s,;|]+)\s*$")
_HIDDEN = re.compile(r"(^|/)(\.|__MACOSX/|Thumbs\.db$|desktop\.ini$)|^(README|LICENSE)[^/]*$")
_SPLIT_FOLDERS = {"data", "train", "test", "dev", "validation"}


@dataclass(frozen=True)
class Table:
    """`columns` is None where a header, if any, is among the rows. Rows stream from disk."""

    rows: Callable[[], Iterator[Row]]
    columns: list[str] | None = None
    class_names: Mapping[str, list[str]] = field(default_factory=dict)
    hidden_files: int = 0


class Nested(str):
    """A cell that held a list, a record or bytes, and so is no text."""


def _cell(value: object) -> str:
    if isinstance(value, list | dict | bytes):
        return Nested(repr(value) if isinstance(value, list) else f"{value!r:.100}")
    return "" if value is None else str(value)


def _cells(rows: Iterable[Iterable[object]]) -> Iterator[Row]:
    return (list(map(_cell, row)) for row in rows)


def open_table(source: str, split: str | None, default_split: str) -> Table:
    """`split` names a split or a workbook's sheet."""
    path = Path(source)
    suffix = path.suffix.lower()
    if path.is_file():
        if suffix in (".xlsx", ".xlsm"):
            return _workbook(path, split)
        return _READERS.get(suffix, _lines)(path)
    if suffix and suffix in (*_READERS, *_SEPARATORS, ".xlsx") and not path.exists():
        raise InputError(f"There is no file {source}.")
    if path.is_fifo():
        raise InputError("It is a pipe, which can be read only once. Save it as a file.")
    part = path / (split or default_split)
    return _folder(part if part.is_dir() else path) or _hugging_face(source, split, default_split)


def _lines(path: Path) -> Table:
    suffix = path.suffix.lower()
    lines = [] if suffix in _UNREAD_SUFFIXES else filter(str.strip, lines_of(path))
    sample = list(islice(lines, SAMPLE_ROWS))
    if 2 * sum(bool(_FASTTEXT_LABEL.search(line)) for line in sample) > len(sample):
        return Table(lambda: map(_fasttext_row, lines_of(path)), ["text", "label"])
    if sample and all(re.fullmatch(r'\{".*\}\s*', line) for line in sample):
        return _json(path)
    usual = _SEPARATORS.get(suffix, _SEPARATORS[""])
    separator = find_separator(sample, usual)
    if suffix not in _SEPARATORS and not (separator and separator in sample[0]):
        raise InputError(f"{suffix} is not a supported format. Save it as CSV or xlsx.")
    if suffix == ".txt" and not separator:
        return Table(lambda: ([line.rstrip("\r\n")] for line in lines_of(path)), ["text"])
    if (separator or usual[0]) == "\t":
        return Table(tabbed_rows(path, sample))
    return Table(lambda: quoted_rows(path, sample, separator or ","))


def _fasttext_row(line: str) -> Row:
    if line.count("__label__") > 1:
        raise InputError(f"The line {line[:60]!r} has several labels. Keep one.")
    found = _FASTTEXT_LABEL.search(line := line.rstrip("\r\n"))
    return [line.replace(found[0], ""), found[1] or found[2]] if found else [line, ""]


def _folder(root: Path) -> Table | None:
    """A text a file, labelled by its folder. None if tables are as many as such files."""
    found = [*root.glob("*"), *root.glob("*/**/*")]
    # A link to a class's folder is followed. One further down is not, and so must be named.
    files = [p for p in found if not p.is_dir() or (p.is_symlink() and p.parent != root)]
    names = sorted(path.relative_to(root) for path in files)
    shown = [name for name in names if not _HIDDEN.search(name.as_posix())]
    others = [
        name
        for name in shown
        if name.suffix.lower() not in (".txt", "") or name.parent.name in ("", *_SPLIT_FOLDERS)
    ]
    if len(shown) - len(others) <= sum(o.suffix in (*_READERS, *_SEPARATORS) for o in others):
        return None
    if others:
        raise InputError(f"{str(others[0])!r} is not a .txt file in a class's folder. Move it.")

    def rows() -> Iterator[Row]:
        return (["".join(lines_of(root / name)).rstrip("\r\n"), name.parts[0]] for name in shown)

    return Table(rows, ["text", "label"], hidden_files=len(names) - len(shown))


def _workbook(path: Path, sheet: str | None) -> Table:
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError("It unpacks to over 2 GB. Save it as CSV.")
    book = load_workbook(path, read_only=True, data_only=True)
    tops = {}
    for page in book.worksheets:
        page.reset_dimensions()  # some programs store a wrong size, which would hide rows
        if page.sheet_state == "visible" or page.title == sheet:
            tops[page.title] = list(islice(page.values, 100))
    filled = [name for name, top in tops.items() if any(map(any, top))]
    arabic = [name for name in filled if ARABIC.search(str(tops[name]))]
    if sheet is None and len(arabic or filled) == 1:
        (sheet,) = arabic or filled
    if filled and sheet not in filled:
        raise InputError(f"It has the sheets {', '.join(filled)}. Choose one with --split.")
    return Table(lambda: _cells(book[sheet].values if filled else []))


def _json(path: Path) -> Table:
    records = open_records(path)
    columns = list(dict.fromkeys(key for record in records() for key in record))
    return Table(lambda: _cells(map(record.get, columns) for record in records()), columns)


def _arrow(schema: Any, batches: Callable[[int], Iterable[Any]]) -> Table:
    stored = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = stored.get("info", {}).get("features", {})
    features = {
        column: each.get("feature", each)
        for column, each in features.items()
        if isinstance(each, dict)
    }
    return Table(
        lambda: _cells(row.values() for batch in batches(256) for row in batch.to_pylist()),
        schema.names,
        {column: feature["names"] for column, feature in features.items() if "names" in feature},
    )


def _parquet(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(path)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    if any(group.total_byte_size > MAX_UNPACKED_BYTES for group in groups):
        raise InputError("It has a row group that unpacks to over 2 GB. Save smaller ones.")
    return _arrow(file.schema_arrow, file.iter_batches)


def _hugging_face(name: str, split: str | None, default_split: str) -> Table:
    import datasets

    files = {}
    if any(Path(name, file).exists() for file in ("state.json", "dataset_dict.json")):
        found = datasets.load_from_disk(name)
    else:
        builder = datasets.load_dataset_builder(name)
        if builder.name in ("csv", "text") and Path(name).is_dir() and not builder.info.features:
            files = builder.config.data_files
        # pandas would take any first row for a header, and the text "NA" for a gap.
        options = {"keep_default_na": False} if builder.name == "csv" else {}
        is_ours = {len(paths) for paths in files.values()} == {1}
        found = files if is_ours else datasets.load_dataset(name, **options)
    if isinstance(found, dict):
        split = split or (next(iter(found)) if len(found) == 1 else default_split)
        if split not in found:
            raise InputError(f"It has the splits {', '.join(found)}. Choose one with --split.")
        found = found[split]
    if isinstance(found, list):
        return _lines(Path(found[0]))
    return _arrow(found.features.arrow_schema, found.with_format("arrow").iter)


_READERS = {".json": _json, ".jsonl": _json, ".ndjson": _json, ".parquet": _parquet}
