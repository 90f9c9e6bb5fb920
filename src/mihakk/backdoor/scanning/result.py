"""What a scan of a model found."""

from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.stats import median_abs_deviation

from mihakk.backdoor.pixels import Pixels
from mihakk.backdoor.stamp import Stamp
from mihakk.runs.verdict import Outcome


@dataclass(frozen=True, eq=False)
class RecoveredTrigger:
    """The least trigger of its kind that was found to turn `source` (None: any) into `target`."""

    target: int
    source: int | None
    kind: str
    suspect: bool  # far cheaper than on clean models
    doubtful: bool  # cheaper than usual, but no more so than on some clean models
    score: float
    size: float
    usual_size: float  # what other targets take
    success: float  # on clean images that the search did not use
    stamp: Stamp = field(repr=False)
    pixels: Pixels = field(repr=False)

    @property
    def is_local(self) -> bool:
        """A pattern pasted through a mask, and not a change to the whole image."""
        return self.stamp.mask.ndim == 3

    @property
    def mask(self) -> np.ndarray:
        """(height, width) in 0-1. All ones for a trigger that covers the image."""
        return (self.stamp.mask if self.is_local else torch.ones(self.pixels.shape))[0].numpy()

    @property
    def pattern(self) -> np.ndarray:
        """In the classifier's layout and range. Stripes are shown on grey, and a warp is not."""
        grey = torch.full((1, *self.pixels.shape), 0.5)
        unit = self.stamp.pattern[None] if self.is_local else self.stamp(grey)
        return self.pixels.from_unit(unit)[0].numpy()

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Stamp it on a batch, as a perturbation for `PoisoningAttackBackdoor` would."""
        return self.pixels.from_unit(self.stamp(self.pixels.checked(x)[:])).numpy()


@dataclass(frozen=True, eq=False)
class ScanResult:
    candidates: list[RecoveredTrigger] = field(repr=False)  # most suspicious first
    mask_sizes: np.ndarray  # (classes,), for any source; NaN for a label not tried
    labels_searched: list[int]
    sources_searched: list[int]  # each alone, for a backdoor that works on that class only

    @property
    def source_specific(self) -> bool:
        return len(self.sources_searched) == len(self.mask_sizes)

    @property
    def outcome(self) -> Outcome:
        """On what was searched."""
        return "failed" if self.triggers else "inconclusive" if self.doubtful_triggers else "passed"

    @property
    def triggers(self) -> list[RecoveredTrigger]:
        """One for each suspect label."""
        return _one_a_label([each for each in self.candidates if each.suspect])

    @property
    def doubtful_triggers(self) -> list[RecoveredTrigger]:
        """One for each label that is neither suspect nor ordinary."""
        accused = self.suspect_labels
        return _one_a_label([c for c in self.candidates if c.doubtful and c.target not in accused])

    @property
    def suspect_labels(self) -> list[int]:
        return [trigger.target for trigger in self.triggers]

    @property
    def doubtful_labels(self) -> list[int]:
        return [trigger.target for trigger in self.doubtful_triggers]

    @property
    def anomaly_index(self) -> np.ndarray:
        """As published, from bare sizes: (median - size) / (1.4826 MAD). 0 if the MAD is."""
        spread = median_abs_deviation(self.mask_sizes, scale="normal", nan_policy="omit")
        return (np.nanmedian(self.mask_sizes) - self.mask_sizes) / (spread or np.inf)


def _one_a_label(triggers: list[RecoveredTrigger]) -> list[RecoveredTrigger]:
    """The first for each label, preferring one that works on every source."""
    general_first = sorted(triggers, key=lambda trigger: trigger.source is not None)
    best = {trigger.target: trigger for trigger in reversed(general_first)}
    return sorted(best.values(), key=triggers.index)
