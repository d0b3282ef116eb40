"""An SVM whose penalty is negligible beside rows that it separates.

The optimum then misses each margin by less than the scores' rounding, so no solver can see it. But it hardly
differs from the optimum under a penalty that is merely small, stretched until it clears every margin.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastlin._data.source import Block
from fastlin._solvers.hessians import Ridge
from fastlin._solvers.objective import Outcome, Solution, gap_target
from fastlin._training.problem import Problem
from fastlin._training.sums import sum_over
from fastlin._types import Floats

# The objective to aim for, in units of the least weight. It bounds each row's shortfall.
_VISIBLE_VALUE = 5e-8
# A stretch by this share raises the objective by twice as much.
_MOST_SHORTFALL = 4e-7
_MOST_ROUNDS = 20


def at_hard_margin(
    problem: Problem, solution: Solution, solve: Callable[[Problem, Floats], Solution], tol: float
) -> Solution:
    """From a ``solution`` whose objective has vanished, which shows that it separates the rows."""
    strength, values = problem.ridge.weights or problem.lasso[0], solution.values
    on_bias = problem.ridge.bias / strength
    ridge, lasso = Ridge(problem.ridge.weights / strength, on_bias), np.divide(problem.lasso, strength)
    unit = replace(problem, ridge=ridge, lasso=tuple(lasso))
    iterations = solution.iterations
    for _ in range(_MOST_ROUNDS):
        theta = solution.theta
        penalty = unit.ridge_value(theta) + unit.lasso_value(theta)
        factor = max(_VISIBLE_VALUE * problem.source.least_weight / np.float64(penalty), strength)
        firmer = replace(problem, ridge=Ridge(*np.multiply(factor, ridge)), lasso=tuple(factor * lasso))
        solution = solve(firmer, theta)
        iterations += solution.iterations
        if solution.outcome is not Outcome.VANISHED:
            break
    worst, outcome = _worst_shortfall(problem, solution.theta), solution.outcome
    if outcome is Outcome.VANISHED or not worst <= _MOST_SHORTFALL:
        outcome = Outcome.STALLED
    stretch = (1 + min(max(gap_target(tol), 1e-12), 1e-6) / 20) / (1 - worst) if worst < 1 else 1.0
    return Solution(stretch * solution.theta, outcome, iterations, values)


def _worst_shortfall(problem: Problem, theta: Floats) -> float:
    def worst(block: Block) -> list[float]:
        shortfall = 1 - (2 * block.y - 1) * problem.block_scores(block, theta)[0]
        return [shortfall.max(where=block.weight > 0, initial=-np.inf)]

    return float(np.max(sum_over(problem.source, worst)))
