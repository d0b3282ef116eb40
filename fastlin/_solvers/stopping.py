"""All that a solver knows of its problem, and what it reports."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import NamedTuple, Protocol

from fastlin._stats.terms import Term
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
    def solve(self, gradient: Floats) -> Floats:
        """An approximate inverse of the Hessian, times ``gradient``."""

    def penalty_bound(self, gradient: Floats) -> float:
        """The gap f - f* if the penalty were the weights' only curvature; the loss can only add to it."""

    def gap_bound(self, gradient: Floats) -> float:
        """A limit on the gap that also counts the loss's curvature, among the columns that this couples.

        It holds however the columns are correlated, for as long as that curvature lasts.
        """

    def greatest_share(self, terms: Sequence[Term]) -> float:
        """The most of this curvature, along any direction, that other terms of the same columns amount to."""


class Preconditioner(NamedTuple):
    inverse: Inverse
    cost: float  # of building it, in evaluations of the objective
    complete: bool  # it couples every pair of weights, so its Newton decrement estimates the gap
    exact: bool  # complete, and from every row
    fades_at: Callable[[Floats], bool]  # whether much of its curvature is gone at another point


class Flaw(Enum):
    """What was wrong with the last preconditioner."""

    OVERSHOT = "its steps were far too long"
    BLOCKED = "its step met a steep row at once"
    FADED = "it counted curvature that does not last"


class Objective(Protocol):
    def evaluate(self, theta: Floats) -> Point: ...

    def preconditioner(self, theta: Floats, spent: float, flaw: Flaw | None) -> Preconditioner:
        """The best that is worth building once ``spent`` evaluations have not been enough."""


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
