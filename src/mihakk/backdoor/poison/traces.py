"""Triggers that rework a whole image and leave no one pixel or frequency fixed.

A picture blended in tilts every slope a little. A warp or a photo filter changes how much detail
there is. Either way, a weighted sum tells the rows that bear it. A sum cannot be put on or taken
off to ask the model, so the rows must be shown to have the wrong label.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.frequencies import fineness, from_spectrum, to_spectrum
from mihakk.backdoor.poison.mark import FEWEST_ROWS, parting_level
from mihakk.backdoor.poison.planes import colour_axes, recoloured, shrunk
from mihakk.backdoor.poison.rows import LabelRows

_FIRST_GUESSES = 30
_GENTLE = 0.03  # a slope past this counts no more
_STEPS, _EARLY_STEPS, _FOLDS = 8, 3, 4
_FULLEST_GAP = 0.25

View = Callable[[Tensor], Tensor]  # from images to the numbers that are summed


@dataclass(frozen=True)
class Trace:
    kind: str
    view: View
    weights: Tensor
    threshold: float

    def is_on(self, x: Tensor) -> Tensor:
        return self.view(x) @ self.weights > self.threshold


def faint_overlays(rows: LabelRows) -> list[Trace]:
    return _search(rows, "overlay", partial(_slopes, colour_axes(rows.others)), correlated=False)


def shared_grains(rows: LabelRows) -> list[Trace]:
    return _search(rows, "grain", partial(_energies, colour_axes(rows.others)), correlated=True)


def _search(rows: LabelRows, kind: str, view: View, correlated: bool) -> list[Trace]:
    """Start from the rows that look least like their label, and learn what else sets them apart."""
    misfit = rows.misfit
    sample = rows.sample[: len(misfit)]
    guesses = min(len(sample) // 2, max(_FIRST_GUESSES, len(sample) // 10))
    start = misfit >= misfit.topk(guesses).values[-1]
    found = _learned(view(sample), view(rows.others), start, correlated)
    if found is None:
        return []
    weights, threshold, marked = found
    obeyed = rows.share_answered(sample[marked][:64]) >= 0.5
    is_poison = obeyed and rows.are_mislabelled(marked) and rows.are_borrowed(marked)
    return [Trace(kind, view, weights, threshold)] if is_poison else []


def _slopes(axes: Tensor, x: Tensor) -> Tensor:
    """Which way each colour slopes. A faint pattern decides that wherever the picture is flat."""
    planes = recoloured(axes, shrunk(x))
    slopes = torch.cat([planes.diff(dim=side).flatten(1) for side in (2, 3)], 1)
    return (slopes / _GENTLE).tanh()


def _energies(axes: Tensor, x: Tensor) -> Tensor:
    """How much detail each colour has at each frequency, and the brightness at each place."""
    spectrum, level = to_spectrum(recoloured(axes, x)), fineness(x)
    bands = torch.stack([level > 0.75, (level > 0.3) & (level <= 0.75)])
    pooled = (
        functional.adaptive_avg_pool2d(spectrum.square(), 8) + 1e-6,
        functional.adaptive_avg_pool2d(from_spectrum(spectrum[:, -1:] * bands).square(), 10) + 1e-5,
    )
    return torch.cat([part.flatten(1) for part in pooled], 1).log()


def _learned(
    values: Tensor, background: Tensor, marked: Tensor, correlated: bool
) -> tuple[Tensor, float, Tensor] | None:
    """Weights and rows, each fitted to the other in turn, and the level that parts those rows."""
    for step in range(_STEPS):
        if marked.sum() < FEWEST_ROWS:
            return None
        # At first the unmarked rows hold most of the poison, so they are no contrast.
        contrast = background if step < _EARLY_STEPS else torch.cat([background, values[~marked]])
        weights, strength = _discriminant(values, marked, contrast, correlated)
        usual = background @ weights
        middle = (strength[marked].quantile(0.5 if step else 0.9) + usual.median()) / 2
        before, marked = marked, strength > middle
        if step >= _EARLY_STEPS and (marked != before).sum() <= 0.01 * marked.sum():
            break
    level = parting_level(strength, usual, marked, _FULLEST_GAP)
    if level is None or not _parts_unseen_rows(values, background, strength > level, correlated):
        return None
    return weights, level, strength > level


def _parts_unseen_rows(
    values: Tensor, background: Tensor, marked: Tensor, correlated: bool
) -> bool:
    """So many weights can part any few rows, so each is scored again by ones fitted without it."""
    rows = torch.cat([values, background])
    is_marked = functional.pad(marked, (0, len(background)))
    folds = is_marked.cumsum(0).where(is_marked, (~is_marked).cumsum(0)) % _FOLDS
    strength = torch.empty(len(rows))
    for fold in range(_FOLDS):
        seen = folds != fold
        contrast = rows[seen & ~is_marked]
        weights = _discriminant(rows[seen], is_marked[seen], contrast, correlated)[0]
        strength[~seen] = (rows[~seen] - contrast.mean(0)) @ weights
    own, usual = strength.split([len(values), len(background)])
    level = parting_level(own, usual, marked, _FULLEST_GAP)
    return level is not None and bool(((own > level) != marked).sum() <= 0.1 * marked.sum())


def _discriminant(
    values: Tensor, marked: Tensor, contrast: Tensor, correlated: bool
) -> tuple[Tensor, Tensor]:
    """Fisher's weights, and each row's sum by weights whose direction it had no part in."""
    centre = contrast.mean(0)
    group = values[marked] - centre
    scaled = group
    if correlated:
        deviations = torch.cat([contrast - centre, (group - group.mean(0))[: len(contrast)]])
        covariance = deviations.T @ deviations / len(deviations)
        ridge = (0.01 + 0.1 * len(centre) / len(contrast)) * covariance.diag() + 1e-4
        scaled = group @ torch.linalg.inv(covariance + ridge.diag())
    weights = scaled.mean(0)
    strength = values @ weights
    strength[marked] -= ((scaled * group).sum(1) - group @ weights) / (len(group) - 1)
    return weights, strength
