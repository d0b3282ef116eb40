"""Approximate inverses of a linear model's Hessian, built from curvature-weighted moments of the columns.

Each works about the columns' means and on unit diagonals, which is what makes a fit indifferent to the
columns' offsets and units.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrsv

from fastlin._runtime.errands import interruptible_if_large
from fastlin._solvers.layout import Layout
from fastlin._types import Floats

# Added to a unit diagonal, so that duplicated columns do not stop the factorisation.
_RIDGE = 1e-12
# A constant column's centred gradient is rounding noise; this much variance keeps it from taking a step.
_CONSTANT_VARIANCE = 1e-12
# For a column of zeros. If only a sample saw it so, its gradient gives a wild step, which exposes the sample.
_NO_CURVATURE = 1e-260
# A squared mean this many times the variance begins to take digits from it that a Newton step needs.
_DROWNING = 1e6


class Term(NamedTuple):
    """The total curvature of some score, the mean row under it, and the scatter or its diagonal."""

    weight: float
    mean: Floats
    scatter: Floats


class Ridge(NamedTuple):
    """Half the squared weights and biases are multiplied by these. Infinity means no bias at all."""

    weights: float
    bias: float


class Cholesky:
    """Solves with a symmetric matrix that may be singular or badly scaled. Overwrites the matrix."""

    @interruptible_if_large
    def __init__(self, matrix: Floats, ridge: float = _RIDGE) -> None:
        diagonal = matrix.diagonal()
        self._scale = np.maximum(diagonal, _NO_CURVATURE) ** -0.5
        matrix *= self._scale
        matrix *= self._scale[:, None]
        while True:
            np.fill_diagonal(matrix, 1 + ridge)
            try:
                # The transpose is the upper factor in Fortran order, which BLAS takes without a copy.
                self._upper = np.linalg.cholesky(matrix).T
                return
            except np.linalg.LinAlgError:
                if ridge > len(matrix):
                    raise
                ridge *= 30

    def solve(self, vector: Floats) -> Floats:
        halfway = dtrsv(self._upper, vector * self._scale, trans=1, overwrite_x=True)
        return dtrsv(self._upper, halfway, overwrite_x=True) * self._scale


class _Shear(NamedTuple):
    """Coordinates in which each column has lost ``ratio`` times the ``pivot`` column, and with it its mean.

    Without a free bias the Hessian holds weight * mean mean', in whose rounding the scatter can drown. Here
    that term is a single entry.
    """

    pivot: int
    ratio: Floats  # 0 at the pivot

    @classmethod
    def of(cls, diagonal: Floats, weight: float, mean: Floats) -> "_Shear | None":
        """None where it is not needed. This choice of pivot lets no variance grow more than fourfold."""
        excess = weight * mean * mean / np.maximum(diagonal, _NO_CURVATURE)
        if np.count_nonzero(excess > _DROWNING) < 2:
            return None
        pivot = int(excess.argmax())
        ratio = mean / mean[pivot]
        ratio[pivot] = 0.0
        return cls(pivot, ratio)

    def rows(self, rows: Floats) -> Floats:
        """Rows of X, means or gradients in these coordinates."""
        return rows - rows[..., self.pivot, None] * self.ratio

    def matrix(self, matrix: Floats) -> Floats:
        return self.rows(self.rows(matrix).T)

    def restore(self, weights: Floats) -> None:
        """Turn weights in these coordinates into those of the columns."""
        weights[..., self.pivot] -= weights @ self.ratio


class _ShearedCholesky(Cholesky):
    """Solves with matrix + weight * mean mean'."""

    def __init__(self, shear: _Shear, matrix: Floats, weight: float, mean: Floats, ridge: float) -> None:
        self._shear, matrix = shear, shear.matrix(matrix)
        matrix[shear.pivot, shear.pivot] += weight * mean[shear.pivot] ** 2
        super().__init__(matrix, ridge)

    def solve(self, vector: Floats) -> Floats:
        weights = super().solve(self._shear.rows(vector))
        self._shear.restore(weights)
        return weights


def _floor(variance: Floats, weight: Floats | float, mean: Floats) -> Floats:
    return np.where(variance > 0, 0.0, _CONSTANT_VARIANCE * weight * mean * mean)


class _ByScore:
    """Treats each score as a model of its own, and eliminates its bias exactly."""

    diagonal: Floats

    def __init__(self, layout: Layout, ridge: Ridge, weight: Floats, mean: Floats) -> None:
        self._layout, self._ridge, self.centre = layout, ridge, mean
        weight = np.maximum(weight, np.finfo(float).tiny)
        self._bias_inverse = 1 / (weight + ridge.bias)
        # The share of the mean that the bias absorbs; the rest stays in the matrix, as weight * mean mean'.
        self._absorbed = weight * self._bias_inverse
        self._left = weight if ridge.bias == np.inf else self._absorbed * ridge.bias

    def _solve_weights(self, centred: Floats) -> Floats:
        raise NotImplementedError

    def _centre(self, gradient: Floats) -> tuple[Floats, Floats]:
        G, g = self._layout.split(gradient)
        centred = self.centre * -(self._absorbed * g)[:, None]
        centred += G
        return centred, g

    def solve(self, gradient: Floats) -> Floats:
        centred, g = self._centre(gradient)
        W = self._solve_weights(centred)
        b = g * self._bias_inverse - self._absorbed * np.einsum("kj,kj->k", self.centre, W)
        if len(b) > 1:  # Moving all classes alike changes no probability.
            W -= W.mean(axis=0)
            b -= b.mean()
        return self._layout.join(W, b)

    def gap_bound(self, gradient: Floats) -> float:
        """The gap if the penalty were the only curvature along the weights; the loss can only add to it."""
        if self._ridge.weights == 0:
            return np.inf
        centred, g = self._centre(gradient)
        squares = float(np.einsum("kj,kj", centred, centred))
        return squares / (2 * self._ridge.weights) + float(g * self._bias_inverse @ g)


class Diagonal(_ByScore):
    """Only each column's variance; arrays have a row for each score."""

    def __init__(self, layout: Layout, ridge: Ridge, weight: Floats, mean: Floats, scatter: Floats) -> None:
        super().__init__(layout, ridge, weight, mean)
        self.diagonal = scatter + max(ridge.weights, _NO_CURVATURE)

    def _solve_weights(self, centred: Floats) -> Floats:
        centred /= self.diagonal
        if self._ridge.bias > 0:  # Sherman-Morrison, for the mean that the bias leaves in the matrix.
            along = self.centre / self.diagonal
            share = self._left / (1 + self._left * np.einsum("kj,kj->k", along, self.centre))
            centred -= along * (share * np.einsum("kj,kj->k", self.centre, centred))[:, None]
        return centred


class Blocks(_ByScore):
    """A full matrix for each score. With one score this is the whole Hessian."""

    def __init__(
        self,
        layout: Layout,
        ridge: Ridge,
        terms: Sequence[Term],
        rounding: float = 0.0,
        each: Callable[[Callable[[int], Cholesky], range], Sequence[Cholesky]] | None = None,
    ) -> None:
        """``rounding`` is the scatters' relative error, and ``each`` a ``map`` that may use threads."""
        super().__init__(
            layout, ridge, np.array([t.weight for t in terms]), np.array([t.mean for t in terms])
        )
        self.diagonal = np.array([term.scatter.diagonal() for term in terms]) + ridge.weights

        def factor(k: int) -> Cholesky:
            weight, mean, matrix = terms[k]
            diagonal = matrix.diagonal()
            np.fill_diagonal(matrix, diagonal + ridge.weights + _floor(diagonal, weight, mean))
            if ridge.bias > 0:
                if (shear := _Shear.of(matrix.diagonal(), self._left[k], mean)) is not None:
                    return _ShearedCholesky(shear, matrix, self._left[k], mean, _RIDGE + rounding)
                matrix += np.outer(self._left[k] * mean, mean)
            return Cholesky(matrix, _RIDGE + rounding)

        self._factors = list((each or map)(factor, range(len(terms))))

    def _solve_weights(self, centred: Floats) -> Floats:
        for row, factor in zip(centred, self._factors, strict=True):
            row[:] = factor.solve(row)
        return centred


class Centred:
    """The whole Hessian of the loss, for weights on columns less ``centre``, each score's bias last.

    There is one term for a single score. For softmax there is one for each pair of classes, weighted by
    p_k p_l, which unlike p_k - p_k^2 loses no digits when a class is nearly certain.
    """

    def __init__(self, layout: Layout, terms: Sequence[Term], free_bias: bool) -> None:
        K, d = layout.n_scores, layout.n_columns
        heaviest = max(terms, key=lambda term: term.weight)
        self._layout, self.centre = layout, heaviest.mean * free_bias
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

    def __init__(self, layout: Layout, ridge: Ridge, terms: Sequence[Term]) -> None:
        K, d = layout.n_scores, layout.n_columns
        self._shear, penalty = None, ridge.weights * np.eye(d)
        if ridge.bias > 0:
            weight, mean, scatter = max(terms, key=lambda term: term.weight)
            self._shear = _Shear.of(scatter.diagonal() + ridge.weights, weight, mean)
        if shear := self._shear:
            own = Centred(layout, terms, free_bias=False).matrix.diagonal().reshape(K, d + 1)[:, :d].copy()
            terms = [Term(t.weight, shear.rows(t.mean), shear.matrix(t.scatter)) for t in terms]
            penalty = shear.matrix(penalty)
        self._centred = Centred(layout, terms, free_bias=ridge.bias == 0)
        blocks = self._centred.matrix.reshape(K, d + 1, K, d + 1)
        self.centre = np.tile(self._centred.centre, (K, 1))
        self.diagonal = (own if shear else np.einsum("kjkj->kj", blocks)[:, :d]) + ridge.weights
        # Moving all classes alike has no curvature and no gradient; give it a typical curvature.
        blocks += np.einsum("kikj->ij", blocks)[None, :, None, :] / K**2
        if ridge.bias > 0:
            blocks[:, d] = blocks[:, :, :, d] = 0
        np.einsum("kikj->kij", blocks)[:, :d, :d] += penalty
        self._factor, self._n_scores = Cholesky(self._centred.matrix), K

    def solve(self, gradient: Floats) -> Floats:
        slope = self._centred.gradient(gradient).reshape(self._n_scores, -1)
        if self._shear:
            slope[:, :-1] = self._shear.rows(slope[:, :-1])
        step = self._factor.solve(slope.ravel()).reshape(self._n_scores, -1)
        if self._shear:
            self._shear.restore(step[:, :-1])
        return self._centred.step(step - step.mean(axis=0))

    def gap_bound(self, gradient: Floats) -> float:
        return np.inf
