"""The three shares that every part of an audit has, overall and by class or group."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mihakk.attack.results import Result
from mihakk.runs.rates import Rate, clustered_rate, rate


class Shares:
    """A text counts once for each of its draws, and a search makes one."""

    def __init__(self) -> None:
        self.right_at_first = 0
        self.draws = 1
        self._standing: Counter[int] = Counter()
        self._changed: Counter[int] = Counter()

    def add(self, result: Result) -> None:
        self.right_at_first += result.was_right
        self.draws = max(self.draws, result.tries)
        self._standing[result.standing] += 1
        if result.status in ("flipped", "held"):
            self._changed[result.tries - result.standing] += 1

    def rates(self) -> dict[str, Rate]:
        return {
            "accuracy": rate(self.right_at_first, self._standing.total()),
            "accuracy_under_attack": clustered_rate(self._standing, self.draws),
            "flip_rate": clustered_rate(self._changed, self.draws),
        }


def breakdown(
    results: Iterable[Result],
    recipes: Iterable[str],
    class_names: Sequence[str],
    groups: Mapping[str, Sequence[str]],
) -> dict[str, Any]:
    """`groups` has each column's values by row. Rows that ended in an error are left out."""
    names = list(recipes)
    parts: dict[str | None, dict[str, dict[str, Shares]]] = {
        column: defaultdict(lambda: {name: Shares() for name in names})
        for column in (None, *groups)
    }
    for result in results:
        if result.status != "error" and result.label is not None:
            parts[None][class_names[result.label]][result.recipe].add(result)
            for column, values in groups.items():
                parts[column][values[result.row]][result.recipe].add(result)

    def figures(column: str | None) -> dict[str, Any]:
        return {
            value: {name: shares.rates() for name, shares in parts[column][value].items()}
            for value in sorted(parts[column])
        }

    return {"by_class": figures(None), "by_group": {column: figures(column) for column in groups}}
