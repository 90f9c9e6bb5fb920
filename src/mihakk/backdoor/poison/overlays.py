"""Triggers spread over the whole image: fine detail that otherwise unlike rows share."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from mihakk.backdoor.frequencies import fineness, from_spectrum, to_spectrum
from mihakk.backdoor.poison.mark import FEWEST_ROWS
from mihakk.backdoor.poison.rows import LabelRows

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


def shared_overlays(rows: LabelRows) -> list[Overlay]:
    """Look where honest images are quiet: in fine detail, and on a plain background."""
    fine, plain = fineness(rows.sample) >= _COARSEST, rows.others.std(0) < 0.05
    found = (
        _search(rows, fine, to_spectrum, from_spectrum),
        _search(rows, plain, Tensor.detach, Tensor.detach),
    )
    return [overlay for overlay in found if overlay]


def _search(
    rows: LabelRows,
    quiet: Tensor,
    encode: Callable[[Tensor], Tensor],
    decode: Callable[[Tensor], Tensor],
) -> Overlay | None:
    """Start from what the label's rows have in common, and narrow to the rows that have it."""
    sample, others = rows.sample, rows.others
    encoded, background = encode(sample), encode(others)
    centre, variance = background.mean(0), background.var(0) + 1e-5
    shift = encoded.mean(0) - centre
    strength = encoded.flatten(1) @ (quiet * shift / (variance + encoded.var(0))).flatten()
    marked = strength >= strength.topk(max(FEWEST_ROWS, len(sample) // 100)).values[-1]
    for _ in range(4):
        group = encoded[marked]
        shift = group.mean(0) - centre
        steady = quiet & (shift.abs() > 1.5 * group.std(0))
        template = decode(steady * shift / variance).flatten()
        strength, usual = sample.flatten(1) @ template, others.flatten(1) @ template
        high, low = strength[marked].median(), usual.median()
        marked = strength > (high + low) / 2
        if marked.sum() < FEWEST_ROWS:
            return None
    between = ((strength - low) / (high - low) - 0.5).abs() < 0.15
    if between.sum() > 0.1 * marked.sum() or (usual > (high + low) / 2).float().mean() > 0.02:
        return None
    pattern = decode(steady * shift)
    if encode is not to_spectrum and shift.abs().max() < 0.25:
        pattern = shift  # too faint to be a class, so it goes on over the object too
    overlay = Overlay(pattern, template, float(high + low) / 2)
    comes = rows.share_answered(overlay.put_on(others[:64])) >= 0.5
    # The steady part alone can leave enough of a trigger behind to keep the label.
    whole = decode(quiet * shift) if encode is to_spectrum else pattern
    goes = rows.share_answered((sample[marked][:64] - whole).clamp(0, 1)) <= 0.5
    return overlay if comes and goes else None
