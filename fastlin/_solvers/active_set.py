"""Minimise a quadratic with L1 terms and bounds, given its matrix, by an active-set method.

Coordinate descent finds which weights are at 0 or at a bound, and a linear solve the others, as in the
feature-sign search of Lee, Battle, Raina and Ng (2007).
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag, qr
from scipy.linalg.blas import dtrsv

from fastlin._kernels.coordinate import matrix_sweeps
from fastlin._linalg.basis import ROUNDING_SHARE
from fastlin._linalg.cholesky import JITTER, Cholesky
from fastlin._objective.layout import Layout
from fastlin._objective.preconditioners import Centred
from fastlin._objective.problem import Point, Problem
from fastlin._stats.terms import Curvature, Term
from fastlin._types import Array, Floats, Integers

_MOST_ROUNDS = 200
_SWEEPS_PER_ROUND = 5
# Between nearly equal columns, a few exchanges that gain nothing may lead to one that gains much.
_MOST_IDLE_ROUNDS, _IDLE_GAIN = 5, 1e-12
# A slope that exceeds the L1 strength by less than this share is a tie, as between duplicated columns.
_TIE = 1e-9
# One factorisation serves for this many kinks.
_MOST_TURNS = 200


class _Matrix:
    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix

    def dot(self, step: Floats, support: Integers | slice) -> Floats:
        return step @ self.matrix[support]

    def factor(self, support: Integers) -> Floats:
        """The upper triangle U with U'U equal to the matrix on the support."""
        return Cholesky(self.matrix[np.ix_(support, support)]).root


class _Root(_Matrix):
    """Works with a root R of the matrix R'R, which keeps the differences between nearly equal columns."""

    def __init__(self, root: Floats) -> None:
        self.matrix, self._root = root.T @ root, root

    def dot(self, step: Floats, support: Integers | slice) -> Floats:
        return self._root[:, support] @ step @ self._root

    def factor(self, support: Integers) -> Floats:
        return np.asfortranarray(qr(self._root[:, support], mode="r", check_finite=False)[0][: len(support)])


class QuadraticModel:
    """The objective's second-order model in the biases and in the columns that ``curvature`` covers."""

    def __init__(self, problem: Problem, curvature: Curvature, point: Point) -> None:
        terms, basis, floor = curvature
        K, width = problem.layout.n_scores, len(terms[0].mean) + 1
        self._problem, self._layout = problem, Layout(K, width - 1, "C")
        self._columns = slice(None) if basis.columns is None else basis.columns
        penalty = self._penalty = problem.penalty.of_columns(basis.columns)
        centred = Centred(self._layout, terms, penalty.has_free_bias)
        self._basis_centre, self._centre = centred.centre, basis.backward(centred.centre)
        self._kinks = np.tile(penalty.kinks(width - 1), (K, 1))
        # A step along a null direction ends at a kink, so it needs no more curvature than the noise.
        has_kink = (penalty.l1 > 0) | ((penalty.lower > -np.inf) & (penalty.upper < np.inf))
        added = np.zeros((width, width))
        np.fill_diagonal(added[:-1, :-1], floor * np.where(has_kink, ROUNDING_SHARE**2 / JITTER, 1.0))
        basis.add_penalty(added[:-1, :-1], penalty.l2)
        added[-1, -1] = penalty.bias_l2
        matrix = self._matrix = centred.matrix
        diagonal = np.einsum("jj->j", matrix)
        diagonal *= 1 + JITTER
        np.einsum("kikj->kij", matrix.reshape(K, width, K, width))[:] += added
        # A coordinate with no curvature gets enough that its step promises at most the whole value.
        flat = np.maximum(self._slope(point) ** 2 / point.value, 1e-200)
        diagonal[:] = np.where(diagonal > 0, diagonal, flat)
        if basis.is_plain:
            self._hessian = _Matrix(matrix)
        else:
            inverse = block_diag(basis.backward(np.eye(width - 1)), 1.0)
            root = Cholesky(matrix.copy()).root.reshape(-1, width) @ inverse
            self._hessian = _Root(root.reshape(matrix.shape))

    def minimum(self, point: Point) -> tuple[Floats, bool]:
        """The minimiser of the model about ``point``, and whether the search for it finished."""
        W, b = self._problem.layout.split(theta := point.theta.copy())
        start = np.column_stack([W[:, self._columns], b])
        value, negligible = np.array(start, order="C"), _IDLE_GAIN * point.value
        is_finished = _descend(self._hessian, self._kinks, value.reshape(-1), self._slope(point), negligible)
        self._penalty.centre_classes(value[:, :-1])
        W[:, self._columns] = value[:, :-1]
        b[:] = value[:, -1] - (value - start)[:, :-1] @ self._centre
        return theta, is_finished

    def greatest_share(self, terms: Sequence[Term]) -> float:
        other = Centred(self._layout, terms, self._penalty.has_free_bias, self._basis_centre).matrix
        return Cholesky(self._matrix.copy()).greatest_share(other)

    def _slope(self, point: Point) -> Floats:
        G, g = self._problem.layout.split(point.gradient)
        return np.column_stack([G[:, self._columns] - np.outer(g, self._centre), g]).ravel()


def _descend(hessian: _Matrix, kinks: Floats, value: Floats, slope: Floats, negligible: float) -> bool:
    """Move ``value``, where the model's gradient is ``slope``, to the minimum; return whether it arrived."""
    (l1, lower, upper), idle = kinks.T, 0
    for _ in range(_MOST_ROUNDS):
        before, slope_before = value.copy(), slope.copy()
        matrix_sweeps(hessian.matrix, kinks, _SWEEPS_PER_ROUND, value, slope)
        # A sweep between these solves would bring back each weight that they drop.
        for _ in range(len(value) + 1):
            if _solve_for_free(hessian, kinks, value, slope):
                break
        gain = (before - value) @ (slope_before + slope) / 2 + l1 @ (abs(before) - abs(value))
        idle = 0 if gain > negligible else idle + 1
        would_rise = (value < upper) & (slope + np.where(value >= 0, l1, -l1) < -_TIE * l1)
        would_fall = (value > lower) & (slope + np.where(value > 0, l1, -l1) > _TIE * l1)
        if idle == _MOST_IDLE_ROUNDS or not ((would_rise | would_fall) & ~_is_free(value, kinks)).any():
            return True
    return False


def _is_free(value: Floats, kinks: Floats) -> Array:
    l1, lower, upper = kinks.T
    return ((value != 0) | (l1 == 0)) & (lower < value) & (value < upper)


def _solve_for_free(hessian: _Matrix, kinks: Floats, value: Floats, slope: Floats) -> bool:
    """Move towards the minimum over the weights that are at no kink; return True if none met one on the way.

    A weight that stops at a kink stays there. In coordinates where the Hessian is the identity, that is a
    projection of what is left of the step, which needs no new factorisation.
    """
    (support,) = _is_free(value, kinks).nonzero()
    if len(support) == 0:
        return True
    now, kinks, triangle = value[support], kinks[support], hessian.factor(support)
    (l1, lower, upper), is_free = kinks.T, np.ones(len(now), bool)
    left = -dtrsv(triangle, slope[support] + l1 * np.sign(now), trans=1)
    normals, turns = np.empty((0, len(now))), 0

    def projected(vector: Floats) -> Floats:
        for _ in range(2):  # Gram and Schmidt's method loses digits, which a second pass restores.
            vector = vector - normals @ vector @ normals
        return vector

    while turns < _MOST_TURNS and np.isfinite(left).all():
        step = dtrsv(triangle, left) * is_free
        length, stopped = _best_length(now, step, l1, float(left @ left))
        bound, place = np.where(step > 0, upper, lower), 0.0
        room = np.divide(bound - now, step, out=np.full(len(now), np.inf), where=step != 0)
        if room[first := int(room.argmin())] <= length:
            length, stopped, place = room[first], first, bound[first]
        before, now = now, np.clip(now + length * step, lower, upper)
        if stopped is not None:
            now[stopped] = place
        change, was_free, is_free = l1 * (np.sign(now) - np.sign(before)), is_free, _is_free(now, kinks)
        if not (change.any() or (was_free != is_free).any()):
            break
        turns += 1
        for j in np.flatnonzero(was_free != is_free):
            normal = projected(dtrsv(triangle, np.arange(len(now)) == j, trans=1))
            normals = np.vstack([normals, normal / np.linalg.norm(normal)])
        left = projected((1 - length) * left - dtrsv(triangle, change * is_free, trans=1))
    slope += hessian.dot(now - value[support], support)
    value[support] = now
    return turns == 0


def _best_length(now: Floats, step: Floats, l1: Floats, decrement: float) -> tuple[float, int | None]:
    """The exact minimum along a Newton step, and the weight at whose zero it lies, if any.

    The slope at length t is (t - 1) * decrement, and jumps up as each weight passes 0.
    """
    (crossing,) = ((l1 > 0) & (now * step < 0) & (np.abs(now) <= np.abs(step))).nonzero()
    crossing = crossing[np.argsort(-now[crossing] / step[crossing])]
    jumps = 0.0
    for j in crossing.tolist():
        length = -now[j] / step[j]
        if (length - 1) * decrement + jumps >= 0:
            break
        jumps += 2 * l1[j] * abs(step[j])
        if (length - 1) * decrement + jumps >= 0:
            return length, j
    return 1 - jumps / decrement if jumps else 1.0, None
