"""Ridge regression's objective as passes over the rows, which need no square matrix."""

from functools import partial
from typing import Literal

import numpy as np

from fastlin._data.blocks import Block
from fastlin._kernels.least_squares import residual_products
from fastlin._solvers.least_squares.problem import LeastSquares
from fastlin._stats.sums import sum_into
from fastlin._types import Floats, Integers


def _add_residuals(targets: Floats, W: Floats, b: Floats, block: Block, *sums: Floats) -> None:
    residual_products(block.X, block.y, block.weight, targets, W, b, *sums)


def _least_scale(squares: Floats, n_rows: int) -> float:
    """With more columns than rows, a typical row's squared length, leaving aside the largest columns.

    Scaling up the columns below it would lead the iterates out of the span of the rows, where the optimum
    lies, and only the penalty would slowly bring them back.
    """
    if n_rows >= len(squares):
        return 0.0
    rank = len(squares) - 1 - n_rows // 10
    return float(np.minimum(squares, np.partition(squares, rank)[rank]).sum() / n_rows)


class RidgeObjective:
    """f_k(w) = f_k(0) - 2 c_k . w + w' H_k w, at the best intercept. ``which`` has the k of each row of W."""

    def __init__(self, problem: LeastSquares, alpha: Floats) -> None:
        source, squares = problem.source, problem.squares
        self._source, self._targets, self._centre = source, problem.targets - problem.level, problem.centre
        self.alpha, self.at_zero = alpha, problem.totals @ self._targets**2
        self.order: Literal["C", "F"] = "F" if source.is_sparse else "C"
        # A column with no spread explains nothing, and its weight must not follow the rounding errors.
        self._idle = np.flatnonzero(squares == 0)
        diagonal = np.maximum(squares + alpha[:, None], _least_scale(squares, source.n_rows))
        self.diagonal = np.asarray(np.where(squares > 0, diagonal, 1.0), order=self.order)  # about H_k's

    def evaluate(self, W: Floats, which: Integers) -> tuple[Floats, Floats]:
        """f_k(w_k), and the residuals c_k - H_k w_k, which are minus half the gradients."""
        squares, residual = self._pass(self._targets[:, which], W, which)
        return squares + self.alpha[which] * np.einsum("kj,kj->k", W, W), residual

    def hessian_dot(self, V: Floats, which: Integers) -> Floats:
        residual = self._pass(np.zeros((len(self._targets), len(V))), V, which)[1]
        return np.negative(residual, out=residual)

    def _pass(self, targets: Floats, W: Floats, which: Integers) -> tuple[Floats, Floats]:
        targets, W = np.ascontiguousarray(targets), np.asarray(W, order=self.order)
        b = -(W @ self._centre)
        products, sums = sum_into(
            self._source,
            lambda: [np.zeros_like(W), np.zeros((2, len(W)))],
            partial(_add_residuals, targets, W, b),
            size=W.size,
            cost=1 + len(W) / 2,
        )
        scratch = np.empty_like(W)
        products -= np.multiply(sums[0][:, None], self._centre, out=scratch)
        products -= np.multiply(self.alpha[which, None], W, out=scratch)
        products[:, self._idle] = 0.0
        return sums[1], products
