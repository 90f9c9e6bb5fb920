"""From whatever a model returns to probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from mihakk.errors import InputError

Matrix = NDArray[np.float64]


class ScoreReader:
    """Reads one model's logits, probabilities or rounded probabilities."""

    def __init__(self, gives_logits: bool = False) -> None:
        self._gives_logits = gives_logits

    def __call__(self, output: Any, count: int) -> Matrix:
        scores = _as_matrix(output, count)
        # One row of logits may pass for probabilities, so the model is judged on all its rows.
        self._gives_logits = self._gives_logits or not _look_like_probabilities(scores)
        if scores.shape[1] == 1:
            scores = np.hstack(
                [np.zeros_like(scores) if self._gives_logits else 1 - scores, scores]
            )
        if self._gives_logits:
            return np.asarray(softmax(scores, axis=1))
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))


def _as_matrix(output: Any, count: int) -> Matrix:
    if hasattr(output, "detach"):
        output = output.detach().cpu().double()
    try:
        scores = np.asarray(output, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The model must return a row of scores for each text, not {output!r:.100}."
        ) from error
    if scores.ndim == 1 and np.asarray(output).dtype.kind in "biu":
        raise InputError(
            "The model returned labels, and an attack needs scores: use predict_proba, "
            "decision_function or logits."
        )
    if scores.ndim == 1:
        scores = scores[None] if count == 1 else scores[:, None]
    if scores.ndim != 2 or len(scores) != count or not scores.size:
        raise InputError(
            f"The model returned scores of shape {np.shape(output)} for {count} texts, "
            f"where ({count}, classes) was expected."
        )
    # Minus infinity is the logarithm of a probability of zero.
    if not np.isfinite(scores.max(axis=1)).all():
        raise InputError("The model returned NaN or infinite scores.")
    return scores


def _look_like_probabilities(scores: Matrix) -> bool:
    if scores.min() < 0 or scores.max() > 1:
        return False
    classes = scores.shape[1]
    # Rounding to one decimal moves each class by up to 0.05.
    tolerance = min(0.05 * classes, 0.3) + 1e-9
    return classes == 1 or bool((np.abs(scores.sum(axis=1) - 1) <= tolerance).all())
