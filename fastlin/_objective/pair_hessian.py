"""The softmax objective of dense rows in memory, at the speed of matrix products, with a sparse Hessian.

Most classes have next to no probability in a given row, so the Hessian keeps only a few for each; see
``_kernels/pairs.py``. Everything here is in standard coordinates: rows less a centre and over one scale, and
row weights with a mean of 1. Each column's scale also takes up its penalty factor, which leaves one strength.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.vectors import frozen
from fastlin._kernels import pairs as kernels
from fastlin._kernels.losses import softmax_residuals
from fastlin._kernels.matmul import add_product
from fastlin._kernels.transpose import standardise
from fastlin._objective.curvature import row_distances
from fastlin._objective.problem import Problem
from fastlin._runtime.cached import cached_property
from fastlin._stats.products import ManyScores, aligned_zeros, padded, padded_width
from fastlin._stats.sums import sum_into
from fastlin._types import Array, Floats, Integers

# Slots for each row. They should take much less memory than the row itself.
_LEAST_SLOTS, _MOST_SLOTS, _COLUMNS_PER_SLOT = 10, 16, 16
# A pair is kept for sure from this share of a row's mean curvature, or if it adds this share to the penalty's
# along its own row.
_CURVATURE_SHARE, _PENALTY_SHARE = 0.02, 0.3
# A dual falls by at most this factor in a step, so that a class which may soon matter again keeps curvature.
_LEAST_SHRINK, _LEAST_DUAL = 0.1, 1e-24
# The centre and the scale come from this many rows.
_SAMPLE_ROWS = 256


class Residuals(NamedTuple):
    """The loss at some weights, and the loss's part of the right-hand side of Newton's equations."""

    loss: float
    sums: Floats  # in the problem's layout
    is_exact: bool  # the gradient itself, in float64


class ClassMoments(NamedTuple):
    laplacian: Floats  # the Hessian of the biases
    means: Array  # for each class, of the rows by their curvature in it
    variances: Floats  # about those means, pooled over the classes
    row_curvature: Floats


class PairHessian:
    def __init__(self, problem: Problem) -> None:
        self.source, self.layout = source, (K, d, _) = problem.resident, problem.layout
        self.mean_weight = float(problem.class_totals.sum()) / source.n_rows
        self.has_bias, n = problem.penalty.has_bias, source.n_rows
        counted = np.arange(n) if source.weight is None else np.flatnonzero(source.weight)
        rows = source.table.take(counted[:: -(-len(counted) // _SAMPLE_ROWS)])
        # float32 holds the centre and the scale exactly, so passes in either precision see the same rows.
        self.centre = rows.mean(axis=0).astype(np.float32) * np.float32(self.has_bias)
        l2 = np.broadcast_to(problem.penalty.l2, d)
        factors = np.sqrt(l2.max() / l2)
        self.unit = float(np.float32(np.sqrt(np.square(rows - self.centre) @ factors**2).mean()))
        self.scale = factors / self.unit
        self._scale32 = self.scale.astype(np.float32)
        slots = min(K, max(_LEAST_SLOTS, min(d // _COLUMNS_PER_SLOT, _MOST_SLOTS)))
        self.pairs = kernels.Pairs(
            np.zeros((n, slots), np.int32),
            np.zeros((n, slots), np.float32),
            np.zeros(n, np.int32),
        )
        self._mean_curvature = 1.0
        self.fineness = 1.0  # a factor on the threshold from which a pair is kept
        self.duals: Array | None = None  # with shape (classes, rows); see ``_solvers/newton_cg.py``

    def strength(self, problem: Problem) -> float:
        """Of the L2 penalty."""
        return float(np.max(problem.penalty.l2)) / self.unit / self.unit / self.mean_weight

    def to_standard(self, theta: Floats) -> Floats:
        W, b = self.layout.split(theta)
        return self.layout.join(W / self.scale, b + W @ self.centre)

    def from_standard(self, theta: Floats) -> Floats:
        W, b = self.layout.split(theta)
        return self.layout.join(W := W * self.scale, b - W @ self.centre)

    def standard_rows(self, rows: Integers) -> Array:
        """Padded, and with a 1 after the columns if there are biases."""
        X, d = self.source.table.take(rows), self.layout.n_columns
        standardise(
            X, self.centre, self._scale32, out := aligned_zeros((len(X), padded_width(d + 1)), np.float32)
        )
        out[:, d] = self.has_bias
        return out

    @cached_property
    def distances(self) -> Floats:
        return row_distances(self.source)[0]

    def advance(self, theta: Floats, strength: float, floor: float, is_exact: bool) -> Residuals:
        """One pass, which also moves the Hessian, and any duals, to these weights.

        A row that is badly wrong has no curvature, so nothing would limit its step. Its own class therefore
        has a share of at least ``floor``.
        """
        (K, d, _), precision = self.layout, np.float64 if is_exact else np.float32
        W, b = self.layout.split(theta)
        scores = ManyScores(W, precision, self.centre, self.scale)
        threshold = self.fineness * min(_CURVATURE_SHARE * self._mean_curvature, _PENALTY_SHARE * strength)

        def add(block: Block, G: Array, g: Floats, totals: Floats) -> None:
            weights = frozen(block.weight / self.mean_weight)
            for rows, tile, Z in scores.tiles(block.X):
                y, weight, offset, first = (
                    block.y[rows],
                    weights[rows],
                    block.offset[rows],
                    block.start + rows.start,
                )
                R, Q, sums = np.empty((K, len(y)), precision), np.empty((K, len(y)), np.float32), np.zeros(K)
                totals[0] += softmax_residuals(Z, b, y, weight, offset, R, sums)
                kernels.recover_probabilities(R, y, weight, floor, Q)
                if self.duals is not None:
                    duals, Z = (
                        self.duals[:, first : first + len(y)],
                        (Z[:, :K] + b + (offset if len(offset) else 0)).T,
                    )
                    Q[:] = duals[:] = _dual_step(duals, Z)
                    if not is_exact:
                        R[:] = _tangent_residuals(Q, Z, y) * weight
                        sums = R.sum(axis=1, dtype=np.float64)
                totals[1] += kernels.choose_pairs(Q, weight, first, threshold, self.pairs)
                add_product(R, tile, G, False)
                g += sums

        shapes = ((K, padded_width(d)), precision), ((K,), float), ((2,), float)
        G, g, (loss, curvature) = self._sum(add, 1 + K / 100, *shapes)
        self._mean_curvature = curvature / self.source.n_rows
        return Residuals(float(loss), self.layout.join(G[:, :d], g * self.has_bias), is_exact)

    def start_duals(self, least: float) -> None:
        """From the present pairs, with at least this much for each class."""
        classes, shares, counts = self.pairs
        self.duals = np.full((self.layout.n_scores, len(counts)), least, np.float32)
        rows, slots = np.nonzero(np.arange(classes.shape[1]) < counts[:, None])
        self.duals[classes[rows, slots], rows] += shares[rows, slots]

    def dot(self, vector: Array) -> Array:
        """The loss's Hessian times a float32 vector."""
        W, c = self.layout.split(vector)
        V = padded(W, np.float32)

        def add(block: Block, *out: Array) -> None:
            kernels.pair_products(*self._rows(block), V, c, *out)

        G, g = self._sum(add, 1.0, (V.shape, np.float32), (c.shape, float))
        product = self.layout.join(G[:, : W.shape[1]], (g * self.has_bias).astype(np.float32))
        product *= np.float32(1 / self.mean_weight)
        return product

    def moments(self) -> ClassMoments:
        (K, d, _), by_row = self.layout, np.empty(self.source.n_rows)

        def add(block: Block, coupling: Floats, sums: Array, squares: Array) -> None:
            kernels.pair_moments(*self._rows(block), coupling, sums, squares, by_row)

        shapes = ((K, K), float), ((K, padded_width(d)), np.float32), ((d,), np.float32)
        coupling, sums, squares = self._sum(add, 1.0, *shapes)
        coupling, sums = coupling + coupling.T, sums[:, :d]
        # A class that no row keeps still needs some curvature.
        coupling += max(coupling.mean() * 1e-9, 1e-30) * (1 - np.eye(K))
        weight = coupling.sum(axis=1)
        means = sums * (self.has_bias / weight[:, None]).astype(np.float32)
        variances = np.maximum(squares - np.einsum("kj,kj->j", sums, means), 1e-6 * squares) / weight.sum()
        return ClassMoments((np.diag(weight) - coupling) / self.mean_weight, means, variances, by_row)

    def count_pairs(self) -> int:
        """Those that a product visits."""
        return int(self.pairs.counts.sum(where=self.pairs.counts > 1))

    def _rows(self, block: Block) -> tuple[Array, Floats, int, Array, Array, kernels.Pairs]:
        return block.X, block.weight, block.start, self.centre, self._scale32, self.pairs

    def _sum(self, add: Callable[..., None], cost: float, *shapes: tuple[Any, Any]) -> list[Array]:
        return sum_into(
            self.source,
            lambda: [aligned_zeros(*shape) for shape in shapes],
            add,
            size=self.layout.size,
            cost=cost,
        )


def _tangent_factors(Q: Array, Z: Floats) -> Floats:
    """Softmax's tangent at the probabilities Q gives the scores Z the probabilities Q times this."""
    total, change = Q.sum(axis=0, dtype=np.float64), Z - np.log(Q)
    return (1 + change - np.einsum("ki,ki->i", Q, change) / total) / total


def _dual_step(Q: Array, Z: Floats) -> Floats:
    moved = Q * np.maximum(_tangent_factors(Q, Z), _LEAST_SHRINK)
    return np.maximum(moved / moved.sum(axis=0), _LEAST_DUAL)


def _tangent_residuals(Q: Array, Z: Floats, y: Integers) -> Floats:
    R, own = Q * _tangent_factors(Q, Z), (y, np.arange(len(y)))
    R[own] = 0
    R[own] = -R.sum(axis=0)  # Unlike p - 1, this keeps the digits of a tiny loss.
    return R
