"""The one entry to the solvers of penalised linear models."""

import math
from functools import partial

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._kernels.losses import HINGE, LOGISTIC
from fastlin._kernels.small_newton import small_newton
from fastlin._objective.curvature import count_terms
from fastlin._objective.preconditioners import Costs
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._solvers.continuation import at_hard_margin
from fastlin._solvers.multipliers import minimise_hinge
from fastlin._solvers.outliers import is_pinned
from fastlin._solvers.prox_newton import minimise_lasso
from fastlin._solvers.smooth import minimise_smooth
from fastlin._solvers.stopping import Outcome, Solution, gap_target
from fastlin._types import Floats

# Where a pass takes fewer nanoseconds than this, more digits are nearly free.
_CHEAP_PASS = 3e5
# Up to about this many products for a Hessian, one compiled call beats BLAS driven from Python.
_TINY = 4e6
_TINY_STEPS = 20


def find_optimum(problem: Problem, warm: Floats | None, *, tol: float, max_iter: int) -> Solution:
    return _solve_if_tiny(problem, warm, tol, max_iter) or _solve(problem, warm, tol, max_iter)


def _solve_if_tiny(problem: Problem, warm: Floats | None, tol: float, max_iter: int) -> Solution | None:
    source, (K, d, _) = problem.source, problem.layout
    if not isinstance(source, ResidentSource) or source.is_sparse or source.offset is not None:
        return None
    products = count_terms(K, by_pair=True) * source.n_rows * (d + 8) ** 2 + d * (K * (d + 8)) ** 2
    if products > _TINY or problem.loss == HINGE or problem.lasso[0] or not problem.has_bias:
        return None
    if warm is not None:
        theta = warm.copy()
    elif K == 1 and problem.has_free_bias:  # The null model, without NumPy's cost for each call.
        theta, (first, second) = np.zeros(d + 1), problem.class_totals.tolist()
        theta[d] = math.log(max(second, 1e-300)) - math.log(max(first, 1e-300))
    else:
        theta = problem.null_model()
    values = np.empty(min(max_iter, _TINY_STEPS))
    X, y, weight, *_ = source.whole_block
    loss, scratch = (problem.loss, None) if K == 1 else (None, np.empty((2, source.n_rows)))
    ridge = float(problem.ridge.weights), float(problem.ridge.bias)
    steps = small_newton(X, y, weight, loss, scratch, ridge, gap_target(tol) / 100, theta, values)
    # Near a hard margin, whether a row counts hangs on digits that this solver does not check.
    if not steps or (problem.loss != LOGISTIC and values[steps - 1] <= 100 * problem.negligible_value()):
        return None
    return Solution(theta, Outcome.CONVERGED, steps, values[:steps].tolist())


@serial_blas
# A trial step may overflow; the solvers see that in the objective and step back.
@np.errstate(all="ignore")
def _solve(problem: Problem, warm: Floats | None, tol: float, max_iter: int) -> Solution:
    solver = (
        minimise_hinge if problem.loss == HINGE else minimise_lasso if problem.lasso[0] else minimise_smooth
    )
    is_cheap = Costs(problem).one_pass < _CHEAP_PASS
    solve = partial(solver, tol=tol / 100 if is_cheap else tol, max_iter=max_iter)
    solution = solve(problem, warm)
    if solution.outcome is Outcome.VANISHED and problem.is_penalised and problem.loss != LOGISTIC:
        return at_hard_margin(problem, solution, solve, tol)
    if solution.outcome is Outcome.CONVERGED and is_pinned(problem, solution.theta):
        return solution._replace(outcome=Outcome.STALLED)
    return solution
