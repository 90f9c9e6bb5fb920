"""Trigger removal in front of a deployed classifier."""

from typing import Any

import numpy as np
import torch
from art.defences.preprocessor.preprocessor import PreprocessorPyTorch, PreprocessorTensorFlowV2

from mihakk.art.detector import GroundTruthLabelDetector


class TriggerRemoval(PreprocessorPyTorch, PreprocessorTensorFlowV2):
    """Passes each image through `detector.repair` at prediction time.

    ART chains defences only if all are of its estimator's framework, so this is of both.
    Attacks see its gradient as the identity.
    """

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

    def forward(self, x: Any, y: Any = None) -> tuple[Any, Any]:
        is_torch = isinstance(x, torch.Tensor)
        images = x.detach().cpu().numpy() if is_torch else x.numpy()
        change = self.detector.repair(images) - images
        return x + (x.new_tensor(change) if is_torch else change), y

    def estimate_gradient(self, x: np.ndarray, grad: np.ndarray) -> np.ndarray:
        return grad
