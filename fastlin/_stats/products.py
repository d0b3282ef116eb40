"""Products of dense rows with the weights of many scores, a tile at a time, by ``_kernels/matmul.py``."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlin._kernels.matmul import LANES, add_product
from fastlin._kernels.prefetch import CACHE_LINE
from fastlin._kernels.transpose import standardise
from fastlin._runtime.interrupts import stop_if_cancelled
from fastlin._types import Array

# In float64 with fewer scores or columns, copying a tile costs more than the fused kernels lose. Fewer rows
# do not repay the copy of the weights.
_LEAST_SCORES, _LEAST_COLUMNS, _LEAST_ROWS = 48, 32, 192
# A tile and its scores should stay in the second cache.
_TILE_BYTES, _ROW_MULTIPLE, _MOST_TILE_ROWS = 1 << 19, 96, 768
# Multiplications in one call, which Ctrl-C must wait for.
_GRAM_WORK = 1 << 30


def has_many_scores(n_scores: int, n_rows: int, n_columns: int) -> bool:
    """Whether ``ManyScores`` is the faster way for dense rows."""
    return n_scores >= _LEAST_SCORES and n_columns >= _LEAST_COLUMNS and n_rows >= _LEAST_ROWS


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """A vector load that straddles two cache lines costs twice as much."""
    size, width = math.prod(shape), np.dtype(dtype).itemsize
    buffer = np.zeros(size + CACHE_LINE // width, dtype)
    return buffer[-buffer.ctypes.data % CACHE_LINE // width :][:size].reshape(shape)


def padded_width(n_columns: int) -> int:
    """Long rows get an odd number of vectors, or a column of them would fall into few sets of the cache."""
    vectors = -(-n_columns // LANES)
    return LANES * (vectors | 1 if vectors > 16 else vectors)


def padded(matrix: Array, dtype: Any) -> Array:
    """A copy with zeros on its right, for the right side of a product."""
    wide = aligned_zeros((len(matrix), padded_width(matrix.shape[1])), dtype)
    wide[:, : matrix.shape[1]] = matrix
    return wide


def product(A: Array, B: Array) -> Array:
    """A B for a ``padded`` B, and with its padding. A's own padding is ignored."""
    add_product(A, B, C := aligned_zeros((len(A), B.shape[1]), B.dtype), False)
    return C


def add_gram(lower: Array, rows: Array) -> None:
    """Add rows' rows to the lower triangle of a matrix. Both are padded."""
    step = max(_GRAM_WORK // rows.shape[1] ** 2, _ROW_MULTIPLE * 2)
    for start in range(0, len(rows), step):
        stop_if_cancelled()
        add_product(rows[start : start + step].T, rows[start : start + step], lower, True)


class ManyScores:
    """The scores of rows (x - centre) * scale, without biases. Threads may share it."""

    def __init__(
        self, W: Array, precision: Any, centre: Array | float = 0.0, scale: Array | float = 1.0
    ) -> None:
        self._weights, (K, d) = padded(W.T, precision), W.shape
        self._centre, self._scale = np.full(d, centre, precision), np.full(d, scale, precision)
        rows = _TILE_BYTES // (self._weights.itemsize * (d + 2 * K)) // _ROW_MULTIPLE * _ROW_MULTIPLE
        self._step = min(max(rows, 2 * _ROW_MULTIPLE), _MOST_TILE_ROWS)

    def tiles(self, X: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Which rows, their padded copy, and their padded scores. Each tile overwrites the last."""
        (n, d), weights = X.shape, self._weights
        tiles = aligned_zeros((min(self._step, n), padded_width(d)), weights.dtype)
        scores = aligned_zeros((len(tiles), weights.shape[1]), weights.dtype)
        for start in range(0, n, self._step):
            stop_if_cancelled()
            rows = slice(start, min(start + self._step, n))
            tile, Z = tiles[: rows.stop - start], scores[: rows.stop - start]
            standardise(X[rows], self._centre, self._scale, tile)
            Z.fill(0)
            add_product(tile, weights, Z, False)
            yield rows, tile, Z
