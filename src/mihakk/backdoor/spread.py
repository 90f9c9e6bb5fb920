"""How far an image's features lie from those of clean images with the same answer."""

import torch
from torch import Tensor
from torch.nn import functional


class Spread:
    """A Gaussian for each class at one layer, all with one shrunken covariance."""

    def __init__(self, values: Tensor, labels: Tensor, classes: int) -> None:
        members = functional.one_hot(labels, classes).T.float()
        # A class that the clean set lacks gets the mean of all.
        self._means = (members @ values + 0.1 * values.mean(0)) / (members.sum(1, True) + 0.1)
        self._scale = values.std(0) + 0.05 * values.std(0).mean() + 1e-12
        rest = (values - self._means[labels]) / self._scale
        _, lengths, self._axes = torch.linalg.svd(rest, full_matrices=False)
        shrinkage = min(0.5, 0.01 + 0.1 * values.shape[1] / len(values))
        floor = shrinkage * rest.square().sum(0).mean() + 1e-12
        self._explained = 1 - (floor / (floor + lengths.square())).sqrt()

    def distance(self, values: Tensor, labels: Tensor) -> Tensor:
        """Mahalanobis, up to a factor."""
        rest = (values - self._means[labels]) / self._scale
        whitened = rest - (rest @ self._axes.T * self._explained) @ self._axes
        return whitened.norm(dim=1).clamp(min=1e-6)
