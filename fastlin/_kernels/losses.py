"""Every loss, as kernels compute it. One read of X gives a smooth loss and its gradient."""

import math

import numpy as np

from fastlin._kernels.elementary import exp_nonpositive, log1p_nonnegative
from fastlin._kernels.jit import inline, kernel
from fastlin._kernels.links import subtract_greatest
from fastlin._kernels.products import TILE_ROWS, tile_accumulate, tile_rows, tile_scores
from fastlin._kernels.rows import Rows
from fastlin._types import Array, Floats

# With more than one score to a row, LOGISTIC is the softmax loss.
LOGISTIC, SQUARED_HINGE, HINGE, SQUARED = range(4)
# Only SGD takes these.
PERCEPTRON, MODIFIED_HUBER, HALF_SQUARED, HUBER, EPSILON_INSENSITIVE, SQUARED_EPSILON_INSENSITIVE = range(
    4, 10
)

# Keeps one step of SGD finite.
_STEEPEST = 1e12


@inline
def margin_loss(loss: int, margin: float, epsilon: float) -> tuple[float, float]:
    """For SGD: the loss at ``margin = sign * score``, and minus its derivative."""
    short = 1.0 - margin
    if loss == PERCEPTRON:
        # A tie counts as a mistake, or training could never leave w = 0.
        return (-margin, 1.0) if margin <= 0 else (0.0, 0.0)
    if loss == HINGE:
        return (short, 1.0) if margin <= 1 else (0.0, 0.0)
    if loss == LOGISTIC:
        e = math.exp(-abs(margin))
        return math.log1p(e) + max(-margin, 0.0), (e if margin > 0 else 1.0) / (1.0 + e)
    if loss == MODIFIED_HUBER and margin < -1:
        return -4.0 * margin, 4.0
    if loss == HUBER and abs(short) > epsilon:
        return epsilon * (abs(short) - 0.5 * epsilon), math.copysign(epsilon, short)
    if loss == HALF_SQUARED or loss == HUBER:  # noqa: SIM109 (Numba's "in" is a loop)
        return 0.5 * short * short, min(max(short, -_STEEPEST), _STEEPEST)
    if loss == SQUARED_HINGE or loss == MODIFIED_HUBER:  # noqa: SIM109
        excess = max(short, 0.0)
    else:
        excess = max(abs(short) - epsilon, 0.0)
        if loss == EPSILON_INSENSITIVE:
            return excess, math.copysign(1.0, short) if excess > 0 else 0.0
        if loss != SQUARED_EPSILON_INSENSITIVE:
            raise ValueError("SGD has no loss with this code.")
    return excess * excess, math.copysign(min(2.0 * excess, _STEEPEST), short)


@inline
def _parabola(loss: int, width: float) -> tuple[float, float, float]:
    """A loss that is u^2 / (2 width) in the shortfall u = 1 - margin, and turns straight at two slopes."""
    if loss == SQUARED_HINGE:
        return 0.5, 0.0, np.inf
    if loss == HINGE:
        return width, 0.0, 1.0
    if loss == SQUARED:
        return 0.5, -np.inf, np.inf
    raise ValueError("The solvers have no loss with this code.")


# Each function of slopes turns the scores into the derivatives of the weighted loss, and returns that loss.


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
def _parabola_slopes(z: Floats, y: Array, weight: Floats, shape: tuple[float, float, float]) -> float:
    (width, flattest, steepest), total = shape, 0.0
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
    return _parabola_slopes(Z[0], labels, weights, _parabola(loss, width))


@inline
def _logistic_curvatures(z: Floats, out: Floats) -> None:
    for i in range(len(z)):
        e = exp_nonpositive(-abs(z[i]))
        out[i] = e / ((1 + e) * (1 + e))


@inline
def binary_curvatures(z: Floats, y: Array, loss: int, width: float, out: Floats) -> None:
    """The loss's second derivative at each score."""
    if loss == LOGISTIC:
        _logistic_curvatures(z, out)
        return
    width, flattest, steepest = _parabola(loss, width)
    for i in range(len(z)):
        slope = (1.0 - (2.0 * y[i] - 1.0) * z[i]) / width
        out[i] = 1 / width if flattest < slope < steepest else 0.0


@kernel
def curvatures(z: Floats, y: Array, loss: int, width: float, out: Floats) -> None:
    binary_curvatures(z, y, loss, width, out)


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


@kernel
def softmax_residuals(
    Z: Array, b: Floats, y: Array, weight: Floats, offset: Floats, R: Array, b_gradient: Floats
) -> float:
    """Return the loss at the scores Z + b + offset, which have a row for each row of X.

    R, with shape (classes, rows), gets its derivatives, and ``b_gradient`` gains their sums.
    """
    K, n = R.shape
    for k in range(K):
        for i in range(n):
            R[k, i] = Z[i, k] + b[k]
    if len(offset):
        for i in range(n):
            for k in range(K):
                R[k, i] += offset[i, k]
    loss = softmax_slopes(R, y, weight, np.empty((2, n)))
    for k in range(K):
        total = 0.0
        for i in range(n):
            total += R[k, i]
        b_gradient[k] += total
    return loss
