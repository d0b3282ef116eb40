"""Penalised least squares as passes over the rows, for data too wide for a d x d matrix."""

from typing import Literal

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.source import Source
from fastlin._kernels.least_squares import residual_products
from fastlin._stats.magnitudes import require_in_range
from fastlin._stats.moments import UngroupedMoments
from fastlin._types import Floats, Integers


class _Residuals:
    def __init__(self, targets: Floats, W: Floats, b: Floats) -> None:
        self._model = targets, W, b
        self.products, self.sums = np.zeros_like(W), np.zeros((2, len(W)))

    def update(self, block: Block) -> None:
        residual_products(block.X, block.y, block.weight, *self._model, self.products, self.sums)

    def merge(self, other: "_Residuals") -> None:
        self.products += other.products
        self.sums += other.sums


def _least_scale(squares: Floats, n_rows: int) -> float:
    """With more columns than rows, a typical row's squared length, leaving aside the largest columns.

    Scaling up the columns below it would lead the iterates out of the span of the rows, where the optimum
    lies, and only the penalty would slowly bring them back.
    """
    if n_rows >= len(squares):
        return 0.0
    rank = len(squares) - 1 - n_rows // 10
    return float(np.minimum(squares, np.partition(squares, rank)[rank]).sum() / n_rows)


class LeastSquares:
    """sum_i weight_i (targets[y_i, k] - w_k . (x_i - centre))^2 + alpha_k |w_k|^2, as ``Quadratics``.

    ``totals`` is the weight of each row of ``targets``, which are centred already if X is to be.
    """

    def __init__(self, source: Source, targets: Floats, totals: Floats, alpha: Floats, centred: bool) -> None:
        self.source, self.targets, self.floor = source, targets, alpha
        self.order: Literal["C", "F"] = "F" if source.is_sparse else "C"
        columns = UngroupedMoments.of(source, 1)
        require_in_range(columns.scatter[0], columns.weight[0], columns.mean, source.names, alpha.min())
        self.centre = columns.mean[0] if centred else np.zeros(source.n_columns)
        squares = columns.scatter[0] + columns.weight[0] * (columns.mean[0] - self.centre) ** 2
        # A column with no spread explains nothing, and its weight must not follow the rounding errors.
        self._idle = np.flatnonzero(squares == 0)
        diagonal = np.maximum(squares + alpha[:, None], _least_scale(squares, source.n_rows))
        self.diagonal = np.asarray(np.where(squares > 0, diagonal, 1.0), order=self.order)
        self.at_zero = totals @ targets**2

    def evaluate(self, W: Floats, which: Integers) -> tuple[Floats, Floats]:
        squares, residual = self._pass(self.targets[:, which], W, which)
        return squares + self.floor[which] * np.einsum("kj,kj->k", W, W), residual

    def hessian_dot(self, V: Floats, which: Integers) -> Floats:
        residual = self._pass(np.zeros((len(self.targets), len(V))), V, which)[1]
        return np.negative(residual, out=residual)

    def _pass(self, targets: Floats, W: Floats, which: Integers) -> tuple[Floats, Floats]:
        targets, W = np.ascontiguousarray(targets), np.asarray(W, order=self.order)
        b = -(W @ self.centre)
        found = self.source.reduce(lambda: _Residuals(targets, W, b), size=W.size, cost=1 + len(W) / 2)
        scratch = np.empty_like(W)
        found.products -= np.multiply(found.sums[0][:, None], self.centre, out=scratch)
        found.products -= np.multiply(self.floor[which, None], W, out=scratch)
        found.products[:, self._idle] = 0.0
        return found.sums[1], found.products
