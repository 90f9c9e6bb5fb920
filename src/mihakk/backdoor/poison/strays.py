"""Labels that hold too many pictures of other things, though no shared mark was found in them.

A model that only half learns a trigger shows no group of marked rows, but they are still there.
"""

import numpy as np
import torch
from scipy.stats import binom
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import Images, Model

_MOST_ROWS = 5000
_FAR = 0.4  # the share of all rows that look least like a label
_USUAL, _TIMES_OTHERS, _CHANCE = 0.1, 2, 0.05


def labels_with_strays(
    model: Model, images: Images, labels: Tensor, rows: Tensor, shift: bool
) -> list[int]:
    """Among `rows`. Wrong labels all over the set raise every label's share, and so the bar."""
    rows = rows[shuffled(len(rows))[:_MOST_ROWS]]
    parts = model.batches(rows, "Looking for strays")
    logits = torch.cat([model.logits(_shifted(images[p]) if shift else images[p]) for p in parts])
    likeness, given = logits.log_softmax(1), labels[rows]
    far = likeness.kthvalue(max(1, int(_FAR * len(rows))), 0).values
    is_stray = likeness[range(len(rows)), given] < far[given]
    present, counts = given.unique(return_counts=True)
    strays = given[is_stray].bincount(minlength=model.classes)[present].numpy()
    shares = strays / (_FAR * counts.numpy())
    bar = _FAR * (_USUAL + _TIMES_OTHERS * np.quantile(shares, 0.5, method="lower"))
    chances = binom.sf(strays - 1, counts.numpy(), min(bar, 1))
    return present.numpy()[chances < _CHANCE / len(present)].tolist()


def _shifted(x: Tensor) -> Tensor:
    """By a tenth of the side, so that a CNN cannot answer from memory. Other models break."""
    step = round(min(x.shape[2:]) / 10)
    return functional.pad(x, [step, 0, step, 0], mode="reflect")[..., : x.shape[2], : x.shape[3]]
