"""A model that is a function."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mihakk.errors import InputError, blamed_on_model
from mihakk.victims.scores import Matrix, ScoreReader
from mihakk.victims.victim import Victim


class FunctionVictim(Victim):
    """Any function from a list of texts to their scores."""

    def __init__(self, function: Callable[[list[str]], Any], batch_size: int | None = None) -> None:
        names = getattr(getattr(function, "__self__", function), "classes_", None)
        super().__init__(None if names is None else [str(name) for name in names])
        self._function = function
        self._batch_size = batch_size or 256
        self._read = ScoreReader(self._scores)

    def probabilities(self, texts: Sequence[str], exact: bool) -> Matrix:
        size = self._batch_size
        batches = [list(texts[start : start + size]) for start in range(0, len(texts), size)]
        return np.vstack([self._probabilities(batch) for batch in batches])

    def _probabilities(self, texts: list[str]) -> Matrix:
        return self._read(self._scores(texts), texts)

    def _scores(self, texts: list[str]) -> Any:
        with blamed_on_model():
            output = self._function(texts)
        if not (isinstance(output, list) and output and _is_named(output[0])):
            return output
        rows = [_score_by_name(row) for row in output]
        self.class_names = self.class_names or sorted(rows[0])
        if len(self.class_names) < 2 or any(set(row) != set(self.class_names) for row in rows):
            raise InputError("The model must return the score of every class for every text.")
        return [[row[name] for name in self.class_names] for row in rows]


def _is_named(row: Any) -> bool:
    return isinstance(row[0] if isinstance(row, list) and row else row, Mapping)


def _score_by_name(row: Any) -> dict[str, Any]:
    """From `{name: score}`, or from the `[{"label": …, "score": …}]` of Hugging Face's APIs."""
    if isinstance(row, Mapping) and "label" not in row:
        return {str(name): score for name, score in row.items()}
    entries = [row] if isinstance(row, Mapping) else row
    return {str(entry["label"]): entry["score"] for entry in entries}
