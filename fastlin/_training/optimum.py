"""The one entry to the solvers of penalised linear models."""

import math

import numpy as np

from fastlin._blas import serial_blas
from fastlin._data.resident import ResidentSource
from fastlin._kernels.losses import HINGE, LOGISTIC
from fastlin._kernels.small_newton import newton_logistic
from fastlin._solvers.objective import Outcome, Solution, gap_target
from fastlin._training.hinge import minimise_hinge
from fastlin._training.ladder import Costs
from fastlin._training.lasso import minimise_lasso
from fastlin._training.problem import Problem
from fastlin._training.smooth import minimise_smooth
from fastlin._types import Floats

# Where a pass takes fewer nanoseconds than this, more digits are nearly free.
_CHEAP_PASS = 3e5
# Up to about this many products for a Hessian, one compiled call beats BLAS driven from Python.
_TINY = 4e6
_TINY_STEPS = 20


def find_optimum(problem: Problem, warm: Floats | None, *, tol: float, max_iter: int) -> Solution:
    return _solve_if_tiny(problem, warm, tol, max_iter) or _solve(problem, warm, tol, max_iter)


def _solve_if_tiny(problem: Problem, warm: Floats | None, tol: float, max_iter: int) -> Solution | None:
    source, (n_scores, d, _) = problem.source, problem.layout
    if not isinstance(source, ResidentSource):
        return None
    is_plain = problem.loss == LOGISTIC and n_scores == 1 and problem.has_free_bias and not problem.lasso[0]
    is_tiny = (source.n_rows + d) * (d + 8) ** 2 <= _TINY and not source.is_sparse
    if not (is_plain and is_tiny and source.offset is None):
        return None
    theta = np.zeros(d + 1) if warm is None else warm.copy()
    if warm is None:  # The null model, without NumPy's cost for each call.
        first, second = (math.log(max(total, 1e-300)) for total in problem.class_totals.tolist())
        theta[d] = second - first
    values = np.empty(min(max_iter, _TINY_STEPS))
    X, y, weight, *_ = source.whole_block
    steps = newton_logistic(X, y, weight, problem.ridge.weights, gap_target(tol) / 100, theta, values)
    return Solution(theta, Outcome.CONVERGED, steps, values[:steps].tolist()) if steps else None


@serial_blas
# A trial step may overflow; the solvers see that in the objective and step back.
@np.errstate(all="ignore")
def _solve(problem: Problem, warm: Floats | None, tol: float, max_iter: int) -> Solution:
    if Costs(problem).one_pass < _CHEAP_PASS:
        tol /= 100
    if problem.loss == HINGE:
        return minimise_hinge(problem, warm, tol=tol, max_iter=max_iter)
    solver = minimise_lasso if problem.lasso[0] else minimise_smooth
    return solver(problem, warm, tol=tol, max_iter=max_iter)
