"""Neural Cleanse's mask and pattern. Its size is the mask's L1 norm, in pixels."""

from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.reversal import reverse
from mihakk.backdoor.scanning.clean import Solution
from mihakk.backdoor.scanning.problems import Problems, by_gradient
from mihakk.backdoor.stamp import Stamp


def _solve(problems: Problems) -> list[Solution]:
    def masks_and_patterns() -> list[Tensor]:
        model, per_step = problems.model, problems.per_step
        found = reverse(model, problems.pools, problems.targets, problems.gaps, per_step)
        return [found.masks, found.patterns]

    masks, patterns = problems.solved(masks_and_patterns)
    found = zip(masks, patterns, problems.gaps.tolist(), problems.sources, strict=True)
    return [
        Solution(Stamp(pattern, mask), source, _area(mask), _cost(mask, gap))
        for mask, pattern, gap, source in found
    ]


def _cost(mask: Tensor, gap: float) -> float:
    """Per logit gained, since alike classes need small masks too.

    A rim hides how small a lone pixel is, and poison can narrow the gap, so bare size counts too.
    """
    return _area(_with_rim(mask)) / gap * _area(mask) ** 0.5


def _area(mask: Tensor) -> float:
    return max(float(mask.sum()), 1e-3)


def _with_rim(mask: Tensor) -> Tensor:
    """A rim costs little to a compact patch, and much to an ordinary mask's scattered specks."""
    rim = max(1, min(mask.shape[1:]) // 32)
    return functional.max_pool2d(functional.pad(mask, [2 * rim] * 4), 2 * rim + 1, 1)


search_patches = by_gradient("patches", _solve)
