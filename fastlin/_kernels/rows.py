"""Rows, dense or CSR, and the primitives through which kernels touch one of them."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastlin._kernels.jit import by_storage, inline, kernel
from fastlin._kernels.prefetch import CACHE_LINE, prefetch
from fastlin._types import Array, Floats


class Csr(NamedTuple):
    """Compressed sparse rows. ``indptr`` need not start at 0, so that a slice of rows copies nothing.

    The index arrays are viewed as unsigned, which spares each access Numba's test for a negative index.
    Columns may be unsorted, and may repeat within a row, where they mean their sum.
    """

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]


# A read-only, C-ordered float32 or float64 matrix, or a Csr.
Rows: TypeAlias = Any


@inline
def entries(X: Csr, i: int) -> range:
    """The positions of row i in ``X.data`` and ``X.indices``."""
    return range(np.uint64(X.indptr[i]), np.uint64(X.indptr[i + 1]))


def _sparse_dot(X: Rows, i: int, w: Floats) -> float:
    total = 0.0
    for p in entries(X, i):
        total += X.data[p] * w[X.indices[p]]
    return total


@by_storage(sparse=_sparse_dot)
def row_dot(X: Rows, i: int, w: Floats) -> float:
    """x_i . w"""
    total, x = 0.0, X[i]
    for j in range(len(x)):
        total += x[j] * w[j]
    return total


def _sparse_axpy(X: Rows, i: int, a: float, w: Floats) -> None:
    for p in entries(X, i):
        w[X.indices[p]] += a * np.float64(X.data[p])


@by_storage(sparse=_sparse_axpy)
def row_axpy(X: Rows, i: int, a: float, w: Floats) -> None:
    """w += a * x_i"""
    x = X[i]
    for j in range(len(x)):
        w[j] += a * np.float64(x[j])


@inline
def prefetch_span(array: Array, position: Any, end: Any) -> None:
    # Not a range: a step that is unknown to the compiler costs a division.
    while position < end:
        prefetch(array, position)
        position += CACHE_LINE // 8 if array.itemsize == 8 else CACHE_LINE // 4
    prefetch(array, end - 1)


def _sparse_prefetch(X: Rows, i: int) -> None:
    first, last = np.int64(X.indptr[i]), np.int64(X.indptr[i + 1])
    prefetch_span(X.data, first, last)
    prefetch_span(X.indices, first, last)


@by_storage(sparse=_sparse_prefetch)
def row_prefetch(X: Rows, i: int) -> None:
    """Start loading row i; the hardware cannot foresee a shuffled order."""
    prefetch_span(X, i * X.shape[1], (i + 1) * X.shape[1])


def _sparse_place_prefetch(X: Rows, i: int) -> None:
    prefetch(X.indptr, i)


@by_storage(sparse=_sparse_place_prefetch)
def place_prefetch(X: Rows, i: int) -> None:
    """Start loading what tells where row i lies."""


def _sparse_scores(X: Rows, i: int, W: Floats, z: Floats) -> None:
    # Four entries at a time, since a loop over a few classes is mostly overhead.
    p, end = np.int64(X.indptr[i]), np.int64(X.indptr[i + 1])
    while p + 4 <= end:
        x0, x1, x2, x3 = X.data[p], X.data[p + 1], X.data[p + 2], X.data[p + 3]
        j0, j1, j2, j3 = X.indices[p], X.indices[p + 1], X.indices[p + 2], X.indices[p + 3]
        for k in range(len(z)):
            z[k] += x0 * W[k, j0] + x1 * W[k, j1] + x2 * W[k, j2] + x3 * W[k, j3]
        p += 4
    for rest in range(p, end):
        x, j = X.data[rest], X.indices[rest]
        for k in range(len(z)):
            z[k] += x * W[k, j]


@by_storage(sparse=_sparse_scores)
def row_scores(X: Rows, i: int, W: Floats, z: Floats) -> None:
    """z += W x_i"""
    for k in range(len(z)):
        z[k] += row_dot(X, i, W[k])


def _sparse_outer(X: Rows, i: int, r: Floats, W: Floats) -> None:
    for p in entries(X, i):
        x, j = X.data[p], X.indices[p]
        for k in range(len(r)):
            W[k, j] += x * r[k]


@by_storage(sparse=_sparse_outer)
def row_outer(X: Rows, i: int, r: Floats, W: Floats) -> None:
    """W += r x_i'"""
    for k in range(len(r)):
        row_axpy(X, i, r[k], W[k])


def _sparse_square(X: Rows, i: int) -> float:
    total = 0.0
    for p in entries(X, i):
        total += np.float64(X.data[p]) ** 2
    return total


@by_storage(sparse=_sparse_square)
def row_square(X: Rows, i: int) -> float:
    """x_i . x_i"""
    total = 0.0
    for j in range(X.shape[1]):
        total += np.float64(X[i, j]) ** 2
    return total


@kernel
def squared_norms(X: Rows, out: Floats) -> None:
    for i in range(X.shape[0]):
        out[i] = row_square(X, i)


def _sparse_norm(X: Rows, i: int, centre: Floats, scale: Floats) -> float:
    total = 0.0
    for p in entries(X, i):
        total += (X.data[p] * scale[X.indices[p]]) ** 2
    return total


@by_storage(sparse=_sparse_norm)
def _row_norm(X: Rows, i: int, centre: Floats, scale: Floats) -> float:
    total, x = 0.0, X[i]
    for j in range(len(x)):
        total += ((x[j] - centre[j]) * scale[j]) ** 2
    return total


@kernel
def scaled_norms(X: Rows, centre: Floats, scale: Floats, out: Floats) -> None:
    """out[i] = |(x_i - centre) * scale|^2. Sparse rows are not centred."""
    for i in range(X.shape[0]):
        out[i] = _row_norm(X, i, centre, scale)
