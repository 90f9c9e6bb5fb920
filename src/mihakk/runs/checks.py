"""Whether a model's answers and a set's labels mean enough to base a verdict on."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.stats import binom

from mihakk.runs.verdict import Check

_FAIR_KAPPA = 0.2  # where "slight" agreement ends on Landis and Koch's scale
_CHANCE = 0.01


def beats_a_constant(labels: ArrayLike, answers: ArrayLike) -> Check:
    name, (truth, given) = "beats_a_constant", _numbered(labels, answers)
    if len(set(truth)) < 2:
        return Check(name, None, "The labels are all the same, so a constant answer is perfect.")
    holds = _shows_skill(truth, given)
    return Check(
        name,
        holds,
        f"The model {'beats' if holds else 'does not beat'} a constant answer: it gets "
        f"{(truth == given).mean():.1%} of {len(truth):,} right, and the commonest label "
        f"{np.bincount(truth).max() / len(truth):.1%}.",
        "" if holds else "Check that the model is trained, and gets input as it is deployed.",
    )


def labels_fit(labels: ArrayLike, answers: ArrayLike) -> Check:
    """They do not if numbering the classes in another order would fit them clearly better."""
    truth, given = _numbered(labels, answers)
    renumbered, half = truth.copy(), np.random.default_rng(0).permutation(len(truth)) % 2 == 0
    # The best of many orders always gains on the rows that chose it, so each half gets the other's.
    for rows in (half, ~half) if len(set(truth)) > 1 else ():
        table = 0.5 * np.eye(max(truth.max(), given.max()) + 1)
        np.add.at(table, (truth[~rows], given[~rows]), 1)
        order = linear_sum_assignment(table / (table.sum(1, keepdims=True) + 1), maximize=True)[1]
        renumbered[rows] = order[truth[rows]]
    now, then = truth == given, renumbered == given
    gained, changed = (then & ~now).sum(), (then != now).sum()
    if binom.sf(gained - 1, changed, 2 / 3) >= _CHANCE or not _shows_skill(renumbered, given):
        return Check("labels_fit", True, "No other order of the classes fits the labels better.")
    return Check(
        "labels_fit",
        False,
        f"The labels do not fit the model: it agrees with {now.mean():.1%} of them, and would with "
        f"{then.mean():.1%} if the classes were in another order.",
        "Number or name the labels as the model does its classes.",
    )


def _shows_skill(truth: np.ndarray, given: np.ndarray) -> bool:
    """Accuracy alone would not tell: on skewed labels, a constant can have more of it."""
    total, right, by_label = len(truth), (truth == given).sum(), np.bincount(truth)
    by_luck = by_label @ np.bincount(given, minlength=len(by_label))[: len(by_label)] / total
    is_surely_better = binom.sf(right - 1, total, by_label.max() / total) < _CHANCE
    return bool(is_surely_better or right - by_luck >= _FAIR_KAPPA * (total - by_luck) > 0)


def _numbered(labels: ArrayLike, answers: ArrayLike) -> np.ndarray:
    """Both as two rows, with the classes that occur counted from 0."""
    return np.unique(np.concatenate([labels, answers]), return_inverse=True)[1].reshape(2, -1)
