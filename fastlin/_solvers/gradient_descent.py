"""Minimise a smooth objective by batch gradient descent (Cauchy, 1847), with a constant step on its mean."""

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.rows import without_repeats
from fastlin._kernels import rows as kernels
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._solvers.stopping import Outcome, Solution, Start, Stopping
from fastlin._stats.sums import sum_over


@serial_blas
@np.errstate(all="ignore")
def gradient_descent(problem: Problem, start: Start, stop: Stopping, rate: float | None) -> Solution:
    """Step until no entry of the mean gradient exceeds ``tol``."""
    if stop.log:
        stop.log("plan: gd")
    problem.layout.require_room(copies=5)
    total = problem.class_totals.sum()
    point = problem.evaluate_checked(np.zeros(problem.layout.size) if start.theta is None else start.theta)
    step = 1 / _greatest_curvature(problem) if rate is None else rate / total
    values: list[float] = []
    stop.record(values, point.value)
    while np.abs(point.gradient).max() > stop.tol * total:
        if len(values) > stop.max_iter:
            return Solution(point.theta, Outcome.EXHAUSTED, stop.max_iter, values, solver="gd")
        point = problem.evaluate(point.theta - step * point.gradient)
        if not np.isfinite(point.value):
            raise ValueError(f"Gradient descent diverged at step {len(values)}. Lower learning_rate.")
        stop.record(values, point.value)
    return Solution(point.theta, Outcome.CONVERGED, len(values) - 1, values, solver="gd")


def _greatest_curvature(problem: Problem) -> float:
    """An upper limit on the Hessian's eigenvalues; a step of its inverse always descends."""

    def weighted_lengths(block: Block) -> float:
        lengths = np.empty(len(block.weight))
        # Through its module, so that a pickle holds the kernel's name rather than its code.
        kernels.squared_norms(without_repeats(block.X), lengths)
        return float(block.weight @ (lengths + problem.penalty.has_bias))

    squared_lengths = sum_over(problem.source, weighted_lengths)
    of_loss = 1 / 4 if problem.layout.n_scores == 1 else 1 / 2
    return of_loss * squared_lengths + float(np.max(problem.penalty.l2))
