"""Refuse to judge a model that is not working on the images given, and say why."""

import numpy as np
from sklearn.metrics import cohen_kappa_score
from sklearn.metrics.cluster import contingency_matrix
from torch import Tensor

from mihakk.backdoor.model import Images, Model
from mihakk.errors import InputError


def checked_answers(model: Model, images: Images, labels: Tensor) -> Tensor:
    predicted = model.predict(images)
    _require_better_than_chance(labels, predicted)
    _require_working_gradients(model, images[:4], labels[:4])
    return predicted


def _require_working_gradients(model: Model, x: Tensor, labels: Tensor) -> None:
    """Rounding inside a model makes every search fail, which would pass for a clean result."""
    if not model.gradient(x, labels)[1].any():
        raise InputError("The model gives no gradients: they are zero on clean images.")


def _require_better_than_chance(labels: Tensor, predicted: Tensor) -> None:
    truth, answers = labels.numpy(), predicted.numpy()
    if len(np.unique(truth)) < 2:
        raise InputError("The clean images all have one label. At least two labels are needed.")
    if cohen_kappa_score(truth, answers) >= 0.2:
        return
    table = contingency_matrix(truth, answers)
    consistent = min(table.max(0).sum(), table.max(1).sum()) / len(truth)
    if consistent > 0.6 and table.sum(0).max() < 0.8 * len(truth):
        cause = (
            "Its answers do tell the classes apart, so the likely cause is the label order: "
            "number the labels as the model does."
        )
    else:
        cause = (
            "The likely cause is the input range (0-1, 0-255 or standardised); "
            "failing that, the channel order or the label order."
        )
    raise InputError(
        f"The model gets {(truth == answers).mean():.0%} of the {len(truth)} clean images right, "
        f"which is near chance, so no verdict on it would mean anything. {cause}"
    )
