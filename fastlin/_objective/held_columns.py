"""A problem on a copy of some of its columns, which is in memory wherever the rows came from."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.memory.table import ReadyTable
from fastlin._data.rows import csr, slice_rows, stack_rows, to_scipy
from fastlin._data.vectors import frozen
from fastlin._kernels import products
from fastlin._kernels.rows import Csr, Rows
from fastlin._objective.problem import LossGradient, Problem
from fastlin._runtime.memory import require_room_for_table
from fastlin._stats.sums import sum_over
from fastlin._types import Floats, Integers


class HeldColumns:
    def __init__(self, whole: Problem, columns: Integers) -> None:
        self._whole, self.columns, source = whole, columns, whole.source
        if whole.is_resident and len(columns) == source.n_columns:
            self.problem = whole
            return
        values = source.n_values * len(columns) // source.n_columns + 2 * source.n_rows
        what = f"A copy of the {len(columns):,} columns that an L1 fit may use"
        require_room_for_table((values,), 2, what, "Lower C, or use L2 or SGDClassifier")
        X, y, weight = zip(*sum_over(source, partial(_copy, columns)), strict=True)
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

    def gradients(self, thetas: Sequence[Floats]) -> list[Floats]:
        """For each narrow theta, the loss's gradient in all columns, from one pass."""
        whole, layout = self._whole, self.problem.layout
        W, b = (np.concatenate(part) for part in zip(*map(layout.split, thetas), strict=True))
        # A stream's parts need not be here, so they find the held columns again.
        rows = self.problem.resident.table.whole if whole.is_resident else None
        new = partial(_Gradients, whole, self.columns, rows, np.asarray(W, order=layout.order), b)
        total = whole.source.reduce(new, size=len(W) * whole.layout.n_columns, cost=1 + len(W) / 8)
        return np.split(total.G, len(thetas))


def _take_columns(X: Rows, columns: Integers) -> Rows:
    if not isinstance(X, Csr):
        return frozen(X.take(columns, axis=1))
    taken = to_scipy(X)[:, columns]
    return csr(taken.data, taken.indices, taken.indptr, len(columns))


def _copy(columns: Integers, block: Block) -> list[tuple[Rows, Floats, Floats]]:
    # Copies, since a reader may reuse its buffers.
    return [(_take_columns(block.X, columns), block.y.copy(), block.weight.copy())]


class _Gradients:
    """The statistic: the gradients of several models, whose weights on the held columns are stacked in W."""

    def __init__(self, problem: Problem, columns: Integers, held: Rows | None, W: Floats, b: Floats) -> None:
        self._problem, self._columns, self._held, self._W, self._b = problem, columns, held, W, b
        self.G = np.zeros((len(W), problem.layout.n_columns), order=problem.layout.order)

    def update(self, block: Block) -> None:
        n, K = len(block.y), self._problem.layout.n_scores
        if self._held is None:
            held = _take_columns(block.X, self._columns)
        else:
            held = slice_rows(self._held, block.start, block.start + n)
        products.scores(held, 0, n, self._W, self._b, R := np.empty((len(self._W), n)))
        # With the identity for X, the weights are the scores, and the gradient is each row's slope.
        places = np.arange(n + 1, dtype=np.int32)
        identity = block._replace(X=csr(np.ones(n), places[:-1], places, n))
        by_row = replace(self._problem, source=ResidentSource(ReadyTable(identity.X)))
        for Z in R.reshape(-1, K, n):
            slopes = LossGradient(by_row, np.asfortranarray(Z), np.zeros(K))
            slopes.update(identity)
            Z[:] = by_row.layout.split(slopes.gradient)[0]
        if isinstance(block.X, Csr):
            products.accumulate(block.X, 0, n, R, self.G)
        else:
            self.G += R @ block.X

    def merge(self, other: Self) -> None:
        self.G += other.G

    def __getstate__(self) -> dict[str, object]:
        """Another process only merges it."""
        return {"G": self.G}
