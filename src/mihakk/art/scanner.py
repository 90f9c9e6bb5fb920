"""Neural Cleanse for any ART classifier with gradients."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mihakk.art.bridge import model_of, pixels_of, require_gradients
from mihakk.backdoor.model import with_autograd
from mihakk.backdoor.pixels import checked_labels
from mihakk.backdoor.scanning import scan
from mihakk.backdoor.scanning.result import ScanResult
from mihakk.backdoor.scanning.scope import Scope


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
        model = model_of(self.classifier, images.pixels, self.verbose)
        wanted = None if labels is None else list(dict.fromkeys(labels))
        scope = Scope.whole(model, wanted)
        return scan(model, images, truth, wanted and list(map(int, wanted)), scope)
