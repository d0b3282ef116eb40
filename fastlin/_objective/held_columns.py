"""A problem on a copy of some of its columns, which is in memory wherever the rows came from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.memory.table import ReadyTable
from fastlin._data.rows import csr, slice_rows, stack_rows, stored_values
from fastlin._data.source import Source
from fastlin._data.vectors import frozen
from fastlin._kernels import columns as kernels
from fastlin._kernels import products
from fastlin._kernels.matmul import LANES
from fastlin._kernels.rows import Csr, Rows
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.problem import LossGradient, Problem
from fastlin._runtime.memory import require_room_for_table
from fastlin._stats.products import aligned_zeros
from fastlin._stats.sums import sum_into, sum_over
from fastlin._types import Floats, Integers

# With fewer scores, most of a sparse pass's lanes would be empty.
FEWEST_LANES = 3


class HeldColumns:
    def __init__(self, whole: Problem, columns: Integers) -> None:
        self._whole, self.columns, source = whole, columns, whole.source
        if whole.is_resident and len(columns) == source.n_columns:
            self.problem = whole
            return
        values = source.n_values * len(columns) // source.n_columns + 2 * source.n_rows
        what = f"A copy of the {len(columns):,} columns that an L1 fit may use"
        require_room_for_table((values,), 2, what, "Lower C, or use L2 or SGDClassifier")
        self._take = _ColumnCopier(source, columns)
        X, y, weight = zip(*sum_over(source, partial(_copy, self._take)), strict=True)
        weights = frozen(np.concatenate(weight)) if source.is_weighted else None
        held = ResidentSource(ReadyTable(stack_rows(X)), frozen(np.concatenate(y)), weights, source.offset)
        self.problem = replace(whole, source=held, penalty=whole.penalty.of_columns(columns))

    def narrow(self, theta: Floats) -> Floats:
        W, b = self._whole.layout.split(theta)
        return self.problem.layout.join(W[:, self.columns], b)

    def widen(self, theta: Floats) -> Floats:
        W, b = self._whole.layout.split(wide := np.zeros(self._whole.layout.size))
        W[:, self.columns], b[:] = self.problem.layout.split(theta)
        return wide

    def steepest_slope(self, thetas: Sequence[Floats]) -> float:
        """A limit on the derivative of any row's loss, at these narrow weights."""
        if self.problem.loss is LOGISTIC:
            return 1.0
        shortfalls = np.array([self.problem.shortfalls(theta) for theta in thetas])
        return 2 * float(np.max(shortfalls if self.problem.loss.has_margin else abs(shortfalls), initial=0))

    def gradients(self, thetas: Sequence[Floats], columns: Integers | None) -> list[Floats]:
        """From one pass, the loss's gradient at each narrow theta: in all columns, or some sparse ones."""
        whole, layout = self._whole, self.problem.layout
        W, b = (np.concatenate(part) for part in zip(*map(layout.split, thetas), strict=True))
        # A stream's parts need not be here, so they find the held columns again.
        rows = self.problem.resident.table.whole if whole.is_resident else self._take
        slopes = partial(_slopes, whole, rows, np.asarray(W, order=layout.order), b)
        wanted = np.arange(whole.layout.n_columns) if columns is None else columns
        K, m, source = len(W), len(wanted), whole.source
        summed = partial(sum_into, source, size=K * m, cost=1 + K / 8)
        if source.is_sparse and (columns is not None or K >= FEWEST_LANES):
            shape, add = (
                (-(-K // LANES), m, LANES),
                partial(_add_by_lanes, slopes, _ColumnCopier(source, wanted)),
            )
            (by_lanes,) = summed(lambda: [aligned_zeros(shape, np.float64)], add)
            G = np.concatenate(by_lanes.transpose(0, 2, 1))[:K]
        else:
            (G,) = summed(lambda: [np.zeros((K, m), order=layout.order)], partial(_add_gradients, slopes))
        return np.split(G, len(thetas))


def column_sizes(source: Source) -> Floats:
    """The weighted sum of each sparse column's absolute values."""

    def sizes(block: Block) -> Floats:
        kernels.add_sizes(block.X, block.weight, out := np.zeros(source.n_columns))
        return out

    return np.asarray(sum_over(source, sizes, size=source.n_columns))


class _ColumnCopier:
    """Copies some columns out of rows."""

    def __init__(self, source: Source, columns: Integers) -> None:
        self.columns = columns
        if source.is_sparse:
            is_taken, places = np.zeros(source.n_columns, bool), np.zeros(source.n_columns, np.uint32)
            is_taken[columns], places[columns] = True, np.arange(len(columns))
            self.lookup = np.packbits(is_taken, bitorder="little"), places

    def __call__(self, X: Rows) -> Rows:
        if not isinstance(X, Csr):
            taken = X.take(self.columns, axis=1)
            with np.errstate(over="ignore"):
                rounded = taken.astype(np.float32)
            # Counts lose nothing in float32, and each step then reads half as much.
            return frozen(rounded if np.array_equal(rounded, taken) else taken)
        data = np.empty_like(stored_values(X))
        indices, indptr = np.empty(len(data), X.indices.dtype), np.empty_like(X.indptr)
        kernels.copy_columns(X, *self.lookup, data, indices, indptr)
        return csr(data[: indptr[-1]].copy(), indices[: indptr[-1]].copy(), indptr, len(self.columns))


def _copy(take: _ColumnCopier, block: Block) -> list[tuple[Rows, Floats, Floats]]:
    # Copies, since a reader may reuse its buffers.
    return [(take(block.X), block.y.copy(), block.weight.copy())]


def _slopes(problem: Problem, held: Rows | _ColumnCopier, W: Floats, b: Floats, block: Block) -> Floats:
    """The derivatives of each row's loss, for several models whose weights on the held columns are in W."""
    n, K = len(block.y), problem.layout.n_scores
    rows = (
        held(block.X) if isinstance(held, _ColumnCopier) else slice_rows(held, block.start, block.start + n)
    )
    products.scores(rows, 0, n, W, b, R := np.empty((len(W), n)))
    # With the identity for X, the weights are the scores, and the gradient is each row's slope.
    places = np.arange(n + 1, dtype=np.int32)
    identity = block._replace(X=csr(np.ones(n), places[:-1], places, n))
    by_row = replace(problem, source=ResidentSource(ReadyTable(identity.X)))
    for Z in R.reshape(-1, K, n):
        slopes = LossGradient(by_row, np.asfortranarray(Z), np.zeros(K))
        slopes.update(identity)
        Z[:] = by_row.layout.split(slopes.gradient)[0]
    return R


def _add_gradients(slopes: Callable[[Block], Floats], block: Block, sums: Floats) -> None:
    R = slopes(block)
    if isinstance(block.X, Csr):
        products.accumulate(block.X, 0, len(block.y), R, sums)
    else:
        sums += R @ block.X


def _add_by_lanes(
    slopes: Callable[[Block], Floats], wanted: _ColumnCopier, block: Block, sums: Floats
) -> None:
    """The same for some sparse columns, where each entry adds to ``LANES`` scores at once."""
    R, lanes = slopes(block), np.zeros((len(sums), LANES, len(block.y)))
    lanes.reshape(-1, len(block.y))[: len(R)] = R
    kernels.add_gradients(block.X, *wanted.lookup, lanes.transpose(0, 2, 1).copy(), sums)
