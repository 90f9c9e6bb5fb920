"""Find one kind of trigger for each of several targets, and see whether any is oddly cheap."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import median_abs_deviation, norm
from torch import Tensor

from mihakk.backdoor.model import Model, margin
from mihakk.backdoor.pixels import ImageArray
from mihakk.backdoor.scanning import likeness
from mihakk.backdoor.scanning.problems import Kind, Problems, Solution
from mihakk.backdoor.scanning.result import RecoveredTrigger

_POOL, _HELD_OUT = 128, 32
_FEW_RIVALS, _FEW_RIVALS_BAR = 3, 1.3  # a median of fewer is loose, so the bars rise


@dataclass(frozen=True)
class Contest:
    model: Model
    images: ImageArray
    rows: Tensor  # of images that the model gets right, shuffled
    labels: Tensor  # of those rows
    kind: Kind
    source: int | None

    def run(self, targets: list[int]) -> list[RecoveredTrigger]:
        solved = self._solve(targets)
        solutions = [solution for solution, _ in solved]
        return [
            self._judge(target, *solved[place], solutions[:place] + solutions[place + 1 :])
            for place, target in enumerate(targets)
        ]

    def _victims(self, target: int) -> Tensor:
        """Rows to search on and then rows to test on, each repeated up to a fixed length."""
        rows = self.rows[
            self.labels != target if self.source is None else self.labels == self.source
        ]
        held = min(_HELD_OUT, max(1, len(rows) // 4))
        parts = (rows[held:], _POOL), (rows[:held], _HELD_OUT)
        return torch.cat([part[torch.arange(length) % len(part)] for part, length in parts])

    def _solve(self, targets: list[int]) -> list[tuple[Solution, float]]:
        """Each target's trigger, with its success on images held out."""
        model, solved = self.model, []
        per_step = 8 if self.source is None else 4
        task = f"Reversing triggers ({self.kind.name})"
        for wanted in model.batches(torch.tensor(targets), task, per_step):
            rows = torch.stack([self._victims(int(target)) for target in wanted])
            x = self.images[rows.flatten()].unflatten(0, rows.shape)
            distinct, places = rows[:, :_HELD_OUT].unique(return_inverse=True)
            logits = model.logits(self.images[distinct])[places.flatten()]
            leads = margin(logits, wanted.repeat_interleave(_HELD_OUT)).view(len(wanted), -1)
            gaps = (-leads).mean(1).clamp(min=1e-6)
            solutions = self.kind.search(Problems(model, x[:, :_POOL], wanted, gaps, per_step))
            for solution, held, target in zip(solutions, x[:, _POOL:], wanted, strict=True):
                obeyed = model.logits(solution.stamp(held)).argmax(1) == target
                solved.append((solution, float(obeyed.float().mean())))
        return solved

    def _judge(
        self, target: int, solution: Solution, success: float, rivals: list[Solution]
    ) -> RecoveredTrigger:
        kind, savings = self.kind, np.log([rival.cost / solution.cost for rival in rivals])
        usual_size = float(np.median([rival.size for rival in rivals]))
        thrift = float(np.exp(np.median(savings)))
        thrift = max(thrift, kind.size_weight * usual_size / solution.size)
        score = thrift if success >= 0.5 and solution.slight else 0.0
        if solution.stamp.mask.any() and score * likeness.MOST > kind.doubt:
            score *= self._likeness(solution, target)
        bar = 1 if len(savings) >= _FEW_RIVALS else _FEW_RIVALS_BAR
        # Among many rivals that differ widely, one will be far cheaper by chance.
        by_chance = norm.isf(0.2 / len(savings)) * median_abs_deviation(savings, scale="normal")
        suspect = score > max(bar * kind.accuse, float(np.exp(by_chance)))
        doubtful = not suspect and score > bar * kind.doubt
        figures = score, solution.size, usual_size, success
        verdict = target, self.source, kind.name, suspect, doubtful
        return RecoveredTrigger(*verdict, *figures, solution.stamp, self.images.pixels)

    def _likeness(self, solution: Solution, target: int) -> float:
        victims = self.images[self._victims(target)[_POOL:]]
        own = self.images[self.rows[self.labels == target][:_HELD_OUT]]
        assorted = self.images[self.rows[self.labels != target][: 2 * _HELD_OUT]]
        case = self.model, solution.stamp, target
        return likeness.foreignness(*case, victims, own) * likeness.exclusiveness(*case, assorted)
