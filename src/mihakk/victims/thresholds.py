"""From a model's output to scores that change sides where its deployed answer does."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax

from mihakk.data.labels import plain_label
from mihakk.errors import InputError, one_line
from mihakk.victims.decisions import Matrix
from mihakk.victims.deployment import Threshold
from mihakk.victims.scores import ScoreReader, are_shares, as_matrix
from mihakk.victims.victim import Victim

_REACHED = 1e-6  # a score that equals its threshold, to single precision, has reached it


class ThresholdReader:
    """`is_raw` compares a threshold with the output itself, as for a regression head."""

    def __init__(
        self,
        victim: Victim,
        model: Callable[[list[Any]], Any],
        threshold: Threshold | None,
        gives_logits: bool = False,
        is_raw: bool = False,
    ) -> None:
        self._victim, self._threshold, self._is_raw = victim, threshold, is_raw
        self._classes = ScoreReader(model, gives_logits)
        self._gives_logits, self._gives_shares = gives_logits, not gives_logits
        self._is_new = True

    def __call__(self, output: Any, texts: Sequence[Any]) -> Matrix:
        if self._threshold is None and not self._victim.is_multi_label:
            return self._classes(output, texts)
        scores = as_matrix(output, len(texts), may_be_whole=True)
        if self._is_new:
            self._is_new, self._gives_shares = False, self._gives_shares and are_shares(scores)
        if self._victim.is_multi_label:
            if self._gives_shares and not are_shares(scores):
                raise InputError("The model's scores looked like probabilities at first.")
            bars = dict.fromkeys(range(scores.shape[1]), 0.5 * (not self._is_raw))
            bars |= self._bars(scores.shape[1], list(bars))
            return np.asarray(expit(self._leads(scores, np.array(list(bars.values())))))
        classes = max(2, scores.shape[1])
        bars = self._bars(classes, [1] * (classes == 2))
        if len(bars) != 1 or (scores.shape[1] == 1 and 1 not in bars):
            raise InputError(
                "The model gives one class a text, so --threshold is for one: the second of two, "
                "or another by its name, as in toxic=0.3."
            )
        ((watched, bar),) = bars.items()
        if scores.shape[1] == 1:
            is_raw = self._is_raw or not (
                0 < bar < 1 and (self._gives_shares or self._gives_logits)
            )
            lead = scores - bar + _REACHED if is_raw else self._leads(scores, np.array(bar))
            return np.asarray(softmax(np.hstack([np.zeros_like(lead), lead]), axis=1))
        shares = self._classes(scores, texts)
        shares = shares if self._classes.gives_logits else scores  # rounded ones, as they are
        leads = np.log(shares.clip(1e-300))
        leads -= np.delete(leads, watched, 1).max(1, keepdims=True)
        leads[:, watched] = _log_odds(shares[:, watched]) - _bar(np.array(bar))
        return np.asarray(softmax(leads, axis=1))

    def _leads(self, scores: Matrix, bars: Matrix) -> Matrix:
        if self._is_raw:
            return scores - bars + _REACHED
        return (_log_odds(scores) if self._gives_shares else scores) - _bar(bars)

    def _bars(self, classes: int, usual: list[int]) -> dict[int, float]:
        """By class number. A bare threshold is for the `usual` ones."""
        if not isinstance(self._threshold, dict):
            return {} if self._threshold is None else dict.fromkeys(usual, self._threshold)
        names = self._victim.class_names or list(map(str, range(classes)))
        numbers = {str(n): n for n in range(classes)}
        numbers |= {plain_label(name): n for n, name in enumerate(names)}
        for name in self._threshold:
            if plain_label(name) not in numbers:
                known = one_line(", ".join(names))
                raise InputError(f"--threshold names {name!r}. The model's classes are {known}.")
        return {numbers[plain_label(name)]: bar for name, bar in self._threshold.items()}


def _log_odds(shares: Matrix) -> Matrix:
    return np.asarray(logit(shares.clip(1e-15, 1 - 1e-15)))


def _bar(bars: Matrix) -> Matrix:
    if not ((bars > 0) & (bars < 1)).all():
        raise InputError("This model's --threshold is a probability, above 0 and below 1.")
    return _log_odds(bars) - _REACHED
