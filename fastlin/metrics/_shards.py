"""Cuts rows into tasks by their number alone, so that sums come out the same on any number of threads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastlin._runtime.threads import parallel_map
from fastlin._runtime.warn import warn
from fastlin._types import Array, Floats

SHARD_ROWS = 1 << 18


def shards(n: int, size: int = SHARD_ROWS) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


@np.errstate(invalid="ignore", over="ignore")
def row_mean(
    values: Callable[[slice], Array], n: int, weight: Floats | None, normalize: bool = True, width: int = 1
) -> Any:
    """The weighted mean, or else sum, of ``values(rows)``, a cache-sized piece at a time."""
    divisor = n if weight is None else weight.sum()
    if normalize and weight is not None and divisor and not 1e-20 < divisor < 1e20:
        # Normalise first, or a weight times a value could overflow or underflow.
        weight, divisor = weight / divisor, 1.0

    def total(rows: slice) -> Any:
        part = values(rows)
        return (part if weight is None else (part.T * weight[rows]).T).sum(axis=0, dtype=np.float64)

    result = sum(parallel_map(total, shards(n, max(SHARD_ROWS // (4 * width), 1))))
    return result / divisor if normalize else result


def overflowed_mean(values: Callable[[slice], Array], n: int, weight: Floats | None, width: int) -> Any:
    """A second try where ``row_mean`` of finite input is not finite. Warns if the mean itself overflows."""
    shares = np.full(n, 1 / n) if weight is None else weight / weight.sum()

    def terms(rows: slice) -> Array:
        return np.where(shares[rows] > 0, values(rows).T, 0.0).T

    mean = row_mean(terms, n, shares, width=width)
    if np.isinf(mean).any():
        warn("A loss is too large for float64, so the result is inf. Divide the values by a constant.")
    return mean
