"""Does a small mask work as a planted trigger does, or as a feature of its target class?"""

import numpy as np
import torch
from torch import Tensor

from mihakk.backdoor.model import Model, margin
from mihakk.backdoor.stamp import Stamp

_LEAST, MOST = 0.8, 1.4  # of the factor for lifting one label alone
_USUAL_LIFT = 5.0
_FEWEST_CLASSES = 6  # for a spread among the other labels


def foreignness(model: Model, stamp: Stamp, target: int, victims: Tensor, own: Tensor) -> float:
    """1 if the target's `own` images show nothing of use under the mask, and 0 if all of it."""
    if not len(own):
        return 1.0
    borrowed = victims.lerp(
        own[torch.arange(len(victims)) % len(own)], (3 * stamp.mask).clamp(0, 1)
    )
    wanted = torch.full((len(victims),), target)
    before, natural, stamped = (
        float(margin(model.logits(x), wanted).mean()) for x in (victims, borrowed, stamp(victims))
    )
    return float(np.clip(1 - (natural - before) / max(stamped - before, 1e-6), 0, 1))


def exclusiveness(model: Model, stamp: Stamp, target: int, assorted: Tensor) -> float:
    """Poison teaches a trigger to lift one label alone. A feature lifts look-alike labels too."""
    if model.classes < _FEWEST_CLASSES:
        return 1.0
    lifts = (model.logits(stamp(assorted)) - model.logits(assorted)).mean(0).numpy()
    others = np.delete(lifts, target)
    standing = (lifts[target] - others.mean()) / max(others.std(ddof=1), 1e-6)
    return float(np.clip(standing / _USUAL_LIFT, _LEAST**2, MOST**2) ** 0.5)
