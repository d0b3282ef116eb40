"""The smooth losses, fused with the products so that one read of X gives the loss and its gradient."""

import numpy as np

from fastlin._kernels.elementary import exp_nonpositive, log1p_nonnegative
from fastlin._kernels.jit import inline, kernel
from fastlin._kernels.links import subtract_greatest
from fastlin._kernels.products import TILE_ROWS, tile_accumulate, tile_rows, tile_scores
from fastlin._kernels.rows import Rows
from fastlin._types import Array, Floats

# With more than one score to a row, LOGISTIC is the softmax loss.
LOGISTIC, SQUARED_HINGE, HINGE, SQUARED = range(4)

# Each of these turns the scores into the slopes of the weighted loss, and returns that loss.


@inline
def _logistic_slopes(z: Floats, y: Array, weight: Floats) -> float:
    total = 0.0
    for i in range(len(y)):
        # Working from the side that the score favours keeps the digits of a tiny loss.
        positive = z[i] > 0
        size = abs(z[i])
        against = 1.0 - y[i] if positive else 0.0 + y[i]
        e = exp_nonpositive(-size)
        total += weight[i] * (log1p_nonnegative(e) + against * size)
        slope = weight[i] * (against - e / (1.0 + e))
        z[i] = slope if positive else -slope
    return total


@inline
def _hinge_slopes(
    z: Floats, y: Array, weight: Floats, width: float, flattest: float, steepest: float
) -> float:
    """A parabola u^2 / (2 width) in the shortfall u, which turns straight at the two given slopes."""
    total = 0.0
    for i in range(len(y)):
        sign = 2.0 * y[i] - 1.0
        shortfall = 1.0 - sign * z[i]
        slope = shortfall / width
        slope = flattest if slope < flattest else steepest if slope > steepest else slope
        total += weight[i] * slope * (shortfall - 0.5 * width * slope)
        z[i] = -sign * weight[i] * slope
    return total


@inline
def softmax_slopes(Z: Floats, y: Array, weight: Floats, scratch: Floats) -> float:
    count, others, own = len(y), scratch[0], scratch[1]
    subtract_greatest(Z, count, others)
    for i in range(count):
        others[i], own[i] = 0.0, Z[int(y[i]), i]
    for k in range(Z.shape[0]):
        for i in range(count):
            Z[k, i] = exp_nonpositive(Z[k, i])
            others[i] += 0.0 if y[i] == k else Z[k, i]
    total = 0.0
    for i in range(count):
        everyone = others[i] + exp_nonpositive(own[i])
        total += weight[i] * (log1p_nonnegative(others[i] if own[i] == 0 else everyone - 1.0) - own[i])
        own[i] = weight[i] / everyone
    for k in range(Z.shape[0]):
        for i in range(count):
            Z[k, i] = own[i] * (-others[i] if y[i] == k else Z[k, i])
    return total


@inline
def binary_slopes(
    Z: Floats, y: Array, weight: Floats, start: int, count: int, loss: int, width: float
) -> float:
    labels, weights = y[start : start + count], weight[start:]
    if loss == LOGISTIC:
        return _logistic_slopes(Z[0], labels, weights)
    flattest, steepest = -np.inf if loss == SQUARED else 0.0, 1.0 if loss == HINGE else np.inf
    return _hinge_slopes(Z[0], labels, weights, width if loss == HINGE else 0.5, flattest, steepest)


@kernel
def loss_gradient(
    X: Rows,
    y: Array,
    weight: Floats,
    offset: Floats,
    loss: int | None,
    width: float,
    softmax_scratch: Floats | None,
    W: Floats,
    b: Floats,
    W_gradient: Floats,
    b_gradient: Floats,
) -> float:
    """Return the weighted sum of losses at the scores X W' + b + offset, and add up its gradient.

    One score takes a ``loss``, where the hinge's corner is rounded over ``width``. Several take a scratch
    array of shape (2, TILE_ROWS) instead. Numba does not compile the branch of an argument that is None.
    """
    n, K = X.shape[0], W.shape[0]
    Z = np.empty((K, TILE_ROWS))
    total, tile, by_class = 0.0, tile_rows(X, K), np.empty(K)
    for start in range(0, n, tile):
        count = min(tile, n - start)
        tile_scores(X, start, count, W, b, Z, by_class)
        if len(offset):
            for i in range(count):
                for k in range(K):
                    Z[k, i] += offset[start + i, k]
        if loss is not None:
            total += binary_slopes(Z, y, weight, start, count, loss, width)
        if softmax_scratch is not None:
            total += softmax_slopes(Z, y[start : start + count], weight[start:], softmax_scratch)
        tile_accumulate(X, start, count, Z, W_gradient, by_class)
        for k in range(K):
            subtotal = 0.0
            for i in range(count):
                subtotal += Z[k, i]
            b_gradient[k] += subtotal
    return total
