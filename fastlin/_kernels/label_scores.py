"""Scores of many labels from weights with a row for each column of X, and the best few of them."""

from typing import Any

import numpy as np

from fastlin._kernels.jit import by_storage, inline, kernel
from fastlin._kernels.rows import Rows, entries, row_axpy
from fastlin._types import Floats, Integers


def _sparse_add(X: Rows, i: int, W: Rows, z: Floats) -> None:
    for p in entries(X, i):
        column: Any = np.int64(X.indices[p])
        row_axpy(W, column, np.float64(X.data[p]), z)


@by_storage(sparse=_sparse_add)
def _add_scores(X: Rows, i: int, W: Rows, z: Floats) -> None:
    for j in range(X.shape[1]):
        if X[i, j] != 0:
            row_axpy(W, j, np.float64(X[i, j]), z)


@kernel
def label_scores(X: Rows, W: Rows, b: Floats, out: Floats) -> None:
    """out = X W + b, where either matrix may be sparse."""
    for i in range(X.shape[0]):
        z = out[i]
        for k in range(len(b)):
            z[k] = b[k]
        _add_scores(X, i, W, z)


@inline
def _is_worse(z: Floats, first: int, second: int) -> bool:
    return z[first] < z[second] or (z[first] == z[second] and first > second)


@inline
def _sink(z: Floats, heap: Integers, size: int, place: int, label: int) -> None:
    """Put ``label`` at ``place`` or below, in a heap that has its worst label on top."""
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _is_worse(z, heap[child + 1], heap[child]):
            child += 1
        if not _is_worse(z, heap[child], label):
            break
        heap[place], place = heap[child], child
    heap[place] = label


@kernel
def best_labels(scores: Floats, out: Integers) -> None:
    """The columns of each row's greatest scores, best first. A tie goes to the earlier column."""
    count = out.shape[1]
    for i in range(len(scores)):
        z, heap = scores[i], out[i]
        for place in range(count - 1, -1, -1):
            _sink(z, heap, count, place, place)
        for label in range(count, len(z)):
            if z[label] > z[heap[0]]:
                _sink(z, heap, count, 0, label)
        for size in range(count - 1, 0, -1):
            last, heap[size] = heap[size], heap[0]
            _sink(z, heap, size, 0, last)
