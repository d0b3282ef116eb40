"""A proximal Newton step for an L1 penalty and few weights, on their Hessian itself.

Coordinate descent finds the signs, and a linear solve the values.
"""

import numpy as np
from scipy.linalg import block_diag, qr
from scipy.linalg.blas import dtrsv

from fastlin._kernels.coordinate import matrix_sweeps
from fastlin._linalg.basis import PLAIN, ROUNDING_SHARE, Basis
from fastlin._linalg.cholesky import JITTER, Cholesky
from fastlin._objective.curvature import Request, exact_terms
from fastlin._objective.hessians import Centred
from fastlin._objective.layout import Layout
from fastlin._objective.problem import Problem
from fastlin._solvers.stopping import Point
from fastlin._stats.collinear import resolve
from fastlin._stats.null_space import NullSpace
from fastlin._stats.terms import Curvature
from fastlin._types import Floats, Integers

_MOST_ROUNDS = 200
_SWEEPS_PER_ROUND = 5
# Between nearly equal columns, a few exchanges that gain nothing may lead to one that gains much.
_MOST_IDLE_ROUNDS, _IDLE_GAIN = 5, 1e-12
# A slope that exceeds the lasso by less than this share is a tie, as between duplicated columns.
_TIE = 1e-9
# One factorisation serves for this many changes of sign.
_MOST_TURNS = 200


class _Hessian:
    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix

    def dot(self, step: Floats, support: Integers | slice) -> Floats:
        return step @ self.matrix[support]

    def factor(self, support: Integers) -> Floats:
        """The upper triangle U with U'U equal to the matrix on the support."""
        return Cholesky(self.matrix[np.ix_(support, support)]).root


class _RootHessian(_Hessian):
    """Works with a root R of the matrix R'R, which keeps the differences between nearly equal columns."""

    def __init__(self, root: Floats) -> None:
        self.matrix, self._root = root.T @ root, root

    def dot(self, step: Floats, support: Integers | slice) -> Floats:
        return self._root[:, support] @ step @ self._root

    def factor(self, support: Integers) -> Floats:
        return np.asfortranarray(qr(self._root[:, support], mode="r", check_finite=False)[0][: len(support)])


class MatrixModel:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._basis = problem, PLAIN
        self.null: NullSpace | None = None  # of the last Hessian

    def minimum(self, point: Point, columns: Integers | None = None) -> tuple[Floats, bool]:
        """The minimiser over the biases and these columns, or all; and whether the search finished."""
        problem, chosen = self._problem, slice(None) if columns is None else columns
        (W, b), (G, g) = problem.layout.split(point.theta), problem.layout.split(point.gradient)
        start, curvature = np.column_stack([W[:, chosen], b]), self._curvature(point, columns)
        layout = Layout(len(b), start.shape[1] - 1, "C")
        centred = Centred(layout, curvature.terms, problem.has_free_bias)
        centre = curvature.basis.backward(centred.centre)
        slope = np.column_stack([G[:, chosen] - np.outer(g, centre), g]).ravel()
        lasso = np.tile(problem.column_penalties(layout.n_columns)[0], len(b))
        hessian = self._hessian(centred.matrix, curvature, np.maximum(slope**2 / point.value, 1e-200))
        value = np.array(start, order="C")
        is_exact = _descend(hessian, lasso, value.reshape(-1), slope, _IDLE_GAIN * point.value)
        theta = point.theta.copy()
        W, b = problem.layout.split(theta)
        W[:, chosen] = value[:, :-1]
        b[:] = value[:, -1] - (value - start)[:, :-1] @ centre
        return theta, is_exact

    def _curvature(self, point: Point, columns: Integers | None) -> Curvature:
        problem, known = self._problem, self._basis
        curvature, self.null = resolve(
            lambda basis: exact_terms(problem, Request(point.theta, True, basis)),
            known if known.covers(columns) else Basis(columns),
            problem.least_curvature(point.value),
            counts_penalty=False,
            about_zero=not problem.has_free_bias,
        )
        self._basis = curvature.basis
        return curvature

    def _hessian(self, matrix: Floats, curvature: Curvature, flat: Floats) -> _Hessian:
        """A coordinate with no curvature gets ``flat``, so that its step promises at most the whole value."""
        K, basis = self._problem.layout.n_scores, curvature.basis
        width = len(matrix) // K
        # A step along a null direction ends where a weight reaches 0, so it needs no more than the noise.
        penalty = np.zeros((width, width))
        np.fill_diagonal(penalty[:-1, :-1], curvature.floor * ROUNDING_SHARE**2 / JITTER)
        basis.add_penalty(penalty[:-1, :-1], self._problem.ridge.weights)
        diagonal = np.einsum("jj->j", matrix)
        diagonal *= 1 + JITTER
        np.einsum("kikj->kij", matrix.reshape(K, width, K, width))[:] += penalty
        diagonal[:] = np.where(diagonal > 0, diagonal, flat)
        if basis.is_plain:
            return _Hessian(matrix)
        inverse = block_diag(basis.backward(np.eye(width - 1)), 1.0)
        return _RootHessian((Cholesky(matrix).root.reshape(-1, width) @ inverse).reshape(matrix.shape))


def _descend(hessian: _Hessian, lasso: Floats, value: Floats, slope: Floats, negligible: float) -> bool:
    """Move ``value``, where the model's gradient is ``slope``, to the minimum; return whether it arrived."""
    idle = 0
    for _ in range(_MOST_ROUNDS):
        before, slope_before = value.copy(), slope.copy()
        matrix_sweeps(hessian.matrix, lasso, _SWEEPS_PER_ROUND, value, slope)
        # A sweep between these solves would bring back each weight that they drop.
        for _ in range(len(value) + 1):
            if _solve_on_support(hessian, lasso, value, slope):
                break
        gain = (before - value) @ (slope_before + slope) / 2 + lasso @ (abs(before) - abs(value))
        idle = 0 if gain > negligible else idle + 1
        if (
            idle == _MOST_IDLE_ROUNDS
            or not ((value == 0) & (np.abs(slope) > lasso * (1 + _TIE)) & (lasso > 0)).any()
        ):
            return True
    return False


def _solve_on_support(hessian: _Hessian, lasso: Floats, value: Floats, slope: Floats) -> bool:
    """Move towards the minimum over the weights in use; return True if all kept their signs on the way.

    A weight that stops at 0 stays there. In coordinates where the Hessian is the identity, that is a
    projection of what is left of the step, which needs no new factorisation.
    """
    (support,) = ((value != 0) | (lasso == 0)).nonzero()
    if len(support) == 0:
        return True
    now, lasso, upper = value[support], lasso[support], hessian.factor(support)
    left = -dtrsv(upper, slope[support] + lasso * np.sign(now), trans=1)
    normals, turns = np.empty((0, len(now))), 0

    def projected(vector: Floats) -> Floats:
        for _ in range(2):  # Gram and Schmidt's method needs a second go.
            vector = vector - normals @ vector @ normals
        return vector

    while turns < _MOST_TURNS and np.isfinite(left).all():
        step = dtrsv(upper, left) * ((now != 0) | (lasso == 0))
        length, stopped = _best_length(now, step, lasso, float(left @ left))
        before, now = now, now + length * step
        if stopped is not None:
            now[stopped] = 0.0
        change = lasso * (np.sign(now) - np.sign(before))
        if not change.any():
            break
        turns += 1
        for j in np.flatnonzero((change != 0) & (now == 0)):
            normal = projected(dtrsv(upper, np.arange(len(now)) == j, trans=1))
            normals = np.vstack([normals, normal / np.linalg.norm(normal)])
        left = projected((1 - length) * left - dtrsv(upper, change * (now != 0), trans=1))
    slope += hessian.dot(now - value[support], support)
    value[support] = now
    return turns == 0


def _best_length(now: Floats, step: Floats, lasso: Floats, decrement: float) -> tuple[float, int | None]:
    """The exact minimum along a Newton step, and the weight at whose zero it lies, if any.

    The slope at length t is (t - 1) * decrement, and jumps up as each weight passes 0.
    """
    (crossing,) = ((lasso > 0) & (now * step < 0) & (np.abs(now) <= np.abs(step))).nonzero()
    crossing = crossing[np.argsort(-now[crossing] / step[crossing])]
    jumps = 0.0
    for j in crossing.tolist():
        length = -now[j] / step[j]
        if (length - 1) * decrement + jumps >= 0:
            break
        jumps += 2 * lasso[j] * abs(step[j])
        if (length - 1) * decrement + jumps >= 0:
            return length, j
    return 1 - jumps / decrement if jumps else 1.0, None
