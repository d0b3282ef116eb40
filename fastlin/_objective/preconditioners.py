"""Approximate inverses of a linear model's Hessian, built from curvature-weighted moments of the columns.

Each works about the columns' means and on unit diagonals, which is what makes a fit indifferent to the
columns' offsets and units.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Protocol

import numpy as np

from fastlin._linalg.cholesky import JITTER, NO_CURVATURE, Cholesky
from fastlin._objective.hessians import Hessian
from fastlin._objective.layout import Layout
from fastlin._objective.penalty import Penalty
from fastlin._runtime.threads import parallel_map
from fastlin._stats.terms import Curvature, Term
from fastlin._types import Array, Floats

# A constant column's centred gradient is rounding noise; this much variance keeps it from taking a step.
_CONSTANT_VARIANCE = 1e-12
# Where no penalty bounds the gap, this share of a column's curvature stands in for one. A gradient that
# passes then is within a few digits of its own rounding.
LEAST_CURVATURE_SHARE = 1e-18
# A weight at its bound gets this many times its curvature on top, so that other steps do not count on it.
_HOLD = 10.0


class Preconditioner(Protocol):
    def solve(self, gradient: Floats) -> Floats:
        """An approximate inverse of the Hessian, times ``gradient``."""

    def penalty_bound(self, gradient: Floats) -> float:
        """The gap f - f* if the penalty were the weights' only curvature; the loss can only add to it."""

    def gap_bound(self, gradient: Floats) -> float:
        """A limit on the gap that also counts the loss's curvature, among the columns that this couples.

        It holds however the columns are correlated, for as long as that curvature lasts.
        """

    def greatest_share(self, terms: Sequence[Term]) -> float:
        """The most of this curvature, along any direction, that other terms of the same columns amount to."""


def preconditioner(layout: Layout, penalty: Penalty, hessian: Hessian) -> Preconditioner:
    if hessian.blocks and hessian.is_complete and layout.n_scores > 1:
        return Joint(layout, penalty, hessian.blocks)
    return ByScore(layout, penalty, hessian)


def _floor(variance: Floats, weight: Floats | float, mean: Floats) -> Floats:
    return np.where(variance > 0, 0.0, _CONSTANT_VARIANCE * weight * mean * mean)


def _dots(A: Floats, B: Floats) -> Floats:
    return np.einsum("kj,kj->k", A, B)


class ByScore:
    """Treats each score as a model of its own, and eliminates its bias exactly.

    The columns of ``blocks`` get a full matrix, and any others their variance from ``diagonal``. With one
    score and all columns in the block, this is the whole Hessian.
    """

    def __init__(self, layout: Layout, penalty: Penalty, hessian: Hessian, held: Array | None = None) -> None:
        """Steps leave the weights that are ``held`` at their bounds nearly alone."""
        self._layout, self._l2 = layout, penalty.l2
        terms, self._basis, floor = hessian.blocks or Curvature([])
        self._block = slice(None) if self._basis.columns is None else self._basis.columns
        self._diagonal: Floats | None = None
        if hessian.diagonal is None:
            weight, self._centre = np.array([t.weight for t in terms]), np.array([t.mean for t in terms])
        else:
            weight, self._centre, variance = hessian.diagonal
            self._diagonal = variance + np.maximum(penalty.l2, NO_CURVATURE)
            for centre, term in zip(self._centre, terms, strict=False):
                centre[self._block] = term.mean
        if held is not None:
            self.curvatures = np.empty(held.shape) if self._diagonal is None else self._diagonal.copy()
        l2, jitter = penalty.of_columns(self._basis.columns).l2, JITTER + hessian.rounding

        def factor(k: int) -> tuple[Cholesky, Cholesky]:
            weight, mean, matrix = terms[k]
            np.einsum("jj->j", matrix)[:] += floor + _floor(matrix.diagonal(), weight, mean)
            self._basis.add_penalty(matrix, l2)
            if held is None:
                return (Cholesky(matrix, jitter),) * 2
            own = self.curvatures[k, self._block] = self._basis.original_sizes(matrix.diagonal()) ** 2
            self._basis.add_penalty(stiffened := matrix.copy(), _HOLD * own * held[k, self._block])
            return Cholesky(matrix, jitter), Cholesky(stiffened, jitter)

        pairs = parallel_map(factor, range(len(terms)))
        self._factors, self._step_factors = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        weight, on_bias = np.maximum(weight, np.finfo(float).tiny), penalty.bias_l2
        self._has_free_bias = penalty.has_free_bias
        self._bias_inverse = 1 / (weight + on_bias) * penalty.has_bias
        # The share of the mean that the bias absorbs; the rest stays in the Hessian, as left * mean mean'.
        self._absorbed = weight * self._bias_inverse
        self._left = self._absorbed * on_bias if penalty.has_bias else weight
        self._towards_mean = self._mean_step(self._factors)

    def solve(self, gradient: Floats, free: Array | None = None) -> Floats:
        """With ``free``, only those weights move."""
        towards = self._towards_mean if free is None else self._mean_step(self._step_factors, free)
        centred, g, mean_move = self._centred(gradient, towards)
        W = self._solve_scatter(centred, self._step_factors, free)
        if towards is not None:  # A mean that dwarfs the spread magnifies the rounding errors along it.
            error = mean_move - _dots(self._centre, W)
            W += towards * (error / np.maximum(_dots(towards, self._centre), 1e-300))[:, None]
        b = g * self._bias_inverse - self._absorbed * _dots(self._centre, W)
        if not self._basis.is_plain:
            W[:, self._block] = self._basis.weights(W[:, self._block])
        if len(b) > 1 and free is None:  # Moving all classes alike changes no probability.
            W -= W.mean(axis=0)
            b -= b.mean()
        return self._layout.join(W, b)

    def penalty_bound(self, gradient: Floats) -> float:
        if not (np.all(self._l2) and self._basis.is_plain):
            return np.inf
        centred, g, mean_move = self._centred(gradient, self._towards_mean)
        squares = np.einsum("kj,kj->j", centred, centred) / self._l2
        return float(squares.sum()) / 2 + self._bias_gap(g, mean_move)

    def gap_bound(self, gradient: Floats) -> float:
        """A Newton step on the block, and then the penalty's bound on the other columns.

        That step changes their gradient by at most the root of its decrement times their curvature's trace.
        """
        if not self._factors:
            return self.penalty_bound(gradient)
        centred, g, mean_move = self._centred(gradient, self._towards_mean)
        inside = centred[:, self._block]
        decrement = np.array([abs(row @ f.solve(row)) for row, f in zip(inside, self._factors, strict=True)])
        outside = 0.0
        if self._diagonal is not None:
            least = self._l2 + LEAST_CURVATURE_SHARE * self._diagonal
            squares, traces = centred * centred / least, (self._diagonal - self._l2) / least
            squares[:, self._block] = traces[:, self._block] = 0
            outside = np.square(np.sqrt(squares.sum(axis=1)) + np.sqrt(decrement * traces.sum(axis=1))).sum()
        return float(decrement.sum() + outside) / 2 + self._bias_gap(g, mean_move)

    def greatest_share(self, terms: Sequence[Term]) -> float:
        shares = [0.0]
        for k, (weight, mean, scatter) in enumerate(terms):
            if weight > 0:
                distance = mean - self._centre[k, self._block]
                shares.append(
                    self._factors[k].greatest_share(scatter + np.outer(weight * distance, distance))
                )
                shares.append(weight * self._bias_inverse[k])
        return float(np.max(shares))

    def _solve_scatter(self, rows: Floats, factors: Sequence[Cholesky], free: Array | None) -> Floats:
        """In place, with the Hessian less its term of the mean."""
        if free is not None and self._basis.is_plain:
            rows *= free
        inside = [f.solve(row[self._block]) for row, f in zip(rows, factors, strict=False)]
        if self._diagonal is not None:
            rows /= self._diagonal
        if inside:
            rows[:, self._block] = inside
        if free is not None and self._basis.is_plain:
            rows *= free
        return rows

    def _mean_step(self, factors: Sequence[Cholesky], free: Array | None = None) -> Floats | None:
        """The scatter's solve of the mean row, unless the bias absorbs that."""
        return None if self._has_free_bias else self._solve_scatter(self._centre.copy("K"), factors, free)

    def _centred(self, gradient: Floats, towards: Floats | None) -> tuple[Floats, Floats, Floats | float]:
        """What the scatter must answer of the gradient, the biases' gradient, and the mean row's step.

        That step is Sherman and Morrison's, for the mean that a bias which is not free leaves behind.
        """
        G, g = self._layout.split(gradient)
        if not self._basis.is_plain:
            G = G.copy()
            G[:, self._block] = self._basis.forward(G[:, self._block])
        centred = self._centre * -(self._absorbed * g)[:, None]
        centred += G
        if towards is None:
            return centred, g, 0.0
        mean_move = _dots(towards, centred) / (1 + self._left * _dots(towards, self._centre))
        centred -= self._centre * (self._left * mean_move)[:, None]
        return centred, g, mean_move

    def _bias_gap(self, g: Floats, mean_move: Floats | float) -> float:
        return float(g * self._bias_inverse @ g + np.sum(self._left * mean_move * mean_move))


class Centred:
    """The whole Hessian of the loss, for weights on columns less ``centre``, each score's bias last.

    There is one term for a single score. For softmax there is one for each pair of classes, weighted by
    p_k p_l, which unlike p_k - p_k^2 loses no digits when a class is nearly certain.
    """

    def __init__(
        self, layout: Layout, terms: Sequence[Term], free_bias: bool, centre: Floats | None = None
    ) -> None:
        K, d = layout.n_scores, layout.n_columns
        heaviest = max(terms, key=lambda term: term.weight)
        self._layout, self.centre = layout, heaviest.mean * free_bias if centre is None else centre
        blocks = np.zeros((K, d + 1, K, d + 1))
        pairs = combinations(range(K), 2) if K > 1 else [(0, 0)]
        for (k, other), (weight, mean, scatter) in zip(pairs, terms, strict=True):
            distance = np.append(mean - self.centre, 1.0)
            block = np.outer(weight * distance, distance)
            block[:d, :d] += scatter
            block[range(d), range(d)] += _floor(block.diagonal()[:d], weight, mean)
            blocks[k, :, k] += block
            if K > 1:
                blocks[other, :, other] += block
                blocks[k, :, other] = blocks[other, :, k] = -block
        self.matrix = blocks.reshape(layout.size, layout.size)

    def gradient(self, gradient: Floats) -> Floats:
        G, g = self._layout.split(gradient)
        return np.column_stack([G - np.outer(g, self.centre), g]).ravel()

    def step(self, step: Floats) -> Floats:
        """A step in these coordinates, in those of the layout."""
        by_score = step.reshape(self._layout.n_scores, -1)
        W = by_score[:, :-1]
        return self._layout.join(W, by_score[:, -1] - W @ self.centre)


class Joint:
    """The whole softmax Hessian."""

    def __init__(self, layout: Layout, penalty: Penalty, curvature: Curvature) -> None:
        K, d = layout.n_scores, layout.n_columns
        self._layout, self._basis, self._has_bias = layout, curvature.basis, penalty.has_bias
        centred = Centred(layout, curvature.terms, self._has_bias)
        self._centre, blocks = centred.centre, centred.matrix.reshape(K, d + 1, K, d + 1)
        # Moving all classes alike has no curvature and no gradient; give it a typical curvature.
        blocks += np.einsum("kikj->ij", blocks)[None, :, None, :] / K**2
        added = np.eye(d) * curvature.floor
        self._basis.add_penalty(added, penalty.l2)
        np.einsum("kikj->kij", blocks)[:, :d, :d] += added
        self._factor = Cholesky(self._without_absent_bias(centred.matrix))

    def solve(self, gradient: Floats) -> Floats:
        G, g = self._layout.split(gradient)
        slope = np.column_stack([self._basis.forward(G) - np.outer(g, self._centre), g])
        step = self._factor.solve(slope.ravel()).reshape(slope.shape)
        step -= step.mean(axis=0)
        W = step[:, :-1]
        return self._layout.join(self._basis.weights(W), step[:, -1] - W @ self._centre)

    def penalty_bound(self, gradient: Floats) -> float:
        return np.inf

    def gap_bound(self, gradient: Floats) -> float:
        return abs(float(gradient @ self.solve(gradient))) / 2

    def greatest_share(self, terms: Sequence[Term]) -> float:
        matrix = Centred(self._layout, terms, self._has_bias, self._centre).matrix
        return self._factor.greatest_share(self._without_absent_bias(matrix))

    def _without_absent_bias(self, matrix: Floats) -> Floats:
        if not self._has_bias:
            biases = slice(self._layout.n_columns, None, self._layout.n_columns + 1)
            matrix[biases] = matrix[:, biases] = 0
        return matrix
