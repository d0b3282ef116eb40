"""Approximate inverses of a ``PairHessian``, from a diagonal up to a matrix for each cluster of classes.

Each costs more to build than the last, and is built once conjugate gradients have spent that much without it.
"""

import numpy as np
from scipy.linalg import eigh

from fastlin._linalg.routines import call
from fastlin._objective.curvature import draw_rows
from fastlin._objective.pair_hessian import ClassMoments, PairHessian
from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._runtime.threads import parallel_map
from fastlin._stats.products import add_gram, aligned_zeros, padded, padded_width, product
from fastlin._types import Array, Floats, Integers

# Rough nanoseconds on one core: for a column of a pair in a product, an operation of a float32 product, each
# d^3 of an eigendecomposition, and an entry of a block in a solve.
_PAIR_COST, _FLOP_COST, _EIGEN_COST, _BLOCK_ENTRY_COST = 0.15, 0.01, 0.25, 0.2
# And for each cluster, whatever its columns: in all, and for each row that it may draw.
_CLUSTER_COST, _CLUSTER_ROW_COST = 3e5, 100
# Rows for each column, in the sample behind a matrix.
_AXES_ROWS, _BLOCK_ROWS = 8, 8
# A Kronecker product cannot show that the classes' means differ. This share of its diagonal makes up for it.
_DIAGONAL_SHARE = 0.1
_MOST_BLOCK_ENTRIES = 1 << 26
# For more classes, blocks make each product several times dearer. They pay only once a step takes this many.
_FEW_BLOCKS, _MANY_PRODUCTS = 16, 100
_FLOAT32_JITTER = 1e-6
_TILE_ROWS = 192
# A part that is only out of date waits this many times as long.
_STALE_PATIENCE = 4
# The classes' axes seldom save a product in a short step, and make each solve dearer.
_CLASS_PATIENCE = 8

# Eigenvalues, their vectors as columns, and the same as rows.
Axes = tuple[Floats, Array, Array]


class ClassPreconditioner:
    """The cheaper kinds work about each class's mean row, which separates its bias from its weights."""

    def __init__(self, hessian: PairHessian, seed: int) -> None:
        self._hessian, self._layout, self._random = hessian, hessian.layout, np.random.default_rng(seed)
        # The nanoseconds spent since each part was last built.
        self._spent = {"classes": 0.0, "axes": 0.0, "blocks": 0.0}
        self._classes: Axes | None = None
        self._axes: Axes | None = None
        self._blocks: tuple[Array, list[Array]] | None = None

    def refresh(self, strength: float, expected_products: float) -> None:
        """For the Hessian as it is now."""
        (K, d, _), hessian, pairs = self._layout, self._hessian, self._hessian.count_pairs()
        self._step_cost = product_cost = _PAIR_COST * d * (pairs + 4 * K) + 1e5
        ahead, entries = expected_products * product_cost, (2 * K - 3) * d * d
        is_worth_a_try = K <= _FEW_BLOCKS or expected_products >= _MANY_PRODUCTS
        if self._blocks or (is_worth_a_try and entries <= _MOST_BLOCK_ENTRIES):
            cost = entries * _FLOP_COST * (min(_BLOCK_ROWS * d, pairs / K) + d)
            cost += (2 * K - 3) * (_CLUSTER_COST + _CLUSTER_ROW_COST * hessian.source.n_rows)
            if self._is_due("blocks", cost, ahead):
                self.moments = hessian.moments()
                clusters = _clusters(self.moments.laplacian)
                self._blocks = clusters, self._cluster_factors(clusters, strength)
        if self._blocks:
            self._step_cost += _BLOCK_ENTRY_COST * entries
            return
        self.moments = hessian.moments()
        self._weight = self.moments.laplacian.diagonal()
        rotations = 4 * K * d * d * _FLOP_COST
        cost = _EIGEN_COST * (d + 50) ** 3 * (_STALE_PATIENCE if self._axes else 1)
        if rotations <= 2 * product_cost and self._is_due("axes", cost, ahead):
            self._axes = self._principal_axes(strength)
        weight, variances = self._weight, self._axes[0] if self._axes else self.moments.variances
        if self._is_due("classes", _CLASS_PATIENCE * _EIGEN_COST * (K + 50) ** 3, ahead):
            self._classes = weight, *_ = _class_axes(self.moments)
        elif self._classes:
            weight = self._classes[0] * (weight.sum() / self._classes[0].sum())
        self._inverse = padded(1 / (np.outer(weight, variances) + strength), np.float32)
        self._bias_inverse = (hessian.has_bias / weight).astype(np.float32)

    def solve(self, vector: Array) -> Array:
        for part in self._spent:
            self._spent[part] += self._step_cost
        G, g = self._layout.split(vector)
        if self._blocks:
            W, b = _solve_blocks(*self._blocks, np.column_stack([G, g]))
        else:
            W, b = padded(G - self.moments.means * g[:, None], np.float32), g
            if self._axes:
                W = product(W, self._axes[1])
            if self._classes:
                _, U, transposed = self._classes
                W, b = product(U, product(transposed, W) * self._inverse), U @ (b @ U * self._bias_inverse)
            else:
                W, b = W * self._inverse, b * self._bias_inverse
            if self._axes:
                W = product(W, self._axes[2])
            W = W[:, : G.shape[1]]
            b -= np.einsum("kj,kj->k", W, self.moments.means)
        # Moving all classes alike changes no probability.
        return self._layout.join(W - W.mean(axis=0), (b - b.mean()) * self._hessian.has_bias)

    def _is_due(self, part: str, cost: float, ahead: float) -> bool:
        is_due = self._spent[part] + ahead >= cost
        self._spent[part] *= not is_due
        return is_due

    def _principal_axes(self, strength: float) -> Axes:
        """Of the rows about their classes' means, by curvature."""
        hessian, (_, _, variances, curvature) = self._hessian, self.moments
        rows, chance = draw_rows(curvature, _AXES_ROWS * len(variances), self._random)
        (classes, shares, counts), share = hessian.pairs, curvature[rows] / chance / curvature.sum()
        q = shares[rows] * (np.arange(shares.shape[1]) < counts[rows, None])
        # Each row is centred on one of its classes, drawn by curvature.
        cumulative = np.cumsum(q * (q.sum(axis=1, keepdims=True, dtype=float) - q), axis=1)
        own = classes[
            rows, (cumulative >= self._random.random((len(rows), 1)) * cumulative[:, -1:]).argmax(axis=1)
        ]

        def scatter(half: slice) -> Array:
            return self._scatter(rows[half], share[half], own[half])

        matrix = np.add(*parallel_map(scatter, [slice(0, None, 2), slice(1, None, 2)]))[:-1, :-1]
        # The sample may miss a rare column, whose variance is known.
        np.fill_diagonal(matrix, np.maximum(matrix.diagonal(), variances))
        is_stiff = variances.sum() * self._weight.max() > 1e5 * strength
        values, axes, transposed = _eigen(matrix.astype(np.float64) if is_stiff else matrix)
        return values, padded(axes, np.float32), padded(transposed, np.float32)

    def _cluster_factors(self, clusters: Array, strength: float) -> list[Array]:
        """For each cluster, the Cholesky factor of the Hessian along which its classes move together."""
        hessian, (K, d, _) = self._hessian, self._layout
        (classes, shares, counts), seed = hessian.pairs, int(self._random.integers(1 << 62))
        q = shares * (np.arange(shares.shape[1]) < counts[:, None])
        weight = 1.0 if hessian.source.weight is None else hessian.source.weight / hessian.mean_weight
        share, distances = weight / np.maximum(q.sum(axis=1, dtype=float), 1e-30), hessian.distances

        def factor(number: int) -> Array:
            inside = clusters[number][classes]
            curvature = share * np.einsum("is,is->i", q, inside) * np.einsum("is,is->i", q, 1 - inside)
            rows, chance = draw_rows(
                curvature * distances, _BLOCK_ROWS * d, np.random.default_rng([seed, number])
            )
            lower = self._scatter(rows, curvature[rows] / chance)
            size = float(clusters[number].sum())
            return _cholesky(lower, strength * size * (1 - size / K))

        return parallel_map(factor, range(len(clusters)))

    def _scatter(self, rows: Integers, weight: Floats, classes: Integers | None = None) -> Array:
        """In its lower triangle, with the bias last: about 0, or about the means of the rows' ``classes``."""
        d = self._layout.n_columns
        lower = aligned_zeros((d + 1, padded_width(d + 1)), np.float32)
        for start in range(0, len(rows), _TILE_ROWS):
            X = self._hessian.standard_rows(rows[tile := slice(start, start + _TILE_ROWS)])
            if classes is not None:
                X[:, :d] -= self.moments.means[classes[tile]]
            X *= np.sqrt(weight[tile, None], dtype=np.float32)
            add_gram(lower, X)
        return lower[:, : d + 1]


@interruptible_if_large
def _eigen(matrix: Array) -> Axes:
    values, vectors = eigh(matrix, driver="evd", overwrite_a=True, check_finite=False)
    return (
        np.maximum(values, 0, dtype=np.float64),
        vectors.astype(np.float32, "C"),
        vectors.T.astype(np.float32, "C"),
    )


def _class_axes(moments: ClassMoments) -> Axes:
    """Alike classes move together more freely than each alone, which the Laplacian's eigenvectors show."""
    laplacian = moments.laplacian
    return _eigen((1 - _DIAGONAL_SHARE) * laplacian + _DIAGONAL_SHARE * np.diag(laplacian.diagonal()))


def _clusters(laplacian: Floats) -> Array:
    """As rows of 0 and 1: each class, and each node of a tree that first joins the classes most confused."""
    members = list(np.eye(len(laplacian), dtype=np.float32))
    roots = members.copy()
    while len(roots) > 3:  # A greater node is the complement of one of these.
        coupling = -np.array(roots) @ laplacian @ np.array(roots).T
        pair = np.unravel_index(coupling.argmax(), coupling.shape)
        members.append(roots[pair[0]] + roots[pair[1]])
        roots = [root for number, root in enumerate(roots) if number not in pair] + members[-1:]
    return np.array(members)


@interruptible_if_large
def _cholesky(lower: Array, strength: float) -> Array:
    """Of a lower triangle with ``strength`` added for all columns but the last, which is the bias."""
    diagonal, failed = lower.diagonal() + np.float32(strength), np.zeros(1, np.intc)
    diagonal[-1] = max(lower[-1, -1], 1e-6 * strength)
    for jitter in _FLOAT32_JITTER * 10.0 ** np.arange(12):
        np.fill_diagonal(factor := lower.copy("F"), diagonal * (1 + jitter))
        call("spotrf", b"L", len(factor), factor, len(factor), failed)
        if not failed[0]:
            break
    return factor


def _solve_blocks(clusters: Array, factors: list[Array], gradient: Array) -> tuple[Array, Array]:
    """The sum of each cluster's own Newton step: an additive Schwarz method."""
    steps, width = clusters @ gradient, gradient.shape[1]

    def solve(number: int) -> None:
        for transposed in b"N", b"T":
            call("strsv", b"L", transposed, b"N", width, factors[number], width, steps[number], 1)

    parallel_map(solve, range(len(factors)))
    total = clusters.T @ steps
    return total[:, :-1], total[:, -1]
