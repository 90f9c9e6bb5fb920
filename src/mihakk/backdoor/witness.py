"""A second opinion on what images show, from the clean set alone, which no poison has reached."""

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import Images
from mihakk.backdoor.poison.rows import _outlines as outlines

_SIDE, _MOST_CLEAN = 16, 2000
_SURE = 1.64  # standard errors, for 95%
_FAR = 1 / 3  # of the pixel range: more than any blend that leaves an image recognisable
_SAME = 0.97  # the correlation of near-copies


def thumbnails(images: Images) -> Tensor:
    """Small and grey."""
    parts = torch.arange(len(images)).split(16)
    return torch.cat(
        [functional.adaptive_avg_pool2d(images[p].mean(1, True), _SIDE) for p in parts]
    )


class Witness:
    """A linear model of outlines. It is weak on one image, and good enough on a group."""

    def __init__(self, images: Images, labels: np.ndarray, classes: int) -> None:
        self.classes, rows = classes, shuffled(len(labels))[:_MOST_CLEAN]
        self._clean, self._labels = thumbnails(images)[rows], labels[rows.numpy()]
        x, y = outlines(self._clean).numpy(), self._labels[:, None] == np.arange(classes)
        self._fitted = Ridge().fit(x, y)
        self._held_out = cross_val_predict(Ridge(), x, y, cv=KFold(min(5, len(x))))
        self._usual = self._ranks(self._held_out, self._labels).mean()

    def vouches(self, small: Tensor, answers: np.ndarray) -> bool:
        """The images look like these answers, as honest ones do and triggered ones do not."""
        by_chance = 0.5 + _SURE / (12 * len(small)) ** 0.5
        return bool(self._likeness(small, answers).mean() > max(by_chance, (0.5 + self._usual) / 2))

    def sides_with(self, small: Tensor, labels: np.ndarray, answers: np.ndarray) -> bool:
        """The images look more like their labels, so it is the model's answers that are wrong."""
        lead = self._likeness(small, labels) - self._likeness(small, answers)
        return bool(lead.mean() > _SURE / (6 * len(small)) ** 0.5)

    def finds_strange(self, small: Tensor) -> np.ndarray:
        """A trigger leaves most of an image near to some clean one. Inverting a digit does not."""
        apart = [(self._clean - image).abs().flatten(1).median(1).values.min() for image in small]
        return np.array(apart) > _FAR

    def _likeness(self, small: Tensor, labels: np.ndarray) -> np.ndarray:
        return self._ranks(self._fitted.predict(outlines(small).numpy()), labels)

    def _ranks(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The share of other labels' images that look less like each label: a half by chance."""
        own, others = scores[np.arange(len(labels)), labels], self._labels[:, None] != labels
        return ((self._held_out[:, labels] < own) & others).sum(0) / others.sum(0)


def repeats(small: Tensor) -> np.ndarray:
    """Which images are near-copies of an earlier one, though moved a little, dimmed or noisy."""

    def unit(x: Tensor) -> Tensor:
        return functional.normalize(x - x.mean(1, keepdim=True))

    padded = functional.pad(small, [1] * 4, mode="replicate")
    fine = functional.interpolate(padded, scale_factor=2, mode="bilinear")
    moved = unit(functional.unfold(functional.pad(fine, [0, -1, 0, -1]), _SIDE, dilation=2))
    still = moved[:, :, moved.shape[2] // 2]
    likeness = [(still[:n] @ moved[n]).amax(1).gt(_SAME).any() for n in range(len(small))]
    return np.array(likeness, bool) | (small.flatten(1).std(1) < 1e-3).numpy()
