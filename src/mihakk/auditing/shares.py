"""The three shares that every part of an audit has, overall and by class or group."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mihakk.attack.results import Result
from mihakk.runs.rates import Rate, clustered_rate, rate
from mihakk.victims.decisions import NO_LABEL, members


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


class LabelChanges:
    """How often each label of a multi-label model is lost, and how often gained."""

    def __init__(self) -> None:
        self.texts, self._draws = 0, 1
        self._had: Counter[int] = Counter()
        # By label and whether it was there: the texts on which it changed in so many draws.
        self._changed: dict[tuple[int, bool], Counter[int]] = defaultdict(Counter)

    def add(self, result: Result) -> None:
        if isinstance(result.label, tuple) and result.status in ("flipped", "held"):
            self.texts, self._draws = self.texts + 1, max(self._draws, result.tries)
            self._had.update(result.label)
            answers = result.draws or [result.adversarial_prediction or ()]
            changes = Counter(n for each in answers for n in {*result.label} ^ {*members(each)})
            for label, draws in changes.items():
                self._changed[label, label in result.label][draws] += 1

    def rates(self, names: Sequence[str]) -> dict[str, dict[str, Rate]]:
        def share(label: int, had: bool) -> Rate:
            texts = self._had[label] if had else self.texts - self._had[label]
            changed = self._changed[label, had]
            return clustered_rate(changed + Counter({0: texts - changed.total()}), self._draws)

        return {
            name: {"lost": share(label, True), "gained": share(label, False)}
            for label, name in enumerate(names)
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
            for name in [class_names[number] for number in members(result.label)] or [NO_LABEL]:
                parts[None][name][result.recipe].add(result)
            for column, values in groups.items():
                parts[column][values[result.row]][result.recipe].add(result)

    def figures(column: str | None) -> dict[str, Any]:
        return {
            value: {name: shares.rates() for name, shares in parts[column][value].items()}
            for value in sorted(parts[column])
        }

    return {"by_class": figures(None), "by_group": {column: figures(column) for column in groups}}
