"""The counting passes of naive Bayes.

Tables of categories are flat: category c of column j is at ``starts[j] + c``.
"""

import numpy as np

from fastlin._kernels.jit import by_storage, kernel
from fastlin._kernels.rows import Csr, Rows, entries, row_prefetch
from fastlin._types import Array, Floats, Integers

# The scattered writes to the counts defeat the hardware's prefetcher, so prefetch this many rows ahead.
_ROWS_AHEAD = 4


def _sparse_add_row(X: Rows, i: int, weight: float, ceiling: float, sums: Floats) -> bool:
    outside = False
    for p in entries(X, i):
        x = X.data[p]
        sums[X.indices[p]] += weight * x
        outside |= (x < 0) | (x > ceiling)
    return outside


@by_storage(sparse=_sparse_add_row)
def _add_row(X: Rows, i: int, weight: float, ceiling: float, sums: Floats) -> bool:
    outside, x = False, X[i]
    for j in range(len(x)):
        sums[j] += weight * x[j]
        outside |= (x[j] < 0) | (x[j] > ceiling)
    return outside


@kernel
def sum_by_class(X: Rows, y: Integers, weight: Floats, ceiling: float, total: Floats, sums: Floats) -> bool:
    """Add each weighted row to its class's sums. Returns whether a value was outside 0 to ``ceiling``."""
    outside = False
    for i in range(X.shape[0]):
        row_prefetch(X, min(i + _ROWS_AHEAD, X.shape[0] - 1))
        total[y[i]] += weight[i]
        outside |= _add_row(X, i, weight[i], ceiling, sums[y[i]])
    return outside


@kernel
def exceeds(values: Array, threshold: float, out: Array) -> None:
    """1 above the threshold, and 0 otherwise; NaN where a value is not finite, so that it still shows."""
    for p in range(len(values)):
        out[p] = np.float32(values[p] > threshold) + np.float32(0) * values[p]


@kernel
def count_dense_categories(
    X: Array, first: int, y: Integers, weight: Floats, starts: Integers, total: Floats, counts: Floats
) -> int:
    """Count the rows from ``first`` on. Stops at a row that the table has no room for, and returns it."""
    n, d = X.shape
    sizes = starts[1:] - starts[:-1]
    for i in range(first, n):
        row_prefetch(X, min(i + _ROWS_AHEAD, n - 1))
        x, fits = X[i], True
        for j in range(d):
            fits &= (x[j] >= 0) & (x[j] < sizes[j])
        if not fits:
            return i
        w, table = weight[i], counts[y[i]]
        total[y[i]] += w
        for j in range(d):
            table[np.uint64(starts[j] + np.int64(x[j]))] += w
    return n


@kernel
def count_stored_categories(
    X: Csr, first: int, y: Integers, weight: Floats, starts: Integers, stored: Floats, counts: Floats
) -> int:
    """The same over the stored entries alone, whose total weight is ``stored[class, column]``."""
    for i in range(first, X.shape[0]):
        for p in entries(X, i):
            j = np.int64(X.indices[p])
            if not 0 <= X.data[p] < starts[j + 1] - starts[j]:
                return i
        for p in entries(X, i):
            j = np.int64(X.indices[p])
            stored[y[i], j] += weight[i]
            counts[y[i], starts[j] + np.int64(X.data[p])] += weight[i]
    return X.shape[0]
