"""Accuracy, precision, recall and F1, each with a 95% interval."""

from collections import Counter
from collections.abc import Mapping
from statistics import fmean
from typing import TypedDict

from mihakk.runs.rates import Rate, rate
from mihakk.victims.decisions import Label, members

# How often each true class got each answer. None stands for a label or an answer not known.
Confusion = Mapping[tuple[Label | None, Label | None], int]


class Estimate(TypedDict):
    value: float | None
    low: float
    high: float


def metrics(confusion: Confusion, classes: int) -> dict[str, Estimate]:
    """With two classes, precision, recall and F1 are class 1's. Otherwise they are means."""
    right: Counter[int | None] = Counter()
    true: Counter[int | None] = Counter()
    answered: Counter[int | None] = Counter()
    for (label, answer), count in confusion.items():
        true.update(dict.fromkeys(members(label), count))
        answered.update(dict.fromkeys(members(answer), count))
        right.update(dict.fromkeys({*members(label)} & {*members(answer)}, count))
    wholly_right = sum(n for (label, answer), n in confusion.items() if label == answer is not None)
    is_binary = classes == 2 and not any(isinstance(label, tuple) for label, _ in confusion)
    scored = [1] if is_binary else [c for c in range(classes) if true[c] or answered[c]]
    # F1 is 2J / (1 + J) for the share J below, so it takes that share's interval.
    overlap = [rate(right[c], true[c] + answered[c] - right[c]) for c in scored]
    return {
        "accuracy": _mean([rate(wholly_right, sum(confusion.values()))]),
        "precision": _mean([rate(right[c], answered[c]) for c in scored]),
        "recall": _mean([rate(right[c], true[c]) for c in scored]),
        "f1": _mean([_f1(share) for share in overlap]),
    }


def _f1(overlap: Rate) -> Rate:
    def f1(share: float) -> float:
        return 2 * share / (1 + share)

    value = None if overlap["value"] is None else f1(overlap["value"])
    return {**overlap, "value": value, "low": f1(overlap["low"]), "high": f1(overlap["high"])}


def _mean(shares: list[Rate]) -> Estimate:
    """Averaging the classes' bounds errs on the wide side."""
    if all(share["value"] is None for share in shares):
        return Estimate(value=None, low=0.0, high=1.0)
    return Estimate(
        value=fmean(share["value"] or 0.0 for share in shares),
        low=fmean(share["low"] for share in shares),
        high=fmean(share["high"] for share in shares),
    )
