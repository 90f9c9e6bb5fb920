"""A function that gives its answers, and not how sure it is of them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import batched
from typing import Any

import numpy as np

from mihakk.data.labels import plain_label, real_names
from mihakk.errors import InputError, blamed_on_model
from mihakk.victims.decisions import Matrix
from mihakk.victims.scores import as_matrix, fragments
from mihakk.victims.victim import Victim

# More different answers than this are likelier a rating or free text, where any change would flip.
_MOST_UNDECLARED = 20

type Ask = Callable[[list[Any]], Any]


class LabelsOnlyVictim(Victim):
    """Where the classes were declared, any other answer is no class. Otherwise it is an error."""

    def __init__(self, like: Victim, ask: Ask, batch_size: int, seen: list[list[str]]) -> None:
        super().__init__(
            like.class_names or _classes_among(seen),
            is_multi_label=like.is_multi_label,
            takes_pairs=like.takes_pairs,
            has_scores=False,
            may_give_no_class=bool(like.class_names) and not like.is_multi_label,
        )
        self._like, self._ask, self._batch_size = like, ask, batch_size
        names = self.class_names or []
        self._numbers = {plain_label(name): n for n, name in enumerate(names)}
        if not any(name.lstrip("-").isdecimal() for name in real_names(names) or ()):
            self._numbers |= {str(n): n for n in range(len(names))}

    def probabilities(self, texts: Sequence[str], exact: bool) -> Matrix:
        rows = np.zeros((len(texts), len(self.class_names or ()) + self.may_give_no_class))
        answers = []
        for batch in batched(self.inputs(texts), self._batch_size, strict=False):
            with blamed_on_model():
                output = self._ask(list(batch))
            if (part := _labels_in(output, len(batch), self.is_multi_label)) is None:
                as_matrix(output, len(batch))  # which names a wrong shape, or NaN
                raise InputError(f"The model gave one label a text, and now {output!r:.100}.")
            answers += part
        for row, names in zip(rows, answers, strict=True):
            for name in names:
                if plain_label(name) not in self._numbers and not self.may_give_no_class:
                    raise InputError(
                        f"The model answered {name!r:.50}, as it had not before. "
                        "Name all its classes with --classes."
                    )
                row[self._numbers.get(plain_label(name), -1)] = 1
        return rows

    def digest(self) -> str | None:
        return self._like.digest()


def labels_only(
    victim: Victim,
    ask: Ask,
    batch_size: int,
    first: list[str],
    spread: Callable[[], list[str]],
    answer: Ask,
) -> Victim | None:
    """None if `ask` gives scores. Otherwise the labels are read from `answer`."""

    def labels(texts: list[Any]) -> list[list[str]] | None:
        """A text that fails is left for the audit to report."""
        seen = []
        for batch in map(list, batched(texts, batch_size, strict=False)):
            try:
                with blamed_on_model():
                    part = _labels_in(ask(batch), len(batch), victim.is_multi_label)
            except InputError:
                half = len(batch) // 2
                parts = [labels(batch[:half]), labels(batch[half:])] if half else []
                part = None if None in parts else [x for each in parts for x in each or ()]
            if part is None:
                return None
            seen += part
        return seen

    texts = victim.inputs(first)
    seen: list[list[str]] = []
    # Rounded scores may be whole on whole texts, and seldom are on single words.
    for more in (lambda: texts, lambda: fragments(texts), lambda: victim.inputs(spread())):
        if (part := labels(more())) is None or not (seen := seen + part):
            return None
    if victim.is_multi_label and not victim.class_names:
        with suppress(Exception):  # rows of 0 and 1 show their labels, used or not
            victim.class_names = list(map(str, range(np.asarray(ask(texts), float).shape[1])))
    return LabelsOnlyVictim(victim, answer, batch_size, seen)


def _labels_in(output: Any, count: int, several: bool) -> list[list[str]] | None:
    """Each text's labels, by name or number. None for anything else, such as scores."""
    rows = output.tolist() if hasattr(output, "tolist") else output
    if not isinstance(rows, list | tuple) or len(rows) != count:
        return None
    found = []
    for row in rows:
        row = row.tolist() if hasattr(row, "tolist") else row
        items = list(row) if isinstance(row, list | tuple | set | frozenset) else [row]
        is_marks = len(items) > 1 and all(isinstance(i, float | int) and i in (0, 1) for i in items)
        items = [n for n, mark in enumerate(items) if mark] if is_marks else items
        names = [name for name in map(_name, items) if name is not None]
        if len(names) < len(items) or not (several or len(names) == 1):
            return None
        if len(names) > 1 and not is_marks and not all(isinstance(i, str) for i in items):
            return None
        found.append(names)
    return found


def _name(item: Any) -> str | None:
    try:
        number = float(item)
    except ValueError:
        return str(item).strip()
    except TypeError:
        return None
    return str(int(number)) if number.is_integer() else None


def _classes_among(seen: list[list[str]]) -> list[str]:
    names = sorted({plain_label(name): name for each in seen for name in each}.values())
    if names and all(map(str.isdecimal, names)):
        names = list(map(str, range(min(max(1, *map(int, names)), _MOST_UNDECLARED) + 1)))
    if not 2 <= len(names) <= _MOST_UNDECLARED:
        raise InputError(
            f"The model gives labels only, and its answers ({names[:5]!s:.100}) do not show its "
            "classes. Name them with --classes or, if they are scores, give --threshold."
        )
    return names
