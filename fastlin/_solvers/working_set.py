"""Minimise a smooth loss with L1 terms and many weights, by proximal Newton steps on a working set.

The set is the columns that have a weight or violate the KKT conditions, as in newGLMNET (Yuan, Ho and Lin,
2012). Coordinate descent takes the steps, until the set has settled and its Hessian is the cheaper way.
"""

import numpy as np

from fastlin._objective.costs import Costs
from fastlin._objective.curvature import diagonal_terms
from fastlin._objective.held_columns import HeldColumns
from fastlin._objective.hessians import Hessians
from fastlin._objective.problem import Point, Problem
from fastlin._solvers.active_set import QuadraticModel
from fastlin._solvers.coordinate_descent import ColumnModel
from fastlin._solvers.descent import search, starting_point
from fastlin._solvers.duality_gap import duality_gap
from fastlin._solvers.prox_newton import promised_decrease, prox_newton
from fastlin._solvers.stopping import CLOSE_ENOUGH, ROUNDING, Outcome, Solution, Start, Stopping
from fastlin._types import Floats, Integers

# Coordinate descent crawls along correlated columns whose curvature dwarfs the penalty. Such stiff columns,
# up to this many weights at first, also get a step on their Hessian.
_BLOCK_WEIGHTS, _ITERATIONS_PER_BLOCK = 1000, 25
# While the first steps gain this share, a whole block would cost more than all their sweeps.
_EARLY_ITERATIONS, _EARLY_GAIN = 40, 3e-6
# A column is stiff from this curvature, in units of the penalty's, and from less at each iteration.
_STIFF, _STIFF_DECAY = 1e12, 3
# Once a step gains less than this share, the working set has settled. Its Hessian may then cost this many
# nanoseconds for each of its stored values, which is the price of about a hundred sweeps.
_SETTLED_GAIN, _SWEEP_BUDGET = 1e-3, 300
_MOST_INNER_ITERATIONS = 10
# A column whose gradient is this share of its L1 strength may well join the working set.
_NEARLY = 0.95


def working_set(problem: Problem, start: Start, stop: Stopping) -> Solution:
    problem.layout.require_room(copies=13)
    point, negligible = starting_point(problem, start), stop.negligible_value(problem)
    values: list[float] = []
    steps, outcome = _Steps(problem, point, stop), None
    while outcome is None:
        stop.record(values, point.value)
        if point.value < negligible:
            outcome = Outcome.VANISHED
        elif steps.iteration == stop.max_iter:
            outcome = Outcome.EXHAUSTED
        else:
            point, outcome = steps.step(point)
    if point.value != values[-1]:
        stop.record(values, point.value)
    return Solution(point.theta, outcome, steps.iteration, values, Start(point.theta, point))


class _Steps:
    def __init__(self, problem: Problem, start: Point, stop: Stopping) -> None:
        self._problem, self._stop, self.iteration = problem, stop, 0
        self._hessians, self._by_column = Hessians(problem), ColumnModel(problem)
        self._diagonal = diagonal_terms(problem, start.theta)
        self._enough = max(stop.decrement, ROUNDING)
        self._gain, self._negligible_gain = np.inf, self._enough / 20

    def step(self, start: Point) -> tuple[Point, Outcome | None]:
        """The next point, and the outcome if it is the last."""
        problem, working, model = self._problem, self._working_set(start), None
        self.iteration += 1
        stiff, is_settled = self._stiff(working, start), self._gain <= _SETTLED_GAIN
        if len(working) and (len(stiff) == len(working) or (is_settled and self._affords_hessian(working))):
            return self._solve_on(start, self._working_set(start, _NEARLY))
        point = self._towards(start, self._by_column.minimum(start, self._negligible_gain))
        if len(stiff):
            model = QuadraticModel(problem, self._hessians.of_columns(point.theta, stiff), point)
            point = self._towards(point, model.minimum(point)[0])
        self._gain = gain = (start.value - point.value) / point.value
        provable, decrease = max(self._stop.gap, CLOSE_ENOUGH), 0.0
        if gain > 100 * provable:
            return point, None
        if model:
            self._diagonal = diagonal_terms(problem, point.theta)
            if problem.penalty.spares_a_column:
                decrease = abs(promised_decrease(problem, point, model.minimum(point)[0]))
        gap = duality_gap(problem, point, self._diagonal, stiff, decrease)
        if self._stop.accepts(gap, point.value, CLOSE_ENOUGH) and gain <= 100 * self._enough:
            return point, Outcome.CONVERGED
        # The gap falls only as the root of what is left to gain.
        needed = max(gain, 0) * (provable * point.value / gap) ** 2 / 100
        self._negligible_gain = min(self._negligible_gain, needed)
        return point, None

    def _towards(self, start: Point, theta: Floats) -> Point:
        return search(self._problem, self._problem.evaluate, start, theta - start.theta)[0] or start

    def _working_set(self, point: Point, share: float = 1.0) -> Integers:
        (W, _), (G, _) = self._problem.layout.split(point.theta), self._problem.layout.split(point.gradient)
        return np.flatnonzero(self._problem.penalty.violation(W, G) > share)

    def _solve_on(self, start: Point, columns: Integers) -> tuple[Point, Outcome | None]:
        """The optimum of a copy of these columns: that of all, unless another then violates."""
        held, stop = (
            HeldColumns(self._problem, columns),
            self._stop._replace(max_iter=_MOST_INNER_ITERATIONS, log=None),
        )
        found = prox_newton(held.problem, Start(held.narrow(start.theta)), stop)
        point = self._problem.evaluate(held.widen(found.theta))
        is_last = found.outcome is not Outcome.EXHAUSTED and np.isin(self._working_set(point), columns).all()
        return point, found.outcome if is_last else None

    def _stiff(self, working: Integers, point: Point) -> Integers:
        problem, curvature = self._problem, self._diagonal.scatter[:, working].max(axis=0)
        least = problem.penalty.of_columns(working).least_curvature(point.value)
        stiffness = curvature / np.maximum(least, 1e-150)
        count = np.count_nonzero(stiffness >= _STIFF / _STIFF_DECAY ** min(self.iteration, 100))
        blocks = min(1 + self.iteration // _ITERATIONS_PER_BLOCK, 4)
        is_early = self.iteration < _EARLY_ITERATIONS and self._gain > _EARLY_GAIN
        room = (_BLOCK_WEIGHTS // 4 if is_early else _BLOCK_WEIGHTS * blocks) // problem.layout.n_scores
        return np.sort(working[np.argsort(-stiffness, kind="stable")[: min(room, count)]])

    def _affords_hessian(self, working: Integers) -> bool:
        """Whether it costs less than the sweeps that the last digits take."""
        problem, stored = self._problem, self._by_column.count_values(working)
        costs = Costs(problem, len(working), stored / problem.source.n_rows)
        return costs.exact(True) <= _SWEEP_BUDGET * stored * problem.layout.n_scores
