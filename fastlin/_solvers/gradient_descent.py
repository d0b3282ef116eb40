"""The textbook's batch gradient descent, with a constant step on the mean objective."""

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.rows import without_repeats
from fastlin._kernels import rows as kernels
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._solvers.stopping import Outcome, Solution
from fastlin._stats.sums import sum_over
from fastlin._types import Floats


@serial_blas
@np.errstate(all="ignore")
def gradient_descent(
    problem: Problem, warm: Floats | None, *, rate: float | None, tol: float, max_iter: int
) -> Solution:
    """Step until no entry of the mean gradient exceeds ``tol``."""
    problem.layout.require_room(copies=5)
    total = problem.class_totals.sum()
    point = problem.evaluate_checked(np.zeros(problem.layout.size) if warm is None else warm)
    step = 1 / _greatest_curvature(problem) if rate is None else rate / total
    values = [point.value]
    while np.abs(point.gradient).max() > tol * total:
        if len(values) > max_iter:
            return Solution(point.theta, Outcome.EXHAUSTED, max_iter, values)
        point = problem.evaluate(point.theta - step * point.gradient)
        if not np.isfinite(point.value):
            raise ValueError(f"Gradient descent diverged at step {len(values)}. Lower learning_rate.")
        values.append(point.value)
    return Solution(point.theta, Outcome.CONVERGED, len(values) - 1, values)


def _greatest_curvature(problem: Problem) -> float:
    """An upper limit on the Hessian's eigenvalues; a step of its inverse always descends."""

    def weighted_lengths(block: Block) -> float:
        lengths = np.empty(len(block.weight))
        # Through its module, so that a pickle holds the kernel's name rather than its code.
        kernels.squared_norms(without_repeats(block.X), lengths)
        return float(block.weight @ (lengths + problem.has_bias))

    squared_lengths = sum_over(problem.source, weighted_lengths)
    of_loss = 1 / 4 if problem.layout.n_scores == 1 else 1 / 2
    return of_loss * squared_lengths + problem.ridge.weights
