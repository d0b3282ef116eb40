"""Minimise a problem with an L1 penalty by proximal Newton steps, which leave exact zeros."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fastlin._data.inputs import as_table
from fastlin._objective.curvature import diagonal_terms, total_curvature
from fastlin._objective.fading import any_row_fades
from fastlin._objective.preconditioners import Costs
from fastlin._objective.problem import Problem
from fastlin._solvers.active_set import MatrixModel
from fastlin._solvers.coordinate_descent import ColumnModel, copy_columns
from fastlin._solvers.duality_gap import duality_gap
from fastlin._solvers.lbfgs import FAR_AHEAD, FLAT, LOOK_AHEAD
from fastlin._solvers.line_search import line_search
from fastlin._solvers.start import starting_point
from fastlin._solvers.stopping import CLOSE_ENOUGH, ROUNDING, Outcome, Point, Solution, gap_target
from fastlin._types import Floats, Integers

# The Hessian is used whole where it costs no more than this many passes.
_MATRIX_BUDGET = 40
# Otherwise coordinate descent takes the steps, but it crawls along correlated columns whose curvature dwarfs
# the penalty. So the stiff columns, up to this many weights at first, also get a step on their Hessian.
_BLOCK_WEIGHTS, _ITERATIONS_PER_BLOCK = 1000, 25
# A column is stiff from this curvature, in units of the penalty's, and from less at each iteration.
_STIFF, _STIFF_DECAY = 1e12, 3
# Once a step gains less than this share, the working set has settled. Its Hessian may then cost this many
# nanoseconds for each of its stored values, which is the price of about a hundred sweeps.
_SETTLED_GAIN, _SWEEP_BUDGET = 1e-3, 300
_MOST_INNER_STEPS = 10
# A column whose gradient is this share of the lasso may well join the working set.
_NEARLY = 0.95

# The next point, and the outcome if it is the last.
Step = tuple[Point, Outcome | None]


def minimise_lasso(problem: Problem, warm: Floats | None, *, tol: float, max_iter: int) -> Solution:
    problem.layout.require_room(copies=7)
    costs, point = Costs(problem), _with_lasso(problem, starting_point(problem, warm))
    if costs.exact(True) <= max(costs.budget(0), _MATRIX_BUDGET * costs.one_pass):
        return _iterate(problem, point, partial(_newton_step, problem, MatrixModel(problem), tol), max_iter)
    return _iterate(problem, point, _WorkingSetSteps(problem, point, tol).step, max_iter)


def _iterate(problem: Problem, point: Point, step: Callable[[Point], Step], max_iter: int) -> Solution:
    values, negligible = [point.value], problem.negligible_value()
    for iteration in range(1, max_iter + 1):
        if point.value < negligible:
            return Solution(point.theta, Outcome.VANISHED, iteration, values)
        point, outcome = step(point)
        if outcome:
            return Solution(point.theta, outcome, iteration, values)
        values.append(point.value)
    return Solution(point.theta, Outcome.EXHAUSTED, max_iter, values)


class _WorkingSetSteps:
    """For many columns: steps on those that are in use or ask to be."""

    def __init__(self, problem: Problem, start: Point, tol: float) -> None:
        self._problem, self._matrix, self._tol, self._iteration = problem, MatrixModel(problem), tol, 0
        self._by_column, self._diagonal = ColumnModel(problem), diagonal_terms(problem, start.theta)
        self._provable = max(gap_target(tol), CLOSE_ENOUGH)
        self._gain, self._negligible_gain = np.inf, _enough(tol) / 20

    def step(self, start: Point) -> Step:
        problem, working = self._problem, self._working_set(start)
        self._iteration += 1
        stiff, is_settled = self._stiff(working, start), self._gain <= _SETTLED_GAIN
        if len(working) and (len(stiff) == len(working) or (is_settled and self._affords_hessian(working))):
            return self._solve_on(start, self._working_set(start, _NEARLY))
        point = _step_towards(problem, start, self._by_column.minimum(start, self._negligible_gain)) or start
        if len(stiff):
            point = _step_towards(problem, point, self._matrix.minimum(point, stiff)[0]) or point
        self._gain = gain = (start.value - point.value) / point.value
        if gain > 100 * self._provable:
            return point, None
        if len(stiff):
            self._diagonal = diagonal_terms(problem, point.theta)
        gap = duality_gap(problem, point, self._diagonal, stiff) / point.value
        if gap <= self._provable and gain <= 100 * _enough(self._tol):
            return point, Outcome.CONVERGED
        # The gap falls only as the root of what is left to gain.
        self._negligible_gain = min(self._negligible_gain, max(gain, 0) * (self._provable / gap) ** 2 / 100)
        return point, None

    def _working_set(self, point: Point, share: float = 1.0) -> Integers:
        (W, _), (G, _) = self._problem.layout.split(point.theta), self._problem.layout.split(point.gradient)
        return np.flatnonzero(W.any(axis=0) | (np.abs(G).max(axis=0) > share * self._problem.lasso[0]))

    def _solve_on(self, start: Point, columns: Integers) -> Step:
        """The optimum of a copy of these columns: that of all, unless another then asks to be used."""
        problem, (W, b) = self._problem, self._problem.layout.split(start.theta)
        table = as_table(copy_columns(problem.resident, columns))
        small = replace(problem, source=replace(problem.resident, table=table))
        point = _with_lasso(small, small.evaluate(small.layout.join(W[:, columns], b)))
        found = _iterate(
            small, point, partial(_newton_step, small, MatrixModel(small), self._tol), _MOST_INNER_STEPS
        )
        theta = start.theta.copy()
        W, b = problem.layout.split(theta)
        W[:, columns], b[:] = small.layout.split(found.theta)
        point = _with_lasso(problem, problem.evaluate(theta))
        is_last = found.outcome is not Outcome.EXHAUSTED and np.isin(self._working_set(point), columns).all()
        return point, found.outcome if is_last else None

    def _stiff(self, working: Integers, point: Point) -> Integers:
        iteration = self._iteration
        problem, curvature = self._problem, self._diagonal.scatter[:, working].max(axis=0)
        least = problem.least_curvature(point.value) * _STIFF / _STIFF_DECAY ** min(iteration, 100)
        room = _BLOCK_WEIGHTS * min(1 + iteration // _ITERATIONS_PER_BLOCK, 4) // problem.layout.n_scores
        return np.sort(
            working[np.argsort(-curvature, kind="stable")[: min(room, np.count_nonzero(curvature >= least))]]
        )

    def _affords_hessian(self, working: Integers) -> bool:
        """Whether it costs less than the sweeps that the last digits take."""
        problem, stored = self._problem, self._by_column.count_values(working)
        costs = Costs(problem, len(working), stored / problem.source.n_rows)
        return costs.exact(True) <= _SWEEP_BUDGET * stored * problem.layout.n_scores


def _enough(tol: float) -> float:
    """The relative decrement at which to stop."""
    return max(gap_target(tol) / 100, ROUNDING)


def _newton_step(problem: Problem, matrix: MatrixModel, tol: float, point: Point) -> Step:
    (theta, is_exact), null = matrix.minimum(point), matrix.null

    def ending() -> Outcome:
        is_drowned = null and null.is_drowned(problem.source, partial(total_curvature, problem, point.theta))
        return Outcome.STALLED if is_drowned else Outcome.CONVERGED

    step, decrement = theta - point.theta, _promised(problem, point, theta) / point.value
    if is_exact and decrement <= _enough(tol):
        fades = any_row_fades(problem, point.theta, point.theta + LOOK_AHEAD * step)
        if fades and decrement <= FLAT:  # As in the smooth solver: try a step without those rows.
            far = _with_lasso(problem, problem.evaluate(point.theta + FAR_AHEAD * step))
            found = _step_towards(problem, far, matrix.minimum(far)[0])
            if found and found.value < point.value * (1 - CLOSE_ENOUGH):
                return found, None
        if not fades or decrement <= FLAT:
            last = _with_lasso(problem, problem.evaluate(theta))
            if last.value <= point.value * (1 + CLOSE_ENOUGH):
                return last, ending()
    if found := _step_towards(problem, point, theta):
        return found, None
    return point, ending() if is_exact and decrement <= CLOSE_ENOUGH else Outcome.STALLED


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
