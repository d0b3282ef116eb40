"""Newton's method for a binary logistic problem so small that calls from Python would outweigh its work."""

import numpy as np

from fastlin._kernels.elementary import exp_nonpositive
from fastlin._kernels.jit import inline, kernel
from fastlin._kernels.losses import logistic_slopes
from fastlin._kernels.rows import row_axpy, row_dot
from fastlin._types import Array, Floats

# A pivot that has lost more of its size than this belongs to a repeated column.
_LEAST_PIVOT = 1e-10
# The last step may move no score by more than this, so the error that it leaves is about its square.
_LAST_MOVE = 1e-4


@inline
def _solve(H: Floats, x: Floats) -> bool:
    """x = H^-1 x by Cholesky's method, in H's lower triangle; False if H is nearly singular."""
    for j in range(len(x)):
        for k in range(j + 1):
            rest = H[j, k]
            for m in range(k):
                rest -= H[j, m] * H[k, m]
            if k < j:
                H[j, k] = rest * H[k, k]
                x[j] -= H[j, k] * x[k]
            elif rest > _LEAST_PIVOT * H[j, j]:
                H[j, j] = 1 / np.sqrt(rest)
            else:
                return False
        x[j] *= H[j, j]
    for back in range(len(x)):
        j = len(x) - 1 - back
        x[j] *= H[j, j]
        for k in range(j):
            x[k] -= H[j, k] * x[j]
    return True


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


@kernel
def newton_logistic(
    X: Array, y: Array, weight: Floats, ridge: float, tolerance: float, theta: Floats, values: Floats
) -> int:
    """Take full steps from ``theta`` (weights, then a free bias), and record each objective in ``values``.

    Returns how many steps reached a relative decrement under ``tolerance``, or 0 at the first sign of
    trouble, which is then for the general solver.
    """
    n, d = X.shape
    # The centred columns as rows, and a row of ones.
    A, H, work = np.empty((d + 1, n)), np.empty((d + 1, d + 1)), np.empty((4, max(n, d + 1)))
    z, slope, curvature, scaled = work[0, :n], work[1, :n], work[2, :n], work[3, :n]
    mean, step = np.empty(d + 1), np.empty(d + 1)
    for j in range(d):
        total = 0.0
        for i in range(n):
            A[j, i] = X[i, j]
            total += A[j, i]
        mean[j] = total / n
        for i in range(n):
            A[j, i] -= mean[j]
        theta[d] += mean[j] * theta[j]
    for i in range(n):
        A[d, i], z[i] = 1.0, 0.0
    for j in range(d + 1):
        row_axpy(A, j, theta[j], z)

    for iteration in range(len(values)):
        for i in range(n):
            e = exp_nonpositive(-abs(z[i]))
            slope[i], curvature[i] = z[i], weight[i] * e / ((1 + e) * (1 + e))
        value = logistic_slopes(slope, y, weight)
        for j in range(d + 1):
            penalty = ridge if j < d else 0.0
            value += 0.5 * penalty * theta[j] * theta[j]
            step[j] = row_dot(A, j, slope) + penalty * theta[j]
            for i in range(n):
                scaled[i] = curvature[i] * A[j, i]
            _dots(A, j + 1, scaled, H[j])
            H[j, j] += penalty
        values[iteration] = value
        if (iteration > 0 and not value <= values[iteration - 1] * (1 + 1e-14)) or not _solve(H, step):
            return 0
        for i in range(n):
            scaled[i] = 0.0
        decrement, far_moves = 0.0, 0
        for j in range(d + 1):
            theta[j] -= step[j]
            row_axpy(A, j, step[j], scaled)
            decrement += ridge * step[j] * step[j] if j < d else 0.0
        for i in range(n):
            z[i] -= scaled[i]
            decrement += curvature[i] * scaled[i] * scaled[i]
            far_moves += abs(scaled[i]) > _LAST_MOVE
        if decrement <= tolerance * value and far_moves == 0:
            for j in range(d):
                theta[d] -= mean[j] * theta[j]
            return iteration + 1
    return 0
