"""Minimise a smooth objective by L-BFGS (Liu and Nocedal, 1989), on top of a preconditioner.

Under bounds it is a two-metric projection method (Bertsekas, 1982): the weights that are about to reach a
bound go there, and the others take the L-BFGS step.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.linalg.blas import daxpy

from fastlin._objective.hessians import Hessian
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.preconditioners import ByScore, preconditioner
from fastlin._objective.problem import Point, Problem
from fastlin._solvers.descent import Method, descend
from fastlin._solvers.stopping import Solution, Start, Stopping
from fastlin._stats.terms import Term
from fastlin._types import Array, Floats

# On a large model, each remembered step costs memory and serial time, and the older ones save no passes.
_MEMORY, _LARGE_MEMORY, _LARGE_MODEL = 12, 5, 100_000

# A step, the change of gradient along it, and their product.
Pair = tuple[Floats, Floats, float]


def lbfgs(problem: Problem, start: Start, stop: Stopping) -> Solution:
    return descend((_ProjectedLbfgs if problem.penalty.is_bounded else _Lbfgs)(problem), start, stop)


class _Lbfgs(Method):
    _COPIES_PER_PAIR, _OTHER_COPIES = 2, 12

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        memory = _LARGE_MEMORY if problem.layout.size > _LARGE_MODEL else _MEMORY
        self._pairs: deque[Pair] = deque(maxlen=memory)
        self.copies = self._COPIES_PER_PAIR * memory + self._OTHER_COPIES

    def take(self, hessian: Hessian, point: Point) -> None:
        self._is_scaled = not hessian.is_complete
        if hessian.is_exact:
            self.forget()
        self._factorise(hessian, point)

    def _factorise(self, hessian: Hessian, point: Point) -> None:
        self._inverse = preconditioner(self.problem.layout, self.problem.penalty, hessian)

    def step(self, point: Point) -> tuple[Floats, float]:
        direction = self._two_loops(-point.gradient, self._pairs, self._inverse.solve)
        # Rounding can turn the direction uphill, which must not pass for a small decrement.
        return direction, abs(float(point.gradient @ direction))

    def _two_loops(self, vector: Floats, pairs: Iterable[Pair], solve: Callable[[Floats], Floats]) -> Floats:
        pairs, shares = [pair for pair in pairs if pair[2] > 0], []
        for step, change, curvature in reversed(pairs):
            shares.append(step @ vector / curvature)
            daxpy(change, vector, a=-shares[-1])
        vector = solve(vector)
        if pairs and self._is_scaled:
            _, change, curvature = pairs[-1]
            expected = change @ solve(change)
            vector *= curvature / expected if expected > 0 else 1.0
        for step, change, curvature in pairs:
            daxpy(step, vector, a=shares.pop() - change @ vector / curvature)
        return vector

    def _gradient(self, point: Point) -> Floats:
        return point.gradient

    def gap_bound(self, point: Point) -> float:
        return self._inverse.gap_bound(self._gradient(point)) + self._light_class_gap(point)

    def penalty_bound(self, point: Point) -> float:
        return self._inverse.penalty_bound(self._gradient(point)) + self._light_class_gap(point)

    def _light_class_gap(self, point: Point) -> float:
        """A free bias's curvature ends below its class's weight, however high an earlier estimate was."""
        problem, totals = self.problem, self.problem.class_totals
        if not (problem.loss is LOGISTIC and problem.penalty.has_free_bias and totals.all()):
            return 0.0
        _, g = problem.layout.split(point.gradient)
        return float(g / (totals if len(g) > 1 else totals.min()) @ g) / 2

    def greatest_share(self, terms: Sequence[Term]) -> float:
        return self._inverse.greatest_share(terms)

    def patience(self, hessian: Hessian, iteration: int) -> float:
        """About as much work as the estimate costs."""
        if hessian.is_exact:
            return 1 if hessian.cost <= 3 else hessian.cost / 2
        if hessian.is_complete:
            return max(hessian.cost / 2, 2 * iteration, 3)
        return max(0.7 * hessian.cost, 2 * iteration, 8)  # A rough one gains less from being fresh.

    def record(self, before: Point, after: Point) -> None:
        step, change = after.theta - before.theta, after.gradient - before.gradient
        if (curvature := float(step @ change)) > 0:
            self._pairs.append((step, change, curvature))
            self.has_memory = True

    def forget(self) -> None:
        self._pairs.clear()
        self.has_memory = False


class _ProjectedLbfgs(_Lbfgs):
    couplings, _COPIES_PER_PAIR, _OTHER_COPIES = (False,), 4, 30
    _inverse: ByScore

    def _factorise(self, hessian: Hessian, point: Point) -> None:
        layout, penalty = self.problem.layout, self.problem.penalty
        held = penalty.is_blocked(layout.split(point.theta)[0], -layout.split(point.gradient)[0])
        self._inverse = ByScore(layout, penalty, hessian, held)

    def step(self, point: Point) -> tuple[Floats, float]:
        layout, penalty = self.problem.layout, self.problem.penalty
        (W, b), (G, _) = layout.split(point.theta), layout.split(point.gradient)
        alone = W - G / self._inverse.curvatures  # where each weight would go if no other moved
        free = (penalty.lower < alone) & (alone < penalty.upper)
        mask = layout.join(free, np.ones(len(b), bool))
        masked = ((step * mask, change * mask) for step, change, _ in self._pairs)
        direction = self._two_loops(
            -point.gradient * mask,
            [(step, change, float(step @ change)) for step, change in masked],
            lambda vector: self._solve(vector, free) * mask,
        )
        D, _ = layout.split(direction)
        np.copyto(D, np.clip(alone, penalty.lower, penalty.upper) - W, where=~free)
        return direction, abs(self.problem.slope(point, direction))

    def _solve(self, vector: Floats, free: Array) -> Floats:
        """Where all classes are free to move alike, that changes no probability, and only the penalty."""
        layout, l2 = self.problem.layout, self.problem.penalty.l2
        if layout.n_scores == 1:
            return self._inverse.solve(vector, free)
        (V, v), is_shared = layout.split(vector), free.all(axis=0)
        common = V.mean(axis=0) * is_shared
        solved = self._inverse.solve(layout.join(V - common, v - v.mean()), free)
        S, s = layout.split(solved)
        S += np.where(l2 > 0, common / np.maximum(l2, 1e-300), 0.0) - S.mean(axis=0) * is_shared
        s -= s.mean()
        return solved

    def _gradient(self, point: Point) -> Floats:
        layout = self.problem.layout
        (W, _), (G, g) = layout.split(point.theta), layout.split(point.gradient)
        return layout.join(self.problem.penalty.projected_gradient(W, G), g)
