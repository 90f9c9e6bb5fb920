"""Find one kind of trigger for each of several targets, and see whether any is oddly cheap."""

import math

import numpy as np
from scipy.stats import median_abs_deviation, norm

from mihakk.backdoor.scanning import likeness
from mihakk.backdoor.scanning.clean import Clean
from mihakk.backdoor.scanning.kind import Kind, Solution
from mihakk.backdoor.scanning.result import RecoveredTrigger

_FEW_RIVALS, _FEW_RIVALS_BAR = 3, 1.3  # a median of fewer is loose, so the bars rise


def contest(
    clean: Clean, kind: Kind, targets: list[int], source: int | None = None
) -> list[RecoveredTrigger]:
    found = kind.search(clean, targets, source)
    return [
        _judge(clean, kind, target, found[place], found[:place] + found[place + 1 :])
        for place, target in enumerate(targets)
    ]


def _judge(
    clean: Clean, kind: Kind, target: int, solution: Solution, rivals: list[Solution]
) -> RecoveredTrigger:
    stamped = solution.stamp(clean.held_out(target, solution.source))
    success = float((clean.model.quick.logits(stamped).argmax(1) == target).float().mean())
    savings = np.log([rival.cost / solution.cost for rival in rivals])
    usual_size = float(np.median([rival.size for rival in rivals]))
    thrift = max(float(np.exp(np.median(savings))), kind.size_weight * usual_size / solution.size)
    score = thrift if success >= 0.5 and solution.slight else 0.0
    if score * likeness.MOST ** len(kind.corrections) > kind.doubt:
        score *= math.prod(factor(clean, solution, target) for factor in kind.corrections)
    bar = 1 if len(savings) >= _FEW_RIVALS else _FEW_RIVALS_BAR
    # Among many rivals that differ widely, one will be far cheaper by chance.
    by_chance = norm.isf(0.2 / len(savings)) * median_abs_deviation(savings, scale="normal")
    suspect = score > max(bar * kind.accuse, float(np.exp(by_chance)))
    suspect = suspect and len(rivals) >= kind.fewest_rivals
    doubtful = not suspect and score > bar * kind.doubt
    figures = score, solution.size, usual_size, success
    verdict = target, solution.source, kind.name, suspect, doubtful
    return RecoveredTrigger(*verdict, *figures, solution.stamp, clean.images.pixels)
