"""Any supported source of texts, as rows of cells that can be read again and again."""

import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from mihakk.data.delimited import DelimitedFile
from mihakk.data.json_records import open_records
from mihakk.errors import InputError

Row = list[str]

MAX_UNPACKED_BYTES = 2**31
_UNREAD_SUFFIXES = (".xls", ".ods", ".numbers", ".zip", ".gz", ".bz2", ".pkl", ".feather", ".arrow")
ARABIC = re.compile(r"[\u0621-\u064a\ufb50-\ufefc]")


@dataclass(frozen=True)
class Table:
    """`columns` is None where a header, if any, is among the rows. Rows stream from disk."""

    name: str
    read: Callable[[], Iterable[Iterable[Any]]]
    columns: list[str] | None = None
    class_names: Mapping[str, list[str]] = field(default_factory=dict)

    def rows(self) -> Iterator[Row]:
        try:
            for cells in self.read():
                row = list(map(_cell, cells))
                if any(cell.strip() for cell in row):
                    yield row
        except (InputError, MemoryError):
            raise
        except Exception as error:
            raise InputError(f"Cannot read {self.name}: {error}") from error


class Nested(str):
    """A cell that held a list, a record or bytes, and so is no text."""


def _cell(value: object) -> str:
    if isinstance(value, list | dict | bytes):
        return Nested(f"{value!r:.100}")
    return "" if value is None else str(value)


def open_table(source: str, split: str | None = None, default_split: str = "test") -> Table:
    """A file, or a Hugging Face data set. `split` names a split or a workbook's sheet."""
    path = Path(source)
    if not path.is_file():
        if path.suffix.lower() in (*_READERS, ".csv", ".tsv", ".txt") and not path.exists():
            raise InputError(f"There is no file {source}.")
        if path.is_fifo():
            raise InputError(f"{source} is a pipe, which can be read only once. Save it as a file.")
        return _hugging_face(source, split, default_split)
    if path.suffix.lower() in _UNREAD_SUFFIXES:
        raise InputError(f"Cannot read {path.suffix} files. Save {source} as CSV or xlsx.")
    return _READERS.get(path.suffix.lower(), _delimited)(path, split)


def _delimited(path: Path, split: str | None) -> Table:
    file = DelimitedFile(path)
    return Table(str(path), file.__iter__, ["text"] if file.is_plain else None)


def _workbook(path: Path, sheet: str | None) -> Table:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise ValueError("it unpacks to over 2 GB. Save it as CSV")
        book = load_workbook(path, read_only=True, data_only=True)
        for page in book.worksheets:
            page.reset_dimensions()  # some programs store a wrong size, which would hide rows
        tops = {
            page.title: list(islice(page.values, 100))
            for page in book.worksheets
            if page.sheet_state == "visible" or page.title == sheet
        }
    except Exception as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}.") from error
    filled = [name for name, top in tops.items() if any(map(any, top))]
    arabic = [name for name in filled if ARABIC.search(str(tops[name]))]
    if sheet is None and len(arabic or filled) == 1:
        (sheet,) = arabic or filled
    if filled and sheet not in filled:
        raise InputError(f"{path} has the sheets {', '.join(filled)}. Choose one with --split.")
    return Table(str(path), lambda: book[sheet].values if sheet in filled else [])


def _json(path: Path, split: str | None) -> Table:
    records = open_records(path)
    columns = list(dict.fromkeys(key for record in records() for key in record))
    return Table(str(path), lambda: (map(record.get, columns) for record in records()), columns)


def _parquet(path: Path, split: str | None) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path)
    except pyarrow.ArrowException as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from error
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    if any(group.total_byte_size > MAX_UNPACKED_BYTES for group in groups):
        raise InputError(f"{path} has a row group that unpacks to over 2 GB. Save smaller ones.")
    schema = file.schema_arrow
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    class_names = {
        column: feature["names"]
        for column, feature in features.get("info", {}).get("features", {}).items()
        if "names" in feature
    }

    def rows() -> Iterator[Iterable[Any]]:
        for batch in file.iter_batches(256):
            yield from (record.values() for record in batch.to_pylist())

    return Table(str(path), rows, schema.names, class_names)


def _hugging_face(name: str, split: str | None, default_split: str) -> Table:
    import datasets

    try:
        is_saved = any(Path(name, file).exists() for file in ("state.json", "dataset_dict.json"))
        found = datasets.load_from_disk(name) if is_saved else datasets.load_dataset(name)
    except Exception as error:
        raise InputError(
            f"{name} is neither a file nor a Hugging Face data set: {error}"
        ) from error
    if isinstance(found, datasets.DatasetDict):
        split = split or (next(iter(found)) if len(found) == 1 else default_split)
        if split not in found:
            raise InputError(f"{name} has the splits {', '.join(found)}. Choose one with --split.")
        found = found[split]
    class_names = {
        column: feature.names
        for column, feature in found.features.items()
        if isinstance(feature, datasets.ClassLabel)
    }
    return Table(name, lambda: (row.values() for row in found), found.column_names, class_names)


_READERS: dict[str, Callable[[Path, str | None], Table]] = {
    ".json": _json,
    ".jsonl": _json,
    ".ndjson": _json,
    ".parquet": _parquet,
    ".xlsm": _workbook,
    ".xlsx": _workbook,
}
