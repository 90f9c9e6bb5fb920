"""From whatever a model returns to probabilities."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import softmax

from mihakk.errors import InputError
from mihakk.victims.decisions import Matrix

MULTI_LABEL = (
    "The model is multi-label: it scores each label on its own, so no one class is its answer. "
    "Audit it with mihakk attack --multi-label."
)
_LABELS = (
    "The model returned labels, or scores that say no more, and an attack needs to see how sure "
    "it is: give probabilities or logits, one for each class."
)
_NO_THRESHOLD = (
    "The model's one output {}, so it is unclear where its answer changes. "
    "Audit it with mihakk attack --threshold."
)
_FRAGMENTS = 64


class ScoreReader:
    """Reads one model's logits, probabilities or rounded probabilities, and refuses all else.

    A few rows of one kind can pass for another. Where the first rows leave the kind open, `model`
    is also asked about single words of their texts, of which it is less sure.
    """

    def __init__(self, model: Callable[[list[str]], Any], gives_logits: bool = False) -> None:
        self._model = model
        self.gives_logits = gives_logits
        self._is_new = True
        self._labels: set[bytes] | None = None if gives_logits else set()  # while all could be
        self._refusal: str | None = None

    def __call__(self, output: Any, texts: Sequence[Any]) -> Matrix:
        scores = as_matrix(output, len(texts))
        self._refusal = self._refusal or self._learn_from(scores, texts)
        if self._refusal or not (self.gives_logits or _add_up(scores)):
            raise InputError(self._refusal or MULTI_LABEL)
        if scores.shape[1] == 1:
            scores = np.hstack([np.zeros_like(scores) if self.gives_logits else 1 - scores, scores])
        if self.gives_logits:
            return np.asarray(softmax(scores, axis=1))
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))

    def _learn_from(self, scores: Matrix, texts: Sequence[Any]) -> str | None:
        """Returns why the model cannot be read, if it cannot."""
        is_new, gave_logits, self._is_new = self._is_new, self.gives_logits, False
        if is_new and not _leave_no_doubt(scores, gave_logits):
            words = fragments(texts)
            with suppress(Exception):  # a model need not take them
                scores = np.vstack([scores, as_matrix(self._model(words), len(words))])
        if self._labels is not None:
            self._labels = self._labels | set(map(bytes, scores)) if _are_whole(scores) else None
        if len(self._labels or ()) > 1:  # one alone may be a constant, which an audit reports
            return _LABELS
        self.gives_logits = gave_logits or not are_shares(scores)
        if not self.gives_logits:
            return MULTI_LABEL if is_new and not _add_up(scores) else None
        if scores.shape[1] == 1 and is_new and scores.min() > 0:
            return _NO_THRESHOLD.format("is neither a probability nor ever below zero")
        if scores.shape[1] == 1 and not (is_new or gave_logits):
            return _NO_THRESHOLD.format("looked like a probability at first, and is none")
        return None


def fragments(texts: Sequence[Any]) -> list[Any]:
    """Single words of the texts, or of pairs as pairs."""
    pairs = [text for text in texts if isinstance(text, tuple)]
    whole = [" ".join(pair) for pair in pairs] or map(str, texts)
    words = list(dict.fromkeys(word for text in whole for word in text[:500].split()))
    words = words[:: len(words) // _FRAGMENTS + 1]
    return list(zip(words, words[::-1], strict=True)) if pairs else words


def as_matrix(output: Any, count: int, may_be_whole: bool = False) -> Matrix:
    if hasattr(output, "detach"):
        output = output.detach().cpu().double()
    try:
        scores = np.asarray(output, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The model must return a row of scores for each text, not labels: {output!r:.100}. "
            "For sets of labels, give --multi-label."
        ) from error
    is_one_a_text = scores.size == count and np.asarray(output).dtype.kind in "biuU"
    if is_one_a_text and _are_whole(scores) and not may_be_whole:
        raise InputError(_LABELS)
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


def _leave_no_doubt(scores: Matrix, are_logits: bool) -> bool:
    if scores.shape[1] == 1:
        return bool(scores.min() < 0) and not _are_whole(scores)
    add_up_exactly = np.allclose(scores.sum(axis=1), 1, atol=1e-4) and not _are_whole(scores)
    return are_logits or add_up_exactly or not are_shares(scores)


def _are_whole(scores: Matrix) -> bool:
    """As class numbers are, and one-hot rows."""
    is_one_a_text = scores.ndim < 2 or scores.shape[1] == 1
    return bool((scores == scores.round()).all()) and (is_one_a_text or are_shares(scores))


def are_shares(scores: Matrix) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def _add_up(scores: Matrix) -> bool:
    classes = scores.shape[1]
    # Rounding to one decimal moves each class by up to 0.05.
    tolerance = min(0.05 * classes, 0.3) + 1e-9
    return classes == 1 or bool((np.abs(scores.sum(axis=1) - 1) <= tolerance).all())
