"""Minimise a smooth loss of one score with an L2 penalty, by Newton's method with conjugate gradients.

The products and the early gradients come from a compact copy of the rows. Only a gradient of the rows
themselves, over the penalty, ends the fit.
"""

import math
from itertools import islice

import numpy as np

from fastlin._linalg.conjugate_gradients import conjugate_steps
from fastlin._objective.block_preconditioner import BlockPreconditioner
from fastlin._objective.compact_rows import CompactRows
from fastlin._objective.problem import Point, Problem
from fastlin._solvers.line_search import line_search
from fastlin._solvers.stopping import Outcome, Solution, Start, Stopping
from fastlin._types import Floats

_COPIES = 20
# Conjugate gradients stop when a step gains less than this share of the mean (Nash and Sofer, 1990).
_FORCING, _MOST_PRODUCTS = 0.3, 300
# Below this relative decrement, one step may end the fit.
_NEAR = 1e-3
# Below this one, the copy's rounding matters, and the gradients come from the rows themselves.
_COPY_ERROR = 1e-9
# A Newton step leaves at least this share of the square of its relative decrement.
_LEAST_REMAINDER = 0.01
_MOST_TRIES, _MOST_IDLE_ITERATIONS, _NOISE = 12, 3, 1e-6
# The products that a first matrix saves on an encoded table; and those that a digit takes even with one.
_TABLE_SAVING, _PRODUCTS_PER_DIGIT = 40, 3
# A matrix that is only out of date must save this many times its cost.
_STALE_PATIENCE = 3
# The share of a free bias's curvature that is taken to last.
_LASTING = 0.01


def compact_newton(problem: Problem, start: Start, stop: Stopping) -> Solution:
    """It needs rows in memory, and a penalty on every weight."""
    problem.layout.require_room(_COPIES)
    solver = start.memory
    if not (isinstance(solver, _CompactNewton) and solver.found is start.theta):
        solver = _CompactNewton(problem)
    return solver.solve(problem, start, stop)


class _CompactNewton:
    """It keeps the copy and its preconditioner, for the next penalty of a path."""

    def __init__(self, problem: Problem) -> None:
        self._rows = CompactRows(problem)
        self._preconditioner = BlockPreconditioner(self._rows, problem.seed)
        self._products = 0  # of the last step
        self.found: Floats | None = None

    def solve(self, problem: Problem, start: Start, stop: Stopping) -> Solution:
        rows = self._rows
        self._problem, self._is_exact = problem, False
        self._strengths = rows.strengths(problem.penalty.l2)
        self._inverse_strengths = 1 / self._strengths
        if rows.has_bias:
            self._strengths[rows.bias] = self._inverse_strengths[rows.bias] = 0
        point = None if start.theta is None else self._evaluate(rows.to_places(start.theta))
        if not (point and point.value <= problem.null_value()):  # Far from the optimum, curvature misleads.
            point = self._evaluate(rows.to_places(problem.null_model()))
        values: list[float] = []
        decrement, least_bound, idle, iteration = math.inf, math.inf, 0, 0
        least_value = stop.negligible_value(problem)
        while iteration < stop.max_iter and idle < _MOST_IDLE_ITERATIONS:
            if not (
                point.value > least_value and math.isfinite(point.value + point.gradient @ point.gradient)
            ):
                break
            iteration += 1
            if iteration == 1 or self._is_exact or not self._preconditioner.has_matrix:
                self._moments = rows.moments()
            bound = self._gap_bound(point.gradient)
            if not self._is_exact and (
                stop.accepts(bound, point.value) or decrement < _COPY_ERROR * point.value
            ):
                self._is_exact, point = True, self._exact(point.theta)
                self._moments = rows.moments()
                values, bound = [v for v in values if v > point.value], self._gap_bound(point.gradient)
            stop.record(values, point.value)
            if self._is_exact:
                if stop.accepts(bound, point.value):
                    self.found = rows.from_places(point.theta)
                    handover = Start(self.found, memory=self)
                    return Solution(self.found, Outcome.CONVERGED, iteration, values, handover)
                least_bound, idle = (bound, 0) if bound < least_bound / 2 else (least_bound, idle + 1)
            self._precondition(math.log10(max(bound / point.value / stop.gap, 1)))
            step, decrement = self._newton_step(point, stop)
            if (found := self._search(point, step)) is None:
                break
            point = found
        if not (values and math.isfinite(point.value)):  # The next solver names a bad value.
            return Solution(problem.null_model(), Outcome.HANDED_OVER, 0, [], start)
        return Solution(rows.from_places(point.theta), Outcome.HANDED_OVER, iteration, values)

    def _precondition(self, digits_to_go: float) -> None:
        """With a new matrix, if that would save more products than it costs."""
        preconditioner, penalty = self._preconditioner, (self._strengths, self._problem.penalty.bias_l2)
        saving = (self._products - _PRODUCTS_PER_DIGIT) * min(digits_to_go, 10)
        # Not at the first step, which changes the rows' curvature most.
        if self._products and self._problem.source.is_sparse and not preconditioner.has_matrix:
            saving = max(saving, _TABLE_SAVING)
        if saving >= preconditioner.cost * (_STALE_PATIENCE if preconditioner.has_matrix else 1):
            preconditioner.build(self._rows.moments(), *penalty)
        elif not preconditioner.has_matrix:
            preconditioner.centre(self._moments, *penalty)

    def _evaluate(self, v: Floats) -> Point:
        (loss, gradient), penalty = self._rows.evaluate(v), self._penalty_product(v)
        return Point(v, loss + float(v @ penalty) / 2, gradient + penalty)

    def _exact(self, v: Floats) -> Point:
        _, value, gradient = self._problem.evaluate(self._rows.from_places(v), reads_all=True)
        return Point(v, value, self._rows.gradient_by_place(gradient))

    def _penalty_product(self, v: Floats) -> Floats:
        product, row = self._strengths * v, self._rows.bias_row
        if bias_l2 := self._problem.penalty.bias_l2:
            product[: len(row)] += bias_l2 * (row @ v[: len(row)]) * row
        return product

    def _hessian_dot(self, v: Floats) -> Floats:
        product = self._rows.dot(v)
        product += self._penalty_product(v)
        return product

    def _search(self, point: Point, step: Floats) -> Point | None:
        def probe(length: float) -> tuple[Point, float]:
            trial = (self._exact if self._is_exact else self._evaluate)(point.theta + length * step)
            return trial, float(trial.gradient @ step)

        value = point.value * (1 if self._is_exact else 1 + _NOISE)
        found, _ = line_search(probe, value, float(point.gradient @ step), _MOST_TRIES)
        if found and self._is_exact:
            self._rows.evaluate(found.theta)  # for the curvature
        return found

    def _gap_bound(self, gradient: Floats) -> float:
        """If the penalty were the weights' only curvature, after a free bias has taken its Newton step."""
        rows, bias_l2, slope = self._rows, self._problem.penalty.bias_l2, gradient[self._rows.bias]
        centred = gradient.copy()
        if bias_l2:
            centred[: rows.width] -= slope * rows.bias_row
        else:
            centred -= slope * self._moments.mean
        of_bias = slope * slope / (bias_l2 or _LASTING * self._moments.weight)
        return float(centred * centred @ self._inverse_strengths + of_bias) / 2

    def _newton_step(self, point: Point, stop: Stopping) -> tuple[Floats, float]:
        """The step and its decrement."""
        residual, value = -point.gradient, point.value
        step, decrement, products = np.zeros(len(residual)), 0.0, 1
        gains = conjugate_steps(self._hessian_dot, self._preconditioner.solve, step, residual)
        for products, gain in enumerate(islice(gains, _MOST_PRODUCTS), 1):
            decrement += gain
            if products * gain < _FORCING * decrement and (
                decrement > _NEAR * value
                or gain < _LEAST_REMAINDER * decrement * decrement / value
                or stop.accepts(2 * self._gap_bound(residual), value)
            ):
                break
        self._products = products
        return step, decrement
