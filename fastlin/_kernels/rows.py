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


def _sparse_prefetch(X: Rows, i: int) -> None:
    first, last = np.int64(X.indptr[i]), np.int64(X.indptr[i + 1])
    for p in range(first, last, CACHE_LINE // 8):
        prefetch(X.data, p)
        prefetch(X.indices, p)


@by_storage(sparse=_sparse_prefetch)
def row_prefetch(X: Rows, i: int) -> None:
    """Start loading row i; the hardware cannot foresee a shuffled order."""
    d = X.shape[1]
    for j in range(0, d, CACHE_LINE // X.itemsize):
        prefetch(X, i * d + j)
    prefetch(X, i * d + d - 1)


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
