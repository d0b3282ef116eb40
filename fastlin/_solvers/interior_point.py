"""Come near the optimum of one score with an L2 penalty, by Mehrotra's interior-point method (1992).

On nearly separable data, each Newton step stops at the first few margins that it meets, and there may be
thousands. Here every row keeps some curvature, which fades over about forty steps whatever their number.
Each step is a weighted least-squares fit (Ferris and Munson, 2002). The next solver proves the optimum.

A row's dual is the loss's slope at some shortfall, and its slack is how far the row's own shortfall is below
that one. Both stay above 0, while their product falls to 0.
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
    n, greatest = problem.source.n_rows, problem.loss.greatest_slope
    weight = np.ones(n) if problem.resident.weight is None else problem.resident.weight
    # Every row gets the same share of the gap. By weight, a very heavy row would leave the others none, and
    # they would reach 0 long before the end.
    inverse_weight = np.divide(1, weight, out=np.zeros(n), where=weight > 0)
    duals = min(1, greatest / 2) / np.maximum(weight / np.median(weight[weight > 0]), 1)
    theta, slacks = np.zeros(problem.layout.size), np.ones(n)
    best = problem.evaluate(problem.null_model() if start.theta is None else start.theta)
    values: list[float] = []
    for _ in range(min(stop.max_iter, _MOST_STEPS)):
        newton = _NewtonSystem(problem, theta, duals, slacks)
        gap = weight @ (duals * slacks)
        # The predictor aims at a gap of 0. How far it gets sets the corrector's aim.
        _, dual_step, slack_step, length = newton.solve(0.0)
        share = (weight @ ((duals + length * dual_step) * (slacks + length * slack_step)) / gap) ** 3
        aim = share * gap / np.count_nonzero(weight) * inverse_weight - dual_step * slack_step
        step, dual_step, slack_step, length = newton.solve(aim)
        theta, slacks = theta + length * step, slacks + length * slack_step
        ceiling = np.minimum(duals + _TO_BOUNDARY * (greatest - duals), greatest * (1 - 1e-12))
        duals = np.minimum(duals + length * dual_step, ceiling)
        if (point := problem.evaluate(theta)).value < best.value:
            stop.record(values, (best := point).value)
        if not gap > stop.decrement * point.value:
            break
    return Solution(best.theta, Outcome.HANDED_OVER, len(values), values)


class _NewtonSystem:
    """To first order, a new dual is stiffness * (the new shortfall + shift), as under a squared loss."""

    def __init__(self, problem: Problem, theta: Floats, duals: Floats, slacks: Floats) -> None:
        self._problem, self._theta, self._duals, self._slacks = problem, theta, duals, slacks
        self._implied, self._rate = problem.loss.shortfall_at(duals)
        source, self._stiffness = problem.resident, 1 / (self._rate + slacks / duals)
        weight = self._stiffness / 2 * (1.0 if source.weight is None else source.weight)
        self._fit = replace(problem, source=replace(source, weight=frozen(weight)), loss=SQUARED)
        hessian = Hessians(self._fit, (True,)).estimate(theta, 0)
        self._inverse = preconditioner(problem.layout, problem.penalty, hessian)

    def solve(self, aim: Floats | float) -> tuple[Floats, Floats, Floats, float]:
        """The steps of the weights, duals and slacks towards dual * slack = ``aim``, and their length."""
        duals, slacks, source = self._duals, self._slacks, self._fit.resident
        assert source.y is not None
        shift = (self._rate * duals - self._implied) + slacks + aim / duals
        shifted = replace(source, offset=frozen(((1 - 2.0 * source.y) * shift)[:, None]))
        step = -self._inverse.solve(replace(self._fit, source=shifted).evaluate(self._theta).gradient)
        shortfalls = self._problem.shortfalls(self._theta + step)
        dual_step = self._stiffness * (shortfalls + shift) - duals
        slack_step = self._implied + self._rate * dual_step - shortfalls - slacks
        counts = True if source.weight is None else source.weight > 0
        steepest = np.maximum(-dual_step / duals, -slack_step / slacks).max(where=counts, initial=0)
        return step, dual_step * counts, slack_step * counts, _TO_BOUNDARY / max(steepest, _TO_BOUNDARY)
