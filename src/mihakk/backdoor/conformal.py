"""From several signals to one score and a p-value, against the signals' values on clean data."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp


def fewest_references(rate: float) -> int:
    """With fewer, the threshold would be the single highest reference or would not exist."""
    return math.ceil(2 / rate - 1e-9) - 1


@dataclass(frozen=True, eq=False)
class Reference:
    """`values` is (references, signals)."""

    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def surprise(self, values: np.ndarray) -> np.ndarray:
        """Each signal's rarity, as minus the log of the share of references that reach it."""
        return self._surprise(values, own=0)

    def score(self, values: np.ndarray) -> np.ndarray:
        return _strongest(self.surprise(values))

    def p_value(self, scores: np.ndarray) -> np.ndarray:
        as_high = len(self) - np.searchsorted(self._own_scores, scores, side="left")
        return (as_high + 1) / (len(self) + 1)

    @cached_property
    def _own_scores(self) -> np.ndarray:
        # Calibrating the combined score costs far less power than dividing the rate by the
        # number of signals, since they often fire together.
        return np.sort(_strongest(self._surprise(self.values, own=1)))

    def _surprise(self, values: np.ndarray, own: int) -> np.ndarray:
        """`own` is 1 when the values are the references, each of which must not count itself."""
        ordered = np.sort(self.values, axis=0)
        below = [np.searchsorted(*pair) for pair in zip(ordered.T, values.T, strict=True)]
        as_high = len(self) - np.stack(below, 1) - own
        # Ranks stop at the highest reference. Past it, carry on along an exponential tail.
        tail = np.maximum(ordered - np.quantile(ordered, 0.8, axis=0), 0).mean(0) / 0.2
        past = np.maximum(values - ordered[-1 - own], 0) / np.maximum(tail, 1e-3)
        return past - np.log((as_high + 1) / (len(self) + 1))


def _strongest(surprise: np.ndarray) -> np.ndarray:
    """A soft maximum: one signal is enough, and agreement adds a little."""
    return logsumexp(surprise.astype(np.float64), axis=1)
