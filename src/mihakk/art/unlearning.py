"""Removing a backdoor from the model itself, as an ART transformer defence."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from art.defences.transformer import Transformer
from torch import Tensor

from mihakk.art.bridge import model_of, pixels_of, require_gradients, trainable_copy
from mihakk.backdoor.model import Images, Model, with_autograd
from mihakk.backdoor.pixels import ImageArray, checked_labels
from mihakk.backdoor.scanning import scan
from mihakk.backdoor.scanning.result import RecoveredTrigger, ScanResult
from mihakk.backdoor.unlearning import UnlearningCheck, checked
from mihakk.backdoor.unlearning_plan import STEPS, Found, Plan
from mihakk.errors import InputError

_MOST_KEPT_BACK = 128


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
        steps: int = STEPS,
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
        flagged: Images = images[:0]
        if self.flagged is not None:
            flagged = images.pixels.checked(self.flagged, "flagged")
        found = [
            Found(t.target, t.source, t.stamp) for t in self._triggers(original, images, labels)
        ]
        kept_back = max(1, min(_MOST_KEPT_BACK, len(images) // 10))
        plan = Plan(original, images, labels, flagged, found, kept_back)
        student, finished = trainable_copy(start, images.pixels, verbose=False)
        plan.train(student, self.steps)
        unseen = images[plan.unseen_rows], plan.unseen_triggered()
        self.check = checked(original, student.model, *unseen)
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
