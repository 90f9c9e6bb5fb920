"""A model that is a function."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import batched
from typing import Any

import numpy as np

from mihakk.errors import InputError, blamed_on_model
from mihakk.victims.decisions import Matrix
from mihakk.victims.deployment import Deployment
from mihakk.victims.labels_only import labels_only
from mihakk.victims.retries import Retried
from mihakk.victims.thresholds import ThresholdReader
from mihakk.victims.victim import Victim


class FunctionVictim(Victim):
    """Any function from a list of texts to their scores."""

    def __init__(
        self,
        function: Callable[[list[Any]], Any],
        batch_size: int | None = None,
        use: Deployment | None = None,
    ) -> None:
        self._use = use = use or Deployment()
        own = getattr(getattr(function, "__self__", function), "classes_", None)
        # An estimator with several outputs has a list of classes for each.
        names = None if own is None or np.ndim(own[0]) else [str(name) for name in own]
        super().__init__(
            use.names_for(names), is_multi_label=use.multi_label, takes_pairs=use.pairs
        )
        self._function = Retried(function)
        self._batch_size = batch_size or 256
        self._unread: dict[tuple[Any, ...], Any] = {}
        self._read = ThresholdReader(self, self._scores, use.threshold)

    def probabilities(self, texts: Sequence[str], exact: bool) -> Matrix:
        batches = batched(self.inputs(texts), self._batch_size, strict=False)
        return np.vstack([self._probabilities(list(batch)) for batch in batches])

    def settled(self, first: list[str], spread: Callable[[], list[str]]) -> Victim:
        if self._use.threshold is not None:
            return self

        def ask(texts: list[Any]) -> Any:
            """Scores are kept for the audit's first question, which is the same."""
            self._unread[tuple(texts)] = self._function(texts)
            return self._unread[tuple(texts)]

        return labels_only(self, ask, self._batch_size, first, spread, self._function) or self

    @contextmanager
    def asked_again(self, once_a_run: bool = False) -> Iterator[None]:
        self._unread.clear()
        yield

    def _probabilities(self, texts: list[Any]) -> Matrix:
        return self._read(self._scores(texts), texts)

    def _scores(self, texts: list[Any]) -> Any:
        with blamed_on_model():
            is_kept = self._unread and tuple(texts) in self._unread
            output = self._unread.pop(tuple(texts)) if is_kept else self._function(texts)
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
