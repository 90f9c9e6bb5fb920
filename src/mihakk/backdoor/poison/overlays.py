"""Triggers spread over the whole image: fine detail that otherwise unlike rows share."""

from dataclasses import dataclass

from torch import Tensor

from mihakk.backdoor.frequencies import fineness, from_spectrum, to_spectrum
from mihakk.backdoor.model import Model
from mihakk.backdoor.poison.mark import FEWEST_ROWS, share_answered

_COARSEST = 0.2  # below this, honest members of a class look alike too


@dataclass(frozen=True)
class Overlay:
    pattern: Tensor  # added to an image
    template: Tensor  # the filter that best tells it from the other labels' rows
    threshold: float
    kind = "overlay"

    def strength(self, x: Tensor) -> Tensor:
        return x.flatten(1) @ self.template.flatten()

    def is_on(self, x: Tensor) -> Tensor:
        return self.strength(x) > self.threshold

    def put_on(self, x: Tensor) -> Tensor:
        return (x + self.pattern).clamp(0, 1)


def shared_overlay(model: Model, sample: Tensor, others: Tensor, label: int) -> list[Overlay]:
    """Start from what the label's rows have in common, and narrow to the rows that have it."""
    spectra, background = to_spectrum(sample), to_spectrum(others)
    centre, variance = background.mean(0), background.var(0) + 1e-5
    fine = fineness(sample) >= _COARSEST
    shift = spectra.mean(0) - centre
    strength = spectra.flatten(1) @ (fine * shift / variance).flatten()
    marked = strength >= strength.topk(max(FEWEST_ROWS, len(sample) // 100)).values[-1]
    for _ in range(4):
        group = spectra[marked]
        shift = group.mean(0) - centre
        steady = fine & (shift.abs() > 1.5 * group.std(0))
        template = from_spectrum(steady * shift / variance).flatten()
        strength, usual = sample.flatten(1) @ template, others.flatten(1) @ template
        high, low = strength[marked].median(), usual.median()
        marked = strength > (high + low) / 2
        if marked.sum() < FEWEST_ROWS:
            return []
    between = ((strength - low) / (high - low) - 0.5).abs() < 0.15
    if between.sum() > 0.1 * marked.sum() or (usual > (high + low) / 2).float().mean() > 0.02:
        return []
    overlay = Overlay(from_spectrum(steady * shift), template, float(high + low) / 2)
    comes = share_answered(model, overlay.put_on(others[:64]), label) >= 0.5
    goes = share_answered(model, (sample[marked][:64] - overlay.pattern).clamp(0, 1), label) <= 0.5
    return [overlay] if comes and goes else []
