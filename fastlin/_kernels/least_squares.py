"""The pass of a least-squares fit that forms no d x d matrix."""

import numpy as np

from fastlin._kernels.jit import kernel
from fastlin._kernels.products import TILE_ROWS, accumulate, scores
from fastlin._kernels.rows import Rows
from fastlin._types import Floats, Integers


@kernel
def residual_products(
    X: Rows, group: Integers, weight: Floats, targets: Floats, W: Floats, b: Floats, G: Floats, sums: Floats
) -> None:
    """With r_i = targets[group_i] - (W x_i + b), add weight_i r_i x_i' to G.

    ``sums[0]`` gains weight_i r_i, and ``sums[1]`` gains weight_i r_i^2.
    """
    n, K = X.shape[0], W.shape[0]
    R = np.empty((K, TILE_ROWS))
    for start in range(0, n, TILE_ROWS):
        count = min(TILE_ROWS, n - start)
        scores(X, start, count, W, b, R)
        for k in range(K):
            total = squares = 0.0
            for i in range(count):
                residual = targets[group[start + i], k] - R[k, i]
                R[k, i] = weight[start + i] * residual
                total += R[k, i]
                squares += R[k, i] * residual
            sums[0, k] += total
            sums[1, k] += squares
        accumulate(X, start, count, R, G)
