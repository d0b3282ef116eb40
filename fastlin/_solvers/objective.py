"""All that a solver knows of its problem, and what it reports."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple, Protocol

from fastlin._types import Floats

# Relative changes of the objective below this are rounding.
ROUNDING = 1e-14
# A fit that rounding stops within this relative decrement has still found the optimum.
CLOSE_ENOUGH = 1e-7


class Point(NamedTuple):
    theta: Floats
    value: float
    gradient: Floats


class Inverse(Protocol):
    # With shape (scores, columns): each weight's own curvature, and the point that it is measured about.
    diagonal: Floats
    centre: Floats

    def solve(self, gradient: Floats) -> Floats:
        """An approximate inverse of the Hessian, times ``gradient``."""

    def gap_bound(self, gradient: Floats) -> float:
        """An upper limit on f - f* at a nearby point with this gradient; infinity if none is known."""


class Preconditioner(NamedTuple):
    inverse: Inverse
    cost: float  # of building it, in evaluations of the objective
    complete: bool  # it couples every pair of weights, so its Newton decrement estimates the gap
    exact: bool  # complete, and from every row
    fades_at: Callable[[Floats], bool]  # whether much of its curvature is gone at another point


class Objective(Protocol):
    def evaluate(self, theta: Floats) -> Point: ...

    def preconditioner(self, theta: Floats, spent: float, overshot: bool) -> Preconditioner:
        """The best that is worth building once ``spent`` evaluations have not been enough.

        ``overshot`` says that the last one proposed steps that were far too long.
        """


class Outcome(Enum):
    CONVERGED = "converged"
    VANISHED = "the objective fell to nothing"
    EXHAUSTED = "it reached max_iter"
    STALLED = "rounding errors stopped its progress"


class Solution(NamedTuple):
    theta: Floats
    outcome: Outcome
    iterations: int
    values: list[float]  # the objective, each time that it was found at an accepted point


def gap_target(tol: float) -> float:
    """The relative gap that a proof must show: 1e-6 at the default ``tol``.

    A mere estimate, the squared Newton decrement, must be a hundred times smaller.
    """
    return 100 * min(max(tol, 1e-11), 1e100) ** 2
