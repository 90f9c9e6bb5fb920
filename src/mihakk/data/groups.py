"""The values of a column that results are broken down by."""

from collections.abc import Iterable

import pandas as pd

from mihakk.errors import InputError

MOST_GROUPS = 1000
BLANK = "(blank)"


def group_names(column: str, values: Iterable[object]) -> list[str]:
    """One for each row. Values that differ only in letter case or spacing are one group."""
    names: dict[str, str] = {}
    found = []
    for value in values:
        name = "" if pd.isna(value) is True else " ".join(str(value).split())
        found.append(names.setdefault(name.casefold(), name or BLANK))
        if len(names) > MOST_GROUPS:
            raise InputError(f"Cannot group by {column!r}: it has over {MOST_GROUPS:,} values.")
    return found
