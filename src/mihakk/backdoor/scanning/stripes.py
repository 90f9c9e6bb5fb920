"""One faint grating over the whole image. Its size is its root mean square, in 0-1."""

import torch
from torch import Tensor

from mihakk.backdoor.scanning.clean import Solution
from mihakk.backdoor.scanning.problems import Problems, by_gradient, least_change, root_mean_square
from mihakk.backdoor.stamp import Stamp

_FAINT, _GROSS = 0.05, 0.5  # past gross, a label is just out of reach


def _solve(problems: Problems) -> list[Solution]:
    start = torch.zeros(problems.model.shape)
    (grains,) = problems.solved(
        lambda: [least_change(problems, _added, start, _FAINT, _strongest_waves)]
    )
    sizes = root_mean_square(grains).clamp(max=_GROSS).flatten().tolist()
    return [
        Solution(Stamp(grain=grain), None, size, size)
        for grain, size in zip(grains, sizes, strict=True)
    ]


def _added(x: Tensor, grains: Tensor) -> Tensor:
    return (x + grains[:, None]).clamp(0, 1)


def _strongest_waves(grains: Tensor, progress: float) -> Tensor:
    """Ever fewer frequencies, and from halfway on a single one with its mirror image."""
    spectrum = torch.fft.fft2(grains)
    power = spectrum.abs().square().sum(1, keepdim=True)
    kept = round(2 * (power[0].numel() / 2) ** max(0, 1 - 2 * progress))
    weakest = power.flatten(1).topk(kept).values[:, -1, None, None, None]
    return torch.fft.ifft2(spectrum * (power >= 0.999 * weakest)).real


search_stripes = by_gradient("stripes", _solve)
