"""The paper's evidence (Rah & Cho 2025): is the true label abnormally cheap to reach?"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from mihakk.backdoor.cheapest_repair import cheapest_repair
from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import Images, Model

PAPER_THRESHOLD = 2.0
MOST_LABELS = 12
FEWEST_LABELS = 3  # with two, the index is always 1 or -1

Solver = Callable[[Model, Tensor, Tensor], Tensor]


def l1_table(
    model: Model,
    images: Images,
    rows: Tensor,
    predicted: Tensor,
    truth: Tensor,
    solver: Solver = cheapest_repair,
) -> np.ndarray:
    """(len(rows), classes), in pixels of full range. `predicted` and `truth` are for `rows`.

    The predicted label costs 0, a label never reached costs infinity, and one not tried is NaN.
    """
    places = torch.arange(len(rows))
    tried = torch.zeros(len(rows), model.classes, dtype=torch.bool)
    tried[:, shuffled(model.classes)[:MOST_LABELS]] = True
    tried[places, truth] = True
    tried[places, predicted] = False
    table = torch.full(tried.shape, torch.nan)
    table[places, predicted] = 0
    for pairs in model.batches(tried.nonzero(), "Solving L1 by label"):
        place, labels = pairs.T
        x = images[rows[place]]
        costs = (solver(model, x, labels) - x).abs().sum((1, 2, 3))
        table[place, labels] = costs.nan_to_num(torch.inf)
    return table.numpy()


def anomaly_index(l1: np.ndarray, predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(median - L1 of the true label) / MAD, over every label reached but the predicted one.

    Positive means cheap. As in the paper, the MAD has no 1.4826 factor. It is 0 for a correct
    answer, and NaN with too few labels or a MAD of zero.
    """
    index = np.zeros(len(l1))
    for row in np.flatnonzero(predicted != truth):
        others = np.delete(l1[row], predicted[row])
        others = others[np.isfinite(others)]
        centre = np.median(others) if len(others) >= FEWEST_LABELS else np.nan
        spread = np.nan if np.isnan(centre) else np.median(np.abs(others - centre))
        index[row] = (centre - l1[row, truth[row]]) / spread if spread > 0 else np.nan
    return index
