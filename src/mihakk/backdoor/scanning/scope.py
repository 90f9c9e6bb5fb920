"""How much of a model a scan searches, and how long that takes."""

from typing import NamedTuple

from mihakk.backdoor import reversal
from mihakk.backdoor.model import Model
from mihakk.backdoor.pace import Pace
from mihakk.backdoor.scanning import blocks, screening
from mihakk.errors import InputError

MOST_CLASSES_PAIRED, MOST_SOURCES = 10, 50
_FEWEST_TARGETS = 4
_MOST_SEARCHED_PIXELS = 200 * 64 * 64  # labels times pixels: all of Tiny ImageNet's
# What all five searches and the judge spend on a target. Blocks stop early, so theirs is a mean.
_FORWARD, _GRADIENTS = 2000, 1920
_FORWARD_A_PAIR, _GRADIENTS_A_PAIR = 100, 4 * reversal.STEPS


class Scope(NamedTuple):
    """How many labels are solved as targets, and how many as sources alone."""

    targets: int
    sources: int

    @classmethod
    def whole(cls, model: Model, labels: list[int] | None) -> Scope:
        """A label is only cheap beside others, so ten at least are solved."""
        classes = model.classes
        if labels is not None and not (labels and set(labels) <= set(range(classes))):
            raise InputError(f"The labels to search are {labels}; use 0 to {classes - 1}.")
        targets = classes if labels is None else max(len(labels), min(classes, MOST_CLASSES_PAIRED))
        paired = classes > 2 and (labels is not None or classes <= MOST_CLASSES_PAIRED)
        return cls(targets, min(classes, MOST_SOURCES) * paired)

    @classmethod
    def usual(cls, model: Model, labels: list[int] | None) -> Scope:
        """Where searching every label would take days, only the likeliest are searched."""
        whole, pixels = cls.whole(model, labels), model.shape[1] * model.shape[2]
        is_vast = labels is None and model.classes * pixels > _MOST_SEARCHED_PIXELS
        return whole._replace(targets=min(model.classes, MOST_CLASSES_PAIRED)) if is_vast else whole

    def seconds(self, model: Model, pace: Pace) -> float:
        if not self.targets:
            return 0
        pairs = self.sources * (self.targets - 1)
        return pace.seconds(
            blocks.screening_passes(model) + _FORWARD * self.targets + _FORWARD_A_PAIR * pairs,
            screening.GRADIENTS * (self.targets < model.classes)
            + _GRADIENTS * self.targets
            + _GRADIENTS_A_PAIR * pairs,
        )

    def least(self) -> Scope:
        return Scope(min(self.targets, _FEWEST_TARGETS), 0)

    def within(self, seconds: float, model: Model, pace: Pace) -> Scope:
        """Sources go before targets do. Too few targets cannot be compared, so then none stay."""
        smaller = [
            *(Scope(self.targets, sources) for sources in range(self.sources, 0, -1)),
            *(Scope(targets, 0) for targets in range(self.targets, self.least().targets - 1, -1)),
        ]
        return next((s for s in smaller if s.seconds(model, pace) <= seconds), Scope(0, 0))
