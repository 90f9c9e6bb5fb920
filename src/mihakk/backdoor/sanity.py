"""Refuse to judge a model that is not working on the images given, and say why."""

import numpy as np
from torch import Tensor

from mihakk.backdoor.model import Images, Model
from mihakk.errors import InputError
from mihakk.runs.checks import beats_a_constant, labels_fit


def checked_answers(model: Model, images: Images, labels: Tensor) -> Tensor:
    predicted = model.predict(images)
    _require_better_than_chance(labels, predicted)
    if model.has_gradients:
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
    if (skill := beats_a_constant(truth, answers)).holds:
        return
    cause = "the input range (0-1, 0-255 or standardised); failing that, the channel order"
    if not labels_fit(truth, answers).holds:
        cause = "the label order: number the labels as the model does"
    raise InputError(f"{skill.detail} It is near chance, and the likely cause is {cause}.")
