"""A classifier in scikit-learn's manner: `predict` gives its answer, whatever its scores say."""

import io
import pickle
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from mihakk.errors import InputError, blamed_on_model
from mihakk.runs.provenance import digest_of
from mihakk.victims.function import FunctionVictim
from mihakk.victims.scores import MULTI_LABEL, Matrix, ScoreReader

SCORING_METHODS = ("predict_proba", "decision_function")
_LIBRARIES = ("builtins", "collections", "copyreg", "numpy", "re", "scipy", "sklearn")
_SLIGHT_LEAD = 0.05


class EstimatorVictim(FunctionVictim):
    def __init__(self, model: Any, method: str, batch_size: int | None = None) -> None:
        super().__init__(getattr(model, method), batch_size)
        self._model, self._method = model, method
        self._read = ScoreReader(self._scores, gives_logits=method == "decision_function")
        if type(model).__module__.startswith("sklearn."):  # a search's timings decide nothing
            self._model = getattr(model, "best_estimator_", model)

    def own_answers(self, texts: Sequence[str]) -> list[int]:
        return self._classes(self._model.predict(list(texts)))

    def digest(self) -> str | None:
        try:
            _StatePickler(state := io.BytesIO(), protocol=5).dump(self._model)
        except Exception:
            return None
        return digest_of([state.getbuffer()])

    def _probabilities(self, texts: list[str]) -> Matrix:
        last, features = self._model, texts
        with blamed_on_model():
            # Making the features is nearly all the work, so it is done once for both questions.
            if type(last).__module__ == "sklearn.pipeline" and len(last) > 1:
                last, features = last[-1], last[:-1].transform(texts)
            answers = self._classes(last.predict(features))
            scores = getattr(last, self._method)(features)
        if self._method == "decision_function" and np.ndim(scores) == 1:
            scores = np.column_stack([np.zeros(len(texts)), scores])
        shares = self._read(scores, texts)
        # Where `predict` overrules the scores it gets a slight lead, which still falls with them.
        for row, answer in zip(shares, answers, strict=True):
            if row.argmax() != answer:
                row[answer] = row.max() * (1 + 1e-6) + _SLIGHT_LEAD * row[answer]
                row /= row.sum()
        return shares

    def _classes(self, predicted: Any) -> list[int]:
        if np.ndim(predicted) > 1 and np.shape(predicted)[1] > 1:
            raise InputError(MULTI_LABEL)
        numbers = {name: number for number, name in enumerate(self.class_names or ())}
        answers = [numbers.get(str(answer), answer) for answer in np.ravel(predicted)]
        if not all(isinstance(a, int | np.number | np.bool_) and a == int(a) for a in answers):
            raise InputError(
                f"The model's predict gave {predicted!r:.60}, which are not its classes_. "
                "Give a function whose highest score is the model's answer."
            )
        return [int(answer) for answer in answers]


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
