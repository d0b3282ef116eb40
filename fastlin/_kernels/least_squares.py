"""The loops of ridge regression: a pass that forms no matrix, tiles for one that does, and leave-one-out."""

import numpy as np

from fastlin._kernels.jit import kernel
from fastlin._kernels.products import TILE_ROWS, tile_accumulate, tile_rows, tile_scores
from fastlin._kernels.rows import Rows
from fastlin._types import Array, Floats, Integers


@kernel
def residual_products(
    X: Rows, group: Integers, weight: Floats, targets: Floats, W: Floats, b: Floats, G: Floats, sums: Floats
) -> None:
    """With r_i = targets[group_i] - (W x_i + b), add weight_i r_i x_i' to G.

    ``sums[0]`` gains weight_i r_i, and ``sums[1]`` gains weight_i r_i^2.
    """
    n, K = X.shape[0], W.shape[0]
    R, tile, by_class = np.empty((K, TILE_ROWS)), tile_rows(X, K), np.empty(K)
    for start in range(0, n, tile):
        count = min(tile, n - start)
        tile_scores(X, start, count, W, b, R, by_class)
        for k in range(K):
            total = squares = 0.0
            for i in range(count):
                residual = targets[group[start + i], k] - R[k, i]
                R[k, i] = weight[start + i] * residual
                total += R[k, i]
                squares += R[k, i] * residual
            sums[0, k] += total
            sums[1, k] += squares
        tile_accumulate(X, start, count, R, G, by_class)


@kernel
def centre_tile(X: Array, weight: Floats, centre: Floats, first: int, out: Array) -> None:
    """Fill ``out`` with sqrt(weight_i) (x_i - centre), for as many columns as fit, from ``first`` on."""
    last = first + out.shape[1]
    middle = centre[first:last]
    for i in range(len(X)):
        x, row, root = X[i, first:last], out[i], np.sqrt(weight[i])
        for j in range(len(row)):
            row[j] = root * (x[j] - middle[j])


@kernel
def scaled_distances(X: Array, centre: Floats, factors: Floats, out: Floats) -> None:
    """out[i] = sum_j factors[j] (x_ij - centre[j])^2."""
    for i in range(len(X)):
        x, total = X[i], 0.0
        for j in range(len(x)):
            total += factors[j] * (x[j] - centre[j]) * (x[j] - centre[j])
        out[i] = total


@kernel
def inverse_diagonals(basis: Floats, pivots: Floats, multipliers: Floats, first: int, out: Floats) -> None:
    """Add to out[a] the diagonal of B' (L D L')^-1 B, for as many columns of B as fit, from ``first`` on.

    D has the diagonal ``pivots[a]``, and L is a unit bidiagonal with ``multipliers[a, j]`` at (j, j - 1).
    """
    solved = np.zeros(out.shape)
    for j in range(len(basis)):
        row = basis[j, first : first + out.shape[1]]
        for a in range(len(out)):
            z, total, multiplier, inverse = solved[a], out[a], multipliers[a, j], 1 / pivots[a, j]
            for i in range(len(row)):
                z[i] = row[i] - multiplier * z[i]
                total[i] += z[i] * z[i] * inverse
