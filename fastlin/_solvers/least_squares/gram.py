"""A Gram matrix from tiles, on our threads; and float64's digits from one that was summed in float32.

The second is iterative refinement (Wilkinson, "Rounding Errors in Algebraic Processes", 1963).
"""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fastlin._kernels.matmul import move_mirrored
from fastlin._runtime.threads import parallel_fold, parallel_map
from fastlin._stats.products import add_gram, aligned_zeros, padded
from fastlin._types import Array, Floats

# The rows or columns of a tile: for a Gram matrix, and for products that need it to stay in the cache.
_GRAM_TILE, _CACHED_TILE = 512, 128
# Sums of squares within this range leave room in float32 for their terms.
_FLOAT32_RANGE = (1e-20, 1e20)
# Refinement ends when the next step would gain this share of the first. Gains must fall fast.
_REFINED, _SLOWEST_REFINEMENT, _MOST_REFINEMENTS = 1e-24, 1e-2, 13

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

    parallel_fold(
        sum_shard, _shards(length), lambda part: sums[0].__iadd__(part) if sums else sums.append(part)
    )
    move_mirrored(sums[0], gram := np.zeros((len(sums[0]),) * 2, sums[0].dtype))
    return gram.T


def fits_float32(diagonal: Floats) -> bool:
    return bool(_FLOAT32_RANGE[0] < diagonal.min() <= diagonal.max() < _FLOAT32_RANGE[1])


def refine(
    residual_at: Callable[[Floats], Floats], at_zero: Floats, rough_solve: Callable[[Floats], Floats]
) -> Floats | None:
    """The rows x whose residuals c - x A are zero to rounding; None if ``rough_solve`` gains too slowly."""
    solution = rough_solve(at_zero)
    first = gain = np.einsum("kj,kj->k", at_zero, solution)
    for _ in range(_MOST_REFINEMENTS):
        residual = residual_at(solution)
        step = rough_solve(residual)
        solution += step
        previous, gain = gain, np.einsum("kj,kj->k", residual, step)
        rate = np.divide(gain, previous, out=np.zeros(len(gain)), where=previous > 0)
        is_refined = rate * gain <= _REFINED * first
        if is_refined.all():
            return solution
        if not rate[~is_refined].max() <= _SLOWEST_REFINEMENT:
            break
    return None
