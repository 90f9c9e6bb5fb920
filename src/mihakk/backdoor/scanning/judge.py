"""The one test of every proposed trigger: does it stand out more than any does in a clean model?"""

import json
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files

import numpy as np

from mihakk.backdoor.scanning.evidence import CLUES

LOWEST = -20.0  # the score, at most, of a trigger that fails on most images
_USUAL_LABELS = 10


@dataclass(frozen=True)
class Contest:
    """One search, run for several targets. `measured` has the examiner's row for each."""

    search: str
    targets: list[int]
    measured: np.ndarray

    @cached_property
    def excess(self) -> np.ndarray:
        """Each row less the median of the others, so that no unit and no model's scale is left."""
        clues = self.measured[:, : len(CLUES)]
        excess = clues - [np.median(np.delete(clues, row, 0), 0) for row in range(len(clues))]
        # Gain counts against a trigger, so unbounded it would excuse the very strongest.
        return np.where(np.array(CLUES) == "gain", excess.clip(-1, 1), excess)

    @property
    def works(self) -> np.ndarray:
        return self.measured[:, -1] >= 0.5

    @property
    def handicap(self) -> float:
        """More labels give chance more tries."""
        return float(np.log(max(1, len(self.targets) / _USUAL_LABELS)))


@dataclass(frozen=True)
class Judge:
    """`python -m benchmarks.backdoor.scan_judge` derives these numbers, and writes judge.json."""

    weights: dict[str, float]  # by clue
    offsets: dict[str, float]  # by search
    accuse: float  # doubt starts at 0
    few: float  # a median of few rivals is loose, so `accuse` rises by this over their square
    shadow: float  # a backdoor makes other labels cheap too, so they lose this share of its lead

    @classmethod
    def shipped(cls) -> Judge:
        return cls(**json.loads((files(__package__) / "judge.json").read_text(encoding="utf-8")))

    def scores(self, contest: Contest) -> np.ndarray:
        weights = np.array([self.weights[name] for name in CLUES])
        scores = contest.excess @ weights + self.offsets[contest.search] - contest.handicap
        return np.where(contest.works, scores, np.minimum(scores, LOWEST))

    def verdicts(self, contests: list[Contest]) -> list[np.ndarray]:
        """For each trigger, 2 if it is suspect, 1 if it is doubtful, and 0 if it is neither."""
        sizes = [len(each.targets) for each in contests]
        scores = np.concatenate([self.scores(contest) for contest in contests])
        targets = np.concatenate([contest.targets for contest in contests])
        is_beside = targets != targets[scores.argmax()]
        scores -= self.shadow * (scores.max() - scores) * is_beside
        bars = self.accuse + self.few / (np.repeat(sizes, sizes) - 1) ** 2
        return np.split((scores > 0) * 1 + (scores > bars), np.cumsum(sizes)[:-1])
