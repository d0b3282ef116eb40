"""Minimise a smooth loss with L1 terms or bounds by proximal Newton steps (Lee, Sun and Saunders, 2014).

Each step minimises a quadratic model of the loss plus the penalty itself, which leaves exact zeros.
"""

import math
from collections.abc import Sequence

from fastlin._objective.hessians import Hessian
from fastlin._objective.problem import Point, Problem
from fastlin._solvers.active_set import QuadraticModel
from fastlin._solvers.descent import Method, descend
from fastlin._solvers.stopping import Solution, Start, Stopping
from fastlin._stats.terms import Term
from fastlin._types import Floats


def prox_newton(problem: Problem, start: Start, stop: Stopping) -> Solution:
    return descend(_ProximalNewton(problem), start, stop)


def promised_decrease(problem: Problem, point: Point, theta: Floats) -> float:
    """The decrease at ``theta`` if the loss were linear."""
    before, after = (problem.penalty.l1_value(*problem.layout.split(at)) for at in (point.theta, theta))
    return before - after - float(point.gradient @ (theta - point.theta))


class _ProximalNewton(Method):
    couplings, copies = (True,), 7

    def take(self, hessian: Hessian, point: Point) -> None:
        assert hessian.blocks is not None
        self._model = QuadraticModel(self.problem, hessian.blocks, point)

    def step(self, point: Point) -> tuple[Floats, float]:
        theta, is_minimum = self._model.minimum(point)
        decrease = max(abs(promised_decrease(self.problem, point, theta)), 1e-300)
        self._bound = decrease if is_minimum else math.inf
        return theta - point.theta, decrease

    def gap_bound(self, point: Point) -> float:
        return self._bound

    def greatest_share(self, terms: Sequence[Term]) -> float:
        return self._model.greatest_share(terms)

    def patience(self, hessian: Hessian, iteration: int) -> float:
        return 1 if hessian.is_exact else 3
