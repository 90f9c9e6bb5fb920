"""A model's answer, a class or a set of labels, and how a row of scores stands to one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
# A set of labels is their sorted numbers.
type Label = int | tuple[int, ...]

NO_CLASS, NO_LABEL = "no class", "no label"
_SLIGHT_LEAD = 0.05


def members(answer: Label | None) -> tuple[int, ...]:
    return () if answer is None else answer if isinstance(answer, tuple) else (answer,)


def name_of_answer(answer: Label, class_names: Sequence[str]) -> str:
    """The number after the last class's stands for an answer that is no class."""
    names = [*class_names, NO_CLASS]
    return ", ".join(names[number] for number in members(answer)) or NO_LABEL


def labels_given(row: Matrix) -> tuple[int, ...]:
    return tuple(np.flatnonzero(row > 0.5).tolist())


def agreement(row: Matrix, labels: tuple[int, ...]) -> Matrix:
    """Each label's probability of being in or out as it is in `labels`."""
    shares = 1 - row
    shares[list(labels)] = row[list(labels)]
    return shares


def trailing(row: Matrix, answer: Label) -> float:
    """How far an answer is, in probability, from being the one given."""
    if isinstance(answer, tuple):
        return max(0.0, 1 - 2 * float(agreement(row, answer).min()))
    return float(row.max() - row[answer])


def overruled(row: Matrix, answer: Label) -> Matrix:
    """Where the model answers against its scores, that gets a slight lead that falls with them."""
    if isinstance(answer, tuple):
        is_in, shares = np.isin(np.arange(len(row)), answer), agreement(row, answer)
        shares = np.where(shares > 0.5, shares, 0.5 + 1e-6 + _SLIGHT_LEAD * shares)
        return np.where(is_in, shares, 1 - shares)
    if row.argmax() != answer:
        row = row.copy()
        row[answer] = row.max() * (1 + 1e-6) + _SLIGHT_LEAD * row[answer]
        row /= row.sum()
    return row
