"""Whether a model's answers and a set's labels mean enough to base a verdict on."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.stats import binom

from mihakk.runs.verdict import Check

_FAIR_KAPPA = 0.2  # where "slight" agreement ends on Landis and Koch's scale
_CHANCE = 0.01


def beats_a_constant(labels: ArrayLike, answers: ArrayLike) -> Check:
    """Accuracy alone would not tell: on skewed labels, a useful model can have less of it."""
    name, table = "beats_a_constant", _confusion(labels, answers)
    total, right, by_label = table.sum(), table.trace(), table.sum(1)
    if np.count_nonzero(by_label) < 2:
        return Check(name, None, "The labels are all the same, so a constant answer is perfect.")
    holds = _shows_skill(table)
    detail = f"it gets {right / total:.1%} of {total:,} right, against {by_label.max() / total:.1%}"
    return Check(
        name,
        holds,
        f"The model {'beats' if holds else 'does not beat'} a constant answer: {detail}.",
        "" if holds else "Check that the model is trained, and gets input as it is deployed.",
    )


def labels_fit(labels: ArrayLike, answers: ArrayLike) -> Check:
    """They do not if numbering the classes in another order would fit them clearly better."""
    table = _confusion(labels, answers)
    order = linear_sum_assignment(table + 0.5 * np.eye(len(table)), maximize=True)[1]
    moved = np.flatnonzero(order != np.arange(len(table)))
    gained, lost = table[moved, order[moved]].sum(), table[moved, moved].sum()
    # The best of many orders always gains a little, and so does a model that leans to one answer.
    is_clear = binom.sf(gained - 1, gained + lost, 2 / 3) < _CHANCE
    if not is_clear or np.count_nonzero(table.sum(1)) < 2 or not _shows_skill(table[:, order]):
        return Check("labels_fit", True, "No other order of the classes fits the labels better.")
    now, best = table.trace() / table.sum(), (table.trace() + gained - lost) / table.sum()
    return Check(
        "labels_fit",
        False,
        f"The labels do not fit the model: it agrees with {now:.1%} of them, and would with "
        f"{best:.1%} if the classes were in another order.",
        "Number or name the labels as the model does its classes.",
    )


def _shows_skill(table: np.ndarray) -> bool:
    total, right, by_label = table.sum(), table.trace(), table.sum(1)
    by_luck = by_label @ table.sum(0) / total
    is_surely_better = binom.sf(right - 1, total, by_label.max() / total) < _CHANCE
    return bool(is_surely_better or (right - by_luck) / (total - by_luck) >= _FAIR_KAPPA)


def _confusion(labels: ArrayLike, answers: ArrayLike) -> np.ndarray:
    """By label and answer, over the classes that occur."""
    classes, places = np.unique(np.concatenate([labels, answers]), return_inverse=True)
    table = np.zeros((len(classes), len(classes)), int)
    np.add.at(table, tuple(places.reshape(2, -1)), 1)
    return table
