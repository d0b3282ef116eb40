"""The choice among the solvers of ``least_squares``, by the shape of X."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.source import Source
from fastlin._objective.costs import Costs
from fastlin._objective.problem import Problem
from fastlin._runtime.memory import require_room_for_table
from fastlin._solvers.dual_cd import dual_cd
from fastlin._solvers.lbfgs import lbfgs
from fastlin._solvers.least_squares.conjugate_gradients import conjugate_gradients
from fastlin._solvers.least_squares.dual import DualEquations
from fastlin._solvers.least_squares.leave_one_out import LeaveOneOut, leave_out_by_dual, leave_out_by_leverage
from fastlin._solvers.least_squares.normal_equations import NormalEquations
from fastlin._solvers.least_squares.problem import LeastSquares, RidgeFit
from fastlin._solvers.least_squares.sketch import solve_by_sketch
from fastlin._solvers.least_squares.two_classes import as_two_classes, solve_each_target
from fastlin._solvers.plan import solve_inner, suits_dual
from fastlin._solvers.stages import guarded
from fastlin._solvers.stopping import Outcome, Solution, Start, Stopping
from fastlin._types import Floats

# A square matrix with a side up to the first is always cheap; one beyond the second is never formed.
_SMALL_SIDE, _LARGEST_SIDE = 512, 4096
# The dual holds a stream's rows in memory.
_MOST_GATHERED_VALUES = 1 << 23
# Nanoseconds for each n d^2 of a scatter in float32 and in float64; and for each value of a dense pass, and
# each target of it.
_FLOAT32_SCATTER, _FLOAT64_SCATTER, _PASS_VALUE, _PASS_TARGET = 0.014, 0.04, 0.15, 0.12
# Refining a float32 solve takes this many passes, and in the dual that pays from this many rows to a target.
_REFINING_PASSES, _DUAL_ROWS_PER_TARGET = 5, 100
# With m sampled rows, each pass cuts the gap by about m / d, and it must fall by this much in all.
_GAP_REDUCTION = 1e8
# On text, dual coordinate descent is up to twenty times as fast as conjugate gradients, or fails this soon.
_MOST_RIDGE_EPOCHS = 40
# Conjugate gradients give way to a solver that can see correlated columns once they have spent what its
# Hessian would cost, within these numbers of steps. If this many Hessians do not help, more will not.
_GRADIENT_STEPS, _MOST_RIDGE_HESSIANS = (200, 5000), 100

# From a penalty for each target and the best fit so far, a better one; or None if it cannot help.
RidgeStage = Callable[[Floats, RidgeFit | None], RidgeFit | None]


def ridge_path(problem: LeastSquares, tol: float, max_iter: int) -> Iterator[RidgeFit]:
    """The fit at each row of ``problem.alphas``, in order and on demand. Call it inside ``serial_blas``.

    They share one scatter or Gram matrix, or else each starts from the last.
    """
    stages, fit = list(plan_ridge(problem, tol, max_iter)), None
    for alpha in problem.alphas:
        fit = fit and RidgeFit.direct(fit.W, fit.b, "", is_solved=False)
        for stage in stages:
            if (fit := stage(alpha, fit) or fit) and fit.is_solved.all():
                break
        assert fit is not None
        yield fit


def plan_ridge(problem: LeastSquares, tol: float, max_iter: int) -> Iterator[RidgeStage]:
    """The solvers to try at each alpha, in order."""
    source, alphas = problem.source, problem.alphas
    n, d, is_resident = source.n_rows, source.n_columns, not source.read_cost
    # A float32 matrix needs passes of its own for each alpha, and a penalty to keep it from being singular.
    may_round = len(alphas) == 1 and 0 < alphas.min() == alphas.max() and not source.is_sparse
    # Passes over sparse rows in memory are cheap, and few of them are needed if there is a penalty.
    passes_are_cheaper = source.is_sparse and is_resident and alphas.all()
    if d <= _SMALL_SIDE or (_is_within_x(d, source) and not passes_are_cheaper):
        if d > _SMALL_SIDE and may_round and is_resident and not problem.positive:
            yield from _sketch_stage(problem, tol, max_iter)
        normal = cache(partial(NormalEquations, problem))
        yield lambda alpha, _: normal().solve(alpha)
        return
    if not problem.positive:
        if source.is_sparse and is_resident and n > _SMALL_SIDE and problem.targets.tolist() == [[-1], [1]]:
            yield partial(_ridge_dual_cd, problem, Stopping(tol / 10, min(max_iter, _MOST_RIDGE_EPOCHS)))
        has_few_rows = n < d and (n <= _SMALL_SIDE or (not source.is_sparse and _is_within_x(n, source)))
        if has_few_rows and (is_resident or source.n_values <= _MOST_GATHERED_VALUES):
            dual = cache(partial(DualEquations, problem))
            rounds = may_round and n >= _DUAL_ROWS_PER_TARGET * (problem.n_targets + 2)
            yield lambda alpha, _: (dual().solve_in_float32(alpha) if rounds else None) or dual().solve(alpha)
        yield partial(_ridge_gradients, problem, tol, max_iter)
    yield partial(
        solve_each_target, problem, solve_inner if problem.positive else _ridge_lbfgs, Stopping(tol, max_iter)
    )


def leave_one_out(problem: LeastSquares, keep_rows: bool) -> LeaveOneOut:
    """By the smaller of the two square matrices. Call it inside ``serial_blas``."""
    source, advice = problem.source, "Give cv a number of folds, with X in memory"
    weight = source.weight if isinstance(source, ResidentSource) else None
    n, d = source.n_rows if weight is None else int(np.count_nonzero(weight)), source.n_columns
    # With no more rows than weights, every leverage is near 1, and only the dual keeps their digits.
    if n > d + problem.fit_intercept:
        require_room_for_table((d, d), 8, "Leave-one-out's scatter matrix", advice)
        if found := leave_out_by_leverage(problem, keep_rows):
            return found
    # The matrix, the threads' shares of it, and its factors; and the solutions.
    require_room_for_table(
        (min(n, d + 1), min(n, d + 1) + problem.alphas.size), 8, "Leave-one-out's Gram matrix", advice
    )
    if source.read_cost:
        require_room_for_table((source.n_values,), 3, "A copy of the stream, for leave-one-out", advice)
    return leave_out_by_dual(DualEquations(problem))


def _is_within_x(side: int, source: Source) -> bool:
    """Whether a square matrix is no larger than X."""
    return side <= _LARGEST_SIDE and side * side <= source.n_values


def _sketch_stage(problem: LeastSquares, tol: float, max_iter: int) -> Iterator[RidgeStage]:
    """The sample that costs least, if that beats the float64 scatter. At worst it costs as much again."""
    n, d = problem.source.n_rows, problem.source.n_columns
    one_pass, exact = n * d * (_PASS_VALUE + _PASS_TARGET * problem.n_targets), n * d * d * _FLOAT64_SCATTER
    # A sample of over a third of the rows would save too little to be worth the digits that it gives up.
    passes = {
        m * d: 3 + math.log(_GAP_REDUCTION, m) for m in (4, 6, 8, 12, 16, 32, 64, 128) if 3 * m * d <= n
    }
    costs = {
        m: m * d * d * _FLOAT32_SCATTER + count * one_pass
        for m, count in (passes | {n: _REFINING_PASSES}).items()
    }
    rows = min(costs, key=costs.__getitem__)
    # Below four rows to a column, the scatter is often too close to singular for float32.
    if costs[rows] < exact and rows >= 4 * d:
        yield lambda alpha, _: solve_by_sketch(
            problem, alpha, rows, tol, min(max_iter, int(exact / one_pass))
        )


def _ridge_gradients(
    problem: LeastSquares, tol: float, max_iter: int, alpha: Floats, fit: RidgeFit | None
) -> RidgeFit:
    costs = Costs(as_two_classes(problem, alpha, 0))
    steps = min(max_iter, int(np.clip(costs.exact(True) / costs.one_pass, *_GRADIENT_STEPS)))
    found = conjugate_gradients(problem, alpha, fit.W if fit else None, tol, steps)
    # With no step to take, they have only checked the dual's answer.
    return found._replace(solver=fit.solver) if fit and fit.solver and not found.iterations.any() else found


def _ridge_lbfgs(problem: Problem, start: Start, stop: Stopping) -> Solution:
    return lbfgs(problem, start, stop.within(_MOST_RIDGE_HESSIANS))


def _ridge_dual_cd(
    problem: LeastSquares, stop: Stopping, alpha: Floats, _: RidgeFit | None
) -> RidgeFit | None:
    if not suits_dual(binary := as_two_classes(problem, alpha, 0), Start()):
        return None
    found = guarded(dual_cd, binary, Start(), stop)
    if found.outcome is not Outcome.CONVERGED:
        return None
    fit = RidgeFit.direct(*binary.layout.split(found.theta), "dual")
    return fit._replace(iterations=np.array([found.iterations], np.int32))
