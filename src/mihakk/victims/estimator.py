"""A classifier in scikit-learn's manner: `predict` gives its answer, whatever its scores say."""

import io
import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Real
from types import FunctionType
from typing import Any

import numpy as np
from scipy import sparse

from mihakk.errors import InputError, blamed_on_model
from mihakk.runs.provenance import digest_of
from mihakk.victims.decisions import Label, Matrix, overruled
from mihakk.victims.deployment import Deployment
from mihakk.victims.function import FunctionVictim
from mihakk.victims.labels_only import labels_only
from mihakk.victims.thresholds import ThresholdReader
from mihakk.victims.victim import Victim

# The last shows no scores, and so makes a victim of labels only.
METHODS = ("predict_proba", "decision_function", "predict")
_LIBRARIES = ("builtins", "collections", "copyreg", "numpy", "re", "scipy", "sklearn")


class EstimatorVictim(FunctionVictim):
    """A threshold that the user gives takes the place of `predict`."""

    def __init__(self, model: Any, method: str, batch_size: int | None, use: Deployment) -> None:
        super().__init__(getattr(model, method), batch_size, use)
        self._model, self._method, self._follows_predict = model, method, use.threshold is None
        if type(model).__module__.startswith("sklearn."):  # a search's timings decide nothing
            self._model = getattr(model, "best_estimator_", model)
        is_raw = method == "decision_function"
        threshold = _own_threshold(self._model, method) if self._follows_predict else use.threshold
        self._read = ThresholdReader(self, self._scores, threshold, is_raw, is_raw)
        self._is_at_zero = is_raw and threshold is None
        own = getattr(model, "classes_", ())
        self._numbers = {str(name): number for number, name in enumerate(own)}

    def settled(self, first: list[str], spread: Callable[[], list[str]]) -> Victim:
        for text in self.inputs(first):
            with suppress(InputError), blamed_on_model():
                self.is_multi_label |= np.shape(self._model.predict([text]))[-1] > 1
                break
        if not self._follows_predict:
            return self
        asked = self._scores, self._batch_size, first, spread
        return labels_only(self, *asked, answer=lambda t: _dense(self._model.predict(t))) or self

    def own_answers(self, texts: Sequence[str]) -> list[Label] | None:
        if not self._follows_predict:
            return None
        return self._answers(self._model.predict(self.inputs(texts)))

    def digest(self) -> str | None:
        try:
            _StatePickler(state := io.BytesIO(), protocol=5).dump(self._model)
        except Exception:
            return None
        return digest_of([state.getbuffer()])

    def _scores(self, texts: list[Any]) -> Any:
        return self._by_label(super()._scores(texts))

    def _by_label(self, scores: Any) -> Any:
        """An estimator with several outputs gives a table for each."""
        if self.is_multi_label and isinstance(scores, list) and np.ndim(scores[0]) == 2:
            return np.column_stack([table[:, -1] for table in scores])
        return _dense(scores)

    def _probabilities(self, texts: list[Any]) -> Matrix:
        last, features = self._model, texts
        with blamed_on_model():
            # Making the features is nearly all the work, so it is done once for both questions.
            if type(last).__module__ == "sklearn.pipeline" and len(last) > 1:
                last, features = last[-1], last[:-1].transform(texts)
            answers = self._answers(last.predict(features))
            scores = self._by_label(getattr(last, self._method)(features))
        if self._is_at_zero and np.ndim(scores) == 1:
            scores = np.column_stack([np.zeros(len(texts)), scores])
        shares = self._read(scores, texts)
        if not self._follows_predict:
            return shares
        return np.array(list(map(overruled, shares, answers, strict=True)))

    def _answers(self, predicted: Any) -> list[Label]:
        predicted = _dense(predicted)
        if np.ndim(predicted) > 1 and np.shape(predicted)[1] > 1:
            if not (self.is_multi_label and np.isin(predicted, (0, 1)).all()):
                raise InputError("The model's predict gives several classes a text. Audit one.")
            return self.answers(np.asarray(predicted))
        if self.is_multi_label:
            raise InputError("The model's predict gives one class a text. Drop --multi-label.")
        answers = [self._numbers.get(str(answer), answer) for answer in np.ravel(predicted)]
        if not all(isinstance(a, int | np.number | np.bool_) and a == int(a) for a in answers):
            raise InputError(
                f"The model's predict gave {predicted!r:.60}, which are not its classes_. "
                "Give a function whose highest score is the model's answer."
            )
        return [int(answer) for answer in answers]


def _dense(values: Any) -> Any:
    return values.toarray() if sparse.issparse(values) else values


def _own_threshold(model: Any, method: str) -> dict[str, float] | None:
    """That of scikit-learn's threshold classifiers, which tells a search how far it has to go."""
    last = model[-1] if type(model).__module__ == "sklearn.pipeline" else model
    bar = getattr(last, "best_threshold_", None) or getattr(last, "threshold", None)
    is_comparable = getattr(last, "response_method", None) in ("auto", method)
    if not (is_comparable and isinstance(bar, Real) and getattr(last, "pos_label", None) is None):
        return None
    is_usable = method == "decision_function" or 0 < float(bar) < 1
    return {str(last.classes_[1]): float(bar)} if is_usable else None


class _StatePickler(pickle.Pickler):
    """Writes equal states alike in every process, and refuses one that has the user's code."""

    def dump(self, state: Any) -> None:
        self.fast = True  # no memo, which goes by where objects lie in memory
        super().dump(state)

    def persistent_id(self, part: Any) -> Any:
        if (
            isinstance(part, type | FunctionType)
            and part.__module__.split(".")[0] not in _LIBRARIES
        ):
            raise pickle.PicklingError(part)
        if type(part) is dict and "_stop_words_id" in part:  # an address
            return {name: value for name, value in part.items() if name != "_stop_words_id"}
        return sorted(map(repr, part)) if isinstance(part, set | frozenset) else None
