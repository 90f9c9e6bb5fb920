"""Verdicts on a set of images, with their evidence."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mihakk.backdoor import anomaly
from mihakk.backdoor.calibration import INPUTS, MISTAKES, Calibration
from mihakk.backdoor.cheapest_repair import cheapest_repair
from mihakk.backdoor.location import locate
from mihakk.backdoor.model import Images, Model, with_autograd
from mihakk.errors import InputError


@dataclass(eq=False)
class Findings:
    """One entry an image. The L1 evidence is solved on first use, from the images as they are then.

    An image that the model gets right has score 0 and p-value 1. The paper's rule has no p-value,
    and its score is the anomaly index.
    """

    flagged: np.ndarray
    score: np.ndarray
    p_value: np.ndarray
    predicted: np.ndarray
    true_label: np.ndarray  # as given, or else our guess at what a trigger would be hiding
    signals: dict[str, np.ndarray]  # each one's rarity on clean data, as -log(share)
    _model: Model = field(repr=False)
    images: Images = field(repr=False)  # as the algorithms see them: channels first, in 0-1
    _calibration: Calibration | None = field(default=None, repr=False)
    _solved: dict[int, np.ndarray] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.flagged)

    @property
    def has_gradients(self) -> bool:
        """The L1 table and the location need them."""
        return self._model.has_gradients

    def of_others(self, images: Images, predicted: np.ndarray, truth: np.ndarray) -> Findings:
        """For the L1 table and the location of images that were judged in another batch."""
        unknown = np.full(len(images), np.nan)
        verdicts = unknown, unknown, unknown, predicted, truth
        return Findings(*verdicts, {}, self._model, images, self._calibration)

    @cached_property
    def l1(self) -> np.ndarray:
        """(n, classes): the least change that gives each label, in pixels of full range."""
        return self.l1_of(np.arange(len(self)))

    @cached_property
    def anomaly_index(self) -> np.ndarray:
        index = np.zeros(len(self))
        wrong = np.flatnonzero(self.predicted != self.true_label)
        index[wrong] = self.anomaly_index_of(wrong)
        return index

    @with_autograd
    def l1_of(self, rows: np.ndarray) -> np.ndarray:
        """`l1[rows]`, without solving the other rows."""
        wanted = np.arange(len(self))[rows].tolist()
        new = [row for row in wanted if row not in self._solved]
        labels = torch.from_numpy(self.predicted[new]), torch.from_numpy(self.true_label[new])
        table = anomaly.l1_table(self._model, self.images, torch.tensor(new).long(), *labels)
        self._solved.update(zip(new, table, strict=True))
        return np.array([self._solved[row] for row in wanted]).reshape(-1, self._model.classes)

    def anomaly_index_of(self, rows: np.ndarray) -> np.ndarray:
        return anomaly.anomaly_index(self.l1_of(rows), self.predicted[rows], self.true_label[rows])

    @with_autograd
    def location_of(self, rows: np.ndarray) -> np.ndarray:
        """(len(rows), height, width) in 0-1: where each image's trigger is, if it has one.

        Under the paper's rule, this is what the cheapest repair to the true label changes.
        """
        rows = np.arange(len(self))[rows]
        x, labels = self.images[rows], torch.from_numpy(self.true_label[rows])
        if not len(rows):
            return x[:, 0].numpy()
        if self._calibration is not None:
            return locate(self._model, self._calibration.hosts, x, labels)[:, 0].numpy()
        change = (cheapest_repair(self._model, x, labels) - x).abs().amax(1).nan_to_num()
        return (change / change.amax((1, 2), keepdim=True).clamp(min=1e-9)).numpy()

    @with_autograd
    def carry_of(self, rows: np.ndarray) -> np.ndarray:
        """How rarely a clean image's answer travels as well as each of these, as -log(share)."""
        if self._calibration is None or not len(rows) or not self.has_gradients:
            return np.zeros(len(rows))
        values = self._calibration.carry(self.images[rows], torch.from_numpy(self.true_label[rows]))
        return self._calibration.carry_reference().surprise(values)[:, 0]


def calibrated_findings(
    calibration: Calibration, images: Images, labels: Tensor | None, rate: float
) -> Findings:
    model = calibration.model
    reference = calibration.reference(INPUTS if labels is None else MISTAKES, rate)
    if labels is None:
        rows = torch.arange(len(images))
        values, predicted, labels = calibration.measure(images, rows)
    else:
        predicted = model.predict(images)
        rows = (predicted != labels).nonzero()[:, 0]
        values = calibration.measure(images, rows, labels[rows])[0]
    judged = rows.numpy()
    score, p_value = np.zeros(len(images)), np.ones(len(images))
    surprise = np.zeros((len(images), len(calibration.names)))
    surprise[judged], score[judged] = reference.surprise(values), reference.score(values)
    p_value[judged] = reference.p_value(score[judged])
    signals = dict(zip(calibration.names, surprise.T, strict=True))
    verdicts = p_value <= rate, score, p_value, predicted.numpy(), labels.numpy(), signals
    return Findings(*verdicts, model, images, calibration)


def paper_findings(model: Model, images: Images, labels: Tensor | None) -> Findings:
    if labels is None:
        raise InputError("The paper's rule needs the true labels. The default rule does not.")
    if model.classes <= anomaly.FEWEST_LABELS:
        raise InputError(
            f"The paper's rule needs {anomaly.FEWEST_LABELS + 1} classes for a MAD, and this "
            f"model has {model.classes}. The default rule works with two."
        )
    unknown = np.full(len(images), np.nan)
    predicted = model.predict(images).numpy()
    findings = Findings(unknown, unknown, unknown, predicted, labels.numpy(), {}, model, images)
    findings.score = findings.anomaly_index
    findings.flagged = findings.score > anomaly.PAPER_THRESHOLD
    return findings
