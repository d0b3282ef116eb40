"""Minimise a smooth loss with L1 terms by L-BFGS steps that stop each weight at 0 (Andrew and Gao, 2007).

A step costs one pass, and only the duality gap ends the fit. Where columns are too correlated for that to
close soon, the next solver takes over.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastlin._kernels.coordinate import matrix_sweeps
from fastlin._kernels.orthant import first_loop, least_slopes, second_loop
from fastlin._linalg.cholesky import NO_CURVATURE, Cholesky
from fastlin._objective.costs import Costs
from fastlin._objective.curvature import Request, diagonal_terms, exact_terms
from fastlin._objective.hessians import Hessians
from fastlin._objective.problem import Point, Problem
from fastlin._solvers.active_set import QuadraticModel
from fastlin._solvers.corrected_gap import CorrectedGap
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
# A fresh matrix needs about this many steps, to the plain gap and to the corrected one. It is renewed once
# those beyond have cost as much as it did.
_FRESH_STEPS, _FRESH_CORRECTED_STEPS = 2, 1
# It gives way once an iteration gains this share of what the one before it did.
_CRAWLING = 0.4
# Nanoseconds for each entry of a matrix that is factorised, and for each of its products.
_FACTOR_ENTRY, _FACTOR_PRODUCT = 10.0, 0.015
# A start is improved from this many optima, by sweeps over the columns that are this near to their limit.
# Within these numbers, the sweeps cost a small part of a pass.
_OPTIMA, _NEAR, _SWEEPS = 3, 0.9, (15, 100)


class _Orthant(NamedTuple):
    slope: Floats  # the objective's gradient within it
    is_free: Array  # the weights that may move
    side: Floats  # the signs that they must keep, or 0
    shift: Floats  # for each score, the cheapest step that raises its mean by 1


class OrthantWise:
    """A solver for one set of rows and columns. It keeps their curvature from one penalty to the next."""

    def __init__(self, has_matrix: bool, most_iterations: int, corrected: CorrectedGap | None) -> None:
        self._corrected = corrected
        self._has_matrix, self._most_iterations = has_matrix, most_iterations
        self._patience = _MATRIX_STEPS if has_matrix else _DIAGONAL_STEPS
        self._pairs, self._n_pairs, self._scale = np.empty(0), 0, 1.0
        # Weights, and the loss's gradient there.
        self._optima: deque[tuple[Floats, Floats]] = deque(maxlen=_OPTIMA)
        self._is_old, self._credit, self._spare_steps = True, 0.0, 0.0
        self._factor: Cholesky | None = None
        self._factored: Integers = np.empty(0, np.intp)

    def __call__(self, problem: Problem, start: Start, stop: Stopping) -> Solution:
        problem.layout.require_room(copies=2 * _PAIRS + 22)
        self._problem, (K, d, _) = problem, problem.layout
        columns = problem.layout.join(np.tile(np.arange(d), (K, 1)), np.full(K, d))
        self._kinks, self._one_pass = problem.penalty.kinks(d)[columns], Costs(problem).one_pass
        if not len(self._pairs):
            self._pairs = np.empty((_PAIRS, 2, problem.layout.size))
        if self._optima and start.theta is not None:
            start = Start(self._predicted(start.theta))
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
        if self._has_matrix and outcome is Outcome.CONVERGED:
            self._optima.append((point.theta, point.gradient - problem.penalty.l2_with_bias(d) * point.theta))
        return Solution(point.theta, outcome, iteration, values, Start(point.theta, point))

    def _predicted(self, guess: Floats) -> Floats:
        """A start near ``guess`` that has the columns about to come into use, found without a pass.

        The same mix of the last optima and of their gradients gives a point and nearly its gradient.
        """
        (thetas, gradients), penalty = map(np.array, zip(*self._optima, strict=True)), self._problem.penalty
        (weight,), (mean,), (scatter,) = self._diagonal
        steps, unit = thetas[:-1] - thetas[-1], np.sqrt(np.append(scatter, 0))
        if self._is_stuck(guess[-1:])[0] or not np.isfinite(steps @ unit).all():
            return guess
        shares = np.linalg.lstsq((steps * unit).T, (guess - thetas[-1]) * unit, rcond=1e-3)[0]
        theta = thetas[-1] + shares @ steps
        gradient = gradients[-1] + shares @ (gradients[:-1] - gradients[-1])
        gradient += (l2 := penalty.l2_with_bias(len(mean))) * theta
        g = gradient[-1] + penalty.bias_l1 * np.sign(guess[-1])
        slope = gradient[:-1] - mean * g
        (near,) = ((theta[:-1] != 0) | (np.abs(slope) > _NEAR * penalty.l1)).nonzero()
        matrix, value = self._matrix[near].take(near, axis=1), theta[near]
        matrix /= self._scale
        matrix[np.diag_indices(len(near))] += l2[near] + NO_CURVATURE
        sweeps = int(np.clip(self._one_pass / max(matrix.size, 1), *_SWEEPS))
        matrix_sweeps(matrix, self._kinks[near], sweeps, value, slope[near])
        theta[-1] -= self._scale * g / weight + mean[near] @ (value - theta[near])
        theta[near] = value
        return theta

    def _estimate(self, theta: Floats) -> None:
        if self._has_matrix:
            (hessian,) = exact_terms(self._problem, Request(theta, True))
            weight, mean, self._matrix = hessian
            if self._corrected:
                self._corrected.take(theta, hessian)
            self._diagonal = ColumnTerms(np.array([weight]), mean[None], self._matrix.diagonal()[None])
            self._factor, self._spare_steps = None, Costs(self._problem).exact(True) / self._one_pass
            self._n_pairs, self._scale = 0, 1.0
        else:
            self._diagonal = diagonal_terms(self._problem, theta)

    def _iterate(self, point: Point, stop: Stopping, values: list[float]) -> tuple[Point, Outcome | None]:
        negligible = stop.negligible_value(self._problem)
        for steps in range(self._patience):
            self._spare_steps -= steps > (_FRESH_CORRECTED_STEPS if self._corrected else _FRESH_STEPS)
            self._is_old = self._spare_steps <= 0 or steps == self._patience - 1
            if point.value <= negligible:
                return point, Outcome.HANDED_OVER
            if self._corrected:
                slope = self._least_slopes(point.theta, point.gradient)[0]
                if self._corrected.is_within(stop.gap * point.value, self._problem, point, slope):
                    return point, Outcome.CONVERGED
            orthant = self._orthant(point)
            direction = self._direction(orthant, point.value)
            looks_done = -(orthant.slope @ direction) <= max(stop.decrement, ROUNDING) * point.value
            if looks_done and self._is_proven(point, stop):
                return point, Outcome.CONVERGED
            if (found := self._search(point, orthant, direction)) is None:
                self._is_old, has_pairs, self._n_pairs = True, self._n_pairs > 0, 0
                return point, None if has_pairs else Outcome.HANDED_OVER
            self._pairs[self._n_pairs % _PAIRS] = found.theta - point.theta, found.gradient - point.gradient
            self._n_pairs += 1
            stop.record(values, (point := found).value)
        return point, None

    def _is_proven(self, point: Point, stop: Stopping) -> bool:
        problem, l1 = self._problem, self._problem.layout.split(self._kinks[:, 0])[0][0]
        spared = np.flatnonzero(l1 == 0)
        gap = duality_gap(problem, point, self._diagonal, spared, 0.0)
        if len(spared) and stop.accepts(gap, point.value, CLOSE_ENOUGH):
            # Columns without a penalty are judged by their own Newton step.
            model = QuadraticModel(problem, Hessians(problem).of_columns(point.theta, spared), point)
            decrease = abs(promised_decrease(problem, point, model.minimum(point)[0]))
            gap = duality_gap(problem, point, diagonal_terms(problem, point.theta), spared, decrease)
        return stop.accepts(gap, point.value, CLOSE_ENOUGH)

    def _is_stuck(self, b: Floats) -> Array:
        """Which biases are absent, or held at 0 by their L1 term."""
        return np.asarray(
            (b == 0) & (not self._problem.penalty.has_bias or self._problem.penalty.bias_l1 > 0)
        )

    def _least_slopes(self, theta: Floats, gradient: Floats) -> tuple[Floats, Array]:
        least_slopes(
            theta, gradient, self._kinks, slope := np.empty(len(theta)), free := np.empty(len(theta), bool)
        )
        return slope, free

    def _orthant(self, point: Point) -> _Orthant:
        theta, layout, penalty = point.theta, self._problem.layout, self._problem.penalty
        (W, b), (weight, mean, scatter) = layout.split(theta), self._diagonal
        is_stuck = self._is_stuck(b)
        by_weights, by_bias = layout.split(shift := np.zeros(len(theta)))
        by_bias[:] = ~is_stuck
        if is_stuck.any():  # The weights in use stand in for the bias.
            shares = mean * (is_stuck[:, None] & (W != 0) & (penalty.lower < W) & (penalty.upper > W))
            shares /= np.maximum(scatter + penalty.least_curvature(point.value), 1e-300)
            by_weights[:] = shares / (1 / weight + _row_products(shares, mean))[:, None]
        # A column is judged about its mean, as if the mean score had taken its step.
        G, g = layout.split(self._least_slopes(theta, point.gradient)[0])
        g = g * by_bias + _row_products(G, by_weights)
        of_mean = layout.join(mean * g[:, None], g * is_stuck)
        slope, is_free = self._least_slopes(theta, point.gradient - of_mean)
        side = np.sign(np.where(theta == 0, -slope, theta)) * (self._kinks[:, 0] > 0)
        return _Orthant(slope + of_mean * is_free, is_free, side, shift)

    def _direction(self, orthant: _Orthant, value: float) -> Floats:
        """L-BFGS's two loops, over the free weights alone."""
        free, solve = np.flatnonzero(orthant.is_free), self._preconditioner(orthant.is_free, value)
        order = np.arange(self._n_pairs)[: -_PAIRS - 1 : -1] % _PAIRS
        first_loop(self._pairs, order, free, vector := -orthant.slope, terms := np.empty((len(order), 2)))
        vector = solve(vector)
        if len(curved := np.flatnonzero(terms[:, 0] > 0)):
            change = self._pairs[order[curved[0]], 1] * orthant.is_free
            self._scale = terms[curved[0], 0] / (change @ solve(change))
            vector *= self._scale
        second_loop(self._pairs, order, free, vector, terms)
        return vector

    def _preconditioner(self, is_free: Array, value: float) -> Callable[[Floats], Floats]:
        """The estimate's inverse on the free weights: their scatter, and the mean score's curvature."""
        layout, penalty, (weight, mean, scatter) = self._problem.layout, self._problem.penalty, self._diagonal
        moves, bias_moves = layout.split(is_free)
        least, weight = penalty.least_curvature(value), np.maximum(weight + penalty.bias_l2, 1e-300)
        inverse = moves / np.maximum(scatter + least, 1e-300)
        if self._has_matrix:
            self._refactor(np.flatnonzero(moves[0]), least)

        def centred(G: Floats) -> Floats:
            D: Floats = G * inverse
            if self._factor and len(columns := self._factored):
                D[0, columns] = self._factor.solve((G * moves)[0, columns]) * moves[0, columns]
            return D

        along_mean = None if bias_moves.all() else centred(mean * ~bias_moves[:, None])

        def solve(vector: Floats) -> Floats:
            G, g = layout.split(vector)
            D = centred(G - mean * g[:, None])
            # Sherman and Morrison's formula, where no bias can centre the columns.
            if along_mean is not None:
                share = _row_products(mean, D) / (1 / weight + _row_products(mean, along_mean))
                D -= along_mean * share[:, None]
            return layout.join(D, (g / weight - _row_products(mean, D)) * bias_moves)

        return solve

    def _refactor(self, free: Integers, least: Floats | float) -> None:
        """Factorise the matrix on these columns, once the steps on an outdated factor have cost as much."""
        if self._factor and np.array_equal(free, self._factored):
            return
        self._credit += self._one_pass
        if self._factor and self._credit < len(free) ** 2 * (_FACTOR_ENTRY + _FACTOR_PRODUCT * len(free)):
            return
        matrix = self._matrix[free].take(free, axis=1)
        matrix[np.diag_indices(len(free))] += np.broadcast_to(least, len(self._matrix))[free]
        self._factor, self._factored, self._credit = Cholesky(matrix) if len(free) else None, free, 0.0

    def _search(self, point: Point, orthant: _Orthant, direction: Floats) -> Point | None:
        """Backtrack along the direction, bent so that no weight leaves its orthant or its bounds."""
        problem, theta, layout = self._problem, point.theta, self._problem.layout
        _, lower, upper = self._kinks.T
        lower = np.where(orthant.side > 0, np.maximum(lower, 0), lower)
        upper = np.where(orthant.side < 0, np.minimum(upper, 0), upper)
        if not 0 < (decrease := -float(orthant.slope @ direction)) < np.inf:
            return None
        length, (by_weights, by_bias) = min(1.0, 4 * point.value / decrease), layout.split(orthant.shift)
        for _ in range(_MOST_HALVINGS):
            trial = (straight := theta + length * direction).clip(lower, upper)
            # The part of a step that was cut off no longer balances the mean score.
            (W, b), (W_cut, b_cut) = layout.split(trial), layout.split(straight - trial)
            cut = _row_products(self._diagonal.mean, W_cut) + b_cut
            W += by_weights * cut[:, None] * (W != 0)
            b += by_bias * cut
            found = problem.evaluate(trial.clip(lower, upper))
            promised = min(float(orthant.slope @ (found.theta - theta)), 0.0)
            if found.value <= point.value * (1 + ROUNDING) + _SUFFICIENT_DECREASE * promised:
                return found
            length /= 2
        return None


def _row_products(A: Floats, B: Floats) -> Floats:
    return np.asarray(np.einsum("kj,kj->k", A, B))
