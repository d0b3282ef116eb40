"""Minimise a smooth, convex, positive function by L-BFGS on top of a preconditioner that is rebuilt at times.

One iteration is one preconditioner. Where that is the exact Hessian and cheap, it serves one step, and the
method is Newton's.

A small decrement alone never ends a fit, since a preconditioner that cannot see two nearly equal columns
makes it small far from the optimum. A bound on the gap must agree, and the curvature behind it must last.
"""

import math
from collections import deque

from scipy.linalg.blas import daxpy

from fastlin._solvers.line_search import MOST_TRIES, line_search
from fastlin._solvers.stopping import (
    CLOSE_ENOUGH,
    ROUNDING,
    Flaw,
    Objective,
    Outcome,
    Point,
    Preconditioner,
    Solution,
    gap_target,
)
from fastlin._types import Floats

# On a large model, each remembered step costs memory and serial time, and the older ones save no passes.
_MEMORY, _LARGE_MEMORY, _LARGE_MODEL = 12, 5, 100_000
_MOST_STEPS_PER_ITERATION = 100
# In multiples of the next step: how far the curvature must last, and where a fading row has none left.
LOOK_AHEAD, FAR_AHEAD = 5, 1000
# Each Newton step divides a fading row's loss by e. From this decrement on, one long step takes their place.
FLAT = 1e-12
# Beyond this relative gap, a bound costs more than its digits are worth, and the decrement decides.
_LEAST_PROVEN_GAP = 1e-10
_MOST_STALLS, _STALL_BUDGET = 3, 8


class _History:
    """The last steps and the changes of gradient along them."""

    def __init__(self, size: int) -> None:
        length = _LARGE_MEMORY if size > _LARGE_MODEL else _MEMORY
        self.pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=length)

    def record(self, before: Point, after: Point) -> None:
        step, change = after.theta - before.theta, after.gradient - before.gradient
        curvature = float(step @ change)
        if curvature > 0:
            self.pairs.append((step, change, curvature))

    def direction(self, gradient: Floats, preconditioner: Preconditioner) -> Floats:
        vector, shares = -gradient, []
        for step, change, curvature in reversed(self.pairs):
            shares.append(step @ vector / curvature)
            daxpy(change, vector, a=-shares[-1])
        vector = preconditioner.inverse.solve(vector)
        if self.pairs and not preconditioner.complete:
            _, change, curvature = self.pairs[-1]
            expected = change @ preconditioner.inverse.solve(change)
            vector *= curvature / expected if expected > 0 else 1.0
        for step, change, curvature in self.pairs:
            daxpy(step, vector, a=shares.pop() - change @ vector / curvature)
        return vector


def minimise(
    objective: Objective,
    point: Point,
    *,
    tol: float,
    max_iter: int,
    negligible: float = 0.0,
    borrowed: Preconditioner | None = None,
) -> Solution:
    """Descend from ``point``, or stop at a value of ``negligible`` where the infimum is 0.

    ``borrowed`` comes from a related problem, and is dropped at its first poor step.
    """
    values, history = [point.value], _History(len(point.theta))
    decrements: list[float] = []
    target, spent, wasted, stalls = gap_target(tol), 0.0, 0, 0
    preconditioner, has_faded, is_blocked = borrowed, False, False
    for iteration in range(1, max_iter + 1):
        on_trial = borrowed is not None and iteration == 1
        if preconditioner is None or not on_trial:
            flaw = (
                Flaw.BLOCKED
                if is_blocked
                else Flaw.FADED
                if has_faded
                else Flaw.OVERSHOT
                if wasted > 1
                else None
            )
            preconditioner = objective.preconditioner(point.theta, spent, flaw)
            spent, wasted, has_faded, is_blocked = spent + preconditioner.cost, 0, False, False
        if preconditioner.exact:
            history.pairs.clear()
        patience, inverse = _patience(preconditioner, iteration), preconditioner.inverse
        goal = target / (100 if preconditioner.complete else 10)
        for steps in range(_MOST_STEPS_PER_ITERATION):
            if point.value <= negligible:
                return Solution(point.theta, Outcome.VANISHED, iteration, values)
            if steps >= patience and _steps_to_go(decrements, goal) > 1 + patience / 2:
                break
            direction = history.direction(point.gradient, preconditioner)
            # Rounding can turn the direction uphill, which must not pass for a small decrement.
            decrements.append(abs(float(point.gradient @ direction)) / point.value)
            is_fresh = steps == 0 and not on_trial
            is_done = _is_proven(point, preconditioner, decrements[-1], target)
            if not is_done and _looks_done(preconditioner, is_fresh, values, decrements, target):
                excess = inverse.gap_bound(point.gradient) / (max(target, _LEAST_PROVEN_GAP) * point.value)
                if excess <= 1:
                    has_faded = preconditioner.fades_at(point.theta + LOOK_AHEAD * direction)
                    is_done = not has_faded
                else:
                    goal = max(min(goal, decrements[-1] / excess), 1e-300)
            if is_done:
                if preconditioner.exact:  # One more Newton step doubles the digits.
                    point = line_search(objective.evaluate, point, direction, 1)[0] or point
                return Solution(point.theta, Outcome.CONVERGED, iteration, values)
            if has_faded and not is_fresh:  # The preconditioner may just be old.
                decrements.pop()
                history.pairs.clear()
                break
            tries = MOST_TRIES if not on_trial else 1 if decrements[-1] < 1 else 0
            found, evaluations = line_search(objective.evaluate, point, direction, tries)
            spent, wasted = spent + evaluations, wasted + (evaluations - 1) * (evaluations > 2)
            if has_faded and (found is None or decrements[-1] <= FLAT):
                found = _past_fading_rows(objective, point, direction, spent)
                if found is None:  # The objective's account of its last curvature must be that of this point.
                    objective.preconditioner(point.theta, spent, None)
                    return Solution(point.theta, Outcome.CONVERGED, iteration, values)
            if found is None:
                if is_fresh and not history.pairs:
                    if max(decrements[-1], inverse.gap_bound(point.gradient) / point.value) <= CLOSE_ENOUGH:
                        return Solution(point.theta, Outcome.CONVERGED, iteration, values)
                    if stalls == _MOST_STALLS:
                        return Solution(point.theta, Outcome.STALLED, iteration, values)
                    # A dearer preconditioner, which also sees the rows ahead, may still find a way down.
                    stalls, spent, is_blocked = stalls + 1, _STALL_BUDGET * spent, True
                decrements.pop()
                history.pairs.clear()
                break
            history.record(point, found)
            point = found
            values.append(point.value)
            if has_faded or wasted > preconditioner.cost / 10:
                break
    return Solution(point.theta, Outcome.EXHAUSTED, max_iter, values)


def _past_fading_rows(objective: Objective, point: Point, direction: Floats, spent: float) -> Point | None:
    """A clearly lower point, by a step from so far along ``direction`` that the fading rows are gone.

    A value such as 1e30 still holds its column's curvature when its row's loss has sunk below rounding.
    """
    far = objective.evaluate(point.theta + FAR_AHEAD * direction)
    if not far.value <= 2 * point.value:
        return None
    inverse = objective.preconditioner(far.theta, spent, Flaw.FADED).inverse
    found, _ = line_search(objective.evaluate, far, -inverse.solve(far.gradient))
    return found if found and found.value < point.value * (1 - CLOSE_ENOUGH) else None


def _patience(preconditioner: Preconditioner, iteration: int) -> float:
    """The steps after which a rebuild is considered: about as much work as it costs."""
    if preconditioner.exact:
        return 1 if preconditioner.cost <= 3 else preconditioner.cost / 2
    if preconditioner.complete:
        return max(preconditioner.cost / 2, 2 * iteration, 3)
    return max(0.7 * preconditioner.cost, 2 * iteration, 8)  # A rough one gains less from being fresh.


def _steps_to_go(decrements: list[float], goal: float) -> float:
    """How many more steps would reach ``goal`` at the recent rate."""
    recent = decrements[-4:]
    if len(recent) < 2 or not 0 < recent[-1] < recent[0]:
        return math.inf
    rate = math.log(recent[0] / recent[-1]) / (len(recent) - 1)
    return math.log(recent[-1] / goal) / rate


def _has_settled(values: list[float], share: float) -> bool:
    """Whether the last fifth of the steps has gained less than this share of the value."""
    window = max(3, len(values) // 5)
    return len(values) > window and values[-1 - window] - values[-1] <= max(share, ROUNDING) * values[-1]


def _is_proven(point: Point, preconditioner: Preconditioner, decrement: float, target: float) -> bool:
    """Whether the penalty alone shows the gap to be small."""
    if decrement == 0:
        return True
    if preconditioner.complete or decrement > 4 * target:
        return False
    return preconditioner.inverse.penalty_bound(point.gradient) <= target * point.value


def _looks_done(
    preconditioner: Preconditioner,
    is_fresh: bool,
    values: list[float],
    decrements: list[float],
    target: float,
) -> bool:
    """Whether the decrement is small and the value has settled. That calls for a bound, and is none."""
    if decrements[-1] <= max(target / 10, ROUNDING) and _has_settled(values, 0):
        return True
    if not preconditioner.complete:
        return decrements[-1] <= target / 10 and _has_settled(values, target / 4)
    is_racing = len(decrements) > 1 and decrements[-1] <= decrements[-2] / 10
    if is_racing or (is_fresh and preconditioner.exact):
        return decrements[-1] <= target / 100
    return decrements[-1] <= target / 100 and _has_settled(values, target)
