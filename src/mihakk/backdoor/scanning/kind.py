"""A family of triggers that a scan searches for."""

from collections.abc import Callable
from dataclasses import dataclass

from mihakk.backdoor.scanning.clean import Clean
from mihakk.backdoor.stamp import Stamp


@dataclass(frozen=True)
class Solution:
    stamp: Stamp
    source: int | None
    size: float  # in the kind's own unit
    cost: float  # what is compared between targets
    slight: bool = True  # False: so gross a change that a clean model may fairly be fooled


# From the clean images, the targets and one source label or any, to a solution for each target.
Search = Callable[[Clean, list[int], int | None], list[Solution]]


@dataclass(frozen=True)
class Kind:
    """`doubt` and `accuse` are how many times cheaper than usual a trigger must be."""

    name: str
    search: Search
    doubt: float
    accuse: float
    fewest_rivals: int = 1  # with fewer other labels to compare, it raises doubt at most
    size_weight: float = 0  # a saving in bare size counts this much, where it beats that in cost
    corrections: tuple[Callable[[Clean, Solution, int], float], ...] = ()  # factors for the score
