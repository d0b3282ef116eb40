"""Minimise a smooth, convex, positive function by L-BFGS on top of a preconditioner that is rebuilt at times.

One iteration is one preconditioner. Where that is the exact Hessian and cheap, it serves one step, and the
method is Newton's.
"""

import math
from collections import deque

from scipy.linalg.blas import daxpy

from fastlin._solvers.objective import Objective, Outcome, Point, Preconditioner, Solution, gap_target
from fastlin._types import Floats

_MEMORY = 12
_SUFFICIENT_DECREASE = 1e-4
_MOST_BACKTRACKS = 20
# Relative changes of the objective below this are rounding.
_ROUNDING = 1e-14
# Columns with large offsets raise that rounding, up to about this.
_NOISE = 1e-9
# A fit that rounding stops within this relative decrement has still found the optimum.
_CLOSE_ENOUGH = 1e-7
_MOST_STEPS_PER_ITERATION = 100


class _History:
    """The last steps and the changes of gradient along them."""

    def __init__(self) -> None:
        self.pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)

    def record(self, before: Point, after: Point) -> None:
        step, change = after.theta - before.theta, after.gradient - before.gradient
        curvature = step @ change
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
    values, decrements, history = [point.value], [], _History()
    target, spent = gap_target(tol), 0.0
    preconditioner = borrowed
    for iteration in range(1, max_iter + 1):
        on_trial = borrowed is not None and iteration == 1
        if preconditioner is None or not on_trial:
            preconditioner = objective.preconditioner(point.theta, spent)
            spent += preconditioner.cost
        if preconditioner.exact:
            history.pairs.clear()
        patience = _patience(preconditioner, iteration)
        for steps in range(_MOST_STEPS_PER_ITERATION):
            if point.value <= negligible:
                return Solution(point.theta, Outcome.VANISHED, iteration, values, preconditioner)
            if steps >= patience and _steps_to_go(decrements, target / 100) > 1 + patience / 2:
                break
            direction = history.direction(point.gradient, preconditioner)
            decrements.append(float(-(point.gradient @ direction)) / point.value)
            is_fresh = steps == 0 and not on_trial
            if _is_done(point, preconditioner, is_fresh, values, decrements, target):
                # Newton's last step needs no check, and doubles the digits.
                theta = point.theta + direction if preconditioner.complete else point.theta
                return Solution(theta, Outcome.CONVERGED, iteration, values, preconditioner)
            found, evaluations = _line_search(
                objective, point, direction, 1 if on_trial else _MOST_BACKTRACKS
            )
            spent += evaluations
            if found is None:
                if is_fresh and not history.pairs:
                    outcome = Outcome.CONVERGED if decrements[-1] <= _CLOSE_ENOUGH else Outcome.STALLED
                    return Solution(point.theta, outcome, iteration, values, preconditioner)
                decrements.pop()
                history.pairs.clear()
                break
            history.record(point, found)
            point = found
            values.append(point.value)
            if evaluations > 2:
                break
    return Solution(point.theta, Outcome.EXHAUSTED, max_iter, values, preconditioner)


def _patience(preconditioner: Preconditioner, iteration: int) -> float:
    """The steps after which a rebuild is considered: about as much work as it costs."""
    if preconditioner.exact:
        return 1 if preconditioner.cost <= 3 else preconditioner.cost / 2
    return max(preconditioner.cost / 2, 2 * iteration, 3)


def _steps_to_go(decrements: list[float], goal: float) -> float:
    """How many more steps would reach ``goal`` at the recent rate."""
    recent = decrements[-4:]
    if len(recent) < 2 or not 0 < recent[-1] < recent[0]:
        return math.inf
    rate = math.log(recent[0] / recent[-1]) / (len(recent) - 1)
    return math.log(recent[-1] / goal) / rate


def _is_done(
    point: Point,
    preconditioner: Preconditioner,
    is_fresh: bool,
    values: list[float],
    decrements: list[float],
    target: float,
) -> bool:
    decrement = decrements[-1]
    if decrement > max(4 * target, _ROUNDING):
        return False
    if preconditioner.complete:
        # One far outlier can supply nearly all the curvature, and make the decrement small long before the
        # optimum. It then falls by only a factor e each step, where Newton's method should race.
        is_racing = decrement <= decrements[-2] / 10 if len(decrements) > 1 else is_fresh
        if decrement <= target / 100 and is_racing:
            return True
    elif preconditioner.inverse.gap_bound(point.gradient) <= target * point.value:
        return True
    window = max(3, len(values) // 5)
    least_progress = _ROUNDING if preconditioner.complete else max(target / 4, _ROUNDING)
    if len(values) > window and values[-1 - window] - values[-1] <= least_progress * point.value:
        return decrement <= max(target / 10, _ROUNDING)
    return decrement == 0


def _line_search(
    objective: Objective, point: Point, direction: Floats, tries: int
) -> tuple[Point | None, int]:
    """Backtrack from the full step to one that lowers the objective enough; also count the evaluations."""
    slope, length = float(point.gradient @ direction), 1.0
    if not slope < 0:
        return None, 0
    for evaluations in range(1, tries + 1):
        trial = objective.evaluate(point.theta + length * direction)
        change = trial.value - point.value
        if change <= _SUFFICIENT_DECREASE * length * slope:
            return trial, evaluations
        # Where the value is too flat or noisy to judge, a smaller slope still shows progress.
        if change <= _NOISE * point.value and abs(trial.gradient @ direction) <= -0.9 * slope:
            return trial, evaluations
        if -slope * length <= _ROUNDING * point.value:
            return None, evaluations
        lowest = -slope * length / (2 * (change - slope * length)) if math.isfinite(change) else 0.0
        length *= min(max(lowest, 0.05), 0.5)
    return None, tries
