"""The records of a JSON or JSON Lines file, in any of the layouts that pandas and others write."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from mihakk.data.delimited import lines_of
from mihakk.errors import InputError

Record = dict[str, Any]

MAX_DOCUMENT_BYTES = 2**29


def open_records(path: Path) -> Callable[[], Iterable[Record]]:
    """JSON Lines streams from disk, and a single document is parsed once."""
    is_large = path.stat().st_size > MAX_DOCUMENT_BYTES
    if is_large and path.suffix.lower() == ".json":
        raise InputError(f"{path} is over 512 MB. Save it as JSON Lines, named .jsonl.")
    if is_large or _has_a_record_a_line(path):
        return lambda: _one_a_line(path)
    document = _parse("".join(lines_of(path, MAX_DOCUMENT_BYTES + 1)), path)
    records = [_record(item, path) for item in _items(document, path)]
    return lambda: records


def _has_a_record_a_line(path: Path) -> bool:
    first = list(islice(filter(str.strip, lines_of(path, MAX_DOCUMENT_BYTES + 1)), 2))
    try:
        return not first or (len(first) > 1 and _parse(first[0], path) is not None)
    except InputError:
        return False


def _one_a_line(path: Path) -> Iterator[Record]:
    for number, line in enumerate(lines_of(path), 1):
        if line.strip():
            yield _record(_parse(line, f"{path}, line {number}"), f"{path}, line {number}")


def _parse(text: str, where: object) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: not JSON or JSON Lines ({error}).") from error


def _items(document: Any, path: Path) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if {"columns", "data"} <= set(document):
        return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    tables = [name for name, value in document.items() if _is_list_of_records(value)]
    if len(tables) > 1:
        raise InputError(f"{path} holds several tables: {', '.join(tables)}. Save one alone.")
    if tables:
        return list(document[tables[0]])
    if all(isinstance(value, list) for value in values) and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if values and all(isinstance(value, dict) for value in values):
        if not all(key.isdecimal() for key in values[0]):
            return values  # by row, and then by column
        return [{name: column.get(row) for name, column in document.items()} for row in values[0]]
    return [document]


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _record(item: Any, where: object) -> Record:
    if isinstance(item, str):
        return {"text": item}
    if isinstance(item, list):
        return {str(number): cell for number, cell in enumerate(item, 1)}
    if not isinstance(item, dict):
        raise InputError(f'{where}: expected {{"text": …, "label": …}}, not {item!r:.30}.')
    return item
