"""Matching a file's sets of labels to a multi-label model's, however they are written."""

import re
from collections.abc import Iterable, Mapping, Sequence

from mihakk.data.columns import MARKS
from mihakk.data.labels import match_labels, plain_label
from mihakk.data.texts import LabelKind
from mihakk.errors import InputError, one_line

_QUOTED = re.compile("'([^']*)'|\"([^\"]*)\"")


def match_label_sets(
    found: Iterable[str],
    class_names: Sequence[str],
    label_map: Mapping[object, object],
    kind: LabelKind,
) -> dict[str, tuple[int, ...]]:
    """The set that each of `found` stands for. A label that is mapped to skip is left out of it.

    Cells that all hold one 0 or 1 for each label are marks, and any others list names or numbers.
    """
    known = set(map(plain_label, [*class_names, *label_map]))
    items = {cell: [cell] if plain_label(cell) in known else _items(cell) for cell in found}
    names, is_marked = kind.columns, _are_marks(items.values(), len(class_names))
    if names or is_marked:
        marks = {cell: [MARKS.get(plain_label(i)) for i in each] for cell, each in items.items()}
        # A row with a mark missing has no label, which an audit reports.
        marks = {
            c: m for c, m in marks.items() if None not in m and len(m) == len(names or class_names)
        }
        if not names:
            return {c: tuple(n for n, mark in enumerate(m) if mark) for c, m in marks.items()}
        items = {c: [n for n, mark in zip(names, m, strict=True) if mark] for c, m in marks.items()}
    used = names or [item for each in items.values() for item in each]
    numbers = match_labels(used, class_names, label_map, kind)
    if names and (lacking := set(range(len(class_names))) - set(numbers.values())):
        raise InputError(f"The data has no column for {one_line(class_names[min(lacking)])}.")
    return {
        cell: tuple(sorted({n for item in each if (n := numbers[item]) is not None}))
        for cell, each in items.items()
    }


def _items(cell: str) -> list[str]:
    inner = cell.strip()
    is_list = inner[:1] + inner[-1:] in ("[]", "()", "{}")
    inner = inner[1:-1] if is_list else inner
    if is_list and not re.search(r"\w", _QUOTED.sub("", inner)):
        return [single or double for single, double in _QUOTED.findall(inner)]
    separators = r"[,;|\s]+" if re.fullmatch(r"[\d.,;|\s]*", inner) else r"[,;|،؛]"
    return [item.strip() for item in re.split(separators, inner) if plain_label(item)]


def _are_marks(cells: Iterable[list[str]], labels: int) -> bool:
    filled = [each for each in cells if each]
    return bool(filled) and all(
        len(each) == labels and all(plain_label(item) in MARKS for item in each) for each in filled
    )
