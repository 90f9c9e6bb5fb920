"""Whether a model has learned a training set. If not, it obeys none of the set's triggers.

Training calibrates a model on its own rows, noisy labels and all: it gives a row's label under 1%
about as often as its own probabilities say. Poison that it never saw breaks that.
"""

import torch
from scipy.stats import poisson
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.model import Images
from mihakk.backdoor.poison.groups import FEWEST_ROWS

_UNLIKELY = (0.01, 0.05)
_SLACK, _CHANCE = 4, 0.001
_LEAST_SHARE = 0.001  # a large set has that many hard rows of its own


def sign_of_not_learning(images: Images, labels: Tensor, rows: Tensor, logits: Tensor) -> str:
    """Empty if there is none. `logits` are the model's for a sample of `rows`."""
    given, classes = labels[rows], logits.shape[1]
    # Label smoothing leaves a model less sure than it could be, which would hide the poison.
    scale = min((1, 1.5, 2, 3), key=lambda s: float(functional.cross_entropy(s * logits, given)))
    chances = (scale * logits).softmax(1)
    for level in _UNLIKELY:
        is_unlikely = chances < level
        ruled_out = rows[is_unlikely[range(len(rows)), given]]
        # Copies of one hard row, as oversampling makes, count once.
        distinct = {hash(images[row[None]].numpy().tobytes()): int(row) for row in ruled_out}
        seen = labels[list(distinct.values())].bincount(minlength=classes)
        expected = (chances * is_unlikely).sum(0)
        is_too_many = poisson.sf(seen - 1, _SLACK * expected) < _CHANCE / classes
        excess = (
            seen
            * (seen >= max(FEWEST_ROWS, _LEAST_SHARE * len(rows)))
            * torch.from_numpy(is_too_many)
        )
        if excess.any():
            return (
                "the model has not learned this set, so it cannot show its poison. It all but "
                f"rules out the labels of {int(excess.sum()):,} rows, most often label "
                f"{int(excess.argmax())}."
            )
    return ""
