"""Minimise a problem with an L1 penalty by proximal Newton steps, which leave exact zeros."""

import numpy as np

from fastlin._solvers.line_search import line_search
from fastlin._solvers.objective import CLOSE_ENOUGH, ROUNDING, Outcome, Point, Solution, gap_target
from fastlin._solvers.quasi_newton import FAR_AHEAD, FLAT, LOOK_AHEAD
from fastlin._training.curvature import diagonal_terms
from fastlin._training.fading import any_row_fades
from fastlin._training.ladder import Costs
from fastlin._training.lasso_columns import ColumnModel
from fastlin._training.lasso_gap import duality_gap
from fastlin._training.lasso_matrix import MatrixModel
from fastlin._training.problem import Problem
from fastlin._training.start import starting_point
from fastlin._types import Floats, Integers

# The Hessian is used whole where it costs no more than this many passes.
_MATRIX_BUDGET = 40
# Otherwise coordinate descent takes the steps, but it crawls along correlated columns whose curvature dwarfs
# the penalty. So the stiff columns, up to this many weights at first, also get a step on their Hessian.
_BLOCK_WEIGHTS, _ITERATIONS_PER_BLOCK = 1000, 25
# A column is stiff from this curvature, in units of the penalty's, and from less at each iteration.
_STIFF, _STIFF_DECAY = 1e12, 3


def minimise_lasso(problem: Problem, warm: Floats | None, *, tol: float, max_iter: int) -> Solution:
    problem.layout.require_room(copies=7)
    costs, negligible = Costs(problem), problem.negligible_value()
    enough, provable = max(gap_target(tol) / 100, ROUNDING), max(gap_target(tol), CLOSE_ENOUGH)
    is_narrow = costs.exact(True) <= max(costs.budget(0), _MATRIX_BUDGET * costs.one_pass)
    matrix, by_column = MatrixModel(problem), None if is_narrow else ColumnModel(problem)
    point = _with_lasso(problem, starting_point(problem, warm))
    values, diagonal = [point.value], None if is_narrow else diagonal_terms(problem, point.theta)
    negligible_gain = enough / 20
    for iteration in range(1, max_iter + 1):
        if point.value < negligible:
            return Solution(point.theta, Outcome.VANISHED, iteration, values)
        start, block, is_whole = point, None, True
        if by_column and diagonal:
            block, is_whole = _stiff_block(problem, point, diagonal.scatter.max(axis=0), iteration)
        if by_column and not is_whole:
            theta = by_column.minimum(point, negligible_gain)
            point = _step_towards(problem, point, theta) or point
        if is_whole:
            point, outcome = _newton_step(problem, matrix, point, block, enough)
            if outcome:
                return Solution(point.theta, outcome, iteration, values)
        elif block is not None and len(block):
            point = _step_towards(problem, point, matrix.minimum(point, block)[0]) or point
        values.append(point.value)
        if not is_whole and start.value - point.value <= 100 * provable * point.value:
            diagonal = diagonal_terms(problem, point.theta)
            gap = duality_gap(problem, point, diagonal) / point.value
            if gap <= provable and start.value - point.value <= 100 * enough * point.value:
                return Solution(point.theta, Outcome.CONVERGED, iteration, values)
            # The gap falls only as the root of what is left to gain.
            negligible_gain = min(
                negligible_gain, (start.value - point.value) / point.value * (provable / gap) ** 2
            )
    return Solution(point.theta, Outcome.EXHAUSTED, max_iter, values)


def _newton_step(
    problem: Problem, matrix: MatrixModel, point: Point, columns: Integers | None, enough: float
) -> tuple[Point, Outcome | None]:
    """The next point, and the outcome if it is the last. No other column is in use or asks to be."""
    theta, is_exact = matrix.minimum(point, columns)
    step, decrement = theta - point.theta, _promised(problem, point, theta) / point.value
    if is_exact and decrement <= enough:
        fades = any_row_fades(problem, point.theta, point.theta + LOOK_AHEAD * step)
        if fades and decrement <= FLAT:  # As in the smooth solver: try a step without those rows.
            far = _with_lasso(problem, problem.evaluate(point.theta + FAR_AHEAD * step))
            found = _step_towards(problem, far, matrix.minimum(far, columns)[0])
            if found and found.value < point.value * (1 - CLOSE_ENOUGH):
                return found, None
        if not fades or decrement <= FLAT:
            last = _with_lasso(problem, problem.evaluate(theta))
            if last.value <= point.value * (1 + CLOSE_ENOUGH):
                return last, Outcome.CONVERGED
    if found := _step_towards(problem, point, theta):
        return found, None
    return point, Outcome.CONVERGED if is_exact and decrement <= CLOSE_ENOUGH else Outcome.STALLED


def _stiff_block(problem: Problem, point: Point, curvature: Floats, iteration: int) -> tuple[Integers, bool]:
    """The stiffest of the columns that are in use or ask to be, and whether that is all of those."""
    (W, _), (G, _) = problem.layout.split(point.theta), problem.layout.split(point.gradient)
    (working,) = (W.any(axis=0) | (np.abs(G).max(axis=0) > problem.lasso[0])).nonzero()
    least = problem.least_curvature(point.value) * _STIFF / _STIFF_DECAY ** min(iteration, 100)
    stiff = working[curvature[working] >= least]
    room = _BLOCK_WEIGHTS * min(1 + iteration // _ITERATIONS_PER_BLOCK, 4) // problem.layout.n_scores
    stiff = np.sort(stiff[np.argsort(-curvature[stiff], kind="stable")[:room]])
    return stiff, 0 < len(stiff) == len(working)


def _with_lasso(problem: Problem, point: Point) -> Point:
    return point._replace(value=point.value + problem.lasso_value(point.theta))


def _promised(problem: Problem, point: Point, theta: Floats) -> float:
    """The decrease at ``theta`` if the loss were linear."""
    return (
        problem.lasso_value(point.theta)
        - problem.lasso_value(theta)
        - float(point.gradient @ (theta - point.theta))
    )


def _step_towards(problem: Problem, start: Point, theta: Floats) -> Point | None:
    """``theta``, or else a lower point on the way to it.

    Mere halving would creep up on a steep row for ever, and no Hessian would see it.
    """
    trial = _with_lasso(problem, problem.evaluate(theta))
    if trial.value <= start.value * (1 + ROUNDING) - 1e-4 * _promised(problem, start, theta):
        return trial
    step, K = theta - start.theta, problem.layout.n_scores
    strength = np.repeat(problem.lasso, [len(step) - K, K])
    side = np.where(start.theta != 0, start.theta, step)  # of zero, on which the line lies

    def sloped(point: Point) -> Point:
        signs = np.sign(np.where(point.theta != 0, point.theta, side))
        return point._replace(gradient=point.gradient + strength * signs)

    found, _ = line_search(lambda at: sloped(_with_lasso(problem, problem.evaluate(at))), sloped(start), step)
    return found and _with_lasso(problem, problem.evaluate(found.theta))
