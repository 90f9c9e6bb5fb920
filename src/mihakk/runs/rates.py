"""Shares with their uncertainty."""

from collections.abc import Mapping
from typing import TypedDict

from scipy.stats import binomtest, norm


class Rate(TypedDict):
    count: int
    total: int
    value: float | None
    low: float
    high: float


def rate(count: int, total: int) -> Rate:
    """`count` of `total`, with its 95% Wilson interval. A share of nothing has no value."""
    count, total = int(count), int(total)
    if total == 0:
        return Rate(count=0, total=0, value=None, low=0.0, high=1.0)
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return Rate(count=count, total=total, value=count / total, low=float(low), high=float(high))


def clustered_rate(clusters: Mapping[int, int], size: int) -> Rate:
    """`clusters` says how many had each count of hits, in `size` tries that are not independent.

    The interval is Wilson's at the number of independent tries that would vary as much. Where
    nothing varies, that is one a cluster.
    """
    number, count = sum(clusters.values()), sum(hits * n for hits, n in clusters.items())
    if size == 1 or not number:
        return rate(count, number)
    share = count / (number * size)
    scatter = sum(n * (hits / size - share) ** 2 for hits, n in clusters.items())
    # One more cluster that is all hits keeps a handful of hits from looking independent.
    variance = (scatter + max(share, 1 - share) ** 2) / number**2
    tries = min(max(share * (1 - share) / variance, number), number * size)
    spread = float(norm.ppf(0.975)) ** 2 / tries
    middle = (share + spread / 2) / (1 + spread)
    half = (spread * share * (1 - share) + spread**2 / 4) ** 0.5 / (1 + spread)
    low, high = min(max(middle - half, 0.0), share), max(min(middle + half, 1.0), share)
    return Rate(count=count, total=number * size, value=share, low=low, high=high)


def percent(share: Rate) -> str:
    """For example `23.0% (17.2-30.1)`."""
    if share["value"] is None:
        return "n/a"
    return f"{share['value']:.1%} ({100 * share['low']:.1f}-{100 * share['high']:.1f})"
