"""Shares with their uncertainty."""

from typing import TypedDict

from scipy.stats import binomtest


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


def percent(share: Rate) -> str:
    """For example `23.0% (17.2-30.1)`."""
    if share["value"] is None:
        return "n/a"
    return f"{share['value']:.1%} ({100 * share['low']:.1f}-{100 * share['high']:.1f})"
