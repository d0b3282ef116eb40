"""Come near the optimum of the squared hinge with an L2 penalty, by Mehrotra's interior-point method (1992).

On nearly separable data, each Newton step stops at the first few margins that it meets, and there may be
thousands. Here every row keeps some curvature, which fades over about forty steps whatever their number.
Each step is a weighted least-squares fit (Ferris and Munson, 2002). The next solver proves the optimum.

At the optimum a row's dual is twice its shortfall, or 0, and its slack is how far it clears the margin, or 0.
"""

from dataclasses import replace

import numpy as np

from fastlin._data.vectors import frozen
from fastlin._objective.hessians import Hessians
from fastlin._objective.loss import SQUARED
from fastlin._objective.preconditioners import preconditioner
from fastlin._objective.problem import Problem
from fastlin._solvers.stopping import Outcome, Solution, Start, Stopping
from fastlin._types import Floats

_MOST_STEPS = 100
# A step goes this share of the way to where a dual or a slack would be 0.
_TO_BOUNDARY = 0.99


def interior_point(problem: Problem, start: Start, stop: Stopping) -> Solution:
    """It starts from weights of 0, and hands ``start`` on if it finds nothing better."""
    n, weight = problem.source.n_rows, 1.0 if problem.resident.weight is None else problem.resident.weight
    theta, duals, slacks = np.zeros(problem.layout.size), np.ones(n), np.ones(n)
    best = problem.evaluate(problem.null_model() if start.theta is None else start.theta)
    values: list[float] = []
    for _ in range(min(stop.max_iter, _MOST_STEPS)):
        newton = _NewtonSystem(problem, theta, duals, slacks)
        gap = np.sum(weight * duals * slacks)
        # How far a step that aims at a gap of 0 gets sets the real aim, and shows what it overlooks.
        _, dual_step, slack_step, length = newton.solve(0.0)
        share = (np.sum(weight * (duals + length * dual_step) * (slacks + length * slack_step)) / gap) ** 3
        aim = share * gap / problem.class_totals.sum() - dual_step * slack_step
        step, dual_step, slack_step, length = newton.solve(aim)
        theta, duals, slacks = theta + length * step, duals + length * dual_step, slacks + length * slack_step
        if (point := problem.evaluate(theta)).value < best.value:
            stop.record(values, (best := point).value)
        if not gap > stop.decrement * point.value:
            break
    return Solution(best.theta, Outcome.HANDED_OVER, len(values), values)


class _NewtonSystem:
    """To first order, a new dual is stiffness * (the new shortfall + shift), as under a squared loss."""

    def __init__(self, problem: Problem, theta: Floats, duals: Floats, slacks: Floats) -> None:
        self._problem, self._theta, self._duals, self._slacks = problem, theta, duals, slacks
        source, self._stiffness = problem.resident, 1 / (0.5 + slacks / duals)
        weight = self._stiffness / 2 * (1.0 if source.weight is None else source.weight)
        self._fit = replace(problem, source=replace(source, weight=frozen(weight)), loss=SQUARED)
        hessian = Hessians(self._fit, (True,)).estimate(theta, 0)
        self._inverse = preconditioner(problem.layout, problem.penalty, hessian)

    def solve(self, aim: Floats | float) -> tuple[Floats, Floats, Floats, float]:
        """The steps of the weights, duals and slacks towards dual * slack = ``aim``, and their length."""
        duals, slacks, source = self._duals, self._slacks, self._fit.resident
        assert source.y is not None
        shift = slacks + aim / duals
        shifted = replace(source, offset=frozen(((1 - 2.0 * source.y) * shift)[:, None]))
        step = -self._inverse.solve(replace(self._fit, source=shifted).evaluate(self._theta).gradient)
        shortfalls = self._problem.shortfalls(self._theta + step)
        moved = self._stiffness * (shortfalls + shift)
        dual_step, slack_step = moved - duals, moved / 2 - shortfalls - slacks
        counts = True if source.weight is None else source.weight > 0
        steepest = np.maximum(-dual_step / duals, -slack_step / slacks).max(where=counts, initial=0)
        return step, dual_step * counts, slack_step * counts, _TO_BOUNDARY / max(steepest, _TO_BOUNDARY)
