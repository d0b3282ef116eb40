"""When a fit has converged, and what a solver takes and returns.

There is one rule: a bound on the gap f - f* must be within ``Stopping.gap`` of f. The bound is a duality gap,
the gradient over the penalty, or a Newton decrement under a Hessian whose curvature lasts. Each holds
however the columns are correlated. A small step or a small gradient only prompts a solver to work one out.
"""

import math
from collections.abc import Callable, Sequence
from enum import Enum
from typing import NamedTuple

from fastlin._objective.hessians import Hessian
from fastlin._objective.problem import Point, Problem
from fastlin._types import Floats

# Relative changes of the objective below this are rounding.
ROUNDING = 1e-14
# A fit that rounding stops within this relative gap has still found the optimum.
CLOSE_ENOUGH = 1e-7


class Stopping(NamedTuple):
    tol: float
    max_iter: int
    # A value at which to stop, where the infimum may be 0. None leaves it to the problem.
    negligible: float | None = None
    log: Callable[[str], object] | None = None

    @property
    def gap(self) -> float:
        """The relative gap to reach: 1e-6 at the default ``tol``."""
        return 100 * min(max(self.tol, 1e-11), 1e100) ** 2

    @property
    def decrement(self) -> float:
        """The same for a squared Newton decrement. The margin covers the error of the quadratic model."""
        return self.gap / 100

    def accepts(self, bound: float, value: float, resolution: float = ROUNDING) -> bool:
        """Whether ``bound`` on the gap ends the fit. Its kind cannot show gaps under ``resolution``."""
        return bound <= max(self.gap, resolution) * value

    def within(self, max_iter: int) -> "Stopping":
        return self._replace(max_iter=min(self.max_iter, max_iter))

    def negligible_value(self, problem: Problem) -> float:
        return problem.negligible_value() if self.negligible is None else self.negligible

    def record(self, values: list[float], value: float) -> None:
        """Add the objective at an accepted point."""
        if self.log:
            self.log(f"step {len(values)}, objective {value:.12g}")
        values.append(value)


def steps_to_go(errors: Sequence[float], goal: float, window: int) -> float:
    """How many more steps would bring the error to ``goal``, at the rate of the last ``window`` steps."""
    recent = errors[-1 - window :]
    if len(recent) < 2 or not 0 < recent[-1] < recent[0]:
        return math.inf
    return (len(recent) - 1) * math.log(recent[-1] / goal) / math.log(recent[0] / recent[-1])


class Start(NamedTuple):
    """Where a solver starts, and what is known there. Without ``theta``, at the null model."""

    theta: Floats | None = None
    point: Point | None = None  # the objective at theta, which spares a pass
    # A cheap estimate to try first, for a problem, its weights, and the couplings that ``Hessians`` takes.
    hessian: Callable[[Problem, Floats, tuple[bool, ...]], Hessian | None] | None = None
    duals: Floats | None = None
    memory: object = None  # of the solver that ended at theta, on the same rows


class Outcome(Enum):
    CONVERGED = "converged"
    VANISHED = "the objective fell to nothing"
    EXHAUSTED = "it reached max_iter"
    STALLED = "rounding errors stopped its progress"
    HANDED_OVER = "it left the rest to the next solver"


class Solution(NamedTuple):
    theta: Floats
    outcome: Outcome
    iterations: int
    values: list[float]  # the objective, each time that it was found at an accepted point
    handover: Start | None = None  # what the next solver can use, if that is more than theta
    solver: str = ""  # the names of the solvers that ran, joined by "+"

    @property
    def start(self) -> Start:
        return self.handover or Start(self.theta)


Solver = Callable[[Problem, Start, Stopping], Solution]
