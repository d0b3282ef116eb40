"""Minimise a convex, positive objective by line searches, under a Hessian that is estimated anew at times.

L-BFGS and proximal Newton supply the directions. One iteration is one estimate. Where that is exact and
cheap, it serves one step, and the method is Newton's.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy

import numpy as np

from fastlin._objective.hessians import Flaw, Hessian, Hessians
from fastlin._objective.problem import Point, Problem
from fastlin._solvers.line_search import MOST_TRIES, line_search
from fastlin._solvers.stopping import CLOSE_ENOUGH, ROUNDING, Outcome, Solution, Start, Stopping, steps_to_go
from fastlin._stats.terms import Term
from fastlin._types import Floats

_MOST_STEPS_PER_ITERATION = 100
# In multiples of the next step: how far the curvature must last, and where a fading row has none left.
_LOOK_AHEAD, _FAR_AHEAD = 5, 1000
# Each Newton step divides a fading row's loss by e. From this decrement on, one long step takes their place.
_FLAT = 1e-12
# Beyond this relative gap, a bound costs more than its digits are worth, and the decrement decides.
_BOUND_RESOLUTION = 1e-10
# A step that finds nothing lower is tried again this often, each time on a budget this many times larger.
_MOST_STALLS, _STALL_BUDGET = 3, 8


class Method(ABC):
    """Turns an estimate of the Hessian into directions, and into bounds on the gap."""

    couplings: tuple[bool, ...] = (True, False)  # see ``Hessians``
    copies: int  # of the weights, at its peak
    has_memory = False  # whether earlier steps shape its next direction

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def take(self, hessian: Hessian, point: Point) -> None: ...

    @abstractmethod
    def step(self, point: Point) -> tuple[Floats, float]:
        """The next direction, and the decrease along it if the loss were linear."""

    @abstractmethod
    def gap_bound(self, point: Point) -> float:
        """A limit on f - f* at the point of the last ``step``, for as long as the curvature lasts."""

    @abstractmethod
    def greatest_share(self, terms: Sequence[Term]) -> float:
        """The most of the Hessian, along any direction, that these terms amount to."""

    @abstractmethod
    def patience(self, hessian: Hessian, iteration: int) -> float:
        """The steps after which a new estimate is considered."""

    def penalty_bound(self, point: Point) -> float:
        """A limit on f - f* that owes nothing to the loss's curvature."""
        return math.inf

    def record(self, before: Point, after: Point) -> None:  # noqa: B027
        """Learn from a step."""

    def forget(self) -> None:  # noqa: B027
        """Drop what ``record`` has learnt."""


def descend(method: Method, start: Start, stop: Stopping) -> Solution:
    problem = method.problem
    problem.layout.require_room(method.copies)
    run = _Descent(method, starting_point(problem, start), stop)
    first = None
    if start.hessian and run.point.theta is start.theta:
        first = start.hessian(problem, run.point.theta, method.couplings)
    outcome = run.iterate(first)
    if outcome is Outcome.CONVERGED and run.hessians.recover_signal(run.point):
        outcome = run.iterate(None)
    if outcome is not Outcome.VANISHED and run.hessians.is_lost_in_rounding(run.point):
        outcome = Outcome.STALLED
    theta = run.point.theta
    return Solution(theta, outcome, run.iteration, run.values, Start(theta, run.point, start.hessian))


def starting_point(problem: Problem, start: Start) -> Point:
    """``start``, unless it is worse than knowing nothing: far from the optimum, curvature misleads."""
    point = start.point
    if point is None and start.theta is not None:
        point = problem.evaluate(start.theta, reads_all=True)
    if not (point and point.value <= problem.null_value() and np.isfinite(point.gradient @ point.gradient)):
        null = problem.evaluate_checked(problem.null_model())
        point = point if point and point.value < null.value else null
    problem.require_curvature(point)
    return point


def search(
    problem: Problem,
    evaluate: Callable[[Floats], Point],
    point: Point,
    direction: Floats,
    tries: int = MOST_TRIES,
) -> tuple[Point | None, int]:
    """A lower point along ``direction``, or None, and the number of passes."""

    def probe(length: float) -> tuple[Point, float]:
        trial = evaluate(problem.moved(point.theta, direction if length == 1 else length * direction))
        return trial, problem.slope(trial, direction, is_arriving=True)

    return line_search(probe, point.value, problem.slope(point, direction), tries)


class _Descent:
    def __init__(self, method: Method, point: Point, stop: Stopping) -> None:
        self._method, self._problem, self._stop = method, method.problem, stop
        self.hessians, self.point, self.iteration = Hessians(method.problem, method.couplings), point, 0
        self.values: list[float] = []
        stop.record(self.values, point.value)
        self._decrements: list[float] = []  # relative to the value
        self._negligible = stop.negligible_value(method.problem)
        self._spent, self._stalls = 0.0, 0

    def iterate(self, first: Hessian | None) -> Outcome:
        """``first`` is on trial, and is dropped at its first poor step."""
        flaw = None
        for self.iteration in range(1, self._stop.max_iter + 1):  # noqa: B020
            hessian = first or self.hessians.estimate(self.point.theta, self._hessian_budget(flaw), flaw)
            self._spent += 0 if first else hessian.cost
            result, first = self._steps(hessian, is_on_trial=first is not None), None
            if isinstance(result, Outcome):
                return result
            flaw = result
        return Outcome.EXHAUSTED

    def _steps(self, hessian: Hessian, is_on_trial: bool) -> Outcome | Flaw | None:
        """Until the fit ends or another estimate is due; then, what was wrong with this one."""
        method, stop, decrements = self._method, self._stop, self._decrements
        method.take(hessian, self.point)
        patience, wasted = method.patience(hessian, self.iteration), 0
        goal = stop.decrement * (1 if hessian.is_complete else 10)
        for steps in range(_MOST_STEPS_PER_ITERATION):
            point, has_faded = self.point, False
            if point.value <= self._negligible:
                return Outcome.VANISHED
            if steps >= patience and steps_to_go(decrements, goal, 3) > 1 + patience / 2:
                break
            direction, decrease = method.step(point)
            decrements.append(decrease / point.value)
            is_done = decrease == 0 or (
                not hessian.is_complete
                and decrements[-1] <= 4 * stop.gap
                and stop.accepts(method.penalty_bound(point), point.value, 0.0)
            )
            if not is_done and self._looks_done(hessian, is_fresh=steps == 0):
                if stop.accepts(bound := method.gap_bound(point), point.value, _BOUND_RESOLUTION):
                    ahead = self._problem.moved(point.theta, _LOOK_AHEAD * direction)
                    has_faded = hessian.fades(method.greatest_share, ahead)
                    is_done = not has_faded
                else:  # The decrement must fall by as much as the bound has to.
                    excess = bound / (max(stop.gap, _BOUND_RESOLUTION) * point.value)
                    goal = max(min(goal, decrements[-1] / excess), 1e-300)
            if is_done:
                # One more Newton step doubles the digits. It also puts weights exactly on their kinks.
                if hessian.is_exact or (hessian.is_complete and not self._problem.penalty.is_smooth):
                    self.point = self._search(point, direction, 1)[0] or point
                return Outcome.CONVERGED
            is_fresh = steps == 0 and not is_on_trial  # made for this very point
            if has_faded and not is_fresh:  # The estimate may just be old.
                return self._retry(Flaw.FADED)
            tries = MOST_TRIES if not is_on_trial else 1 if decrements[-1] < 1 else 0
            found, passes = self._search(point, direction, tries)
            self._spent, wasted = self._spent + passes, wasted + (passes - 1) * (passes > 2)
            if has_faded and (found is None or decrements[-1] <= _FLAT):
                if (found := self._past_fading_rows(direction)) is None:
                    return Outcome.CONVERGED
            elif found is None:
                return self._stall() if is_fresh and not method.has_memory else self._retry(_overshot(wasted))
            method.record(point, found)
            self.point = found
            stop.record(self.values, found.value)
            if has_faded:
                return Flaw.FADED
            if wasted > hessian.cost / 10:
                break
        return _overshot(wasted)

    def _hessian_budget(self, flaw: Flaw | None) -> float:
        """The passes that justify the next estimate: those spent, unless far fewer seem to remain."""
        window = max(3, len(self._decrements) // 3 - 1)
        to_go = math.inf if flaw else steps_to_go(self._decrements, self._stop.decrement, window)
        return min(self._spent, max(to_go / 2, self._spent / 4))

    def _search(self, point: Point, direction: Floats, tries: int = MOST_TRIES) -> tuple[Point | None, int]:
        return search(self._problem, self.hessians.evaluate, point, direction, tries)

    def _retry(self, flaw: Flaw | None) -> Flaw | None:
        self._decrements.pop()
        self._method.forget()
        return flaw

    def _stall(self) -> Outcome | Flaw | None:
        """A fresh estimate has found nothing lower."""
        bound = self._method.gap_bound(self.point) / self.point.value
        if max(self._decrements[-1], bound) <= CLOSE_ENOUGH:
            return Outcome.CONVERGED
        if self._stalls == _MOST_STALLS:
            return Outcome.STALLED
        # A dearer estimate, which also sees the rows ahead, may still find a way down.
        self._stalls, self._spent = self._stalls + 1, _STALL_BUDGET * self._spent
        return self._retry(Flaw.BLOCKED)

    def _past_fading_rows(self, direction: Floats) -> Point | None:
        """A clearly lower point, by a step from so far along ``direction`` that the fading rows are gone.

        A value such as 1e30 still holds its column's curvature when its row's loss has sunk below rounding.
        """
        point, method = self.point, type(self._method)(self._problem)
        far = self.hessians.evaluate(self._problem.moved(point.theta, _FAR_AHEAD * direction))
        if not far.value <= 2 * point.value:
            return None
        # A copy, since what the estimates have set aside as rounding must stay that of the point itself.
        method.take(copy(self.hessians).estimate(far.theta, self._spent, Flaw.FADED), far)
        found, _ = self._search(far, method.step(far)[0])
        return found if found and found.value < point.value * (1 - CLOSE_ENOUGH) else None

    def _looks_done(self, hessian: Hessian, is_fresh: bool) -> bool:
        """Whether the decrement is small and the value has settled. That calls for a bound, and is none."""
        stop, (*earlier, decrement) = self._stop, self._decrements[-2:]
        if decrement <= max(10 * stop.decrement, ROUNDING) and self._has_settled(0):
            return True
        if not hessian.is_complete:
            return decrement <= 10 * stop.decrement and self._has_settled(stop.gap / 4)
        if decrement > stop.decrement:
            return False
        is_falling_fast = bool(earlier) and decrement <= earlier[0] / 10
        is_sure = is_fresh and decrement * hessian.overstatement <= stop.gap / 2
        return is_falling_fast or is_sure or self._has_settled(stop.gap)

    def _has_settled(self, share: float) -> bool:
        """Whether the last fifth of the steps has gained less than this share of the value."""
        values = self.values
        window = max(3, len(values) // 5)
        return len(values) > window and values[-1 - window] - values[-1] <= max(share, ROUNDING) * values[-1]


def _overshot(wasted_passes: int) -> Flaw | None:
    return Flaw.OVERSHOT if wasted_passes > 1 else None
