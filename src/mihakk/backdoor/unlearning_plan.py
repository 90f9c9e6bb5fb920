"""What unlearning trains on, and what it keeps back to check itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from mihakk.backdoor.calibration import Calibration
from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import Images, Model, Trainable
from mihakk.backdoor.pace import Pace
from mihakk.backdoor.pixels import ImageArray
from mihakk.backdoor.scanning.clean import Clean
from mihakk.backdoor.stamp import Stamp
from mihakk.backdoor.trigger_guesses import slight_stamps, stamps_from_images, stamps_from_scan
from mihakk.backdoor.unlearning import unlearn
from mihakk.errors import InputError

STEPS, MOST_FLAGGED = 400, 256


class Found(NamedTuple):
    """A trigger that a scan reversed."""

    target: int
    source: int | None
    stamp: Stamp


@dataclass(frozen=True)
class Plan:
    """`kept_back` of the clean images go unseen, as do three in ten of those flagged."""

    model: Model
    images: ImageArray
    labels: Tensor
    flagged: Images
    triggers: Sequence[Found]
    kept_back: int

    @property
    def unseen_rows(self) -> Tensor:
        return shuffled(len(self.images))[: self.kept_back]

    def unseen_triggered(self) -> Tensor:
        """Flagged images, and unseen clean ones on which a reversed trigger fires."""
        found, clean = [self._flagged()[0]], self.images[self.unseen_rows]
        for target, _, stamp in self.triggers:
            fires = self.model.predict(stamped := stamp(clean)) == target
            is_other = (self.labels[self.unseen_rows] != target) & (
                self.model.predict(clean) != target
            )
            found.append(stamped[fires & is_other])
        return torch.cat(found)

    def train(self, student: Trainable, steps: int = STEPS) -> None:
        model, images, flagged = self.model, self.images, self._flagged()[1]
        rows = shuffled(len(images))[self.kept_back :]
        clean, labels = ImageArray(images.array[rows.numpy()], images.pixels), self.labels[rows]
        hosts = Calibration.start(model, images, self.labels).hosts
        stamps = stamps_from_images(model, hosts, flagged)
        if len(flagged):
            target = int(model.predict(flagged).mode().values)
            stamps += slight_stamps(Clean(model, images, rows, labels), target)
        for target, source, stamp in self.triggers:
            victims = labels != target if source is None else labels == source
            if not victims.any():
                raise InputError(f"The clean images lack the trigger's source, {source}.")
            stamps += stamps_from_scan(model, clean[victims.nonzero()[:128, 0]], target, stamp)
        if not stamps:
            raise InputError(
                "There is no trigger to unlearn: the scan found none. Give images that carry "
                "one, as flagged=."
            )
        unlearn(model, student, clean, flagged, stamps, steps)

    def _flagged(self) -> tuple[Tensor, ...]:
        flagged = self.flagged[shuffled(len(self.flagged))[:MOST_FLAGGED]]
        return flagged.tensor_split([int(0.3 * len(flagged))])


def seconds_to_unlearn(pace: Pace) -> float:
    """Guessing at the trigger, and then steps of 64 images, of which half are new to the model."""
    return pace.seconds(50 * 512 + 28 * STEPS, 4000, 64 * STEPS)
