"""Minimise a problem with an L1 penalty by proximal Newton steps, which leave exact zeros."""

import numpy as np

from fastlin._solvers.line_search import line_search
from fastlin._solvers.objective import CLOSE_ENOUGH, ROUNDING, Outcome, Point, Solution, gap_target
from fastlin._training.fading import any_row_fades
from fastlin._training.ladder import Costs
from fastlin._training.lasso_models import ColumnModel, MatrixModel
from fastlin._training.problem import Problem
from fastlin._training.start import starting_point
from fastlin._types import Floats

# The Hessian is used whole where it costs no more than this many passes.
_MATRIX_BUDGET = 40
# Or, for up to this many weights, once so many iterations have shown that coordinate descent crawls.
_MOST_MATRIX_WEIGHTS = 1000
_CRAWLING = 15


def minimise_lasso(problem: Problem, warm: Floats | None, *, tol: float, max_iter: int) -> Solution:
    problem.layout.require_room(copies=7)
    costs = Costs(problem)
    enough = max(gap_target(tol) / 100, ROUNDING)
    is_narrow = costs.exact(True) <= max(costs.budget(0), _MATRIX_BUDGET * costs.one_pass)
    model = MatrixModel(problem) if is_narrow else ColumnModel(problem, enough / 20)
    K, lasso, negligible = problem.layout.n_scores, problem.lasso_value, problem.negligible_value()

    def whole(point: Point) -> Point:
        return point._replace(value=point.value + lasso(point.theta))

    def shortened(start: Point, step: Floats) -> Point | None:
        """Mere halving would creep up on a steep row for ever, and no Hessian would see it."""
        strength = np.repeat(problem.lasso, [len(step) - K, K])
        side = np.where(start.theta != 0, start.theta, step)  # of zero, on which the line lies

        def sloped(point: Point) -> Point:
            signs = np.sign(np.where(point.theta != 0, point.theta, side))
            return point._replace(gradient=point.gradient + strength * signs)

        found, _ = line_search(lambda theta: sloped(whole(problem.evaluate(theta))), sloped(start), step)
        return found and whole(problem.evaluate(found.theta))

    point = whole(starting_point(problem, warm))
    values = [point.value]
    for iteration in range(1, max_iter + 1):
        if point.value < negligible:
            return Solution(point.theta, Outcome.VANISHED, iteration, values)
        if iteration == _CRAWLING and problem.layout.size <= _MOST_MATRIX_WEIGHTS:
            model = MatrixModel(problem)
        theta, is_complete = model.minimum(point)
        step = theta - point.theta
        promised = lasso(point.theta) - lasso(theta) - float(point.gradient @ step)
        decrement = promised / point.value
        is_small = is_complete and decrement <= enough
        if is_small and (decrement <= ROUNDING or not any_row_fades(problem, point.theta, theta + step)):
            is_sound = whole(problem.evaluate(theta)).value <= point.value * (1 + CLOSE_ENOUGH)
            if is_sound:
                return Solution(theta, Outcome.CONVERGED, iteration, values)
        trial: Point | None = whole(problem.evaluate(theta))
        if trial and not trial.value <= point.value * (1 + ROUNDING) - 1e-4 * promised:
            trial = shortened(point, step)
        if trial is None:
            outcome = Outcome.CONVERGED if is_complete and decrement <= CLOSE_ENOUGH else Outcome.STALLED
            return Solution(point.theta, outcome, iteration, values)
        point = trial
        values.append(point.value)
    return Solution(point.theta, Outcome.EXHAUSTED, max_iter, values)
