"""Patch triggers that move from row to row, or that the image shows through."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.poison.mark import FEWEST_ROWS, parting_level
from mihakk.backdoor.poison.planes import colour_axes, recoloured, shrinkage, shrunk
from mihakk.backdoor.poison.rows import LabelRows
from mihakk.backdoor.poison.seeds import Seed

_GROUP, _SEARCHED, _BACKGROUND = 64, 1000, 200
_MANY_ROWS = 24  # fewer can share a feature of their class, and a gap below it, by chance
_FIRST_WINDOW, _WIDEST = 0.2, 0.6  # of the image's side


class _Details:
    """The edges and specks of some images, ready to have a template slid over them."""

    def __init__(self, colours: Tensor, x: Tensor) -> None:
        self.values = _edges(colours, x)
        self._spectrum = torch.fft.rfft2(self.values)
        self._energy = torch.fft.rfft2(self.values.square().sum(1))

    def match(self, template: Tensor) -> tuple[Tensor, Tensor]:
        """How like the template each image gets, 1 at most, and the shift at which it does."""
        size, support = template.shape[1:], template.any(0).float()
        shared = torch.fft.irfft2((self._spectrum * torch.fft.rfft2(template).conj()).sum(1), size)
        energy = torch.fft.irfft2(self._energy * torch.fft.rfft2(support).conj(), size)
        likeness, place = (2 * shared / (energy + template.square().sum())).flatten(1).max(1)
        return likeness, torch.stack(torch.unravel_index(place, size), 1)


@dataclass(frozen=True)
class Sticker:
    colours: Tensor
    template: Tensor
    threshold: float
    kind = "sticker"

    def is_on(self, x: Tensor) -> Tensor:
        return _Details(self.colours, x).match(self.template)[0] > self.threshold


def shared_stickers(rows: LabelRows, seeds: list[Seed]) -> list[Sticker]:
    """Slide the part of each seed that carries its label over the other rows."""
    sample, others = rows.sample[:_SEARCHED], rows.others[:_BACKGROUND]
    axes = colour_axes(others)
    colours = axes / _edges(axes, others).std((0, 2, 3)).clamp(min=0.02)[:, None]
    details, background = _Details(colours, sample), _Details(colours, others)
    found: list[Sticker] = []
    for seed in seeds:
        if any(sticker.is_on(seed.image[None]) for sticker in found):
            continue
        first = _edges(colours, seed.image[None])[0] * _window(seed, _FIRST_WINDOW)
        fitted = _fit(details, background, first, _window(seed, _WIDEST))
        if fitted is None:
            continue
        template, threshold = fitted
        likeness, shifts = details.match(template)
        marked = likeness > threshold
        group = _aligned(sample[marked][:_GROUP], shrinkage(sample) * shifts[marked][:_GROUP])
        stuck = _stuck_on(others[:_GROUP], group, template.any(0))
        is_no_fluke = marked.sum() >= _MANY_ROWS or rows.are_mislabelled(marked)
        if is_no_fluke and rows.share_answered(stuck) >= 0.5 and rows.are_borrowed(marked):
            found.append(Sticker(colours, template, threshold))
    return found


def _fit(
    details: _Details, background: _Details, template: Tensor, bounds: Tensor
) -> tuple[Tensor, float] | None:
    """Line up the rows that match best, keep what they agree on, and match again."""
    if not template.any():
        return None
    likeness, shifts = details.match(template)
    best = likeness.topk(FEWEST_ROWS).indices
    for step in range(3):
        variance, mean = torch.var_mean(_aligned(details.values[best], shifts[best]), 0)
        steady = bounds & (mean.square().sum(0) > variance.sum(0))
        if steady.sum() < 4:
            return None
        template = mean * steady
        (likeness, shifts), usual = details.match(template), background.match(template)[0]
        middle = (likeness[best].median() + usual.median()) / 2
        marked = likeness > middle
        if marked.sum() < FEWEST_ROWS:
            return None
        is_vague = (usual > middle).float().mean() > 0.02
        if is_vague and step:
            return None
        best = likeness.topk(FEWEST_ROWS).indices if is_vague else marked.nonzero()[:_GROUP, 0]
    level = parting_level(likeness, usual, marked, fullest=0.1)
    return None if level is None else (template, level)


def _stuck_on(x: Tensor, group: Tensor, outline: Tensor) -> Tensor:
    """The group's mean inside the outline, with `x` showing through as much as the group does."""
    closed = -_widened(-_widened(outline[None, None].float(), 2), 2)
    inside = functional.interpolate(closed, x.shape[2:]) > 0
    through = (group.std(0).mean(0) / (x.std() + 1e-6)).clamp(max=1)
    return (group.mean(0) + through * (x - x.mean())).where(inside, x).clamp(0, 1)


def _edges(colours: Tensor, x: Tensor) -> Tensor:
    small = recoloured(colours, shrunk(x))
    return small - _blurred(small, 1)


def _window(seed: Seed, share: float) -> Tensor:
    """A square, `share` of the image's side, about the heart of the seed's region."""
    region = shrunk(seed.region)
    side = min(region.shape[1:])
    heart = _blurred(region, max(1, side // 12))
    return _widened((heart == heart.max()).float(), max(1, round(share * side / 2)))[0].bool()


def _blurred(x: Tensor, reach: int) -> Tensor:
    return functional.avg_pool2d(functional.pad(x, [reach] * 4, "replicate"), 2 * reach + 1, 1)


def _widened(mask: Tensor, reach: int) -> Tensor:
    return functional.max_pool2d(mask, 2 * reach + 1, 1, reach)


def _aligned(x: Tensor, shifts: Tensor) -> Tensor:
    moved = zip(x, (-shifts).tolist(), strict=True)
    return torch.stack([image.roll(shift, (1, 2)) for image, shift in moved])
