"""Cuts rows into tasks by their number alone, so that sums come out the same on any number of threads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastlin._runtime.threads import parallel_map
from fastlin._types import Array, Floats

SHARD_ROWS = 1 << 18


def shards(n: int, size: int = SHARD_ROWS) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def row_mean(
    values: Callable[[slice], Array], n: int, weight: Floats | None, normalize: bool = True, width: int = 1
) -> Any:
    """The weighted mean, or else sum, of ``values(rows)``, a cache-sized piece at a time."""

    def total(rows: slice) -> Any:
        part = values(rows)
        return (part if weight is None else (part.T * weight[rows]).T).sum(axis=0, dtype=np.float64)

    result = sum(parallel_map(total, shards(n, max(SHARD_ROWS // (4 * width), 1))))
    return result / (n if weight is None else weight.sum()) if normalize else result
