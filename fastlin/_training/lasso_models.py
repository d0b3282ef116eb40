"""Two ways to minimise a problem's quadratic model plus its L1 penalty: a Newton step that has zeros."""

import numpy as np
import scipy.sparse as sp

from fastlin._data.rows import csr, to_scipy
from fastlin._data.source import Block
from fastlin._data.vectors import frozen
from fastlin._kernels.coordinate import column_curvatures, column_sweep, matrix_sweeps
from fastlin._runtime.memory import require_room_for_table
from fastlin._solvers.hessians import Centred, Cholesky
from fastlin._solvers.objective import ROUNDING, Point
from fastlin._training.curvature import all_row_factors, exact_terms, row_curvatures
from fastlin._training.problem import Problem
from fastlin._training.sums import sum_over
from fastlin._types import Floats, Integers

_MOST_ROUNDS = 200
_SWEEPS_PER_ROUND = 5
# A model is solved once the later half of the rounds has given less than this share of its decrease.
_SETTLED = 0.05
# Keeps a coordinate whose rows have no curvature from an infinite step.
_DAMPING = 1e-12
_LEAST_NEW_COLUMNS = 200


class MatrixModel:
    """For few weights: the Hessian itself. Coordinate descent finds the signs, and a solve the values."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        K, d, _ = problem.layout
        self._lasso, self._ridge = (np.tile(per_column, K) for per_column in _penalties(problem, d))

    def minimum(self, point: Point) -> tuple[Floats, bool]:
        """The model's minimiser, and whether every weight was free to move."""
        problem = self._problem
        centred = Centred(problem.layout, exact_terms(problem, point.theta, True), problem.has_free_bias)
        H, slope = centred.matrix, centred.gradient(point.gradient)
        # A coordinate with no curvature at all gets enough that its step promises at most the whole value.
        flat = np.maximum(slope**2 / point.value, 1e-200)
        diagonal = H.diagonal() * (1 + _DAMPING) + self._ridge
        np.fill_diagonal(H, np.where(diagonal > 0, diagonal, flat))
        start = np.column_stack(problem.layout.split(point.theta)).ravel()
        value = start.copy()
        for _ in range(_MOST_ROUNDS):
            before, slope_before = value.copy(), slope.copy()
            matrix_sweeps(H, self._lasso, _SWEEPS_PER_ROUND, value, slope)
            is_settled = not ((np.sign(value) != np.sign(before)) & (self._lasso > 0)).any()
            # A sweep between these solves would bring back each weight that they drop.
            while not self._solve_on_support(H, value, slope):
                is_settled = False
            gain = (before - value) @ (slope_before + slope) / 2 + self._lasso @ (abs(before) - abs(value))
            if is_settled or not gain > ROUNDING * point.value:
                break
        theta = point.theta + centred.step(value - start)
        problem.layout.split(theta)[0][:] = value.reshape(problem.layout.n_scores, -1)[:, :-1]
        return theta, True

    def _solve_on_support(self, H: Floats, value: Floats, slope: Floats) -> bool:
        """Move to the minimum with the present signs and return True, or only as far as the first zero."""
        (support,) = ((value != 0) | (self._lasso == 0)).nonzero()
        if len(support) == 0:
            return True
        now, lasso = value[support], self._lasso[support]
        step = -Cholesky(H[np.ix_(support, support)]).solve(slope[support] + lasso * np.sign(now))
        reach = np.where((lasso > 0) & (now * step < 0), -now / step, np.inf)
        length = min(reach.min(), 1.0)
        value[support] = np.where(reach <= length, 0.0, now + length * step)
        slope += (value[support] - now) @ H[support]
        return not length < 1


def _penalties(problem: Problem, n_columns: int) -> tuple[Floats, Floats]:
    """The lasso and the ridge on each of that many columns, and then on the bias."""
    on_bias = (problem.lasso[1], problem.ridge.bias) if problem.has_bias else (1e300, 0.0)
    return (
        np.append(np.full(n_columns, problem.lasso[0]), on_bias[0]),
        np.append(np.full(n_columns, problem.ridge.weights), on_bias[1]),
    )


class ColumnModel:
    """For many weights: coordinate descent over copies of just those columns that may be in use."""

    def __init__(self, problem: Problem, negligible: float) -> None:
        """``negligible`` is a relative decrease that is not worth more sweeps."""
        # Extrapolation remembers the scores after each sweep of a round.
        shape = problem.resident.n_rows, problem.layout.n_scores
        require_room_for_table(shape, 22, "An L1 fit of these rows and scores", "Use L2, or SGDClassifier")
        self._problem, self._negligible = problem, negligible
        self._random = np.random.default_rng(problem.seed)
        self._held = np.empty(0, np.intp)
        self._centre = np.empty(0)
        # X's held columns as rows, and last a row of ones for the bias.
        self._transposed = sp.csr_array(np.ones((1, problem.resident.n_rows)))

    def minimum(self, point: Point) -> tuple[Floats, bool]:
        """The model's minimiser, and whether every weight that wants to move was free to."""
        problem = self._problem
        (W, b), (G, g) = problem.layout.split(point.theta), problem.layout.split(point.gradient)
        is_complete = self._hold_violators(W, G)
        start = np.ascontiguousarray(np.column_stack([W[:, self._held], b]))
        slope = np.ascontiguousarray(np.column_stack([G[:, self._held] - np.outer(g, self._centre), g]))
        value = self._descend(point, start, slope)
        theta = point.theta.copy()
        W, b = problem.layout.split(theta)
        W[:, self._held] = value[:, :-1]
        b[:] = value[:, -1] - (value - start)[:, :-1] @ self._centre
        return theta, is_complete

    def _hold_violators(self, W: Floats, G: Floats) -> bool:
        """Copy out the columns in use and those that most want to be; return whether that was all of them."""
        lasso, used = self._problem.lasso[0], W.any(axis=0)
        urge = np.abs(G).max(axis=0)
        urge[used] = np.inf
        urge[self._held] = 0
        n_wanting = np.count_nonzero(urge > lasso)
        if n_wanting:
            # Each copy takes a pass, so it also takes the columns that are nearly wanted.
            (new,) = (urge > 0.7 * lasso).nonzero()
            room = max(_LEAST_NEW_COLUMNS, 4 * int(used.sum()))
            if len(new) > room:
                new = np.sort(new[np.argpartition(-urge[new], room)[:room]])
            self._hold(new)
            n_wanting -= np.count_nonzero(urge[new] > lasso)
        return n_wanting == 0

    def _hold(self, new: Integers) -> None:
        source = self._problem.resident

        def columns(block: Block) -> list[sp.csr_array]:
            return [to_scipy(block.X)[:, new] if source.is_sparse else sp.csr_array(block.X[:, new])]

        added = sp.vstack(sum_over(source, columns), format="csr", dtype=np.float64).T.tocsr()
        added.sum_duplicates()
        centre, n_rows = np.zeros(len(new)), source.n_rows
        if source.weight is not None and not source.weight.all():
            # A row of weight 0 may hold anything, and must not move the centre or steer the extrapolation.
            added.data[source.weight[added.indices] == 0] = 0
            added.eliminate_zeros()
            n_rows = int(np.count_nonzero(source.weight))
        if self._problem.has_free_bias:
            # A mostly full column is centred, or its mean would tie it to the bias and slow every sweep.
            is_full = np.diff(added.indptr) > n_rows / 2
            if is_full.any():
                full = added[is_full].toarray()
                centre[is_full] = full.sum(axis=1) / n_rows
                added = sp.vstack([added[~is_full], sp.csr_array(full - centre[is_full, None])], format="csr")
                new, centre = (np.concatenate([v[~is_full], v[is_full]]) for v in (new, centre))
        self._transposed = sp.vstack([added, self._transposed], format="csr")
        self._held, self._centre = np.concatenate([new, self._held]), np.concatenate([centre, self._centre])

    def _descend(self, point: Point, start: Floats, slope: Floats) -> Floats:
        problem, (K, m), n = self._problem, start.shape, self._problem.resident.n_rows
        columns = csr(self._transposed.data, self._transposed.indices, self._transposed.indptr, n)
        lasso, ridge = _penalties(problem, m - 1)
        weight = 1.0 if problem.resident.weight is None else problem.resident.weight

        factors = np.ascontiguousarray(all_row_factors(problem, point.theta).T)
        curvature, diagonal = weight * factors, np.empty((K, m))
        for out, of_rows in zip(diagonal, row_curvatures(factors, weight, False), strict=True):
            column_curvatures(columns, of_rows, out)
        diagonal = np.maximum(
            diagonal * (1 + _DAMPING) + ridge, np.maximum(slope**2 / point.value / 1e6, 1e-200)
        )
        inverse_curvature = np.divide(1, curvature[0], out=np.zeros(n), where=curvature[0] > 1e-300)

        def model(value: Floats, moved: Floats) -> float:
            step = value - start
            if K == 1:
                quadratic = moved[0] * inverse_curvature @ moved[0]
            else:
                quadratic = np.vdot(curvature, np.square(moved[:-1] - moved[-1]))
            rest = step * (slope + ridge * step / 2) + lasso * (np.abs(value) - np.abs(start))
            return float(quadratic / 2 + rest.sum())

        fixed = (curvature, factors, diagonal, slope - ridge * start, ridge, lasso)
        value, moved, levels = start.copy(), np.zeros((K + (K > 1), n)), [0.0]
        wanted = np.flatnonzero((np.abs(slope) > 0.9 * lasso) | (start != 0))
        for _ in range(_MOST_ROUNDS):
            # Extrapolation needs the same map at each sweep, so the order changes only between rounds.
            column_sweep(columns, frozen(self._random.permutation(wanted)), *fixed, value, moved)
            order = frozen(self._random.permutation(np.flatnonzero((value != 0) | (lasso == 0))))
            trail = [(value.copy(), moved.copy())]
            for _ in range(_SWEEPS_PER_ROUND):
                column_sweep(columns, order, *fixed, value, moved)
                trail.append((value.copy(), moved.copy()))
            levels.append(model(value, moved))
            halfway = levels[len(levels) // 2] if len(levels) > 2 else model(*trail[len(trail) // 2])
            leap = _extrapolate(trail)
            if (level := model(*leap)) < levels[-1]:
                (value, moved), levels[-1] = leap, level
            if halfway - levels[-1] <= _SETTLED * -levels[-1] + self._negligible * point.value:
                break
        # A leap may leave a weight just off zero; a sweep puts it back.
        column_sweep(columns, order, *fixed, value, moved)
        return value


def _extrapolate(trail: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """Anderson's guess at the limit of the sweeps: the mix of them whose next change would be least."""
    values, moves = (np.array(part) for part in zip(*trail, strict=True))
    # Changes of the scores, unlike those of the weights, do not depend on the columns' units.
    changes = np.diff(moves, axis=0).reshape(len(trail) - 1, -1)
    mix = Cholesky(changes @ changes.T).solve(np.ones(len(changes)))
    mix /= mix.sum()
    return np.tensordot(mix, values[1:], 1), np.tensordot(mix, moves[1:], 1)
