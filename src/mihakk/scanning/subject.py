"""The model under a scan, with its clean images, and whether a verdict on it could be trusted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from typing import Any

import numpy as np
import torch

from mihakk.art.bridge import digest_of_classifier, model_of, own_scores, pixels_of
from mihakk.art.formats.loaded import Loaded
from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import Model
from mihakk.backdoor.pace import Pace
from mihakk.backdoor.pixels import Pixels
from mihakk.report.scan import Record
from mihakk.runs.checks import beats_a_constant, labels_fit
from mihakk.runs.progress import announce
from mihakk.runs.verdict import Check, Coverage, Outcome
from mihakk.scanning.input_range import require_best_range

# Calibration allows for a random defence, since the references pass through it too.
_LEAST_REPEATED = 0.75


@dataclass(frozen=True)
class Evidence:
    """What a job found: `decide`'s first arguments, and its part of each result file."""

    outcome: Outcome
    statement: str
    advice: list[str]
    coverage: dict[str, Coverage]
    summary: Record = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)


@dataclass
class Subject:
    """`suspects` are a few of them, on which the model's answers are checked too."""

    loaded: Loaded
    x: np.ndarray
    y: np.ndarray
    suspects: np.ndarray
    progress: bool

    @cached_property
    def pixels(self) -> Pixels:
        return pixels_of(self.loaded.classifier, None)

    @cached_property
    def model(self) -> Model:
        return model_of(self.loaded.classifier, self.pixels, self.progress)

    @property
    def probe_count(self) -> int:
        return max(8, self.model.batch_size)

    @cached_property
    def digest(self) -> str | None:
        return digest_of_classifier(
            self.loaded.classifier, self.pixels, self.loaded.processor_settings
        )

    @property
    def identity(self) -> dict[str, Any]:
        """Its part of a run's record. `answered` compares the answers."""
        return {"model": self.digest, "model_answers": self.fingerprint}

    @cached_property
    def pace(self) -> Pace:
        return Pace.of(self.model, self.pixels.to_unit(self.x[: self.model.batch_size]))

    def begin(self, seconds: Callable[[], float]) -> list[Check]:
        """Say how long the job will take, and then check the model."""
        if self.progress:
            announce(seconds() + self.pace.seconds(2 * len(self.x)))
        require_best_range(self.loaded, self.x, self.y)
        return self.checks()

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.model.predict(self.pixels.checked(self.x)).numpy()

    @cached_property
    def fingerprint(self) -> list[float]:
        """A number a probe. It shows what weights do not, such as a change to the model's code."""
        return _summed_up(self._twice[0]).tolist()

    def answered(self, before: Any, now: Any) -> bool:
        """Whether two fingerprints differ by no more than rounding, or its own randomness."""
        first, second = map(_summed_up, self._twice)
        slack = max(0.01 * first.std(), 4 * np.abs(first - second).max())
        return len(before) == len(now) and np.allclose(before, now, rtol=0, atol=slack)

    def checks(self) -> list[Check]:
        fit = [check(self.y, self.predicted) for check in (beats_a_constant, labels_fit)]
        return [self._own_answers(), self._repeats(self._twice[1]), *fit]

    def checked_again(self, checks: list[Check]) -> list[Check]:
        """After the work, as the model may have changed meanwhile."""
        return [self._repeats(self._logits()) if c.name == "same_twice" else c for c in checks]

    def _repeats(self, again: np.ndarray) -> Check:
        same = self._twice[0].argmax(1) == again.argmax(1)
        holds = same.mean() >= _LEAST_REPEATED and self.answered(
            self.fingerprint, _summed_up(again)
        )
        return Check(
            "same_twice",
            bool(holds),
            f"Asked again, the model gives the same label to {same.sum()} of {len(same)} images"
            + ("." if holds else ", and its scores have changed."),
            ""
            if holds
            else "Scan a model that stays as it is, with no dropout or online learning.",
        )

    def _own_answers(self) -> Check:
        classifier, (ours, again) = self.loaded.classifier, self._twice
        ask = self.loaded.deployed or partial(
            own_scores, classifier, batch_size=self.model.batch_size
        )
        own, own_again = (_two_columns(ask(self._probes)) for _ in "12")
        if own is None or own_again is None:
            return Check("own_answers", None, "ART's own predict cannot run this Keras model.")
        # A tie, as rounding makes, is no difference.
        lost = own.max(1) - own[np.arange(len(own)), ours.argmax(1)]
        differing, allowed = int((lost > 1e-3 * np.ptp(own)).sum()), 0
        for first, second in ((ours, again), (own, own_again)):
            if not np.allclose(first, second, atol=1e-4):  # random, so it differs from itself too
                allowed += 5 + 2 * int((first.argmax(1) != second.argmax(1)).sum())
        holds = differing <= allowed
        return Check(
            "own_answers",
            holds,
            f"Our answers differ from the classifier's own predict on {differing} of {len(own)} "
            "images.",
            "" if holds else "Move whatever predict adds into the network or its preprocessing.",
        )

    @cached_property
    def _probes(self) -> np.ndarray:
        return np.concatenate([self.x[shuffled(len(self.x))[: self.probe_count]], self.suspects])

    @cached_property
    def _twice(self) -> tuple[np.ndarray, np.ndarray]:
        return self._logits(), self._logits()

    def _logits(self) -> np.ndarray:
        return self.model.logits(self.pixels.to_unit(self._probes)).log_softmax(1).numpy()


def name_of(model: Any) -> str:
    return str(model) if isinstance(model, str | PathLike) else type(model).__name__


def _two_columns(scores: np.ndarray | None) -> np.ndarray | None:
    """One column is the second class's probability or logit."""
    if scores is None or scores.shape[1] > 1:
        return scores
    return np.c_[1 - scores if 0 <= scores.min() <= scores.max() <= 1 else -scores, scores]


def _summed_up(logits: np.ndarray) -> np.ndarray:
    weights = torch.randn(logits.shape[1], generator=torch.Generator().manual_seed(0))
    return logits @ weights.numpy()
