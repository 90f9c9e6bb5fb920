"""A second opinion on what images show, from the clean set alone, which no poison has reached."""

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import Images
from mihakk.backdoor.outlines import outlines

_SIDE, _MOST_CLEAN = 32, 2000
_SURE = 1.64  # standard errors, for 95%
_FAR = 1 / 3  # of the pixel range: more than any blend that leaves an image recognisable
_SAME = 0.6  # of an image's standard deviation
_FLAT = 0.05  # the least deviation counted, or noise would tell dark copies apart


def thumbnails(images: Images) -> np.ndarray:
    """Small and grey, in bytes, since one is kept of every suspect."""
    size = min(images[:1].shape[2], _SIDE), min(images[:1].shape[3], _SIDE)
    parts = torch.arange(len(images)).split(16)
    grey = [functional.adaptive_avg_pool2d(images[part].mean(1, True), size) for part in parts]
    return (255 * torch.cat(grey).clamp(0, 1)).round().byte().numpy()


class Witness:
    """A linear model of outlines. It is weak on one image, and good enough on a group."""

    def __init__(self, images: Images, labels: np.ndarray, classes: int) -> None:
        self.classes, rows = classes, shuffled(len(labels))[:_MOST_CLEAN]
        self._clean, self._labels = _unit(thumbnails(images))[rows], labels[rows.numpy()]
        x, y = outlines(self._clean).numpy(), self._labels[:, None] == np.arange(classes)
        self.shares = (y.sum(0) + 1) / (len(y) + classes)
        self._fitted = Ridge().fit(x, y)
        self._held_out = cross_val_predict(Ridge(), x, y, cv=KFold(min(5, len(x))))
        self._usual = self._ranks(self._held_out, self._labels).mean()

    def vouches(self, small: np.ndarray, answers: np.ndarray) -> bool:
        """The images look like these answers, as honest ones do and triggered ones do not."""
        by_chance = 0.5 + _SURE / (12 * len(small)) ** 0.5
        return bool(self._likeness(small, answers).mean() > max(by_chance, (0.5 + self._usual) / 2))

    def sides_with(self, small: np.ndarray, labels: np.ndarray, answers: np.ndarray) -> bool:
        """The images look more like their labels, so it is the model's answers that are wrong."""
        lead = self._likeness(small, labels) - self._likeness(small, answers)
        return bool(lead.mean() > _SURE / (6 * len(small)) ** 0.5)

    def finds_strange(self, small: np.ndarray) -> np.ndarray:
        """A trigger leaves most of an image near to some clean one. Inverting a digit does not."""
        clean, some = (x[..., ::2, ::2].flatten(1) for x in (self._clean, _unit(small)))
        apart = [(clean - image).abs().median(1).values.min() for image in some]
        return np.array(apart) > _FAR

    def _likeness(self, small: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self._ranks(self._fitted.predict(outlines(_unit(small)).numpy()), labels)

    def _ranks(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The share of other labels' images that look less like each label: a half by chance."""
        own, others = scores[np.arange(len(labels)), labels], self._labels[:, None] != labels
        return ((self._held_out[:, labels] < own) & others).sum(0) / others.sum(0)


def repeats(small: np.ndarray) -> np.ndarray:
    """Which images are near-copies of an earlier one, though moved a little, dimmed or noisy.

    Copies differ much nowhere. An average would take images that share a large patch for copies.
    """
    smooth = functional.avg_pool2d(_unit(small), min(3, *small.shape[2:]), 1)
    window = tuple(side - 2 * ((side + 2) // 12) for side in smooth.shape[2:])

    def standard(x: Tensor) -> Tensor:
        return (x - x.mean(1, True)) / x.std(1, keepdim=True).clamp(min=_FLAT)

    still, found = torch.zeros(len(small), window[0] * window[1]), np.zeros(len(small), bool)
    for row, image in enumerate(smooth):
        moved = standard(functional.unfold(image, window).T)
        if row:
            nearest, move = divmod(int((still[:row] @ moved.T).argmax()), len(moved))
            found[row] = (still[nearest] - moved[move]).abs().max() < _SAME
        still[row] = moved[len(moved) // 2]
    return found


def _unit(small: np.ndarray) -> Tensor:
    return torch.from_numpy(small) / 255
