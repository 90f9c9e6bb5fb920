"""The records of a JSON or JSON Lines file, in any of the layouts that pandas and others write."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from mihakk.data.delimited import lines_of
from mihakk.errors import InputError

MAX_DOCUMENT_BYTES = 2**29


def open_records(path: Path) -> Callable[[], Iterable[dict[str, Any]]]:
    """JSON Lines streams from disk, and a single document is parsed once."""
    is_large = path.stat().st_size > MAX_DOCUMENT_BYTES
    if is_large and path.suffix.lower() == ".json":
        raise InputError("It is over 512 MB. Save it as JSON Lines, named .jsonl.")
    if is_large or _has_a_record_a_line(path):
        return lambda: (_record(_parse(line, n)) for n, line in enumerate(lines_of(path), 1))
    records = list(map(_record, _items(_parse("".join(lines_of(path, MAX_DOCUMENT_BYTES + 1))))))
    return lambda: records


def _has_a_record_a_line(path: Path) -> bool:
    first = list(islice(filter(str.strip, lines_of(path, MAX_DOCUMENT_BYTES + 1)), 2))
    with suppress(InputError):
        return len(first) > 1 and _parse(first[0]) is not None
    return False


def _parse(text: str, line: int = 0) -> Any:
    try:
        return json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise InputError(f"Not JSON on line {line or error.lineno}: {error.msg}.") from error


def _items(document: Any) -> Iterable[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if {"columns", "data"} <= set(document):
        return (dict(zip(document["columns"], row, strict=True)) for row in document["data"])
    tables = [k for k, v in document.items() if isinstance(v, list) and v and type(v[0]) is dict]
    if len(tables) > 1:
        raise InputError(f"It holds several tables: {', '.join(tables)}. Save one alone.")
    if tables:
        return document[tables[0]]
    if all(isinstance(value, list) for value in values):
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    if all(isinstance(value, dict) for value in values):
        rows = dict.fromkeys(key for column in values for key in column)
        if not all(key.isdecimal() for key in rows):
            return values  # by row, and then by column
        return ({name: column.get(row) for name, column in document.items()} for row in rows)
    return [document]


def _record(item: Any) -> dict[str, Any]:
    if isinstance(item, list):
        return {str(number): cell for number, cell in enumerate(item, 1)}
    if not isinstance(item, dict | str):
        raise InputError(f'Expected {{"text": …, "label": …}}, not {item!r:.30}.')
    return {"text": item} if isinstance(item, str) else item
