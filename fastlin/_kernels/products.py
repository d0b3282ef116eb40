"""The two products of a linear model with a run of rows: scores, and sums of weighted rows.

``W`` and ``G`` have shape (classes, columns). Either memory order is right; C is the fast one for dense rows,
and Fortran for sparse rows. ``Z`` and ``R`` have shape (classes, rows), so that losses vectorise along rows.
"""

import numpy as np

from fastlin._kernels.jit import by_storage, inline, kernel
from fastlin._kernels.rows import Rows, entries, prefetch_span, row_outer, row_scores
from fastlin._types import Floats

# The rows that go from scores through the loss to the gradient while they are still in the cache.
TILE_ROWS = 64


def _sparse_tile_rows(X: Rows, n_scores: int) -> int:
    return TILE_ROWS


@by_storage(sparse=_sparse_tile_rows)
def tile_rows(X: Rows, n_scores: int) -> int:
    """One score is bound by memory, which short tiles keep busy more evenly."""
    return TILE_ROWS if n_scores > 1 else 8 * min(max(64 // X.shape[1], 1), TILE_ROWS // 8)


@inline
def _four_rows(i: int, count: int) -> tuple[int, int, int, int]:
    """Rows i to i + 3; the last row stands in for those past the end."""
    return i, min(i + 1, count - 1), min(i + 2, count - 1), min(i + 3, count - 1)


def _sparse_scores(X: Rows, start: int, count: int, W: Floats, b: Floats, Z: Floats, z: Floats) -> None:
    K = W.shape[0]
    if K == 1:
        for i in range(count):
            total = b[0]
            for p in entries(X, start + i):
                total += X.data[p] * W[0, X.indices[p]]
            Z[0, i] = total
        return
    for i in range(count):
        for k in range(K):
            z[k] = b[k]
        row_scores(X, start + i, W, z)
        for k in range(K):
            Z[k, i] = z[k]


@by_storage(sparse=_sparse_scores)
def tile_scores(X: Rows, start: int, count: int, W: Floats, b: Floats, Z: Floats, z: Floats) -> None:
    # Four rows by two classes: each load then feeds several multiplications.
    K, d = W.shape
    for i in range(0, count, 4):
        i0, i1, i2, i3 = _four_rows(i, count)
        x0, x1, x2, x3 = X[start + i0], X[start + i1], X[start + i2], X[start + i3]
        for k in range(0, K - 1, 2):
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = 0.0
            for j in range(d):
                u, v = W[k, j], W[k + 1, j]
                s0, s1, s2, s3 = s0 + x0[j] * u, s1 + x1[j] * u, s2 + x2[j] * u, s3 + x3[j] * u
                t0, t1, t2, t3 = t0 + x0[j] * v, t1 + x1[j] * v, t2 + x2[j] * v, t3 + x3[j] * v
            Z[k, i0], Z[k, i1], Z[k, i2], Z[k, i3] = s0, s1, s2, s3
            Z[k + 1, i0], Z[k + 1, i1], Z[k + 1, i2], Z[k + 1, i3] = t0, t1, t2, t3
        if K % 2:
            k = K - 1
            s0 = s1 = s2 = s3 = 0.0
            for j in range(d):
                u = W[k, j]
                s0, s1, s2, s3 = s0 + x0[j] * u, s1 + x1[j] * u, s2 + x2[j] * u, s3 + x3[j] * u
            Z[k, i0], Z[k, i1], Z[k, i2], Z[k, i3] = s0, s1, s2, s3
    for k in range(K):
        for i in range(count):
            Z[k, i] += b[k]


@kernel
def scores(X: Rows, start: int, count: int, W: Floats, b: Floats, Z: Floats) -> None:
    """Z[k, i] = W[k] . x_(start + i) + b[k], for i < count."""
    tile_scores(X, start, count, W, b, Z, np.empty(len(b)))


def _sparse_accumulate(X: Rows, start: int, count: int, R: Floats, G: Floats, r: Floats) -> None:
    K = G.shape[0]
    if K == 1:
        for i in range(count):
            factor = R[0, i]
            for p in entries(X, start + i):
                G[0, X.indices[p]] += factor * X.data[p]
        return
    for i in range(count):
        for k in range(K):
            r[k] = R[k, i]
        row_outer(X, start + i, r, G)


@inline
def _four_factors(R: Floats, k: int, i: int, count: int) -> tuple[float, float, float, float]:
    return (
        R[k, i],
        R[k, i + 1] if i + 1 < count else 0.0,
        R[k, i + 2] if i + 2 < count else 0.0,
        R[k, i + 3] if i + 3 < count else 0.0,
    )


@by_storage(sparse=_sparse_accumulate)
def tile_accumulate(X: Rows, start: int, count: int, R: Floats, G: Floats, r: Floats) -> None:
    K, d = G.shape
    for i in range(0, count, 4):
        i0, i1, i2, i3 = _four_rows(i, count)
        x0, x1, x2, x3 = X[start + i0], X[start + i1], X[start + i2], X[start + i3]
        # These rows are in the cache already, so the memory bus is free to fetch a later tile.
        prefetch_span(X, (start + 2 * count + i) * d, (start + 2 * count + i + 4) * d)
        for k in range(0, K - 1, 2):
            r0, r1, r2, r3 = _four_factors(R, k, i, count)
            q0, q1, q2, q3 = _four_factors(R, k + 1, i, count)
            for j in range(d):
                a0, a1, a2, a3 = x0[j], x1[j], x2[j], x3[j]
                G[k, j] += r0 * a0 + r1 * a1 + r2 * a2 + r3 * a3
                G[k + 1, j] += q0 * a0 + q1 * a1 + q2 * a2 + q3 * a3
        if K % 2:
            r0, r1, r2, r3 = _four_factors(R, K - 1, i, count)
            for j in range(d):
                G[K - 1, j] += r0 * x0[j] + r1 * x1[j] + r2 * x2[j] + r3 * x3[j]


@kernel
def accumulate(X: Rows, start: int, count: int, R: Floats, G: Floats) -> None:
    """G[k] += sum of R[k, i] * x_(start + i), for i < count."""
    tile_accumulate(X, start, count, R, G, np.empty(len(G)))


def _sparse_powers(X: Rows, i: int, h: Floats, origin: Floats, out: Floats) -> None:
    for k in range(len(h)):
        factor = h[k]
        for p in entries(X, i):
            x, j = np.float64(X.data[p]), X.indices[p]
            out[0, k, j] += factor * x
            out[1, k, j] += factor * x * x


@by_storage(sparse=_sparse_powers)
def _add_powers(X: Rows, i: int, h: Floats, origin: Floats, out: Floats) -> None:
    for k in range(len(h)):
        factor = h[k]
        for j in range(X.shape[1]):
            x = X[i, j] - origin[j]
            out[0, k, j] += factor * x
            out[1, k, j] += factor * x * x


@kernel
def accumulate_powers(X: Rows, H: Floats, origin: Floats, out: Floats) -> None:
    """out[:, k, j] += sum of H[i, k] * (x, x^2), where x = x_ij - origin[j]. Sparse rows have origin 0."""
    for i in range(X.shape[0]):
        _add_powers(X, i, H[i], origin, out)
