"""Means of groups, combined without losing what sets them apart."""

from fastlin._types import Floats


def grand_mean(weight: Floats, mean: Floats) -> Floats:
    """The weighted mean of the rows of ``mean``; exact in a column where those with weight agree."""
    origin = mean[weight.argmax()]
    return origin + weight / weight.sum() @ (mean - origin)
