"""A Gram matrix from tiles of a dense matrix, on our threads."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fastlin._kernels.matmul import move_mirrored
from fastlin._runtime.threads import parallel_fold, parallel_map
from fastlin._stats.products import add_gram, aligned_zeros, padded
from fastlin._types import Array

# The rows or columns of a tile: for a Gram matrix, and for products that need it to stay in the cache.
_GRAM_TILE, _CACHED_TILE = 512, 128

Result = TypeVar("Result")


def _shards(length: int) -> list[range]:
    """Each needs a matrix of its own, so their number grows slowly. It never depends on the threads."""
    count = 1 << (max(math.isqrt(length // 128), 1).bit_length() - 1)
    return [range(length * s // count, length * (s + 1) // count) for s in range(count)]


def _spans(shard: range, step: int) -> list[slice]:
    return [slice(start, min(start + step, shard.stop)) for start in shard[::step]]


def map_tiles(task: Callable[[slice], Result], length: int) -> list[Result]:
    return parallel_map(task, _spans(range(length), _CACHED_TILE))


def gram_of_tiles(tile: Callable[[slice], Array], length: int, *, of_rows: bool) -> Array:
    """Z Z' for the tiles of ``length`` columns (``of_rows``), or Z' Z for those of rows, in Fortran order."""
    sums: list[Array] = []

    def sum_shard(shard: range) -> Array:
        lower = None
        for span in _spans(shard, _GRAM_TILE):
            Z = tile(span).T if of_rows else tile(span)
            rows = padded(Z, Z.dtype)
            if lower is None:
                lower = aligned_zeros((Z.shape[1], rows.shape[1]), Z.dtype)
            add_gram(lower, rows)
        assert lower is not None
        return lower

    def add(part: Array) -> None:
        if sums:
            sums[0] += part
        else:
            sums.append(part)

    parallel_fold(sum_shard, _shards(length), add)
    move_mirrored(sums[0], gram := np.zeros((len(sums[0]),) * 2, sums[0].dtype))
    return gram.T
