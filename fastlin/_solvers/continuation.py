"""Minimise an SVM whose penalty is tiny beside rows that it separates, by continuation in the penalty.

Each Newton step then stops at the first margin that it meets, so the penalty is lowered in stages. A tinier
one leaves the optimum short of each margin by less than the scores' rounding, where no solver can see it. But
that optimum hardly differs from the last stage's, stretched until it clears every margin.
"""

from dataclasses import replace

import numpy as np

from fastlin._data.blocks import Block
from fastlin._objective.loss import shortfall
from fastlin._objective.problem import Problem
from fastlin._solvers.stopping import Outcome, Solution, Solver, Start, Stopping
from fastlin._stats.sums import sum_over
from fastlin._types import Floats

# Objectives, in units of the least weight: one that is easy to reach, and the least that is safe from
# rounding. They bound each row's shortfall.
_EASY_VALUE, _LEAST_VALUE = 0.1, 5e-8
_STAGE_RATIO = 100
# A stretch by this share raises the objective by twice as much.
_MOST_SHORTFALL = 4e-7
_MOST_STAGES, _MOST_FACTOR = 40, 1e307


def continuation(solve: Solver, problem: Problem, start: Start, stop: Stopping) -> Solution:
    """From a start whose objective has vanished, which shows that it separates the rows."""
    assert start.theta is not None
    least = _LEAST_VALUE * problem.source.least_weight
    # The hinge's own solver already narrows its corner in stages.
    first = least if problem.loss.width else _EASY_VALUE * problem.source.least_weight
    # In units of its own strength, since the penalty's value may underflow.
    strength = float(np.max(problem.penalty.l1 + problem.penalty.l2))
    unit = problem.penalty.scaled(1 / strength)
    solution, factor, iterations = Solution(start.theta, Outcome.VANISHED, 0, []), strength, 0
    for _ in range(_MOST_STAGES):
        theta, is_too_weak = solution.theta, solution.outcome is Outcome.VANISHED
        if is_too_weak:
            factor = first / np.float64(unit.value(*problem.layout.split(theta)))
        else:
            factor *= max(1 / _STAGE_RATIO, least / solution.values[-1])
        factor = max(factor, strength)
        if factor > _MOST_FACTOR:  # The columns without a penalty separate the rows.
            return solution
        negligible = None if is_too_weak and factor > strength else 0.0
        stronger = replace(problem, penalty=unit.scaled(factor))
        solution = solve(stronger, Start(theta), stop._replace(negligible=negligible, log=None))
        iterations = max(iterations, solution.iterations)  # Each stage has its own max_iter.
        if factor == strength:
            return solution._replace(iterations=iterations, solver="")
        if solution.outcome is not Outcome.VANISHED and solution.values[-1] <= 2 * least:
            break
    worst, outcome = _worst_shortfall(problem, solution.theta), solution.outcome
    if outcome is Outcome.VANISHED or not worst <= _MOST_SHORTFALL:
        outcome = Outcome.STALLED
    stretch = (1 + min(max(stop.gap, 1e-12), 1e-6) / 20) / (1 - worst) if worst < 1 else 1.0
    return Solution(problem.feasible(stretch * solution.theta), outcome, iterations, [])


def _worst_shortfall(problem: Problem, theta: Floats) -> float:
    def worst(block: Block) -> list[float]:
        return [
            shortfall(problem.block_scores(block, theta), block.y).max(
                where=block.weight > 0, initial=-np.inf
            )
        ]

    return float(np.max(sum_over(problem.source, worst)))
