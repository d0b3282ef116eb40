"""Iterative minimisers of several sums of squares at once, one for each row of W."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import Bounds, minimize

from fastlin._objective.preconditioners import LEAST_CURVATURE_SHARE
from fastlin._types import Array, Floats, Integers

# A loss below this share of its value at W = 0 counts as an exact fit.
_EXACT_FIT = 1e-14
_LEAST_WINDOW, _BOUND_SLACK = 10, 100
# From this ratio of curvature to penalty, the rounding of conjugate gradients could show in the bound.
_LEAST_DRIFTING = 1e8
# Refinement ends when the next step would gain this share of the first. Gains must fall fast.
_REFINED, _SLOWEST_REFINEMENT, _MOST_REFINEMENTS = 1e-24, 1e-2, 13


class Quadratics(Protocol):
    """f_k(w) = f_k(0) - 2 c_k . w + w' H_k w, with f_k >= 0. ``which`` says which k each row of W is."""

    at_zero: Floats
    floor: Floats  # no eigenvalue of H_k is less
    diagonal: Floats  # positive, and like that of each H_k

    def evaluate(self, W: Floats, which: Integers) -> tuple[Floats, Floats]:
        """f_k(w_k) and the residuals c_k - H_k w_k."""

    def hessian_dot(self, V: Floats, which: Integers) -> Floats: ...


class Solution(NamedTuple):
    W: Floats
    iterations: Integers
    is_solved: Array  # for each row of W, whether a bound shows it to be the minimiser


def _dots(A: Floats, B: Floats) -> Floats:
    return np.einsum("kj,kj->k", A, B)


def _gap_bounds(problem: Quadratics, which: Integers, residual: Floats) -> Floats:
    """Limits on f - f* that hold however the columns are correlated."""
    floor = problem.floor[which]
    if floor.all():
        return _dots(residual, residual) / floor
    least = floor[:, None] + LEAST_CURVATURE_SHARE * problem.diagonal[which]
    return _dots(residual, residual / least)


def _is_solved(problem: Quadratics, which: Integers, loss: Floats, residual: Floats, tol: float) -> Array:
    allowed = np.maximum(
        _BOUND_SLACK * tol * tol * loss, _EXACT_FIT * np.maximum(_BOUND_SLACK * loss, problem.at_zero[which])
    )
    return np.minimum(_gap_bounds(problem, which, residual), loss) <= allowed


def conjugate_gradients(problem: Quadratics, start: Floats, tol: float, max_iter: int) -> Solution:
    """Stops each f_k when sqrt((f - f*) / f) is at most ``tol``.

    |residual|^2 / floor bounds f - f*. That bound may be a hundred times looser where Hestenes and
    Stiefel's estimate, what f has lost over the last quarter of the iterations, is within ``tol``.
    An f_k whose residual has shrunk to rounding without such a bound is given up as not solved.
    """
    every, iterations = np.arange(len(start)), np.zeros(len(start), np.int32)
    which: Array = every
    is_bounded = np.zeros(len(start), bool)
    solution, W, diagonal = np.empty_like(start), start.copy(order="K"), problem.diagonal
    loss, residual = problem.evaluate(W, which)
    direction = residual / diagonal
    energy, gains = _dots(residual, direction), np.zeros((0, len(W)))
    while True:
        exact = _EXACT_FIT * problem.at_zero[which]
        allowed = np.maximum(tol * tol, _EXACT_FIT) * np.maximum(loss, exact)
        is_settled = gains[-max(_LEAST_WINDOW, len(gains) // 4) :].sum(axis=0) <= allowed
        slack = np.where(is_settled & (len(gains) >= _LEAST_WINDOW), _BOUND_SLACK, 1.0)
        is_bounded[which] = _gap_bounds(problem, which, residual) <= slack * allowed
        done = is_bounded[which] | (energy <= 1e-10 * exact)
        if done.all() or len(gains) == max_iter:
            solution[which] = W
            break
        if done.any():
            solution[which[done]], gains = W[done], gains[:, ~done]
            which, W, residual, direction, diagonal, energy, loss = (
                part[~done] for part in (which, W, residual, direction, diagonal, energy, loss)
            )
        curved = problem.hessian_dot(direction, which)
        curvature = _dots(direction, curved)
        step = np.divide(energy, curvature, out=np.zeros(len(W)), where=curvature > 0)
        curved *= step[:, None]
        residual -= curved
        W += np.multiply(direction, step[:, None], out=curved)
        loss, gains = loss - step * energy, np.vstack([gains, step * energy])
        scaled = np.divide(residual, diagonal, out=curved)
        previous, energy = energy, _dots(residual, scaled)
        direction *= (energy / previous)[:, None]
        direction += scaled
        iterations[which] += 1
    if is_bounded.all() and problem.diagonal.max() <= _LEAST_DRIFTING * problem.floor.min():
        return Solution(solution, iterations, is_bounded)
    if len(gains):  # The updates may have drifted away from the true residual.
        loss, residual = problem.evaluate(solution, every)
    return Solution(solution, iterations, _is_solved(problem, every, loss, residual, tol))


def refine(problem: Quadratics, rough_solve: Callable[[Floats], Floats]) -> Floats | None:
    """The minimisers to rounding, by solving with nearly their shared H; None if that gains too slowly."""
    W, which = np.zeros(problem.diagonal.shape), np.arange(len(problem.floor))
    gains: list[Floats] = []
    for _ in range(_MOST_REFINEMENTS):
        residual = problem.evaluate(W, which)[1]
        step = rough_solve(residual.T).T
        W += step
        gains.append(_dots(residual, step))
        if len(gains) > 1:
            rate = np.divide(gains[-1], gains[-2], out=np.zeros(len(W)), where=gains[-2] > 0)
            left = rate * gains[-1] > _REFINED * gains[0]
            if not left.any():
                return W
            if rate[left].max() > _SLOWEST_REFINEMENT:
                break
    return None


def minimise_nonnegative(problem: Quadratics, tol: float, max_iter: int) -> Solution:
    """The same with W >= 0, by L-BFGS-B on variables of unit curvature."""
    W, iterations = np.zeros(problem.diagonal.shape), np.zeros(len(problem.floor), np.int32)
    is_solved = np.ones(len(W), bool)
    for k in np.flatnonzero(problem.at_zero > 0).tolist():
        # L-BFGS-B judges progress relative to max(f, 1), so f is scaled to stay above 1.
        size = 1e8 / problem.at_zero[k]
        unit = 1 / np.sqrt(size * problem.diagonal[k])

        def scaled(u: Floats, k: int = k, size: float = size, unit: Floats = unit) -> tuple[float, Floats]:
            loss, residual = problem.evaluate((u * unit)[None], np.array([k]))
            return size * loss[0], -2 * size * unit * residual[0]

        options = {
            "ftol": max(1e-4 * tol * tol, 1e-15),
            "gtol": 0,
            "maxiter": max_iter,
            "maxfun": 20 * max_iter,
        }
        found = minimize(scaled, W[k], jac=True, method="L-BFGS-B", bounds=Bounds(0, np.inf), options=options)
        W[k], iterations[k] = found.x * unit, found.nit
        residual = np.where(found.x > 0, found.jac, np.minimum(found.jac, 0)) / (2 * size * unit)
        is_solved[k] = _is_solved(problem, np.array([k]), found.fun / size, residual[None], tol)[0]
    return Solution(W, iterations, is_solved)
