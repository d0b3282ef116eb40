"""Minimise the hinge loss with an L2 penalty.

Dual coordinate ascent is tried first. Where it is slow, as on tall or unscaled data, the method of
multipliers takes over: it solves a short run of problems whose corners are rounded, each shifted by the last
one's dual variables, and so reaches the exact hinge without the rounding having to vanish.
"""

from dataclasses import replace

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.vectors import frozen
from fastlin._objective.preconditioners import Costs
from fastlin._objective.problem import Problem
from fastlin._solvers.dual_cd import DualAscent
from fastlin._solvers.smooth import minimise_smooth
from fastlin._solvers.stopping import CLOSE_ENOUGH, Outcome, Solution, gap_target
from fastlin._types import Floats

_FIRST_WIDTH = 1.0
_NARROWING = 4
_LEAST_WIDTH = 1e-5
_MOST_INNER_ITERATIONS = 100
# Of the weights, at the peak of the inner solves.
_COPIES = 32


def minimise_hinge(problem: Problem, warm: Floats | None, *, tol: float, max_iter: int) -> Solution:
    source, costs = problem.resident, Costs(problem)
    theta, duals = warm, np.zeros(source.n_rows)
    if not costs.affords_complete() and max_iter > 0:
        ascent = DualAscent(problem)
        solution = ascent.solve(tol=tol, max_epochs=max_iter)
        if solution.outcome is Outcome.CONVERGED:
            return solution
        theta, duals = solution.theta if warm is None else warm, ascent.duals
    problem.layout.require_room(_COPIES)
    assert source.y is not None
    sign, weight = 2.0 * source.y - 1, 1.0 if source.weight is None else source.weight
    target, width, values, relative_gap = max(gap_target(tol), 1e-13), _FIRST_WIDTH, [], 1.0
    reach, total_weight, negligible = width, float(problem.class_totals.sum()), problem.negligible_value()
    for iteration in range(1, max_iter + 1):
        shifted = replace(source, offset=frozen((-width * sign * duals)[:, None]))
        inner_tol = max(min(relative_gap, 1e-2), target) ** 0.5 / 30
        inner = minimise_smooth(
            replace(problem, source=shifted, width=width),
            theta,
            tol=inner_tol,
            max_iter=_MOST_INNER_ITERATIONS,
        )
        theta = inner.theta
        shortfall = 1 - sign * _scores(problem, theta)
        duals = np.clip(duals + shortfall / width, 0, 1)
        # The weights minimise the Lagrangian at the new duals, so its value is a lower bound.
        bound = float((weight * duals * shortfall).sum()) + problem.ridge_value(theta)
        value, stretch = _best_stretch(problem, theta, shortfall, weight, target / 20)
        values.append(value)
        if value <= negligible:
            return Solution(stretch * theta, Outcome.VANISHED, iteration, values)
        earlier_gap, relative_gap = relative_gap, abs(1 - bound / value)
        is_closed = relative_gap <= target / 2 and inner_tol**2 <= target / 100
        is_rounding = reach == _LEAST_WIDTH and earlier_gap / 2 <= relative_gap <= CLOSE_ENOUGH
        if (is_closed or is_rounding) and inner.outcome is Outcome.CONVERGED:
            return Solution(stretch * theta, Outcome.CONVERGED, iteration, values)
        if inner.outcome is not Outcome.CONVERGED and reach == _LEAST_WIDTH:
            return Solution(stretch * theta, Outcome.STALLED, iteration, values)
        # Where all duals are small, as at a hard margin, the rows use only that share of the width.
        reach = max(reach / _NARROWING, _LEAST_WIDTH)
        # Rounding may hide them all, but their weighted sum is about the objective.
        width = reach / max(duals.max(where=weight > 0, initial=0), min(value / total_weight, 1.0))
    return Solution(problem.null_model() if theta is None else theta, Outcome.EXHAUSTED, max_iter, values)


def _best_stretch(
    problem: Problem, theta: Floats, shortfall: Floats, weight: Floats | float, slack: float
) -> tuple[float, float]:
    """The objective at ``theta`` or, if no worse, at a multiple that clears every margin; and that factor.

    At a hard margin, a shortfall of mere rounding can outweigh the penalty.
    """
    ridge = problem.ridge_value(theta)
    plain = (float((weight * np.maximum(shortfall, 0)).sum()) + ridge, 1.0)
    worst = float(shortfall.max(where=weight > 0, initial=0))
    if worst >= 1:
        return plain
    stretch = (1 + slack) / (1 - worst)
    return (stretch**2 * ridge, stretch) if stretch**2 * ridge <= plain[0] * (1 + 3 * slack) else plain


def _scores(problem: Problem, theta: Floats) -> Floats:
    def fill(block: Block, out: Floats) -> None:
        out[:, 0] = problem.block_scores(block, theta)[0]

    return problem.resident.map(fill, 1)[:, 0]
