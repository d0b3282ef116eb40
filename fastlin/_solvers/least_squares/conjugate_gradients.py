"""Ridge regression by preconditioned conjugate gradients, for all targets in the same passes.

The method and its estimate of the error are from Hestenes and Stiefel, "Methods of conjugate gradients for
solving linear systems" (1952).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastlin._objective.preconditioners import LEAST_CURVATURE_SHARE
from fastlin._runtime.memory import require_room_for_model
from fastlin._solvers.least_squares.problem import LeastSquares, RidgeFit
from fastlin._solvers.least_squares.residuals import RidgeObjective
from fastlin._types import Array, Floats, Integers

# A loss below this share of its value at W = 0 counts as an exact fit.
_EXACT_FIT = 1e-14
_LEAST_WINDOW, _BOUND_SLACK = 10, 100
# From this ratio of curvature to penalty, the rounding of conjugate gradients could show in the bound.
_LEAST_DRIFTING = 1e8


class SampledHessian(NamedTuple):
    """A preconditioner M that is at most ``excess`` times the Hessian along any direction."""

    solve: Callable[[Floats], Floats]  # rows times the inverse of M
    excess: float


def _dots(A: Floats, B: Floats) -> Floats:
    return np.einsum("kj,kj->k", A, B)


def _gap_bounds(objective: RidgeObjective, which: Integers, residual: Floats) -> Floats:
    """Limits on f - f* that hold however the columns are correlated."""
    alpha = objective.alpha[which]
    if alpha.all():
        return _dots(residual, residual) / alpha
    least = alpha[:, None] + LEAST_CURVATURE_SHARE * objective.diagonal[which]
    return _dots(residual, residual / least)


def conjugate_gradients(
    problem: LeastSquares,
    alpha: Floats,
    start: Floats | None,
    tol: float,
    max_iter: int,
    sample: SampledHessian | None = None,
) -> RidgeFit:
    """Stops each target when sqrt((f - f*) / f) is at most ``tol``.

    A bound on f - f* must show that, but it may be a hundred times looser where an estimate is within
    ``tol``: the sample's, or what f has lost over the last quarter of the iterations. A target whose
    residual has shrunk to rounding without such a bound is given up as not solved.
    """
    require_room_for_model(len(alpha), problem.source.n_columns, copies=11)
    objective = RidgeObjective(problem, alpha)
    every, iterations = np.arange(len(alpha)), np.zeros(len(alpha), np.int32)
    which: Array = every
    is_bounded, diagonal = np.zeros(len(alpha), bool), objective.diagonal
    solution = np.empty_like(diagonal)
    W = np.zeros_like(diagonal) if start is None else start.copy(objective.order)
    loss, residual = objective.evaluate(W, which)
    direction = sample.solve(residual) if sample else residual / diagonal
    energy, gains = _dots(residual, direction), np.zeros((0, len(W)))
    while True:
        exact = _EXACT_FIT * objective.at_zero[which]
        allowed = np.maximum(tol * tol, _EXACT_FIT) * np.maximum(loss, exact)
        if sample:
            is_bounded[which] = energy * max(sample.excess / _BOUND_SLACK, 1) <= allowed
        else:
            is_settled = gains[-max(_LEAST_WINDOW, len(gains) // 4) :].sum(axis=0) <= allowed
            slack = np.where(is_settled & (len(gains) >= _LEAST_WINDOW), _BOUND_SLACK, 1.0)
            is_bounded[which] = _gap_bounds(objective, which, residual) <= slack * allowed
        done = is_bounded[which] | (energy <= 1e-10 * exact)
        if done.all() or len(gains) == max_iter:
            solution[which] = W
            break
        if done.any():
            solution[which[done]], gains = W[done], gains[:, ~done]
            which, W, residual, direction, diagonal, energy, loss = (
                part[~done] for part in (which, W, residual, direction, diagonal, energy, loss)
            )
        curved = objective.hessian_dot(direction, which)
        curvature = _dots(direction, curved)
        step = np.divide(energy, curvature, out=np.zeros(len(W)), where=curvature > 0)
        curved *= step[:, None]
        residual -= curved
        W += np.multiply(direction, step[:, None], out=curved)
        loss, gains = loss - step * energy, np.vstack([gains, step * energy])
        scaled = sample.solve(residual) if sample else np.divide(residual, diagonal, out=curved)
        previous, energy = energy, _dots(residual, scaled)
        direction *= (energy / previous)[:, None]
        direction += scaled
        iterations[which] += 1
    if not (is_bounded.all() and objective.diagonal.max() <= _LEAST_DRIFTING * alpha.min()):
        if len(gains):  # The updates may have drifted away from the true residual.
            loss, residual = objective.evaluate(solution, every)
        gap = np.minimum(_gap_bounds(objective, every, residual), loss)
        if sample:
            gap = np.minimum(gap, sample.excess * _dots(residual, sample.solve(residual)))
        rounding = _EXACT_FIT * np.maximum(_BOUND_SLACK * loss, objective.at_zero)
        is_bounded = gap <= np.maximum(_BOUND_SLACK * tol * tol * loss, rounding)
    return RidgeFit(solution, problem.intercepts(solution), "sparse_cg", iterations, is_bounded)
