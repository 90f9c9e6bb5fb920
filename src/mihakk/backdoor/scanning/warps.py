"""One smooth warp. Its size is the root mean square of its moves, in pixels."""

import torch
from torch import Tensor

from mihakk.backdoor.scanning.clean import Solution
from mihakk.backdoor.scanning.problems import Problems, by_gradient, least_change, root_mean_square
from mihakk.backdoor.stamp import Stamp, warped

_GROSS = 0.15  # of the image's side. Past gross, a label is just out of reach


def _solve(problems: Problems) -> list[Solution]:
    start = torch.zeros(2, 5, 5)
    (moves,) = problems.solved(lambda: [least_change(problems, _warped, start, 0.015)])
    side, sizes = max(problems.model.shape[1:]), root_mean_square(moves).flatten().tolist()
    return [
        Solution(Stamp(knots=knots), None, side * size, min(size, _GROSS))
        for knots, size in zip(moves, sizes, strict=True)
    ]


def _warped(x: Tensor, knots: Tensor) -> Tensor:
    return warped(x.flatten(1, 2), knots).view_as(x)


search_warps = by_gradient("warps", _solve)
