"""Removing a backdoor from the model itself, as an ART transformer defence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from art.defences.transformer import Transformer
from art.estimators.classification import PyTorchClassifier

from mihakk.art.bridge import model_around, model_of, pixels_of, require_gradients
from mihakk.art.pytorch import pytorch_copy
from mihakk.backdoor.calibration import Calibration
from mihakk.backdoor.model import Model, with_autograd
from mihakk.backdoor.pixels import ImageArray, checked_labels
from mihakk.backdoor.scanning import scan
from mihakk.backdoor.scanning.result import RecoveredTrigger, ScanResult
from mihakk.backdoor.stamp import Stamp
from mihakk.backdoor.unlearning import stamps_from_images, stamps_from_scan, unlearn
from mihakk.errors import InputError


class BackdoorUnlearning(Transformer):
    """Returns a copy of a classifier that no longer obeys its trigger.

    :param flagged: A few images that carry the trigger; ten or more work best.
    :param triggers: A `ScanResult`, or some of its triggers. With neither, the model is scanned.
    :param steps: Training steps, of 128 images each.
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
        stamps = self._stamps(original, images, y)
        if isinstance(start, PyTorchClassifier):
            fixed = pytorch_copy(start)
            weights = [p for p in fixed.model.parameters() if p.is_floating_point()]
            frozen = [weight for weight in weights if not weight.requires_grad]
            for weight in frozen:
                weight.requires_grad_(True)
            unlearn(original, model_of(fixed, images.pixels), weights, images, stamps, self.steps)
            for weight in frozen:
                weight.requires_grad_(False)
        else:
            from mihakk.art.tensorflow import TrainableNetwork, tensorflow_copy

            fixed = tensorflow_copy(start)
            network = TrainableNetwork(fixed)
            student = model_around(network, fixed, images.pixels, verbose=False)
            unlearn(original, student, network.parameters, images, stamps, self.steps)
            network.store()
        return fixed

    def fit(self, x: np.ndarray, y: np.ndarray | None = None, **kwargs: Any) -> None:
        """There is nothing to fit: calling the defence does all the work."""

    def _stamps(self, model: Model, images: ImageArray, y: np.ndarray | None) -> list[Stamp]:
        labels = (
            model.predict(images) if y is None else checked_labels(y, len(images), model.classes)
        )
        hosts = Calibration.start(model, images, labels).hosts
        triggers, stamps = self.triggers, []
        if self.flagged is not None:
            flagged = images.pixels.checked(self.flagged, "flagged")[:256]
            targets = model.logits(flagged).argmax(1)
            for target in targets.bincount().argsort(descending=True)[:10]:
                if (targets == target).any():
                    stamps += stamps_from_images(model, hosts, flagged[targets == target])
        elif triggers is None:
            triggers = scan(model, images, labels, None)
        if isinstance(triggers, ScanResult):
            triggers = triggers.triggers or triggers.doubtful_triggers
        for trigger in triggers or ():
            victims = (
                labels != trigger.target if trigger.source is None else labels == trigger.source
            )
            if not victims.any():
                raise InputError(f"The clean images lack the trigger's source, {trigger.source}.")
            pool = images[victims.nonzero()[:128, 0]]
            stamps += stamps_from_scan(model, pool, trigger.target, trigger.stamp)
        if not stamps:
            raise InputError(
                "There is no trigger to unlearn: the scan found none. Give images that carry "
                "one, as flagged=."
            )
        return stamps

    def _check_params(self) -> None:
        require_gradients(self.classifier)
        if not isinstance(self.steps, int) or self.steps < 20:
            raise InputError(f"steps is {self.steps!r}; give a whole number, 20 or more.")
