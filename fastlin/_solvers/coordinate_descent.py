"""Minimise a quadratic model with L1 terms and bounds, and many weights, by coordinate descent.

As in glmnet (Friedman et al., 2010), with Anderson's extrapolation (Bertrand and Massias, 2021).
"""

import numpy as np
import scipy.sparse as sp

from fastlin._data.blocks import Block
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.rows import csr, to_scipy
from fastlin._data.vectors import frozen
from fastlin._kernels.coordinate import column_curvatures, column_sweep
from fastlin._linalg.cholesky import Cholesky
from fastlin._objective.curvature import all_row_factors, row_curvatures
from fastlin._objective.problem import Point, Problem
from fastlin._runtime.memory import require_room_for_table
from fastlin._stats.sums import sum_over
from fastlin._types import Floats, Integers

_MOST_ROUNDS = 200
_SWEEPS_PER_ROUND = 5
# A model is solved once the later half of the rounds has given less than this share of its decrease.
_SETTLED = 0.05
# Keeps a coordinate whose rows have no curvature from an infinite step.
_DAMPING = 1e-12
_LEAST_NEW_COLUMNS = 200


def _copy_columns(source: ResidentSource, columns: Integers) -> sp.csr_array:
    def part(block: Block) -> list[sp.csr_array]:
        return [to_scipy(block.X)[:, columns] if source.is_sparse else sp.csr_array(block.X[:, columns])]

    return sp.vstack(sum_over(source, part), format="csr", dtype=np.float64)


class ColumnModel:
    """For many weights: coordinate descent over copies of just those columns that may be in use."""

    def __init__(self, problem: Problem) -> None:
        # Extrapolation remembers the scores after each sweep of a round.
        shape = problem.resident.n_rows, problem.layout.n_scores
        require_room_for_table(shape, 22, "An L1 fit of these rows and scores", "Use L2, or SGDClassifier")
        self._problem = problem
        self._random = np.random.default_rng(problem.seed)
        self._held = np.empty(0, np.intp)
        self._centre = np.empty(0)
        # X's held columns as rows, and last a row of ones for the bias.
        self._transposed = sp.csr_array(np.ones((1, problem.resident.n_rows)))

    def minimum(self, point: Point, negligible: float) -> Floats:
        """The model's minimiser. ``negligible`` is a relative decrease that is not worth more sweeps."""
        problem = self._problem
        (W, b), (G, g) = problem.layout.split(point.theta), problem.layout.split(point.gradient)
        self._hold_violators(W, G)
        start = np.ascontiguousarray(np.column_stack([W[:, self._held], b]))
        slope = np.ascontiguousarray(np.column_stack([G[:, self._held] - np.outer(g, self._centre), g]))
        value = self._descend(point, start, slope, negligible)
        theta = point.theta.copy()
        W, b = problem.layout.split(theta)
        W[:, self._held] = value[:, :-1]
        b[:] = value[:, -1] - (value - start)[:, :-1] @ self._centre
        return theta

    def count_values(self, columns: Integers) -> int:
        """How many values are stored of those of these columns that are held."""
        return int(np.diff(self._transposed.indptr)[:-1][np.isin(self._held, columns)].sum())

    def _hold_violators(self, W: Floats, G: Floats) -> None:
        """Copy out the columns in use and those that most violate the KKT conditions."""
        violation = self._problem.penalty.violation(W, G)
        violation[self._held] = 0
        if (violation > 1).any():
            # Each copy takes a pass, so it also takes the columns that are nearly violators.
            (new,) = (violation > 0.7).nonzero()
            room = max(_LEAST_NEW_COLUMNS, 4 * int(W.any(axis=0).sum()))
            if len(new) > room:
                new = np.sort(new[np.argpartition(-violation[new], room)[:room]])
            self._hold(new)

    def _hold(self, new: Integers) -> None:
        source = self._problem.resident
        added = _copy_columns(source, new).T.tocsr()
        added.sum_duplicates()
        centre, n_rows = np.zeros(len(new)), source.n_rows
        if source.weight is not None and not source.weight.all():
            # A row of weight 0 may hold anything, and must not move the centre or steer the extrapolation.
            added.data[source.weight[added.indices] == 0] = 0
            added.eliminate_zeros()
            n_rows = int(np.count_nonzero(source.weight))
        if self._problem.penalty.has_free_bias:
            # A mostly full column is centred, or its mean would tie it to the bias and slow every sweep.
            is_full = np.diff(added.indptr) > n_rows / 2
            if is_full.any():
                full = added[is_full].toarray()
                centre[is_full] = full.sum(axis=1) / n_rows
                added = sp.vstack([added[~is_full], sp.csr_array(full - centre[is_full, None])], format="csr")
                new, centre = (np.concatenate([v[~is_full], v[is_full]]) for v in (new, centre))
        self._transposed = sp.vstack([added, self._transposed], format="csr")
        self._held, self._centre = np.concatenate([new, self._held]), np.concatenate([centre, self._centre])

    def _descend(self, point: Point, start: Floats, slope: Floats, negligible: float) -> Floats:
        problem, (K, m), n = self._problem, start.shape, self._problem.resident.n_rows
        columns = csr(self._transposed.data, self._transposed.indices, self._transposed.indptr, n)
        penalty = problem.penalty.of_columns(self._held)
        kinks, l2 = penalty.kinks(m - 1), penalty.l2_with_bias(m - 1)
        l1, lower, upper = kinks.T
        weight = 1.0 if problem.resident.weight is None else problem.resident.weight

        factors = np.ascontiguousarray(all_row_factors(problem, point.theta).T)
        curvature, diagonal = weight * factors, np.empty((K, m))
        for out, of_rows in zip(diagonal, row_curvatures(factors, weight, False), strict=True):
            column_curvatures(columns, of_rows, out)
        diagonal = np.maximum(
            diagonal * (1 + _DAMPING) + l2, np.maximum(slope**2 / point.value / 1e6, 1e-200)
        )
        inverse_curvature = np.divide(1, curvature[0], out=np.zeros(n), where=curvature[0] > 1e-300)

        def model(value: Floats, moved: Floats) -> float:
            step = value - start
            if K == 1:
                quadratic = moved[0] * inverse_curvature @ moved[0]
            else:
                quadratic = np.vdot(curvature, np.square(moved[:-1] - moved[-1]))
            rest = step * (slope + l2 * step / 2) + l1 * (np.abs(value) - np.abs(start))
            return float(quadratic / 2 + rest.sum())

        fixed = (curvature, factors, diagonal, slope - l2 * start, l2, kinks)
        value, moved, levels = start.copy(), np.zeros((K + (K > 1), n)), [0.0]
        wanted = np.flatnonzero((np.abs(slope) > 0.9 * l1) | (start != 0))
        for _ in range(_MOST_ROUNDS):
            # Extrapolation needs the same map at each sweep, so the order changes only between rounds.
            column_sweep(columns, frozen(self._random.permutation(wanted)), *fixed, value, moved)
            order = frozen(self._random.permutation(np.flatnonzero((value != 0) | (l1 == 0))))
            iterates = [(value.copy(), moved.copy())]
            for _ in range(_SWEEPS_PER_ROUND):
                column_sweep(columns, order, *fixed, value, moved)
                iterates.append((value.copy(), moved.copy()))
            levels.append(model(value, moved))
            halfway = levels[len(levels) // 2] if len(levels) > 2 else model(*iterates[len(iterates) // 2])
            guess = _extrapolate(iterates)
            is_feasible = np.allclose(guess[0], np.clip(guess[0], lower, upper), rtol=1e-12, atol=0)
            if is_feasible and (level := model(*guess)) < levels[-1]:
                (value, moved), levels[-1] = guess, level
            if halfway - levels[-1] <= _SETTLED * -levels[-1] + negligible * point.value:
                break
        # Extrapolation may leave a weight just off its kink; a sweep puts it back.
        column_sweep(columns, order, *fixed, value, moved)
        return value


def _extrapolate(iterates: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """Anderson's guess at the limit of the sweeps: the mix of them whose next change would be least."""
    values, moves = (np.array(part) for part in zip(*iterates, strict=True))
    # Changes of the scores, unlike those of the weights, do not depend on the columns' units.
    changes = np.diff(moves, axis=0).reshape(len(iterates) - 1, -1)
    mix = Cholesky(changes @ changes.T).solve(np.ones(len(changes)))
    mix /= mix.sum()
    return np.tensordot(mix, values[1:], 1), np.tensordot(mix, moves[1:], 1)
