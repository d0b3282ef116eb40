"""Minimise softmax with an L2 penalty on dense rows, by Newton's method with conjugate gradients.

The Hessian is sampled, as in Byrd, Chin, Neveitt and Nocedal (2011), but by pairs of a row and a class.
Passes and products run in float32. Only a gradient in float64, over the penalty, ends the fit.

On nearly separable data, steps keep running into rows that had no curvature. The method then turns
primal-dual (as in Chan, Golub and Mulet, 1999): the rows' probabilities become unknowns of their own, the
duals, which neither vanish nor jump when a step overshoots. Every step is then a full one, and the objective
may rise on the way. The best point is kept, for the next solver if this one does not finish.
"""

import math
from itertools import islice

import numpy as np

from fastlin._linalg.conjugate_gradients import conjugate_steps
from fastlin._objective.class_preconditioners import ClassPreconditioner
from fastlin._objective.pair_hessian import PairHessian
from fastlin._objective.problem import Point, Problem
from fastlin._solvers.line_search import line_search
from fastlin._solvers.stopping import Outcome, Solution, Start, Stopping
from fastlin._types import Array, Floats

# Of the weights: the vectors of both loops, and the sums of each thread.
_COPIES = 14
# float32 serves within this range of the penalty's strength, in standard coordinates.
_STRENGTHS = (1e-18, 1e12)
# Conjugate gradients stop when a step gains less than this share of the mean (Nash and Sofer, 1990).
_FORCING, _DUAL_FORCING = 0.3, 0.1
_MOST_PRODUCTS = 500
# About the most that a Newton step divides the bound on the gap by.
_STEP_GAIN = 100
_MOST_IDLE_ITERATIONS = 12
# The relative error of the objective in float32.
_NOISE = 1e-6
# A row's own class counts for this much in its Hessian, and for less as the decrement falls.
_FIRST_FLOOR = 0.3
_MOST_TRIES, _BIAS_DAMPING = 12, 0.01
# The Hessian keeps more pairs after a step that was cut short, or that gained less than this near the end.
_LEAST_LAST_GAIN, _REFINEMENT = 4, 0.2
# After this many steps that were cut short, the duals start, each with at least this much.
_MOST_BLOCKED_STEPS, _FIRST_DUAL = 2, 1e-3


def newton_cg(has_room_for_duals: bool, problem: Problem, start: Start, stop: Stopping) -> Solution:
    """It needs rows in memory, and a penalty on every weight but none on the biases."""
    problem.layout.require_room(_COPIES)
    solver = start.memory
    if not (isinstance(solver, _NewtonCg) and solver.found is start.theta):
        solver = _NewtonCg(problem, has_room_for_duals)
    return solver.solve(problem, start, stop)


class _NewtonCg:
    """It keeps its Hessian and its preconditioner, for the next penalty of a path."""

    def __init__(self, problem: Problem, has_room_for_duals: bool) -> None:
        self._hessian, self._has_room_for_duals = PairHessian(problem), has_room_for_duals
        self._preconditioner = ClassPreconditioner(self._hessian, problem.seed)
        self._products, self._floor = 2, _FIRST_FLOOR
        self._optima: list[tuple[float, Floats]] = []  # the last two, each with its strength
        self.found: Floats | None = None

    def solve(self, problem: Problem, start: Start, stop: Stopping) -> Solution:
        hessian, preconditioner = self._hessian, self._preconditioner
        strength = self._strength = hessian.strength(problem) if hessian.unit else math.inf
        if not _STRENGTHS[0] < strength < _STRENGTHS[1]:
            return Solution(problem.null_model(), Outcome.HANDED_OVER, 0, [], start)
        point = best = self._start(problem, start)
        values: list[float] = []
        least_bound, idle, iteration, blocked = math.inf, 0, 0, 0
        while iteration < stop.max_iter and idle < _MOST_IDLE_ITERATIONS:
            if not math.isfinite(point.value + point.gradient @ point.gradient):
                break
            iteration, idle = iteration + 1, 0 if point.value < best.value * (1 - _NOISE) else idle + 1
            if point.value <= best.value:
                best = point
                stop.record(values, point.value * hessian.mean_weight)
            # The last Hessian's means serve for the bound, since the biases' gradient is tiny by then.
            is_provable = iteration > 1 and self._residuals.is_exact
            if is_provable and stop.accepts(
                _gap_bound(preconditioner, point.gradient, strength), point.value
            ):
                self._optima = [*self._optima[-1:], (strength, point.theta)]
                self.found = hessian.from_standard(point.theta)
                return Solution(
                    self.found, Outcome.CONVERGED, iteration, values, Start(self.found, memory=self)
                )
            preconditioner.refresh(strength, self._products)
            bound = _gap_bound(preconditioner, point.gradient, strength)
            if self._residuals.is_exact and bound > least_bound / _LEAST_LAST_GAIN:
                hessian.fineness *= _REFINEMENT
            if bound < least_bound / 2:
                least_bound, idle = bound, 0
            step, decrement, self._products = _newton_step(hessian, preconditioner, point, strength, stop)
            self._floor = _FIRST_FLOOR * min(1.0, 10 * decrement / point.value)
            is_near = stop.accepts(min(bound / _STEP_GAIN, 10 * decrement), point.value)
            found, passes = self._move(point, step, is_near)
            if passes > 1 and iteration > 2:
                blocked, hessian.fineness = blocked + 1, hessian.fineness * _REFINEMENT
            if blocked >= _MOST_BLOCKED_STEPS and hessian.duals is None and self._has_room_for_duals:
                hessian.start_duals(_FIRST_DUAL)
                found, idle = self._evaluate((found or point).theta), 0
            if found is None:
                break
            point = found
        if not values:
            return Solution(problem.null_model(), Outcome.HANDED_OVER, 0, [], start)
        return Solution(hessian.from_standard(best.theta), Outcome.HANDED_OVER, iteration, values)

    def _start(self, problem: Problem, start: Start) -> Point:
        hessian = self._hessian
        if self._optima:
            theta = self._optima[-1][1]
            if hessian.duals is not None:
                hessian.start_duals(_FIRST_DUAL)
                return self._evaluate(theta)
            point = self._penalised(theta)
            if len(self._optima) == 1:
                return point
            # As the penalty fades, the weights grow about in step with its logarithm.
            (older, older_theta), (last, _) = self._optima
            self._floor = _FIRST_FLOOR
            share = min(math.log(last / self._strength) / (math.log(older / last) or math.inf), 1.0)
            guess = self._evaluate(theta + share * (theta - older_theta))
            return guess if guess.value < point.value else self._evaluate(theta)
        if start.theta is not None:  # Far from the optimum, curvature misleads.
            point = self._evaluate(hessian.to_standard(start.theta))
            if point.value * hessian.mean_weight <= problem.null_value():
                return point
        self._floor = 0.0
        return self._evaluate(hessian.to_standard(problem.null_model()))

    def _move(self, point: Point, step: Floats, is_exact: bool) -> tuple[Point | None, int]:
        if self._hessian.duals is not None:
            return self._evaluate(point.theta + step, is_exact), 1

        def probe(length: float) -> tuple[Point, float]:
            trial = self._evaluate(point.theta + length * step, is_exact)
            return trial, float(trial.gradient @ step)

        noise = 0.0 if is_exact and self._residuals.is_exact else _NOISE
        return line_search(probe, point.value * (1 + noise), float(point.gradient @ step), _MOST_TRIES)

    def _evaluate(self, theta: Floats, is_exact: bool = False) -> Point:
        self._residuals = self._hessian.advance(theta, self._strength, self._floor, is_exact=is_exact)
        return self._penalised(theta)

    def _penalised(self, theta: Floats) -> Point:
        (loss, sums, _), layout = self._residuals, self._hessian.layout
        (W, _), (G, _) = layout.split(theta), layout.split(gradient := sums.copy())
        G += self._strength * W
        return Point(theta, loss + self._strength * float(np.vdot(W, W)) / 2, gradient)


def _gap_bound(preconditioner: ClassPreconditioner, gradient: Array, strength: float) -> float:
    """If the penalty were the weights' only curvature, after the biases have taken their Newton step."""
    laplacian, means, *_ = preconditioner.moments
    G, g = gradient[: -len(means)].reshape(means.shape), gradient[-len(means) :]
    centred = G - means * g[:, None]
    return float(np.vdot(centred, centred)) / (2 * strength) + float(
        g @ (g / np.minimum(laplacian.diagonal(), 2 * strength))
    )


def _newton_step(
    hessian: PairHessian,
    preconditioner: ClassPreconditioner,
    point: Point,
    strength: float,
    stop: Stopping,
) -> tuple[Floats, float, int]:
    """The step, its decrement, and the number of products."""
    _, value, gradient = point
    size = float(np.linalg.norm(gradient)) or 1.0  # float32 has little room for the squares of tiny numbers.
    residual = (gradient / -size).astype(np.float32)
    # The last steps must also shrink the gradient itself, on which the bound rests.
    enough = max(
        stop.gap * value / size / size / 4, _gap_bound(preconditioner, residual, strength) / _STEP_GAIN
    )
    step, decrement, products = np.zeros_like(residual), 0.0, 1
    # A group of classes that is far from all others has no pair to hold its biases.
    diagonal, of_biases = np.full_like(residual, strength), preconditioner.moments.laplacian.diagonal()
    diagonal[-len(of_biases) :] = np.minimum(strength, _BIAS_DAMPING * of_biases)

    def dot(direction: Array) -> Array:
        curved = hessian.dot(direction)
        curved += diagonal * direction
        return curved

    gains = conjugate_steps(dot, preconditioner.solve, step, residual)
    for products, unit_gain in enumerate(islice(gains, _MOST_PRODUCTS), 1):
        decrement += (gain := unit_gain * size * size)
        if decrement > value and hessian.duals is None:  # No step can gain that much.
            break
        is_last = stop.accepts(decrement / _STEP_GAIN, value)
        if products * gain < (_FORCING if hessian.duals is None else _DUAL_FORCING) * decrement and not (
            is_last and _gap_bound(preconditioner, residual, strength) > enough
        ):
            break
    return size * step.astype(np.float64), decrement, products
