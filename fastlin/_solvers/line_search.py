"""A search along a line on which the objective is convex and positive."""

import math
from collections.abc import Callable
from typing import NamedTuple

from fastlin._objective.problem import Point
from fastlin._solvers.stopping import ROUNDING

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
    evaluate: Callable[[float], tuple[Point, float]], value: float, slope: float, tries: int
) -> tuple[Point | None, int]:
    """A lower point, or None, and the number of evaluations. The full step is taken if it is good enough.

    ``evaluate`` gives the point at a length, with the slope there; ``value`` and ``slope`` are those at 0.

    A full step fails where something steep is in the way, such as an outlier or a hinge's corner, of which
    the direction knew nothing. The search then goes right up to it, so that the next Hessian can see it.
    """
    if not (tries and -math.inf < slope < 0):
        return None, 0
    low, high, best, creeping = _Probe(0.0, value, slope), None, None, False
    length = min(1.0, 4 * value / -slope)  # No step can gain more than the whole value.
    for evaluations in range(1, tries + 1):
        trial, trial_slope = evaluate(length)
        probe = _Probe(length, trial.value, trial_slope)
        change = probe.value - value
        is_lower = change <= _SUFFICIENT_DECREASE * length * slope
        if is_lower and (high is None or probe.slope >= _FLATTER * slope):
            return trial, evaluations
        # Where the value is too flat or noisy to judge, a smaller slope still shows progress.
        if change <= _NOISE * value and abs(probe.slope) <= _FLATTER * -slope:
            return trial, evaluations
        if is_lower:
            low, best = probe, trial
        else:
            high = probe
        assert high is not None
        if -slope * (high.length - low.length) <= ROUNDING * value:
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
