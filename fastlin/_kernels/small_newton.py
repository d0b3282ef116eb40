"""Newton's method for a problem so small that calls from Python would outweigh its work."""

import numpy as np

from fastlin._kernels.jit import inline, kernel
from fastlin._kernels.losses import LOGISTIC, binary_curvatures, binary_slopes, softmax_slopes
from fastlin._kernels.rows import row_axpy, row_dot
from fastlin._types import Array, Floats

# A pivot that has lost more of its size than this belongs to a repeated column.
_LEAST_PIVOT = 1e-10
# The error that the last step leaves in a score is about its move, times the move since the last Hessian.
_LAST_ERROR = 1e-8
# A Hessian serves again until the scores have moved this far.
_STALE_MOVE = 0.1


@inline
def _transpose(X: Array, is_centred: bool, mean: Floats, A: Floats) -> None:
    """A gets the columns as rows, less their ``mean``, and then a row of ones."""
    n, d = X.shape
    for j in range(d):
        total = 0.0
        for i in range(n):
            A[j, i] = X[i, j]
            total += A[j, i]
        mean[j] = total / n if is_centred else 0.0
        for i in range(n):
            A[j, i] -= mean[j]
    for i in range(n):
        A[d, i] = 1.0


@inline
def _factorise(H: Floats, least_pivot: float) -> bool:
    """Cholesky's method in the lower triangle, with inverse pivots; False if H is nearly singular."""
    for j in range(len(H)):
        for k in range(j + 1):
            rest = H[j, k]
            for m in range(k):
                rest -= H[j, m] * H[k, m]
            if k < j:
                H[j, k] = rest * H[k, k]
            elif rest > least_pivot * H[j, j]:
                H[j, j] = 1 / np.sqrt(rest)
            else:
                return False
    return True


@inline
def _solve(H: Floats, x: Floats) -> None:
    for j in range(len(x)):
        rest = x[j]
        for k in range(j):
            rest -= H[j, k] * x[k]
        x[j] = rest * H[j, j]
    for back in range(len(x)):
        j = len(x) - 1 - back
        x[j] *= H[j, j]
        for k in range(j):
            x[k] -= H[j, k] * x[j]


@inline
def _dots(A: Floats, count: int, v: Floats, out: Floats) -> None:
    """out[k] = A[k] . v for k < count; four at a time, which shares each load of v."""
    for k0 in range(0, count, 4):
        k1, k2, k3 = min(k0 + 1, count - 1), min(k0 + 2, count - 1), min(k0 + 3, count - 1)
        a0, a1, a2, a3 = A[k0], A[k1], A[k2], A[k3]
        s0 = s1 = s2 = s3 = 0.0
        for i in range(len(v)):
            s0, s1, s2, s3 = s0 + a0[i] * v[i], s1 + a1[i] * v[i], s2 + a2[i] * v[i], s3 + a3[i] * v[i]
        out[k0], out[k1], out[k2], out[k3] = s0, s1, s2, s3


@inline
def _products(A: Floats, curvature: Floats, scaled: Floats, out: Floats) -> None:
    """The lower triangle of A diag(curvature) A'."""
    for j in range(len(A)):
        for i in range(len(curvature)):
            scaled[i] = curvature[i] * A[j, i]
        _dots(A, j + 1, scaled, out[j])


@inline
def _softmax_hessian(
    A: Floats, R: Floats, y: Array, weight: Floats, work: Floats, M: Floats, H: Floats
) -> None:
    """From the slopes R, with a term p_k p_l for each pair of classes."""
    K, width = len(R), len(A)
    curvature, scaled = work[0], work[1]
    for a in range(len(H)):
        for c in range(len(H)):
            H[a, c] = 0.0
    for k in range(K):
        for other in range(k):
            for i in range(len(y)):
                both = (R[k, i] + weight[i] * (y[i] == k)) * (R[other, i] + weight[i] * (y[i] == other))
                curvature[i] = both / weight[i] if weight[i] > 0 else 0.0
            _products(A, curvature, scaled, M)
            for a in range(width):
                for c in range(width):
                    product = M[max(a, c), min(a, c)]
                    H[k * width + a, k * width + c] += product
                    H[other * width + a, other * width + c] += product
                    H[k * width + a, other * width + c] = -product
    # Moving all classes alike has no curvature and no gradient; give it a typical curvature.
    for a in range(width):
        typical = 0.0
        for k in range(K):
            typical += H[k * width + a, k * width + a] / (K * K)
        for k in range(K):
            for other in range(k + 1):
                H[k * width + a, other * width + a] += typical


@kernel
def small_newton(
    X: Array,
    y: Array,
    weight: Floats,
    loss: int | None,
    softmax_scratch: Floats | None,
    l2: Floats,
    tolerance: float,
    theta: Floats,
    values: Floats,
) -> int:
    """Take full steps from ``theta`` (weights, then biases), and record each objective in ``values``.

    ``l2`` has the penalty on each column and then on the bias. One score takes a ``loss``, and several a
    scratch array of shape (2, rows). Returns how many steps reached a relative decrement under
    ``tolerance``, or 0 at the first sign of trouble, which is then for the general solver.
    """
    n, d = X.shape
    width, size = d + 1, len(theta)
    K = size // width
    A, H, rows = np.empty((width, n)), np.empty((size, size)), np.empty((2 * K + 2, n))
    Z, R, work = rows[:K], rows[K : 2 * K], rows[2 * K :]
    vectors = np.empty((4, size))
    mean, point, gradient, step = vectors[0], vectors[1], vectors[2], vectors[3]
    _transpose(X, l2[d] == 0, mean, A)
    for k in range(K):
        point[k * width + d] = theta[K * d + k]
        for j in range(d):
            point[k * width + j] = theta[k * d + j]
            point[k * width + d] += mean[j] * theta[k * d + j]
        for i in range(n):
            Z[k, i] = 0.0
        for j in range(width):
            row_axpy(A, j, point[k * width + j], Z[k])

    moved = np.inf
    for iteration in range(len(values)):
        for k in range(K):
            for i in range(n):
                R[k, i] = Z[k, i]
        value, is_stale = 0.0, moved > _STALE_MOVE
        if loss is not None:
            value = binary_slopes(R, y, weight, 0, n, loss, 0.0)
            is_stale |= loss != LOGISTIC  # A hinge's curvature jumps.
            if is_stale:
                binary_curvatures(Z[0], y, loss, 0.0, work[0])
                for i in range(n):
                    work[0, i] *= weight[i]
                _products(A, work[0], work[1], H)
        if softmax_scratch is not None:
            value = softmax_slopes(R, y, weight, softmax_scratch)
            if is_stale:
                _softmax_hessian(A, R, y, weight, work, np.empty((width, width)), H)
        for k in range(K):
            for j in range(width):
                a, penalty = k * width + j, l2[j]
                value += 0.5 * penalty * point[a] * point[a]
                step[a] = gradient[a] = row_dot(A, j, R[k]) + penalty * point[a]
                H[a, a] += penalty * is_stale
        values[iteration] = value
        if iteration > 0 and not value <= values[iteration - 1] * (1 + 1e-14):
            return 0
        if is_stale and not _factorise(H, _LEAST_PIVOT):
            return 0
        _solve(H, step)
        decrement, move, moves = 0.0, 0.0, work[0]
        for k in range(K):
            for i in range(n):
                moves[i] = 0.0
            for j in range(width):
                a = k * width + j
                point[a] -= step[a]
                decrement += gradient[a] * step[a]
                row_axpy(A, j, step[a], moves)
            for i in range(n):
                Z[k, i] -= moves[i]
                move = abs(moves[i]) if abs(moves[i]) > move else move
        moved = move if is_stale else moved + move
        if decrement <= tolerance * value and move * moved <= _LAST_ERROR:
            for k in range(K):
                theta[K * d + k] = point[k * width + d]
                for j in range(d):
                    theta[k * d + j] = point[k * width + j]
                    theta[K * d + k] -= mean[j] * point[k * width + j]
            return iteration + 1
    return 0
