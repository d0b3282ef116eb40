"""An SVM whose penalty is tiny beside rows that it separates.

Each Newton step then stops at the first margin that it meets, so the penalty is lowered in stages. A tinier
one leaves the optimum short of each margin by less than the scores' rounding, where no solver can see it. But
that optimum hardly differs from the last stage's, stretched until it clears every margin.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastlin._data.blocks import Block
from fastlin._kernels.losses import HINGE
from fastlin._objective.hessians import Ridge
from fastlin._objective.problem import Problem
from fastlin._solvers.stopping import Outcome, Solution, gap_target
from fastlin._stats.sums import sum_over
from fastlin._types import Floats

# Objectives, in units of the least weight: one that is easy to reach, and the least that is safe from
# rounding. They bound each row's shortfall.
_EASY_VALUE, _LEAST_VALUE = 0.1, 5e-8
_STAGE_RATIO = 100
# A stretch by this share raises the objective by twice as much.
_MOST_SHORTFALL = 4e-7
_MOST_STAGES = 40


def at_hard_margin(
    problem: Problem, solution: Solution, solve: Callable[[Problem, Floats], Solution], tol: float
) -> Solution:
    """From a ``solution`` whose objective has vanished, which shows that it separates the rows."""
    strength, weight = problem.ridge.weights or problem.lasso[0], problem.source.least_weight
    ridge, lasso = np.divide(problem.ridge, strength), np.divide(problem.lasso, strength)

    def penalised(factor: float, is_staged: bool = False) -> Problem:
        return replace(
            problem, ridge=Ridge(*factor * ridge), lasso=tuple(factor * lasso), is_staged=is_staged
        )

    # The hinge's own solver already narrows its corner in stages.
    first, least = (_LEAST_VALUE if problem.loss == HINGE else _EASY_VALUE) * weight, _LEAST_VALUE * weight
    unit, factor, values, iterations = penalised(1.0), strength, solution.values, solution.iterations
    for _ in range(_MOST_STAGES):
        theta, is_too_weak = solution.theta, solution.outcome is Outcome.VANISHED
        if is_too_weak:
            factor = first / np.float64(unit.ridge_value(theta) + unit.lasso_value(theta))
        else:
            factor *= max(1 / _STAGE_RATIO, least / solution.values[-1])
        factor = max(factor, strength)
        solution = solve(penalised(factor, is_staged=not is_too_weak or factor == strength), theta)
        iterations = max(iterations, solution.iterations)  # Each stage has its own max_iter.
        if factor == strength:
            return solution._replace(iterations=iterations, values=values + solution.values)
        if solution.outcome is not Outcome.VANISHED and solution.values[-1] <= 2 * least:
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
