"""Minimise the hinge loss with an L2 penalty by the method of multipliers (Hestenes, 1969; Powell, 1969).

It solves a short run of problems whose corners are rounded, each shifted by the last one's duals, and
so reaches the exact hinge without the rounding having to vanish.
"""

from dataclasses import replace

import numpy as np

from fastlin._data.vectors import frozen
from fastlin._objective.loss import Hinge
from fastlin._objective.problem import Problem
from fastlin._solvers.lbfgs import lbfgs
from fastlin._solvers.stopping import CLOSE_ENOUGH, Outcome, Solution, Start, Stopping
from fastlin._types import Floats

_RESOLUTION = 1e-13
_NARROWING = 4
_LEAST_WIDTH = 1e-5
_MOST_INNER_ITERATIONS = 100
# Of the weights, at the peak of the inner solves.
_COPIES = 32


def multipliers(problem: Problem, start: Start, stop: Stopping) -> Solution:
    source = problem.resident
    duals = np.zeros(source.n_rows) if start.duals is None else start.duals
    problem.layout.require_room(_COPIES)
    assert source.y is not None
    sign, weight = 2.0 * source.y - 1, 1.0 if source.weight is None else source.weight
    target, width, relative_gap = max(stop.gap, _RESOLUTION), problem.loss.width, 1.0
    values: list[float] = []
    start = start._replace(point=None)
    reach, total_weight, negligible = width, float(problem.class_totals.sum()), stop.negligible_value(problem)
    for iteration in range(1, stop.max_iter + 1):
        shifted = replace(source, offset=frozen((-width * sign * duals)[:, None]))
        inner_tol = max(min(relative_gap, 1e-2), target) ** 0.5 / 30
        rounded = replace(problem, source=shifted, loss=Hinge(width))
        inner = lbfgs(rounded, start, Stopping(inner_tol, _MOST_INNER_ITERATIONS, negligible=0.0))
        start = Start(theta := inner.theta)
        short = problem.shortfalls(theta)
        duals = np.clip(duals + short / width, 0, 1)
        # The weights minimise the Lagrangian at the new duals, so its value is a lower bound.
        bound = float((weight * duals * short).sum()) + problem.penalty_value(theta)
        value, stretch = _best_stretch(problem, theta, short, weight, target / 20)
        stop.record(values, value)
        if value <= negligible:
            return Solution(stretch * theta, Outcome.VANISHED, iteration, values)
        earlier_gap, relative_gap = relative_gap, abs(1 - bound / value)
        is_closed = stop.accepts(2 * relative_gap, 1.0, _RESOLUTION) and inner_tol**2 <= target / 100
        is_rounding = reach == _LEAST_WIDTH and earlier_gap / 2 <= relative_gap <= CLOSE_ENOUGH
        if (is_closed or is_rounding) and inner.outcome is Outcome.CONVERGED:
            return Solution(stretch * theta, Outcome.CONVERGED, iteration, values)
        if inner.outcome is not Outcome.CONVERGED and reach == _LEAST_WIDTH:
            return Solution(stretch * theta, Outcome.STALLED, iteration, values)
        # Where all duals are small, as at a hard margin, the rows use only that share of the width.
        reach = max(reach / _NARROWING, _LEAST_WIDTH)
        # Rounding may hide them all, but their weighted sum is about the objective.
        width = reach / max(duals.max(where=weight > 0, initial=0), min(value / total_weight, 1.0))
    theta = problem.null_model() if start.theta is None else start.theta
    return Solution(theta, Outcome.EXHAUSTED, stop.max_iter, values)


def _best_stretch(
    problem: Problem, theta: Floats, short: Floats, weight: Floats | float, slack: float
) -> tuple[float, float]:
    """The objective at ``theta`` or, if no worse, at a multiple that clears every margin; and that factor.

    At a hard margin, a shortfall of mere rounding can outweigh the penalty.
    """
    ridge = problem.penalty_value(theta)
    plain = (float((weight * np.maximum(short, 0)).sum()) + ridge, 1.0)
    worst = float(short.max(where=weight > 0, initial=0))
    if worst >= 1:
        return plain
    stretch = (1 + slack) / (1 - worst)
    return (stretch**2 * ridge, stretch) if stretch**2 * ridge <= plain[0] * (1 + 3 * slack) else plain
