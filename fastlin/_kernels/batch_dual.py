"""Dual coordinate ascent for a batch of binary problems on the same rows, which share each read of a row.

Arrays have a lane for each problem. ``W`` has a row for each column, and may be float32.
``signed`` is each row's weight, negative for class 0. The rest is as in ``dual.py``.
"""

from typing import Any

import numpy as np

from fastlin._kernels.dual import binary_step
from fastlin._kernels.jit import by_storage, inline, kernel
from fastlin._kernels.lanes import add_multiple, load, store
from fastlin._kernels.matmul import LANES
from fastlin._kernels.prefetch import prefetch
from fastlin._kernels.rows import Rows, entries, place_prefetch, prefetch_span, row_prefetch
from fastlin._types import Array, Floats, Integers


def _sparse_gather(X: Rows, i: int, W: Floats, total: Any) -> Any:
    for p in entries(X, i):
        total = add_multiple(total, X.data[p], load(W, X.indices[p]))
    return total


@by_storage(sparse=_sparse_gather)
def _gather(X: Rows, i: int, W: Floats, total: Any) -> Any:
    """total + x_i W"""
    for j in range(X.shape[1]):
        total = add_multiple(total, X[i, j], load(W, j))
    return total


def _sparse_scatter(X: Rows, i: int, soon: int, step: Any, W: Floats) -> None:
    # This row's weights are in the cache by now, so there is time to ask for those of the next.
    q, end = np.int64(X.indptr[soon]), np.int64(X.indptr[soon + 1])
    for p in entries(X, i):
        j = X.indices[p]
        store(W, j, add_multiple(load(W, j), X.data[p], step))
        if q < end:
            prefetch(W, LANES * np.int64(X.indices[np.uint64(q)]))
            q += 1


@by_storage(sparse=_sparse_scatter)
def _scatter(X: Rows, i: int, soon: int, step: Any, W: Floats) -> None:
    """W += x_i' step"""
    for j in range(X.shape[1]):
        store(W, j, add_multiple(load(W, j), X[i, j], step))


@inline
def _later(rows: Integers, step: int) -> int:
    return rows[min(step, len(rows) - 1)]


@kernel
def batch_epoch(
    X: Rows,
    rows: Integers,
    numbers: Integers,
    loss: int,
    rate: float,
    bias_rates: Floats,
    norms: Floats,
    signed: Floats,
    duals: Floats,
    W: Array,
    b: Floats,
    scales: Floats,
    lag: Floats,
    sums: Floats,
) -> None:
    """Add the rows' gaps before their steps to ``sums[0]``, and a lower limit on their losses to ``sums[1]``.

    ``lag`` gets each row's gaps, summed over the lanes with these ``scales``.
    """
    work = np.zeros((3, LANES), W.dtype)
    for step in range(len(rows)):
        place_prefetch(X, _later(rows, step + 6))
        row_prefetch(X, _later(rows, step + 2))
        ahead = _later(numbers, step + 2)
        prefetch_span(signed, LANES * ahead, LANES * (ahead + 1))
        prefetch_span(duals, LANES * ahead, LANES * (ahead + 1))
        prefetch(norms, ahead)
        i, number, soon = rows[step], numbers[step], _later(rows, step + 1)
        store(work, 0, _gather(X, i, W, load(work, 2)))
        moved, row_lag = False, 0.0
        for k in range(LANES):
            weight, dual = abs(signed[number, k]), duals[number, k]
            margin = work[0, k] + b[k] if signed[number, k] > 0 else -work[0, k] - b[k]
            gain = weight * (rate * norms[number] + bias_rates[k])
            new, row_loss, gap = binary_step(loss, margin, dual, gain)
            sums[0, k] += weight * gap
            sums[1, k] += weight * row_loss
            row_lag += scales[k] * weight * gap
            change = signed[number, k] * (new - dual)
            duals[number, k], work[1, k] = new, rate * change
            b[k] += bias_rates[k] * change
            moved |= change != 0
        lag[number] = row_lag
        if moved:
            _scatter(X, i, soon, load(work, 1), W)


@kernel
def batch_scores(X: Rows, W: Array, out: Floats) -> None:
    """out += X W, in float64."""
    for i in range(X.shape[0]):
        store(out, i, _gather(X, i, W, load(out, i)))


@kernel
def batch_sums(X: Rows, factors: Floats, W: Floats) -> None:
    """W += X' factors"""
    for i in range(X.shape[0]):
        _scatter(X, i, min(i + 1, X.shape[0] - 1), load(factors, i), W)
