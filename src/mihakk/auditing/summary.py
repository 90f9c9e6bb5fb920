"""The figures of an audit, from its results alone and in one pass."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mihakk.arabic.words import arabic_words
from mihakk.attack.results import STATUSES, Result
from mihakk.auditing.metrics import metrics
from mihakk.auditing.shares import LabelChanges, Shares
from mihakk.runs.rates import rate
from mihakk.victims.decisions import Label

_TOP = 15
_ACCURACIES = ("accuracy", "accuracy_under_attack", "by_edits")


class _Tally:
    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        self.kinds: Counter[str] = Counter()
        self.words: Counter[str] = Counter()
        self.transfers: Counter[tuple[bool, bool]] = Counter()
        self.shares, self.labels = Shares(), LabelChanges()
        self.queries = self.with_other_words = self.edited_into_no_class = 0
        # By label, first answer, last answer and the edits that it took.
        self.courses: Counter[tuple[Label | None, Label | None, Label | None, int]] = Counter()

    def add(self, result: Result) -> None:
        self.statuses[result.status] += 1
        self.shares.add(result)
        self.labels.add(result)
        if result.status == "no_class":
            self.edited_into_no_class += bool(result.edits)
            self.courses[result.label, result.prediction, None, len(result.edits)] += 1
        elif result.status in ("untested", "error"):
            self.reasons[(result.reason or "")[:200]] += 1
            self.courses[result.label, result.prediction, None, 1] += 1
        elif result.status == "flipped":
            last = result.adversarial_prediction
            self.courses[result.label, result.prediction, last, len(result.edits)] += 1
            self._add_flip(result)
        else:
            self.courses[result.label, result.prediction, result.prediction, 0] += 1
        self.queries += result.queries * (result.status in ("flipped", "held"))

    def _add_flip(self, result: Result) -> None:
        self.kinds.update(edit.kind for edit in result.edits)
        self.with_other_words += bool(result.other_words)
        starts = [edit.start for edit in result.edits]
        self.words.update(
            {
                word.text
                for word in arabic_words(result.text)
                if bisect_left(starts, word.start) < bisect_right(starts, word.end)
            }
        )
        if result.transfer_prediction is not None:
            was_right = result.transfer_prediction == result.label
            self.transfers[was_right, result.transfer_adversarial_prediction != result.label] += 1

    def summary(
        self, names: Sequence[str], recipe: Mapping[str, Any], fewest: int
    ) -> dict[str, Any]:
        max_edits, classes = recipe["max_edits"], len(names)
        rows, flipped, held = self.statuses.total(), self.statuses["flipped"], self.statuses["held"]
        most = max_edits or max([1, *(edits for *_, edits in self.courses)])
        # A recipe that makes all its edits at once says nothing about fewer.
        budgets = list(range(most + 1)) if recipe["stops_at_first_flip"] else [0, most]
        budgets = [] if "draws" in recipe else budgets
        summary: dict[str, Any] = {
            "max_edits": max_edits,
            "rows": rows,
            **{str(status): self.statuses[status] for status in STATUSES},
            **self.shares.rates(),
            "mean_queries": self.queries / (flipped + held) if flipped + held else None,
            "by_edits": [self._at(budget, budget == most, classes) for budget in budgets],
            "kinds": _ranked(self.kinds, len(self.kinds)),
            "words": {word: n for word, n in _ranked(self.words, _TOP).items() if n >= fewest},
            "reasons": _ranked(self.reasons, _TOP),
        }
        if "draws" in recipe:
            summary["draws"] = self.shares.draws
        if self.statuses["no_class"]:
            summary["no_class"] = self.statuses["no_class"]
            summary["no_class_after_edits"] = self.edited_into_no_class
        if self.labels.texts:
            summary["by_label"] = self.labels.rates(names)
        if self.with_other_words:
            summary["flips_with_another_word"] = self.with_other_words
        if self.transfers:
            fooled = self.transfers[True, True]
            summary["transfer_rate"] = rate(
                fooled + self.transfers[False, True], self.transfers.total()
            )
            summary["transfer_rate_where_right"] = rate(
                fooled, fooled + self.transfers[True, False]
            )
        return summary

    def _at(self, budget: int, is_last: bool, classes: int) -> dict[str, Any]:
        confusion: Counter[tuple[Label | None, Label | None]] = Counter()
        flips = 0
        for (label, first, last, edits), count in self.courses.items():
            has_changed = edits <= budget or is_last
            confusion[label, last if has_changed else first] += count
            flips += count * (has_changed and last not in (first, None))
        attacked = self.statuses["flipped"] + self.statuses["held"]
        return {"edits": budget, "flip_rate": rate(flips, attacked), **metrics(confusion, classes)}


def _ranked(counts: Counter[str], top: int) -> dict[str, int]:
    """Ties go by name, as results arrive in no fixed order."""
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:top])


def summarise(
    results: Iterable[Result],
    recipes: Mapping[str, Mapping[str, Any]],
    classes: Sequence[str],
    fewest: int = 2,
) -> dict[str, Any]:
    """A word is ranked if it was edited in at least the `fewest` flips."""
    tallies = {name: (_Tally(), _Tally()) for name in recipes}
    for result in results:
        for tally in tallies[result.recipe][: 1 if result.status == "error" else 2]:
            tally.add(result)
    summaries = {}
    for name, recipe in recipes.items():
        summaries[name], answered = (
            tally.summary(classes, recipe, fewest) for tally in tallies[name]
        )
        if summaries[name]["error"]:
            summaries[name]["without_errors"] = {key: answered[key] for key in _ACCURACIES}
    return summaries
