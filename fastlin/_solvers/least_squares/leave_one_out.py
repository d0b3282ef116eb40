"""Each row's residual under the ridge fit to all other rows, for every alpha from one factorisation.

It is the row's residual in the full fit over 1 - h, where h is its leverage; or, in the dual, its variable
over its entry on the diagonal of (Z Z' + alpha I)^-1. Every alpha is above 0, and the same for all targets.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self, cast

import numpy as np
from scipy.linalg import solve_triangular

from fastlin._data.blocks import Block
from fastlin._data.edited import EditedSource
from fastlin._data.rows import slice_rows, stored_values, take_rows, to_dense, to_scipy
from fastlin._data.source import Source
from fastlin._data.vectors import frozen
from fastlin._kernels.least_squares import centre_tile
from fastlin._kernels.rows import Csr
from fastlin._linalg.graded import graded_eigh, stacked_qr
from fastlin._runtime.interrupts import interruptible_if_large, stop_if_cancelled
from fastlin._runtime.memory import require_room_for_table
from fastlin._solvers.least_squares.dual import DualEquations
from fastlin._solvers.least_squares.normal_equations import NormalEquations
from fastlin._solvers.least_squares.problem import LeastSquares, RidgeFit
from fastlin._solvers.least_squares.tridiagonal import Tridiagonal
from fastlin._stats.moments import DENSE_SHARE
from fastlin._stats.sums import sum_over
from fastlin._types import Floats, Integers

# Up to this condition number, a shifted Gram matrix leaves the residuals six digits or more.
_GREATEST_CONDITION = 1e10
# A row is isolated if 1 - h is less than this, so that the subtraction has lost its digits.
_ISOLATED = 1e-6
# Columns within this factor of each other in their squares may share a QR without pivots.
_BAND = 1e6
_TILE_VALUES, _LEAST_TILE_ROWS = 1 << 16, 256

_eigh = interruptible_if_large(np.linalg.eigh)
_upper_factor: Callable[[Floats], Any] = interruptible_if_large(partial(np.linalg.qr, mode="r"))


class LeftOut(NamedTuple):
    """Some rows, in order. The residuals have shape (rows, targets, alphas), and are NaN at weight 0."""

    codes: Integers
    weight: Floats
    residuals: Floats

    def squares(self) -> Floats:
        """For each alpha, the weighted sum of squared residuals."""
        rows = slice(None) if self.weight.all() else self.weight > 0
        return np.tensordot(self.weight[rows], np.square(self.residuals[rows]), 1).sum(axis=0)


class LeaveOneOut(NamedTuple):
    squares: Floats  # as in LeftOut
    rows: LeftOut | None  # if they were asked for
    fit: Callable[[int], RidgeFit | None]  # all rows at the alpha of this number, if the factorisation can


def leave_out_by_dual(equations: DualEquations) -> LeaveOneOut:
    problem, n = equations.problem, len(equations.root)
    alphas, null_vector = problem.alphas[:, 0], equations.null_vector
    if n < 2:
        raise ValueError("Leave-one-out needs at least 2 rows with weight, but there is 1.")
    reduced = Tridiagonal.of(equations.gram())
    # Sparse rows are centred after they are multiplied, so their means add to the rounding.
    squares = problem.squares + problem.source.is_sparse * problem.totals.sum() * problem.centre**2
    greatest = reduced.eigenvalue(n - 1) + (squares - problem.squares).sum()
    is_accurate = greatest / _GREATEST_CONDITION <= reduced.eigenvalue(0) + alphas.min()
    # Taking the null vector out again cancels digits if one row has nearly all the weight.
    if is_accurate := is_accurate and 1 - null_vector.max() > _ISOLATED:
        duals, diagonals = reduced.solve(equations.sides, alphas)
        diagonals -= null_vector[:, None] ** 2 / (equations.null_value + alphas)
    else:
        root = _graded_root(equations, squares, alphas.min())
        # A column that dwarfs the others and every penalty acts as the intercept.
        intercept = 1e20 * max(np.abs(root).max(initial=0), np.sqrt(alphas.max())) * null_vector
        values, vectors = graded_eigh(np.c_[intercept, root], alphas.min())
        duals, diagonals = Tridiagonal(vectors.T.copy(), values, np.zeros(n - 1)).solve(
            equations.sides, alphas
        )
    residuals = np.full((len(equations.all_codes), *duals.shape[1:]), np.nan)
    residuals[equations.all_weights > 0] = duals / (equations.root[:, None] * diagonals)[:, None]
    rows = LeftOut(equations.all_codes, equations.all_weights, residuals)

    def fit(a: int) -> RidgeFit | None:
        if not is_accurate:
            return None
        return equations.fit_of(duals[:, :, a].T.copy())._replace(is_solved=np.ones(problem.n_targets, bool))

    return LeaveOneOut(rows.squares(), rows, fit)


def _graded_root(equations: DualEquations, squares: Floats, alpha: float) -> Floats:
    """A matrix R of few columns with R R' = Z Z', in which small columns are not lost beside large ones."""
    n, order = len(equations.root), np.argsort(squares, kind="stable")
    n_small = np.searchsorted(np.cumsum(squares[order]) / _GREATEST_CONDITION, alpha, side="right")
    small, large, roots = np.sort(order[:n_small]), order[n_small:], []
    if len(small):
        values, vectors = _eigh(equations.gram_of(small))
        roots.append(vectors * np.sqrt(np.maximum(values, 0)))
    bands = (np.log(squares[large]) - np.log(squares[large[:1]])) // np.log(_BAND)
    for band in np.unique(bands):
        columns, upper = np.sort(large[bands == band]), np.empty((0, n))
        for start in range(0, len(columns), 4 * n):
            stop_if_cancelled()
            upper = np.vstack([upper, equations.take(columns[start : start + 4 * n]).T])
            upper = _upper_factor(upper) if len(upper) > n else upper
        roots.append(upper.T)
    return np.hstack(roots)


def leave_out_by_leverage(problem: LeastSquares, keep_rows: bool) -> LeaveOneOut | None:
    """In two passes, as a rule. None if every row with weight is isolated."""
    source, equations = problem.source, NormalEquations(problem)
    axes = _PrincipalAxes.of(problem, equations)
    cost = 1 + source.n_columns / 8
    found = source.reduce(lambda: _LeftOutRows(axes, keep_rows), cost=cost)
    rows = LeftOut(*map(np.concatenate, zip(*found.kept, strict=True))) if keep_rows else None
    if found.isolated:
        positions, X, codes, weight = map(np.concatenate, zip(*found.isolated, strict=True))
        others = cast(Source, EditedSource(source, axes.without_isolated))
        if (residuals := _isolated_residuals(problem, others, X, codes, weight)) is None:
            return None
        found.squares += LeftOut(codes, weight, residuals).squares()
        if rows is not None:
            rows.residuals[positions] = residuals
    return LeaveOneOut(found.squares, rows, lambda a: equations.solve(problem.alphas[a]))


class _PrincipalAxes(NamedTuple):
    """Coordinates in which the scatter is diagonal, so that alpha only rescales each."""

    centre: Floats
    axes: Floats  # (columns, axes)
    inverses: Floats  # (axes, alphas): the leverage of a unit step along each
    weights: Floats  # (axes, targets * alphas)
    targets: Floats  # less their level
    least_leverage: float  # the intercept's, for each unit of a row's weight

    @classmethod
    def of(cls, problem: LeastSquares, equations: NormalEquations) -> Self:
        (mean, scatter, sides), alphas, total = equations.products, problem.alphas[:, 0], problem.totals.sum()
        if not problem.fit_intercept:
            scatter = scatter + np.outer(total * mean, mean)
            sides = sides + np.outer(mean, problem.totals @ problem.targets)
        values, axes = _eigh(scatter)
        if values[-1] / _GREATEST_CONDITION <= values[0] + alphas.min():
            inverses, sides = 1 / (values[:, None] + alphas), axes.T @ sides
        else:
            root = equations.root
            values, vectors = graded_eigh(root.R, alphas.min())
            axes, sides = root.whitening @ vectors, vectors.T @ root.C
            inverses = values[:, None] / (values[:, None] + alphas)
        weights = (sides[:, :, None] * inverses[:, None]).reshape(len(values), problem.alphas.size)
        centre, targets = problem.fit_intercept * mean, problem.targets - problem.level
        return cls(centre, axes, inverses, weights, targets, problem.fit_intercept / total)

    def tiles(self, block: Block) -> Iterator[tuple[slice, Floats, Floats]]:
        """Runs of rows, their coordinates, and 1 - h for each alpha."""
        n, d = block.X.shape
        step = max(_TILE_VALUES // max(d, self.weights.shape[1]), _LEAST_TILE_ROWS)
        ones = frozen(np.ones(step))
        for start in range(0, n, step):
            stop_if_cancelled()
            rows, X = slice(start, start + step), slice_rows(block.X, start, start + step)
            if isinstance(X, Csr) and len(stored_values(X)) < DENSE_SHARE * X.shape[0] * d:
                coordinates = to_scipy(X) @ self.axes - self.centre @ self.axes
            else:
                centred = np.empty(X.shape)
                centre_tile(to_dense(X), ones, self.centre, 0, centred)
                coordinates = centred @ self.axes
            leverage = np.square(coordinates) @ self.inverses + self.least_leverage
            yield rows, coordinates, 1 - block.weight[rows, None] * leverage

    @np.errstate(all="ignore")  # A row of weight 0 may lie anywhere.
    def without_isolated(self, block: Block) -> Block:
        least = np.concatenate([unexplained.min(axis=1) for _, _, unexplained in self.tiles(block)])
        return block._replace(weight=frozen(np.where(least < _ISOLATED, 0.0, block.weight)))


@dataclass
class _LeftOutRows:
    """The statistic of the second pass. Isolated rows are set aside, with their positions."""

    axes: _PrincipalAxes
    keep_rows: bool
    n_rows: int = 0
    squares: Any = 0.0
    kept: list[LeftOut] = field(default_factory=list)
    isolated: list[tuple[Integers, Floats, Integers, Floats]] = field(default_factory=list)

    @np.errstate(all="ignore")  # A row of weight 0 may lie anywhere.
    def update(self, block: Block) -> None:
        for rows, coordinates, unexplained in self.axes.tiles(block):
            codes, weight = block.y[rows].copy(), block.weight[rows].copy()
            residuals = (coordinates @ self.axes.weights).reshape(len(codes), -1, unexplained.shape[1])
            np.subtract(self.axes.targets[codes, :, None], residuals, out=residuals)
            residuals /= unexplained[:, None]
            residuals[weight == 0] = np.nan
            if not unexplained.min() >= _ISOLATED:
                (far,) = (unexplained.min(axis=1) < _ISOLATED).nonzero()
                X = to_dense(take_rows(block.X, rows.start + far))
                self.isolated += [(self.n_rows + far, X, codes[far], weight[far])] * bool(len(far))
                residuals[far] = 0
            found = LeftOut(codes, weight, residuals)
            self.squares += found.squares()
            self.kept += [found] * self.keep_rows
            self.n_rows += len(codes)

    def merge(self, other: Self) -> None:
        self.squares += other.squares
        self.kept += other.kept
        self.isolated += [(self.n_rows + positions, *rest) for positions, *rest in other.isolated]  # type: ignore[misc]
        self.n_rows += other.n_rows


def _isolated_residuals(
    problem: LeastSquares, others: Source, X: Floats, codes: Integers, weight: Floats
) -> Floats | None:
    """Fit the other rows, and treat that as a prior for these few, whose dual subtracts nothing."""
    n_groups, d = len(problem.totals), X.shape[1]
    totals = sum_over(others, lambda block: np.bincount(block.y, block.weight, n_groups))
    if not totals.any():
        return None
    require_room_for_table((len(X) + 2 * d, max(len(X), d)), 6, "Leave-one-out", "Give cv a number of folds")
    equations = NormalEquations(replace(problem, source=others, totals=totals))
    root, residuals = np.sqrt(weight)[:, None], np.empty((len(X), *problem.alphas.T.shape))
    Z = root * (X - problem.fit_intercept * equations.products.mean)
    for a, alpha in enumerate(problem.alphas):
        stop_if_cancelled()
        W, b, *_ = equations.solve(alpha)
        _, upper, order = stacked_qr(equations.root.R.T, alpha[0])
        spread = solve_triangular(upper, Z.T[order], trans="T").T
        # Given the other rows, these rows' residuals have the covariance I + spread spread'.
        spread = np.c_[spread, problem.fit_intercept * root / np.sqrt(totals.sum())]
        factor = stacked_qr(spread, 1.0)[0][spread.shape[1] :]  # times its transpose, the inverse of that
        duals = factor @ (factor.T @ (root * (problem.targets[codes] - X @ W.T - b)))
        residuals[:, :, a] = duals / (root * np.square(factor).sum(axis=1, keepdims=True))
    return residuals
