"""Work on some of the columns of sparse rows.

``marks`` has a bit for each column, so that it stays in the cache. ``places`` numbers the marked ones.
"""

import numpy as np

from fastlin._kernels.jit import inline, kernel
from fastlin._kernels.lanes import add_multiple, load, store
from fastlin._kernels.rows import Csr, entries
from fastlin._types import Array, Floats


@kernel
def add_sizes(X: Csr, weight: Floats, out: Floats) -> None:
    """out[j] += sum of weight[i] * |x_ij|"""
    for i in range(X.shape[0]):
        for p in entries(X, i):
            out[X.indices[p]] += weight[i] * abs(X.data[p])


@inline
def _append_row(X: Csr, i: int, marks: Array, places: Array, data: Array, indices: Array, size: int) -> int:
    # Every entry is written, and the next overwrites one that is not wanted: a branch could not be foreseen.
    end = np.uint64(size)
    for p in entries(X, i):
        j = np.uint64(X.indices[p])
        data[end], indices[end] = X.data[p], j
        end += np.uint64(marks[j >> np.uint64(3)] >> (j & np.uint64(7))) & np.uint64(1)
    for p in range(np.uint64(size), end):
        indices[p] = places[indices[p]]
    return int(np.int64(end))


@kernel
def copy_columns(X: Csr, marks: Array, places: Array, data: Array, indices: Array, indptr: Array) -> None:
    """``data`` and ``indices`` need room for all of X's entries."""
    indptr[0] = size = 0
    for i in range(X.shape[0]):
        indptr[i + 1] = size = _append_row(X, i, marks, places, data, indices, size)


@kernel
def add_gradients(X: Csr, marks: Array, places: Array, slopes: Floats, out: Floats) -> None:
    """out[g, places[j]] += sum of x_ij * slopes[g, i], for each group g of ``LANES`` scores."""
    longest = 0
    for i in range(X.shape[0]):
        longest = max(longest, int(np.int64(X.indptr[i + 1] - X.indptr[i])))
    data, indices = np.empty(longest), np.empty(longest, X.indices.dtype)
    for i in range(X.shape[0]):
        size = _append_row(X, i, marks, places, data, indices, 0)
        for g in range(len(out)):
            slope, sums = load(slopes[g], i), out[g]
            for p in range(size):
                store(sums, indices[p], add_multiple(load(sums, indices[p]), data[p], slope))
