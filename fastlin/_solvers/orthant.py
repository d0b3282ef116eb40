"""Minimise a smooth loss with L1 terms by L-BFGS steps that stop each weight at 0 (Andrew and Gao, 2007).

A step costs one pass, and only the duality gap ends the fit. Where columns are too correlated for that to
close soon, the next solver takes over.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from fastlin._linalg.cholesky import Cholesky
from fastlin._objective.costs import Costs
from fastlin._objective.curvature import Request, diagonal_terms, exact_terms
from fastlin._objective.hessians import Hessians
from fastlin._objective.problem import Point, Problem
from fastlin._solvers.active_set import QuadraticModel
from fastlin._solvers.descent import starting_point
from fastlin._solvers.duality_gap import duality_gap
from fastlin._solvers.prox_newton import promised_decrease
from fastlin._solvers.stopping import CLOSE_ENOUGH, ROUNDING, Outcome, Solution, Start, Stopping
from fastlin._stats.terms import ColumnTerms
from fastlin._types import Array, Floats, Integers

_PAIRS = 12
# The steps that one estimate of the curvature serves, if it is a diagonal and if it is a matrix.
_DIAGONAL_STEPS, _MATRIX_STEPS = 40, 20
_MOST_HALVINGS, _SUFFICIENT_DECREASE = 20, 1e-4
# A fresh matrix needs about this many steps. It is renewed once those beyond have cost as much as it did.
_FRESH_STEPS = 4
# It gives way once an iteration gains this share of what the one before it did.
_CRAWLING = 0.4
# Nanoseconds for each entry of a matrix that is factorised, and for each of its products.
_FACTOR_ENTRY, _FACTOR_PRODUCT = 10.0, 0.015


class OrthantWise:
    """A solver for one set of rows and columns. It keeps their curvature from one penalty to the next."""

    def __init__(self, has_matrix: bool, most_iterations: int) -> None:
        self._has_matrix, self._most_iterations = has_matrix, most_iterations
        self._patience = _MATRIX_STEPS if has_matrix else _DIAGONAL_STEPS
        self._pairs: deque[tuple[Floats, Floats]] = deque(maxlen=_PAIRS)
        self._is_old, self._credit, self._spare_steps = True, 0.0, 0.0
        self._factor: Cholesky | None = None
        self._factored: Integers = np.empty(0, np.intp)

    def __call__(self, problem: Problem, start: Start, stop: Stopping) -> Solution:
        problem.layout.require_room(copies=4 * _PAIRS + 16)
        self._problem, (K, d, _) = problem, problem.layout
        self._l1, self._lower, self._upper = (
            problem.layout.join(np.tile(v[:-1], (K, 1)), np.full(K, v[-1]))
            for v in problem.penalty.kinks(d).T
        )
        point, values = starting_point(problem, start), list[float]()
        stop.record(values, point.value)
        outcome, iteration, gain = None, 0, np.inf
        while outcome is None and iteration < min(stop.max_iter, self._most_iterations):
            iteration += 1
            if self._is_old:
                self._estimate(point.theta)
            before, (point, outcome) = point, self._iterate(point, stop, values)
            earlier, gain = gain, before.value - point.value
            if gain > _CRAWLING * earlier > 0:
                break
        outcome = outcome or Outcome.HANDED_OVER
        return Solution(point.theta, outcome, iteration, values, Start(point.theta, point))

    def _estimate(self, theta: Floats) -> None:
        if self._has_matrix:
            ((weight, mean, self._matrix),) = exact_terms(self._problem, Request(theta, True))
            self._diagonal = ColumnTerms(np.array([weight]), mean[None], self._matrix.diagonal()[None])
            costs = Costs(self._problem)
            self._factor, self._spare_steps = None, costs.exact(True) / costs.one_pass
            self._pairs.clear()
        else:
            self._diagonal = diagonal_terms(self._problem, theta)

    def _iterate(self, point: Point, stop: Stopping, values: list[float]) -> tuple[Point, Outcome | None]:
        negligible = stop.negligible_value(self._problem)
        for steps in range(self._patience):
            self._spare_steps -= steps > _FRESH_STEPS
            self._is_old = self._spare_steps <= 0 or steps == self._patience - 1
            if point.value <= negligible:
                return point, Outcome.HANDED_OVER
            slope, is_free, side = self._orthant(point)
            direction = self._direction(slope, is_free, point.value)
            looks_done = -(slope @ direction) <= max(stop.decrement, ROUNDING) * point.value
            if looks_done and self._is_proven(point, stop):
                return point, Outcome.CONVERGED
            if (found := self._search(point, slope, direction, is_free, side)) is None:
                self._is_old, has_pairs = True, bool(self._pairs)
                self._pairs.clear()
                return point, None if has_pairs else Outcome.HANDED_OVER
            self._pairs.append((found.theta - point.theta, found.gradient - point.gradient))
            stop.record(values, (point := found).value)
        return point, None

    def _is_proven(self, point: Point, stop: Stopping) -> bool:
        problem, l1 = self._problem, self._problem.layout.split(self._l1)[0][0]
        spared = np.flatnonzero(l1 == 0)
        gap = duality_gap(problem, point, self._diagonal, spared, 0.0)
        if len(spared) and stop.accepts(gap, point.value, CLOSE_ENOUGH):
            # Columns without a penalty are judged by their own Newton step.
            model = QuadraticModel(problem, Hessians(problem).of_columns(point.theta, spared), point)
            decrease = abs(promised_decrease(problem, point, model.minimum(point)[0]))
            gap = duality_gap(problem, point, diagonal_terms(problem, point.theta), spared, decrease)
        return stop.accepts(gap, point.value, CLOSE_ENOUGH)

    def _orthant(self, point: Point) -> tuple[Floats, Array, Floats]:
        """The objective's gradient in the orthant to search, the weights that may move, and their signs."""
        theta, l1, layout = point.theta, self._l1, self._problem.layout

        def least_slope(gradient: Floats) -> tuple[Floats, Array]:
            slope = gradient + np.where(theta == 0, -np.clip(gradient, -l1, l1), np.copysign(l1, theta))
            is_blocked = ((theta <= self._lower) & (slope >= 0)) | ((theta >= self._upper) & (slope <= 0))
            is_free = ((theta != 0) | (slope != 0) | (l1 == 0)) & ~is_blocked
            return slope * is_free, is_free

        # A column is judged about its mean, as if the biases had taken their step.
        g = layout.split(least_slope(point.gradient)[0])[1]
        of_mean = layout.join(self._diagonal.mean * g[:, None], np.zeros(len(g)))
        slope, is_free = least_slope(point.gradient - of_mean)
        return slope + of_mean * is_free, is_free, np.sign(np.where(theta == 0, -slope, theta)) * (l1 > 0)

    def _direction(self, slope: Floats, is_free: Array, value: float) -> Floats:
        """L-BFGS's two loops, over the free weights alone."""
        (free,), pairs = is_free.nonzero(), []
        vector, solve = -slope[free], self._preconditioner(is_free, value)
        for step, change in reversed(self._pairs):
            step, change = step[free], change[free]
            if (product := step @ change) > 0:
                share = step @ vector / product
                vector -= share * change
                pairs.append((step, change, product, share))
        direction = np.zeros(len(slope))

        def preconditioned(vector: Floats) -> Floats:
            direction[free] = vector
            return solve(direction)[free]

        vector = preconditioned(vector)
        if pairs:
            _, change, product, _ = pairs[0]
            vector *= product / (change @ preconditioned(change))
        for step, change, product, share in reversed(pairs):
            vector += (share - change @ vector / product) * step
        direction[free] = vector
        return direction

    def _preconditioner(self, is_free: Array, value: float) -> Callable[[Floats], Floats]:
        """The inverse of the estimate on the free weights. A bias that may move centres the columns."""
        layout, penalty, (weight, mean, scatter) = self._problem.layout, self._problem.penalty, self._diagonal
        moves, bias_moves = layout.split(is_free)
        centre, uncentred = mean * bias_moves[:, None], (weight * ~bias_moves)[:, None] * mean
        least, weight = penalty.least_curvature(value), np.maximum(weight + penalty.bias_l2, 1e-300)
        inverse = moves / np.maximum(scatter + uncentred * mean + least, 1e-300)
        if self._has_matrix:
            self._refactor(np.flatnonzero(moves[0]), bool(bias_moves[0]), least)

        def solve(vector: Floats) -> Floats:
            G, g = layout.split(vector)
            G = (G - centre * g[:, None]) * moves
            D = G * inverse
            if self._factor and len(columns := self._factored):
                D[0, columns] = self._factor.solve(G[0, columns]) * moves[0, columns]
            return layout.join(D, g / weight - np.einsum("kj,kj->k", centre, D))

        return solve

    def _refactor(self, free: Integers, is_centred: bool, least: Floats | float) -> None:
        """Factorise the matrix on these columns, once the steps on an outdated factor have cost as much."""
        if self._factor and np.array_equal(free, self._factored):
            return
        self._credit += Costs(self._problem).one_pass
        if self._factor and self._credit < len(free) ** 2 * (_FACTOR_ENTRY + _FACTOR_PRODUCT * len(free)):
            return
        matrix, ((weight,), (mean,), _) = self._matrix[free].take(free, axis=1), self._diagonal
        if not is_centred:
            matrix += np.outer(weight * mean[free], mean[free])
        matrix[np.diag_indices(len(free))] += np.broadcast_to(least, len(mean))[free]
        self._factor, self._factored, self._credit = Cholesky(matrix) if len(free) else None, free, 0.0

    def _search(
        self, point: Point, slope: Floats, direction: Floats, is_free: Array, side: Floats
    ) -> Point | None:
        """Backtrack along the direction, bent so that no weight leaves its orthant or its bounds."""
        problem, theta, split = self._problem, point.theta, self._problem.layout.split
        lower = np.where(side > 0, np.maximum(self._lower, 0), self._lower)
        upper = np.where(side < 0, np.minimum(self._upper, 0), self._upper)
        if not 0 < (decrease := -float(slope @ direction)) < np.inf:
            return None
        length = min(1.0, 4 * point.value / decrease)
        for _ in range(_MOST_HALVINGS):
            trial = np.clip(straight := theta + length * direction, lower, upper)
            # The biases no longer make up for the part of a step that was cut off.
            cut = np.einsum("kj,kj->k", self._diagonal.mean, split(straight - trial)[0])
            split(trial)[1][:] += cut * split(is_free)[1]
            found = problem.evaluate(np.clip(trial, lower, upper))
            promised = min(float(slope @ (found.theta - theta)), 0.0)
            if found.value <= point.value * (1 + ROUNDING) + _SUFFICIENT_DECREASE * promised:
                return found
            length /= 2
        return None
