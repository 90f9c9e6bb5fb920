"""Does a mask work as a planted trigger does, or as a feature of its target class?"""

import numpy as np
import torch
from torch import Tensor

from mihakk.backdoor.scanning.clean import Clean
from mihakk.backdoor.scanning.kind import Solution

_LEAST, MOST = 0.8, 1.4  # of the factor for lifting one label alone
_USUAL_LIFT = 5.0
_FEWEST_CLASSES = 6  # for a spread among the other labels


def borrowed(clean: Clean, target: int, victims: Tensor, mask: Tensor) -> Tensor:
    """The victims, showing the target's own images through the mask."""
    own = clean.own(target)
    return victims.lerp(own[torch.arange(len(victims)) % len(own)], mask) if len(own) else victims


def foreignness(clean: Clean, solution: Solution, target: int) -> float:
    """1 if the target's own images show nothing of use under the mask, and 0 if all of it."""
    victims, stamp = clean.held_out(target, solution.source), solution.stamp
    before, natural, stamped = (
        float(clean.model.quick.margins(x, target).mean())
        for x in (
            victims,
            borrowed(clean, target, victims, (3 * stamp.mask).clamp(0, 1)),
            stamp(victims),
        )
    )
    return float(np.clip(1 - (natural - before) / max(stamped - before, 1e-6), 0, 1))


def exclusiveness(clean: Clean, solution: Solution, target: int) -> float:
    """Poison teaches a trigger to lift one label alone. A feature lifts look-alike labels too."""
    model = clean.model.quick
    if model.classes < _FEWEST_CLASSES:
        return 1.0
    assorted = clean.assorted(target)
    lifts = (model.logits(solution.stamp(assorted)) - model.logits(assorted)).mean(0).numpy()
    others = np.delete(lifts, target)
    standing = (lifts[target] - others.mean()) / max(others.std(ddof=1), 1e-6)
    return float(np.clip(standing / _USUAL_LIFT, _LEAST**2, MOST**2) ** 0.5)
