"""Are more inputs flagged than false alarms would explain?"""

import math

import numpy as np
from scipy.stats import betabinom

SIGNIFICANCE, DOUBT = 0.01, 0.05
# Real inputs never match the clean set exactly, and with many of them any drift is significant.
_DRIFT = 1.5


def chance_of_as_many(p_values: np.ndarray, references: int, rate: float) -> float:
    """The chance of as many low p-values from honest inputs.

    They share one calibration, so their count is beta-binomial, not binomial. A few clear
    triggers among many inputs hardly move the count at `rate`, so the count at the lowest p-value
    there can be is tested too.
    """
    chances = []
    for allowed in (math.floor(rate * (references + 1) + 1e-9), 1):
        count = int((p_values <= allowed / (references + 1) + 1e-12).sum())
        expected = min(_DRIFT * allowed, references)
        chances.append(betabinom.sf(count - 1, len(p_values), expected, references + 1 - expected))
    return min(1.0, 2 * float(min(chances))) if len(p_values) else 1.0


def chance_at_measured_rate(flagged: np.ndarray, honest_flagged: np.ndarray) -> float:
    """The same for a rule with no set rate, from what it flags among honest mistakes."""
    alarms, quiet = honest_flagged.sum(), (~honest_flagged).sum()
    if not flagged.any():
        return 1.0
    return float(betabinom.sf(flagged.sum() - 1, len(flagged), alarms + 1, quiet + 1))
