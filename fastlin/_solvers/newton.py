"""Minimise a tiny, dense, smooth problem by iteratively reweighted least squares, in one compiled call.

That is Newton's method, as in Nelder and Wedderburn (1972).
"""

import math

import numpy as np

from fastlin._kernels.small_newton import small_newton
from fastlin._objective.problem import Problem
from fastlin._solvers.stopping import Outcome, Solution, Start, Stopping

_MOST_STEPS = 20


def newton(problem: Problem, start: Start, stop: Stopping) -> Solution:
    """It takes only full steps, and hands over at the first sign of trouble."""
    source, loss, (K, d, _) = problem.resident, problem.loss, problem.layout
    if start.theta is not None:
        theta = start.theta.copy()
    elif K == 1 and problem.penalty.has_free_bias:  # The null model, without NumPy's cost for each call.
        theta, (first, second) = np.zeros(d + 1), problem.class_totals.tolist()
        theta[d] = math.log(max(second, 1e-300)) - math.log(max(first, 1e-300))
    else:
        theta = problem.null_model()
    values, l2 = np.empty(min(stop.max_iter, _MOST_STEPS)), problem.penalty.l2_with_bias(d)
    X, y, weight, *_ = source.whole_block
    code, scratch = (loss.code, None) if K == 1 else (None, np.empty((2, source.n_rows)))
    steps = small_newton(X, y, weight, code, scratch, l2, stop.decrement, theta, values)
    # Near a hard margin, whether a row counts hangs on digits that this solver does not check.
    if not steps or (loss.has_margin and values[steps - 1] <= 100 * problem.negligible_value()):
        return Solution(theta, Outcome.HANDED_OVER, 0, [], start)
    found = values[:steps].tolist()
    if stop.log:
        stop.log("plan: newton, as far as is needed")
        stop.log("newton")
        logged: list[float] = []
        for value in found:
            stop.record(logged, value)
    return Solution(theta, Outcome.CONVERGED, steps, found, None, "newton")
