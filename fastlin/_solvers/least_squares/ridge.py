"""Ridge regression on class indicators: from moments, by its dual, or by conjugate gradients.

Row i has the targets ``targets[y_i]``, so that classes and sets of labels are the same problem.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.rows import stack_rows, to_scipy
from fastlin._data.source import Source
from fastlin._data.streams.stream_source import StreamSource
from fastlin._data.vectors import frozen
from fastlin._linalg.semidefinite import definite_solver, own_scale, solve_semidefinite
from fastlin._objective.costs import Costs
from fastlin._objective.loss import SQUARED
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._runtime.memory import require_room_for_model
from fastlin._runtime.threads import parallel_fold
from fastlin._solvers.dual_cd import dual_cd
from fastlin._solvers.lbfgs import lbfgs
from fastlin._solvers.least_squares.normal_equations import NormalEquations, centred_products
from fastlin._solvers.least_squares.quadratic import conjugate_gradients, minimise_nonnegative, refine
from fastlin._solvers.least_squares.residuals import LeastSquares
from fastlin._solvers.plan import suits_dual
from fastlin._solvers.stopping import Outcome, Start, Stopping
from fastlin._stats.means import grand_mean
from fastlin._stats.sums import gather_blocks
from fastlin._types import Floats, Integers

# A square matrix with a side up to the first is always cheap; one beyond the second is never formed.
_SMALL_SIDE, _LARGEST_SIDE = 512, 4096
_MOST_EPOCHS = 40
# Conjugate gradients give way to a solver that can see correlated columns once they have spent what its
# Hessian would cost, within these numbers of steps.
_GRADIENT_STEPS = (200, 5000)
_MOST_PRECONDITIONERS, _MOST_WORKING_SETS = 100, 20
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
        method, (W, iterations, is_solved) = "lbfgs", minimise_nonnegative(problem, ridge.tol, ridge.max_iter)
    else:
        # The dual cannot take the units out of the columns, so the iteration still has the last word.
        dual = n < d and (n <= _SMALL_SIDE or (not source.is_sparse and _affordable(n, source)))
        dual = dual and (not source.read_cost or source.n_values <= _MOST_GATHERED_VALUES)
        start = _from_dual(problem, ridge) if dual else np.zeros_like(problem.diagonal)
        costs = Costs(Problem(source, np.ones(2), SQUARED, Penalty()))
        steps = min(ridge.max_iter, int(np.clip(costs.exact(True) / costs.one_pass, *_GRADIENT_STEPS)))
        W, iterations, is_solved = conjugate_gradients(problem, start, ridge.tol, steps)
        method = "sparse_cg" if iterations.any() or not dual else "cholesky"
    b = level - W @ problem.centre
    for k in np.flatnonzero(~is_solved & (iterations < ridge.max_iter)).tolist():
        if ridge.positive:
            W[k], is_solved[k] = _on_working_sets(problem, targets, totals, ridge, k, W[k])
            b[k] = level[k] - W[k] @ problem.centre
        else:
            with np.errstate(all="ignore"):
                theta, outcome, _, values, *_ = lbfgs(
                    _one_target(source, targets, totals, ridge, k),
                    Start(np.append(W[k], b[k])),
                    Stopping(ridge.tol, min(ridge.max_iter - iterations[k], _MOST_PRECONDITIONERS)),
                )
            iterations[k] = min(iterations[k] + len(values), ridge.max_iter)
            W[k], b[k], is_solved[k] = theta[:-1], theta[-1], outcome in (Outcome.CONVERGED, Outcome.VANISHED)
    return RidgeFit(W, b, method, np.maximum(iterations, 1), bool(is_solved.all()))


def _from_moments(source: Source, targets: Floats, totals: Floats, ridge: Ridge) -> RidgeFit:
    equations = NormalEquations(source, targets, totals, ridge.alpha.min(), ridge.fit_intercept)
    W, b = equations.solve(ridge.alpha, ridge.positive)
    return RidgeFit(W, b, "nnls" if ridge.positive else "cholesky", np.ones(len(W), np.int32))


def _one_target(source: Source, targets: Floats, totals: Floats, ridge: Ridge, k: int) -> Problem:
    """Target k as a problem of two classes, for the solvers of logistic regression and the SVM."""
    labels = (targets[:, k] > 0).astype(np.int32)
    if isinstance(source, StreamSource):
        source = replace(source, codes=labels[source.codes])
    elif isinstance(source, ResidentSource):
        source = replace(source, y=frozen(labels[source.y]))
    penalty = Penalty(l2=2 * float(ridge.alpha[k]), has_bias=ridge.fit_intercept)
    return Problem(source, np.bincount(labels, totals, 2).astype(np.float64), SQUARED, penalty)


def _on_working_sets(
    problem: LeastSquares, targets: Floats, totals: Floats, ridge: Ridge, k: int, w: Floats
) -> tuple[Floats, bool]:
    """Non-negative weights for target k, solved directly on the columns that are in use or ask to be."""
    which, columns = np.array([k]), np.empty(0, np.intp)
    for _ in range(_MOST_WORKING_SETS):
        wanted = np.union1d(columns, np.flatnonzero((w > 0) | (problem.evaluate(w[None], which)[1][0] > 0)))
        if len(wanted) == len(columns) or len(wanted) > _LARGEST_SIDE:
            return w, len(wanted) == len(columns)
        columns, alpha, w = wanted, ridge.alpha[which], np.zeros(len(w))
        equations = NormalEquations(
            problem.source, targets[:, which], totals, alpha[0], ridge.fit_intercept, columns
        )
        w[columns] = equations.solve(alpha, positive=True)[0][0]
    return w, False


def _by_dual_ascent(source: Source, targets: Floats, totals: Floats, ridge: Ridge) -> RidgeFit | None:
    """Two classes on wide sparse rows take a few epochs here, and tens of conjugate-gradient steps."""
    is_plain = np.array_equal(targets, [[-1], [1]]) and not ridge.positive
    if not (is_plain and source.is_sparse and source.n_rows > _SMALL_SIDE and not source.read_cost):
        return None
    problem = _one_target(source, targets, totals, ridge, 0)
    if not suits_dual(problem, Start()):
        return None
    with np.errstate(all="ignore"):
        found = dual_cd(problem, Start(), Stopping(ridge.tol / 10, min(ridge.max_iter, _MOST_EPOCHS)))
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
    A = centred_products(source, targets, ridge.alpha[0], np.float32).scatter + ridge.alpha[0] * np.eye(d)
    solve = definite_solver(A, own_scale(A.diagonal()), _LEAST_ROUGH_RECIPROCAL_CONDITION)
    if solve is None or (W := refine(problem, solve)) is None:
        return None
    return RidgeFit(W, level - W @ problem.centre, "cholesky", np.ones(len(W), np.int32))


def _affordable(side: int, source: Source) -> bool:
    """Whether a square matrix is no larger than X."""
    return side <= _LARGEST_SIDE and side * side <= source.n_values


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
