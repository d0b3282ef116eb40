"""Checks and repairs of the structure of compressed sparse rows."""

import numpy as np

from fastlin._kernels.jit import kernel
from fastlin._kernels.rows import Csr, entries
from fastlin._types import Array


@kernel
def is_sorted_without_repeats(X: Csr) -> bool:
    for i in range(X.shape[0]):
        columns = X.indices[X.indptr[i] : X.indptr[i + 1]]
        is_unsorted = False
        for p in range(len(columns) - 1):
            is_unsorted |= columns[p] >= columns[p + 1]
        if is_unsorted:
            return False
    return True


@kernel
def sum_repeats(X: Csr, data: Array, indices: Array, indptr: Array) -> None:
    """Copy X with each row's repeated columns added up, in order of first appearance."""
    # Where each column was last written, plus one: untouched pages of zeros cost nothing.
    written_at = np.zeros(X.shape[1], np.int64)
    size = indptr[0] = 0
    for i in range(X.shape[0]):
        row_start = size
        for p in entries(X, i):
            j = X.indices[p]
            if written_at[j] > row_start:
                data[written_at[j] - 1] += X.data[p]
            else:
                data[size], indices[size] = X.data[p], j
                size += 1
                written_at[j] = size
        indptr[i + 1] = size


@kernel
def gather_entries(X: Csr, rows: Array, data: Array, indices: Array) -> None:
    """Copy the entries of the given rows, end to end."""
    size = 0
    for i in rows:
        for p in entries(X, i):
            data[size], indices[size] = X.data[p], X.indices[p]
            size += 1
