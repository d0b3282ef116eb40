"""Gaussian log-densities of rows that have been whitened."""

from fastlin._kernels.jit import kernel
from fastlin._types import Array, Floats


@kernel
def subtract_centre(X: Array, centre: Floats, out: Floats) -> bool:
    """out[i] = x_i - centre. Returns whether all of it is finite."""
    nan_check = 0.0
    for i in range(X.shape[0]):
        x, row = X[i], out[i]
        for j in range(len(x)):
            row[j] = x[j] - centre[j]
            nan_check += 0.0 * row[j]
    return nan_check == 0


@kernel
def gaussian_scores(Z: Floats, means: Floats, constant: Floats, out: Floats) -> bool:
    """out[i, k] = constant[k] - |z_ik - means[k]|^2 / 2. Returns whether the distances are finite.

    A row of Z holds z_ik for each class side by side, or a single z_i that the classes share.
    """
    K, r = means.shape
    stride = 0 if Z.shape[1] == r else r
    nan_check = 0.0
    for i in range(Z.shape[0]):
        for k in range(K):
            z, mean, total = Z[i, k * stride : k * stride + r], means[k], 0.0
            for j in range(r):
                total += (z[j] - mean[j]) ** 2
            nan_check += 0.0 * total
            out[i, k] = constant[k] - 0.5 * total
    return nan_check == 0
