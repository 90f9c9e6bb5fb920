"""Honest mistakes for a model that makes too few: its errors on bent copies of clean images."""

import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.model import Images, Model, margin

_STRENGTHS = (0.7, 1.0, 1.4, 2.0)
_COPIES = 10


def provoke(
    model: Model, images: Images, labels: Tensor, rows: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Up to `count` misclassified copies, at most one a row, and the rows they came from.

    Of a row's copies the most confidently wrong is kept. A copy that has only just crossed the
    boundary looks milder than a real mistake, and would let too many real ones be flagged.
    """
    if not count:
        return torch.empty(0, *model.shape), rows[:0]
    random = torch.Generator().manual_seed(0)
    waiting = rows[: 20 * count]
    copies, origins = [torch.empty(0, *model.shape)], rows[:0]
    # A stroke bent into a corner that is always dark can be a trigger, and no honest mistake.
    usual = images[rows[:200]]
    darkest, lightest = usual.amin(0) - 0.1, usual.amax(0) + 0.1
    for strength in _STRENGTHS:
        for part in model.batches(waiting, "Bending clean images", _COPIES):
            bent = _bend(images[part].repeat_interleave(_COPIES, 0), strength, random)
            bent = bent.clamp(darkest, lightest)
            lead = margin(model.logits(bent), labels[part].repeat_interleave(_COPIES))
            worst, which = lead.view(-1, _COPIES).min(1)
            wrong = (worst < -1e-3).nonzero()[:, 0]
            copies.append(bent[wrong * _COPIES + which[wrong]])
            origins = torch.cat([origins, part[wrong]])
            if len(origins) >= count:
                return torch.cat(copies)[:count], origins[:count]
        waiting = waiting[~torch.isin(waiting, origins)]
    return torch.cat(copies), origins


def _bend(x: Tensor, strength: float, random: torch.Generator) -> Tensor:
    def noise(*shape: int) -> Tensor:
        return strength * (2 * torch.rand(len(x), *shape, generator=random) - 1)

    affine = torch.eye(2, 3) + noise(2, 3) * torch.tensor([0.2, 0.2, 0.1])
    ripple = functional.interpolate(noise(2, 4, 4), x.shape[2:], mode="bicubic", align_corners=True)
    grid = functional.affine_grid(affine, list(x.shape), False) + 0.15 * ripple.permute(0, 2, 3, 1)
    # Nearest pixels keep the grain, which interpolation would blur and the signals would notice.
    return functional.grid_sample(x, grid, "nearest", "reflection", align_corners=False)
