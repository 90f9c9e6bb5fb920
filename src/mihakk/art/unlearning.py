"""Removing a backdoor from the model itself, as an ART transformer defence."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from art.defences.transformer import Transformer
from torch import Tensor

from mihakk.art.bridge import model_of, pixels_of, require_gradients, trainable_copy
from mihakk.backdoor.calibration import Calibration
from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import Model, with_autograd
from mihakk.backdoor.pixels import ImageArray, checked_labels
from mihakk.backdoor.scanning import scan
from mihakk.backdoor.scanning.clean import Clean
from mihakk.backdoor.scanning.result import RecoveredTrigger, ScanResult
from mihakk.backdoor.stamp import Stamp
from mihakk.backdoor.trigger_guesses import slight_stamps, stamps_from_images, stamps_from_scan
from mihakk.backdoor.unlearning import UnlearningCheck, checked, unlearn
from mihakk.errors import InputError

_MOST_FLAGGED, _MOST_KEPT_BACK = 256, 128


class UnlearningWarning(UserWarning):
    """The copy failed its check, or could not be checked."""


class BackdoorUnlearning(Transformer):
    """Returns a copy of a classifier that no longer obeys its trigger.

    :param flagged: A few images that carry the trigger; ten or more work best.
    :param triggers: A `ScanResult`, or some of its triggers. With neither, the model is scanned.
    :param steps: Training steps, of 64 images each.

    After a call, `check` says how the copy did on images that were kept back.
    """

    params = ["flagged", "triggers", "steps", "verbose"]  # noqa: RUF012

    def __init__(
        self,
        classifier: Any,
        *,
        flagged: np.ndarray | None = None,
        triggers: ScanResult | Sequence[RecoveredTrigger] | None = None,
        steps: int = 400,
        verbose: bool = False,
    ) -> None:
        super().__init__(classifier)
        self.flagged, self.triggers, self.steps, self.verbose = flagged, triggers, steps, verbose
        self.check: UnlearningCheck | None = None
        self._is_fitted = True
        self._check_params()

    @with_autograd
    def __call__(
        self, x: np.ndarray, transformed_classifier: Any = None, *, y: np.ndarray | None = None
    ) -> Any:
        """`x` is clean training data, about 5% of it. `y` only serves to check that it suits.

        The copy starts from `transformed_classifier` if one is given. Neither is changed.
        """
        if isinstance(transformed_classifier, np.ndarray):  # called as defence(x, y)
            transformed_classifier, y = None, transformed_classifier
        start = transformed_classifier or self.classifier
        require_gradients(start)
        images = pixels_of(self.classifier, x).checked(x)
        original = model_of(self.classifier, images.pixels, self.verbose)
        labels = (
            original.predict(images)
            if y is None
            else checked_labels(y, len(images), original.classes)
        )
        hosts = Calibration.start(original, images, labels).hosts
        order = shuffled(len(images))
        unseen, rows = order.tensor_split([max(1, min(_MOST_KEPT_BACK, len(order) // 10))])
        clean, kept_clean = ImageArray(images.array[rows.numpy()], images.pixels), images[unseen]

        flagged = kept = kept_clean[:0]
        if self.flagged is not None:
            given = images.pixels.checked(self.flagged, "flagged")
            flagged = given[shuffled(len(given))[:_MOST_FLAGGED]]
            kept, flagged = flagged.tensor_split([int(0.3 * len(flagged))])
        stamps = stamps_from_images(original, hosts, flagged)
        if len(flagged):
            target = int(original.predict(flagged).mode().values)
            stamps += slight_stamps(Clean(original, images, rows, labels[rows]), target)
        for trigger in self._triggers(original, images, labels):
            stamps += _stamps_like(trigger, original, clean, labels[rows])
            stamped = trigger.stamp(kept_clean[labels[unseen] != trigger.target])
            kept = torch.cat([kept, stamped[original.predict(stamped) == trigger.target]])
        if not stamps:
            raise InputError(
                "There is no trigger to unlearn: the scan found none. Give images that carry "
                "one, as flagged=."
            )

        student, finished = trainable_copy(start, images.pixels, verbose=False)
        unlearn(original, student, clean, flagged, stamps, self.steps)
        self.check = checked(original, student.model, kept_clean, kept)
        if self.check.outcome != "passed":
            warnings.warn(_complaint(self.check), UnlearningWarning, stacklevel=3)
        return finished()

    def fit(self, x: np.ndarray, y: np.ndarray | None = None, **kwargs: Any) -> None:
        """There is nothing to fit: calling the defence does all the work."""

    def _triggers(self, model: Model, x: ImageArray, y: Tensor) -> Sequence[RecoveredTrigger]:
        triggers = self.triggers
        if triggers is None and self.flagged is None:
            triggers = scan(model, x, y, None)
        if isinstance(triggers, ScanResult):
            return triggers.triggers or triggers.doubtful_triggers
        return triggers or ()

    def _check_params(self) -> None:
        require_gradients(self.classifier)
        if not isinstance(self.steps, int) or self.steps < 20:
            raise InputError(f"steps is {self.steps!r}; give a whole number, 20 or more.")


def _stamps_like(trigger: RecoveredTrigger, model: Model, x: ImageArray, y: Tensor) -> list[Stamp]:
    victims = y != trigger.target if trigger.source is None else y == trigger.source
    if not victims.any():
        raise InputError(f"The clean images lack the trigger's source, {trigger.source}.")
    return stamps_from_scan(model, x[victims.nonzero()[:128, 0]], trigger.target, trigger.stamp)


def _complaint(check: UnlearningCheck) -> str:
    if not check.kept_back:
        return "Unlearning could not be checked: give four flagged images or more."
    return (
        f"Unlearning {'failed' if check.outcome == 'failed' else 'may have failed'}. "
        f"The trigger's success is {check.attack_success:.0%} on "
        f"{check.kept_back} images that were kept back, and {check.answers_changed:.0%} of sure "
        "answers on clean images changed. Do not ship this copy. Give more flagged and clean "
        "images, or more steps, and leave out flagged images that bear no trigger."
    )
