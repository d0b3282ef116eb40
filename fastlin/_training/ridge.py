"""Ridge regression on class indicators: from moments, by its dual, or by conjugate gradients.

Row i has the targets ``targets[y_i]``, so that classes and sets of labels are the same problem.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastlin._data.rows import csr, stack_rows, to_scipy
from fastlin._data.source import Block, Source
from fastlin._data.vectors import frozen
from fastlin._kernels.losses import SQUARED
from fastlin._kernels.rows import Csr
from fastlin._runtime.memory import require_room_for_model
from fastlin._runtime.threads import parallel_fold
from fastlin._solvers import hessians
from fastlin._solvers.objective import Outcome
from fastlin._solvers.quadratic import conjugate_gradients, minimise_nonnegative, refine
from fastlin._solvers.semidefinite import (
    definite_solver,
    own_scale,
    solve_definite,
    solve_nonnegative,
    solve_semidefinite,
)
from fastlin._training.dual import DualAscent
from fastlin._training.least_squares import LeastSquares, one_group
from fastlin._training.magnitudes import require_in_range, warn_if_drowned
from fastlin._training.means import grand_mean
from fastlin._training.moments import ScatterMoments
from fastlin._training.problem import Problem
from fastlin._training.sums import gather_blocks
from fastlin._types import Floats, Integers

# A square matrix with a side up to the first is always cheap; one beyond the second is never formed.
_SMALL_SIDE, _LARGEST_SIDE = 512, 4096
_MOST_GROUPS = 64
_MOST_EPOCHS = 40
# Of a correlation matrix; below it, rounding leaves a solution few digits.
_LEAST_EIGENVALUE = 1e-12
# A float32 scatter pays with this many columns to a target and rows to a column, and serves within this range
# of squares and down to this condition.
_COLUMNS_PER_TARGET, _ROWS_PER_COLUMN = 50, 4
_FLOAT32_RANGE = (1e-20, 1e20)
_LEAST_ROUGH_RECIPROCAL_CONDITION = 1e-7
_TILE_VALUES = 1 << 20
_MOST_GATHERED_VALUES = 1 << 23


class Ridge(NamedTuple):
    alpha: Floats  # one for each column of the targets
    fit_intercept: bool
    positive: bool
    tol: float
    max_iter: int


class RidgeFit(NamedTuple):
    W: Floats
    b: Floats
    method: str
    iterations: Integers
    converged: bool = True


def fit_ridge(source: Source, targets: Floats, totals: Floats, ridge: Ridge) -> RidgeFit:
    """``totals`` is the weight of the rows that have each row of ``targets``."""
    n, d = source.n_rows, source.n_columns
    # Passes over sparse rows in memory are cheap, and few of them are needed if there is a penalty.
    passes_are_cheaper = source.is_sparse and ridge.alpha.all() and not source.read_cost
    if d <= _SMALL_SIDE or (_affordable(d, source) and not passes_are_cheaper):
        return _by_refinement(source, targets, totals, ridge) or _from_moments(source, targets, totals, ridge)
    level = grand_mean(totals, targets) if ridge.fit_intercept else np.zeros(targets.shape[1])
    if (ascended := _by_dual_ascent(source, targets, totals, ridge)) is not None:
        return ascended
    # Bounds add a solver's workspace, which serves one target at a time.
    require_room_for_model(len(level), d, copies=11 + 48 * ridge.positive / len(level))
    problem = LeastSquares(source, targets - level, totals, ridge.alpha, ridge.fit_intercept)
    if ridge.positive:
        method, found = "lbfgs", minimise_nonnegative(problem, ridge.tol, ridge.max_iter)
    else:
        # The dual cannot take the units out of the columns, so the iteration still has the last word.
        dual = n < d and (n <= _SMALL_SIDE or (not source.is_sparse and _affordable(n, source)))
        dual = dual and (not source.read_cost or source.n_values <= _MOST_GATHERED_VALUES)
        start = _from_dual(problem, ridge) if dual else np.zeros_like(problem.diagonal)
        found = conjugate_gradients(problem, start, ridge.tol, ridge.max_iter)
        method = "sparse_cg" if found.iterations.any() or not dual else "cholesky"
    iterations = np.maximum(found.iterations, 1)
    return RidgeFit(found.W, level - found.W @ problem.centre, method, iterations, found.converged)


def _by_dual_ascent(source: Source, targets: Floats, totals: Floats, ridge: Ridge) -> RidgeFit | None:
    """Two classes on wide sparse rows take a few epochs here, and tens of conjugate-gradient steps."""
    is_plain = np.array_equal(targets, [[-1], [1]]) and not ridge.positive
    if not (is_plain and source.is_sparse and source.n_rows > _SMALL_SIDE and not source.read_cost):
        return None
    penalty = hessians.Ridge(2 * float(ridge.alpha[0]), 0.0 if ridge.fit_intercept else np.inf)
    problem = Problem(source, totals, SQUARED, penalty)
    if not DualAscent.suits(problem):
        return None
    with np.errstate(all="ignore"):
        found = DualAscent(problem).solve(tol=ridge.tol / 10, max_epochs=min(ridge.max_iter, _MOST_EPOCHS))
    if found.outcome is not Outcome.CONVERGED:
        return None
    return RidgeFit(*problem.layout.split(found.theta), "dual", np.array([found.iterations], np.int32))


def _by_refinement(source: Source, targets: Floats, totals: Floats, ridge: Ridge) -> RidgeFit | None:
    """On many dense columns, a float32 scatter takes half the time; a few passes restore every digit."""
    d = source.n_columns
    is_plain = ridge.fit_intercept and not ridge.positive and 0 < ridge.alpha.min() == ridge.alpha.max()
    passes_are_cheap = not (source.is_sparse or source.read_cost) and _COLUMNS_PER_TARGET * len(targets) <= d
    if not (is_plain and passes_are_cheap and d > _SMALL_SIDE and source.n_rows >= _ROWS_PER_COLUMN * d):
        return None
    level = grand_mean(totals, targets)
    problem = LeastSquares(source, targets - level, totals, ridge.alpha, centred=True)
    if not _FLOAT32_RANGE[0] < problem.diagonal.min() <= problem.diagonal.max() < _FLOAT32_RANGE[1]:
        return None
    A = _centred_products(source, targets, ridge.alpha[0], np.float32)[1] + ridge.alpha[0] * np.eye(d)
    solve = definite_solver(A, own_scale(A.diagonal()), _LEAST_ROUGH_RECIPROCAL_CONDITION)
    if solve is None or (W := refine(problem, solve)) is None:
        return None
    return RidgeFit(W, level - W @ problem.centre, "cholesky", np.ones(len(W), np.int32))


def _affordable(side: int, source: Source) -> bool:
    """Whether a square matrix is no larger than X."""
    return side <= _LARGEST_SIDE and side * side <= source.n_values


class _JoinedMoments(ScatterMoments):
    """The moments of each row followed by its targets, for when few rows share theirs."""

    def __init__(self, n_columns: int, targets: Floats) -> None:
        super().__init__(1, n_columns + targets.shape[1])
        self._targets = targets

    def update(self, block: Block) -> None:
        if isinstance(block.X, Csr):
            both = sp.hstack([to_scipy(block.X), sp.csr_array(self._targets[block.y])], format="csr")
            self.add(csr(both.data, both.indices, both.indptr, both.shape[1]), one_group(block), block.weight)
        else:
            self.add(frozen(np.hstack([block.X, self._targets[block.y]])), one_group(block), block.weight)


@np.errstate(over="ignore", invalid="ignore")
def _centred_products(
    source: Source, targets: Floats, alpha: float, precision: type = np.float64
) -> tuple[Floats, Floats, Floats]:
    """The mean of X, its scatter, and its centred products with the targets. ``alpha`` is the least."""
    d, (n_groups, n_targets) = source.n_columns, targets.shape
    if n_groups > max(_MOST_GROUPS, n_targets):
        size = 8 * (d + n_targets) ** 2
        joined = source.reduce(lambda: _JoinedMoments(d, targets), size=size, cost=1 + d / 16)
        joined.require_finite(source)
        scatter = joined.scatter[0, :d, :d]
        require_in_range(scatter.diagonal(), joined.weight[0], joined.mean[:, :d], source.names, alpha)
        return joined.mean[0, :d], scatter, joined.scatter[0, :d, d:]
    moments = ScatterMoments.of(source, n_groups, pooled=True, precision=precision)
    mean, root = grand_mean(moments.weight, moments.mean), np.sqrt(moments.weight)[:, None]
    between = root * (moments.mean - mean)
    spread = root * (targets - grand_mean(moments.weight, targets))
    scatter = moments.scatter[0] + between.T @ between
    require_in_range(scatter.diagonal(), moments.weight.sum(), moments.mean, source.names, alpha)
    return mean, scatter, between.T @ spread


def _from_moments(source: Source, targets: Floats, totals: Floats, ridge: Ridge) -> RidgeFit:
    mean, scatter, products = _centred_products(source, targets, ridge.alpha.min())
    level, total = grand_mean(totals, targets), totals.sum()
    W = np.empty((len(level), len(mean)))
    if ridge.alpha.min() < _LEAST_EIGENVALUE * scatter.diagonal().max():
        warn_if_drowned(source, scatter, total, _LEAST_EIGENVALUE)
    for alpha in np.unique(ridge.alpha):
        which = ridge.alpha == alpha
        A, B = scatter + alpha * np.eye(len(mean)), products[:, which]
        if not ridge.fit_intercept:
            # The loss gains total * (level - mean . w)^2. Added to A, a large mean would drown the scatter.
            both = None if ridge.positive else solve_definite(A, np.c_[B, mean], own_scale(A.diagonal()))
            if both is not None:
                free, pull = both[:, :-1].T, both[:, -1]
                W[which] = free + np.outer(level[which] - free @ mean, pull / (1 / total + mean @ pull))
                continue
            A, B = A + total * np.outer(mean, mean), B + total * np.outer(mean, level[which])
        solve = solve_nonnegative if ridge.positive else solve_semidefinite
        W[which] = solve(A, B, own_scale(A.diagonal())).T
    b = level - W @ mean if ridge.fit_intercept else np.zeros(len(W))
    return RidgeFit(W, b, "nnls" if ridge.positive else "cholesky", np.ones(len(W), np.int32))


def _from_dual(problem: LeastSquares, ridge: Ridge) -> Floats:
    """W = A' Z with (Z Z' + alpha I) A = T, where Z and T are centred rows times their weights' roots."""
    blocks = gather_blocks(problem.source)
    root = np.sqrt(np.concatenate([block.weight for block in blocks]))
    T = root[:, None] * problem.targets[np.concatenate([block.y for block in blocks])]
    n, centre = len(root), problem.centre
    step = max(_TILE_VALUES // n, _SMALL_SIDE)
    spans = [slice(start, start + step) for start in range(0, len(centre), step)]

    def centred(span: slice) -> Floats:
        return np.concatenate([block.X[:, span] for block in blocks]) - centre[span]

    if problem.source.is_sparse:
        X = to_scipy(stack_rows([block.X for block in blocks])).astype(np.float64)
        along = X @ centre
        gram = (X @ X.T).toarray() - along - along[:, None] + centre @ centre
    else:
        gram = np.zeros((n, n))
        parallel_fold(lambda span: (tile := centred(span)) @ tile.T, spans, gram.__iadd__)
    gram *= np.outer(root, root)
    if ridge.fit_intercept:  # Centring leaves a null vector, in which T has no part.
        gram += np.outer(root, root * (gram.trace() / n / (root @ root)))
    A, diagonal = np.empty_like(T), gram.diagonal().copy()
    for alpha in np.unique(ridge.alpha):
        np.fill_diagonal(gram, diagonal + alpha)
        A[:, ridge.alpha == alpha] = solve_semidefinite(gram, T[:, ridge.alpha == alpha], np.ones(n))
    A *= root[:, None]
    if problem.source.is_sparse:
        return (X.T @ A - np.outer(centre, A.sum(axis=0))).T
    return np.hstack([A.T @ centred(span) for span in spans])
