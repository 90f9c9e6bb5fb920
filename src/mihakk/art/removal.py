"""Trigger removal in front of a deployed classifier."""

from typing import Any

import numpy as np
from art.defences.preprocessor import Preprocessor

from mihakk.art.detector import GroundTruthLabelDetector


class TriggerRemoval(Preprocessor):
    """Passes each image through `detector.repair` at prediction time."""

    params = ["detector"]  # noqa: RUF012
    removes_triggers = True

    def __init__(
        self,
        detector: GroundTruthLabelDetector,
        apply_fit: bool = False,
        apply_predict: bool = True,
    ) -> None:
        super().__init__(is_fitted=True, apply_fit=apply_fit, apply_predict=apply_predict)
        self.detector = detector
        detector.calibrate(labelled=False)  # now, rather than during the first live request

    def __call__(self, x: np.ndarray, y: Any = None) -> tuple[np.ndarray, Any]:
        return self.detector.repair(x), y
