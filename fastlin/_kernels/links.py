"""From scores to what a classifier returns: a class, probabilities, or their logarithms."""

import numpy as np

from fastlin._kernels.elementary import exp_nonpositive, log1p_nonnegative
from fastlin._kernels.jit import inline, kernel
from fastlin._kernels.products import TILE_ROWS, scores
from fastlin._kernels.rows import Rows
from fastlin._types import Floats

# The links. BEST writes the index of the first greatest score, in a single column.
SCORES, BEST, PROBABILITIES, LOG_PROBABILITIES = range(4)


@inline
def subtract_greatest(Z: Floats, count: int, greatest: Floats) -> None:
    """Shift each row's scores so that the greatest is 0."""
    for i in range(count):
        greatest[i] = Z[0, i]
    for k in range(1, Z.shape[0]):
        for i in range(count):
            greatest[i] = Z[k, i] if Z[k, i] > greatest[i] else greatest[i]
    for k in range(Z.shape[0]):
        for i in range(count):
            # The test keeps an infinite score from becoming inf - inf.
            Z[k, i] = 0.0 if Z[k, i] == greatest[i] else Z[k, i] - greatest[i]


@kernel
def write_tile(Z: Floats, count: int, link: int, out: Floats, start: int, scratch: Floats) -> None:
    """Write the link of the scores ``Z[:, :count]``, which it overwrites, to ``out[start:]``."""
    K = Z.shape[0]
    if link == BEST:
        # Class by class rather than row by row, so that it vectorises instead of branching.
        greatest, best = scratch[:TILE_ROWS], scratch[TILE_ROWS:]
        for i in range(count):
            greatest[i], best[i] = Z[0, i], 0.0
        for k in range(1, K):
            for i in range(count):
                is_better = Z[k, i] > greatest[i]
                best[i] += is_better * (k - best[i])
                greatest[i] = Z[k, i] if is_better else greatest[i]
        for i in range(count):
            out[start + i, 0] = best[i]
        return
    if link != SCORES:
        subtract_greatest(Z, count, scratch)
        # The sum of exponentials less 1, kept apart so that a log-probability near 0 keeps its digits.
        rest, ones = scratch[:TILE_ROWS], scratch[TILE_ROWS:]
        for i in range(count):
            rest[i], ones[i] = 0.0, -1.0
        for k in range(K):
            for i in range(count):
                z = Z[k, i]
                e = exp_nonpositive(z)
                rest[i] += 0.0 if z == 0 else e
                ones[i] += 1.0 if z == 0 else 0.0
                Z[k, i] = e if link == PROBABILITIES else z
        for i in range(count):
            rest[i] += ones[i]
        if link == PROBABILITIES:
            for k in range(K):
                for i in range(count):
                    Z[k, i] /= 1.0 + rest[i]
        else:
            for i in range(count):
                rest[i] = log1p_nonnegative(rest[i])
            for k in range(K):
                for i in range(count):
                    Z[k, i] -= rest[i]
    for i in range(count):
        for k in range(K):
            out[start + i, k] = Z[k, i]


@kernel
def apply_link(joint: Floats, link: int, out: Floats) -> None:
    """The link of scores with shape (rows, classes); ``out`` may be ``joint`` itself."""
    n, K = joint.shape
    Z, scratch = np.empty((K, TILE_ROWS)), np.empty(2 * TILE_ROWS)
    for start in range(0, n, TILE_ROWS):
        count = min(TILE_ROWS, n - start)
        for i in range(count):
            for k in range(K):
                Z[k, i] = joint[start + i, k]
        write_tile(Z, count, link, out, start, scratch)


@kernel
def predict_linear(X: Rows, W: Floats, b: Floats, link: int, out: Floats) -> bool:
    """The link of the scores X W' + b. Returns whether all were finite, which shows that X is.

    A single score is the second class's lead over the first, which wins a tie.
    """
    n, K = X.shape[0], W.shape[0]
    implicit = 1 if K == 1 and link != SCORES else 0
    Z, scratch = np.empty((K + implicit, TILE_ROWS)), np.empty(2 * TILE_ROWS)
    nan_check = 0.0
    for start in range(0, n, TILE_ROWS):
        count = min(TILE_ROWS, n - start)
        scores(X, start, count, W, b, Z)
        for k in range(K):
            for i in range(count):
                nan_check += 0.0 * Z[k, i]
        if implicit:
            for i in range(count):
                Z[0, i], Z[1, i] = 0.0, Z[0, i]
        write_tile(Z, count, link, out, start, scratch)
    return nan_check == 0
