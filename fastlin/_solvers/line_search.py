"""A search along a line on which the objective is convex and positive."""

import math
from collections.abc import Callable
from typing import NamedTuple

from fastlin._solvers.stopping import ROUNDING, Point
from fastlin._types import Floats

_SUFFICIENT_DECREASE = 1e-4
_FLATTER = 0.9
# Columns with large offsets raise the objective's relative rounding, up to about this.
_NOISE = 1e-9
MOST_TRIES = 40


class _Probe(NamedTuple):
    length: float
    value: float
    slope: float


def line_search(
    evaluate: Callable[[Floats], Point], point: Point, direction: Floats, tries: int = MOST_TRIES
) -> tuple[Point | None, int]:
    """A lower point, or None, and the number of evaluations. The full step is taken if it is good enough.

    Otherwise something steep is in the way, such as an outlier or a hinge's corner, of which the direction
    knew nothing. The search then goes right up to it, so that the next Hessian can see it.
    """
    slope = float(point.gradient @ direction)
    if not (tries and -math.inf < slope < 0):
        return None, 0
    low, high, best, creeping = _Probe(0.0, point.value, slope), None, None, False
    length = min(1.0, 4 * point.value / -slope)  # No step can gain more than the whole value.
    for evaluations in range(1, tries + 1):
        trial = evaluate(point.theta + (direction if length == 1 else length * direction))
        probe = _Probe(length, trial.value, float(trial.gradient @ direction))
        change = probe.value - point.value
        is_lower = change <= _SUFFICIENT_DECREASE * length * slope
        if is_lower and (high is None or probe.slope >= _FLATTER * slope):
            return trial, evaluations
        # Where the value is too flat or noisy to judge, a smaller slope still shows progress.
        if change <= _NOISE * point.value and abs(probe.slope) <= _FLATTER * -slope:
            return trial, evaluations
        if is_lower:
            low, best = probe, trial
        else:
            high = probe
        assert high is not None
        if -slope * (high.length - low.length) <= ROUNDING * point.value:
            break
        length = _between(low, high, creeping and is_lower)
        creeping = is_lower
    return best, evaluations


def _between(low: _Probe, high: _Probe, bisect: bool) -> float:
    span, rise = high.length - low.length, high.slope - low.slope
    if not (math.isfinite(high.value) and 0 < rise < math.inf):
        return low.length + span / 10
    # The two tangents meet at a corner if there is one, and midway on a parabola.
    share = (high.slope - (high.value - low.value) / span) / rise
    if 0.3 < share < 0.7:
        share = -low.slope / rise
        if bisect:
            share = math.sqrt(share)
    return low.length + span * (share if 0 < share < 1 else 0.1)
