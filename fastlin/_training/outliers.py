"""Values so far beyond the rest, such as a code of 1e30, that a fit only seems to have converged."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastlin._kernels.losses import HINGE
from fastlin._solvers.objective import CLOSE_ENOUGH, Outcome, Solution
from fastlin._training.magnitudes import typical_gaps
from fastlin._training.problem import Problem
from fastlin._types import Floats

# Each step divides an outlier's loss by e. It takes this many to become flat, and a leap makes it 0.
_CRAWL, _FLAT, _LEAP, _MOST_LEAPS = 15, 1e-12, 1000, 10
# A smaller change of score is none.
_IDLE = 1e-9


def past_outliers(problem: Problem, solution: Solution, solve: Callable[..., Solution]) -> Solution:
    """A value such as 1e30 still holds its column's curvature when its row's loss has sunk below rounding.

    The fit has then crawled to a stop short of the optimum. A long leap the same way frees the column.
    """
    for _ in range(_MOST_LEAPS):
        values, theta = solution.values, solution.theta
        has_crawled = len(values) >= _CRAWL and values[-4] - values[-1] <= _FLAT * values[-1]
        if not (has_crawled and solution.outcome is Outcome.CONVERGED):
            break
        step = solve(problem, theta).theta - theta
        leap = solve(problem, theta + _LEAP * step) if step.any() else solution
        if not leap.values[-1] < values[-1] * (1 - CLOSE_ENOUGH):
            break
        solution = leap._replace(iterations=max(solution.iterations, leap.iterations))
    return solution


def is_pinned(problem: Problem, theta: Floats) -> bool:
    """Whether one huge row holds all weights near 0, while the gradient is far from it."""
    sizes = np.abs(problem.layout.split(theta)[0])
    if not 0 < sizes.max() < _IDLE or problem.layout.n_columns < 2:
        return False
    typical = typical_gaps(problem.source)
    if typical is None or (sizes * typical).max() >= _IDLE:
        return False
    share = 0.03
    if problem.loss == HINGE:  # It has no gradient at its optimum, so only the row's pull at 0 can show.
        problem, theta, share = replace(problem, width=1.0), np.zeros_like(theta), 1e9
    gradient = problem.evaluate(theta).gradient
    slopes = np.abs(problem.layout.split(gradient)[0]) - problem.lasso[0]
    return bool((slopes > share * problem.class_totals.sum() * typical)[:, typical > 0].any())
