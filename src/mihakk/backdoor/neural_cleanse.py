"""Search a model for a backdoor with no suspect at hand: is any label abnormally easy to force?

Neural Cleanse compares bare mask sizes, and so accuses clean models whose classes are merely
alike. Here each size is divided by the logit gap that the mask has to close.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.stats import median_abs_deviation
from torch import Tensor

from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import Model, margin
from mihakk.backdoor.pixels import ImageArray, Pixels
from mihakk.backdoor.reversal import reverse
from mihakk.backdoor.sanity import require_better_than_chance, require_working_gradients
from mihakk.errors import InputError

MOST_CLASSES_PAIRED = 10
_MOST_SOURCES = 50
_FEWEST_IMAGES = 4  # of a source class
_POOL, _HELD_OUT = 128, 32
# How many times cheaper than usual a suspect must be. More comparisons need a higher bar.
_BAR_ANY_SOURCE, _BAR_ONE_SOURCE, _BAR_FEW_LABELS = 2.0, 2.4, 4.0


@dataclass(frozen=True, eq=False)
class RecoveredTrigger:
    """The smallest mask found that turns `source` (None: any label) into `target`."""

    target: int
    source: int | None
    suspect: bool
    size: float  # the mask's L1 norm, in pixels
    usual_size: float  # what other targets take, for the same logit gap
    success: float  # on clean images that the search did not use
    mask: np.ndarray = field(repr=False)  # (height, width) in 0-1
    pattern: np.ndarray = field(repr=False)  # in the classifier's layout and range
    pixels: Pixels = field(repr=False)

    @property
    def score(self) -> float:
        return self.usual_size / self.size

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Stamp it on a batch, as a perturbation for `PoisoningAttackBackdoor` would."""
        unit, pattern = self.pixels.checked(x)[:], self.pixels.to_unit(self.pattern[None])
        return self.pixels.from_unit(unit.lerp(pattern, torch.from_numpy(self.mask))).numpy()


@dataclass(frozen=True, eq=False)
class ScanResult:
    candidates: list[RecoveredTrigger] = field(repr=False)  # most suspicious first
    mask_sizes: np.ndarray  # (classes,), for any source; NaN for a label not tried
    labels_searched: list[int]
    source_specific: bool

    @property
    def triggers(self) -> list[RecoveredTrigger]:
        """One for each suspect label, preferring one that works on every source."""
        suspects = sorted(
            (each for each in self.candidates if each.suspect), key=lambda t: t.source is not None
        )
        best = {each.target: each for each in reversed(suspects)}
        return sorted(best.values(), key=lambda trigger: -trigger.score)

    @property
    def suspect_labels(self) -> list[int]:
        return [trigger.target for trigger in self.triggers]

    @property
    def anomaly_index(self) -> np.ndarray:
        """As published, from bare sizes: (median - size) / (1.4826 MAD). 0 if the MAD is."""
        spread = median_abs_deviation(self.mask_sizes, scale="normal", nan_policy="omit")
        return (np.nanmedian(self.mask_sizes) - self.mask_sizes) / (spread or np.inf)


def scan(model: Model, images: ImageArray, y: Tensor, labels: list[int] | None) -> ScanResult:
    predicted = model.predict(images)
    require_better_than_chance(y, predicted)
    require_working_gradients(model, images[:4], y[:4])
    rows = shuffled(len(y))
    rows = rows[predicted[rows] == y[rows]]
    searched = list(range(model.classes)) if labels is None else labels
    # A label is only cheap beside others, so some are solved just for comparison.
    spare = [label for label in shuffled(model.classes).tolist() if label not in searched]
    targets = searched + spare[: max(0, MOST_CLASSES_PAIRED - len(searched))]
    pools = [rows[y[rows] != target] for target in targets]
    if min(map(len, pools)) < 2 * _FEWEST_IMAGES:
        raise InputError(
            f"The model gets only {len(rows)} of the clean images right, too few to search it "
            "with. Give a few hundred, of every class."
        )
    found = _experiment(model, images, None, targets, pools)
    sizes = np.full(model.classes, np.nan)
    sizes[targets] = [trigger.size for trigger in found]

    counts = y[rows].bincount(minlength=model.classes)
    paired = model.classes > 2 and (labels is not None or model.classes <= MOST_CLASSES_PAIRED)
    sources = counts.argsort(descending=True, stable=True)[: _MOST_SOURCES * paired]
    sources = sources[counts[sources] >= _FEWEST_IMAGES]
    for (source,) in model.batches(sources, "Searching each source", model.batch_size):
        others = [target for target in targets if target != source]
        own = rows[y[rows] == source]
        found += _experiment(model, images, int(source), others, [own] * len(others))
    candidates = sorted(
        (trigger for trigger in found if trigger.target in searched),
        key=lambda trigger: (not trigger.suspect, -trigger.score),
    )
    every_source = model.classes == 2 or len(sources) == model.classes
    return ScanResult(candidates, sizes, searched, every_source)


def _experiment(
    model: Model, images: ImageArray, source: int | None, targets: list[int], pools: list[Tensor]
) -> list[RecoveredTrigger]:
    """Reverse a trigger for each target, and compare them with each other."""
    per_step = 8 if source is None else 4
    masks, patterns, gaps, successes = [], [], [], []
    for part in model.batches(torch.arange(len(targets)), "Reversing triggers", per_step):
        wanted = torch.tensor(targets)[part]
        split = torch.stack([_split(pools[place]) for place in part])
        x = images[split.flatten()].unflatten(0, split.shape)
        before = margin(model.logits(x.flatten(0, 1)), wanted.repeat_interleave(x.shape[1]))
        gap = (-before).view(len(part), -1).mean(1).clamp(min=1e-6)
        result = reverse(model, x[:, :_POOL], wanted, gap, per_step)
        after = model.logits(result.stamp(x[:, _POOL:]).flatten(0, 1)).argmax(1)
        gaps += gap.tolist()
        successes += (after.view(len(part), -1) == wanted[:, None]).float().mean(1).tolist()
        masks += list(result.masks[:, 0].numpy())
        patterns += list(images.pixels.from_unit(result.patterns).numpy())
    sizes = np.array([max(float(mask.sum()), 1e-3) for mask in masks])
    costs = np.log(sizes / gaps)
    bar = _BAR_ANY_SOURCE if source is None else _BAR_ONE_SOURCE
    found = []
    for place, target in enumerate(targets):
        others = np.delete(costs, place)
        saving = np.median(others) - costs[place]
        needed = max(
            np.log(bar if len(others) >= 3 else _BAR_FEW_LABELS),
            2 * median_abs_deviation(others, scale="normal"),
        )
        suspect = bool(saving > needed and successes[place] >= 0.5)
        figures = float(sizes[place]), float(sizes[place] * np.exp(saving)), successes[place]
        drawn = masks[place], patterns[place], images.pixels
        found.append(RecoveredTrigger(target, source, suspect, *figures, *drawn))
    return found


def _split(rows: Tensor) -> Tensor:
    """Rows to search on and then rows to test on, each repeated up to a fixed length."""
    held = min(_HELD_OUT, max(1, len(rows) // 4))
    parts = (rows[held:], _POOL), (rows[:held], _HELD_OUT)
    return torch.cat([part[torch.arange(length) % len(part)] for part, length in parts])
