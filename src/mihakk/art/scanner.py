"""Neural Cleanse for any ART classifier with gradients."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mihakk.art.bridge import model_of, pixels_of, require_gradients
from mihakk.backdoor.model import with_autograd
from mihakk.backdoor.pixels import checked_labels
from mihakk.backdoor.scanning import scan
from mihakk.backdoor.scanning.result import ScanResult
from mihakk.errors import InputError


class NeuralCleanseScanner:
    """Searches a model for backdoors from clean images alone."""

    def __init__(self, classifier: Any, *, verbose: bool = False) -> None:
        require_gradients(classifier)
        self.classifier, self.verbose = classifier, verbose

    @with_autograd
    def scan(self, x: np.ndarray, y: np.ndarray, labels: Iterable[int] | None = None) -> ScanResult:
        """Try every label as a target, or only `labels` and some others to compare them with.

        Backdoors that work on one source class are searched for too, if the model has up to ten
        classes or `labels` is given.
        """
        classes = self.classifier.nb_classes
        images = pixels_of(self.classifier, x).checked(x)
        truth = checked_labels(y, len(images), classes)
        if labels is not None:
            labels = list(dict.fromkeys(labels))
            if not labels or not set(labels) <= set(range(classes)):
                raise InputError(f"The labels to search are {labels}; use 0 to {classes - 1}.")
            labels = [int(label) for label in labels]
        return scan(model_of(self.classifier, images.pixels, self.verbose), images, truth, labels)
