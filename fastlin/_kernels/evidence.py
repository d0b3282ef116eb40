"""Sums over independent columns of log p(x_j | class), written to ``out`` with shape (rows, classes).

A table of categories has a last entry for each column, which stands for every category beyond it.
"""

import numpy as np

from fastlin._kernels.jit import kernel
from fastlin._kernels.rows import Csr, entries, prefetch_span
from fastlin._types import Array, Floats, Integers


@kernel
def dense_gaussians(X: Array, mean: Floats, scale: Floats, base: Floats, out: Floats) -> bool:
    """out[i, k] = base[k] - |(x_i - mean[k]) * scale[k]|^2. Returns whether all are finite."""
    n, d = X.shape
    nan_check = 0.0
    # Four rows at once, so that each mean and scale is loaded once for them; the last row fills any gap.
    for i0 in range(0, n, 4):
        i1, i2, i3 = min(i0 + 1, n - 1), min(i0 + 2, n - 1), min(i0 + 3, n - 1)
        x0, x1, x2, x3 = X[i0], X[i1], X[i2], X[i3]
        prefetch_span(X, (i0 + 16) * d, (i0 + 20) * d)
        for k in range(len(base)):
            s0 = s1 = s2 = s3 = 0.0
            for j in range(d):
                m, c = mean[k, j], scale[k, j]
                z0, z1, z2, z3 = (x0[j] - m) * c, (x1[j] - m) * c, (x2[j] - m) * c, (x3[j] - m) * c
                s0, s1, s2, s3 = s0 + z0 * z0, s1 + z1 * z1, s2 + z2 * z2, s3 + z3 * z3
            b = base[k]
            out[i0, k], out[i1, k], out[i2, k], out[i3, k] = b - s0, b - s1, b - s2, b - s3
            nan_check += 0.0 * (s0 + s1 + s2 + s3)
    return nan_check == 0


@kernel
def add_stored_gaussians(X: Csr, mean: Floats, scale: Floats, out: Floats) -> None:
    """Add what each stored value scores beyond a zero. ``mean`` and ``scale`` are (columns, classes)."""
    for i in range(X.shape[0]):
        z = out[i]
        for p in entries(X, i):
            x, m, c = np.float64(X.data[p]), mean[X.indices[p]], scale[X.indices[p]]
            for k in range(len(z)):
                z[k] -= (x * c[k]) * ((x - 2 * m[k]) * c[k])


@kernel
def add_present_gaussians(X: Array, mean: Floats, scale: Floats, peak: Floats, out: Floats) -> None:
    """Add peak[k, j] - ((x_ij - mean[k, j]) * scale[k, j])^2 for each x_ij that is not NaN."""
    for i in range(X.shape[0]):
        x = X[i]
        for k in range(out.shape[1]):
            total = 0.0
            for j in range(len(x)):
                z = (x[j] - mean[k, j]) * scale[k, j]
                term = peak[k, j] - z * z
                total += term if x[j] == x[j] else 0.0
            out[i, k] += total


@kernel
def dense_categories(X: Array, starts: Integers, table: Floats, out: Floats) -> bool:
    """out[i, k] = sum of table[k, starts[j] + x_ij]. Returns whether every value is finite and 0 or more."""
    n, d = X.shape
    beyond, slots = starts[1:] - starts[:-1] - 1, np.empty(d, np.uint64)
    for i in range(n):
        x, fit = X[i], True
        for j in range(d):
            fit &= (x[j] >= 0) & (x[j] - x[j] == 0)
        if not fit:
            return False
        for j in range(d):
            slots[j] = starts[j] + np.int64(min(x[j], beyond[j]))
        for k in range(len(table)):
            total, line = 0.0, table[k]
            for j in range(d):
                total += line[slots[j]]
            out[i, k] = total
    return True


@kernel
def add_stored_categories(X: Csr, starts: Integers, table: Floats, out: Floats) -> bool:
    """Add what each stored category scores beyond category 0, and return as above."""
    for i in range(X.shape[0]):
        for p in entries(X, i):
            x, j = X.data[p], np.int64(X.indices[p])
            if not 0 <= x < np.inf:
                return False
            slot = starts[j] + np.int64(min(x, starts[j + 1] - starts[j] - 1))
            for k in range(len(table)):
                out[i, k] += table[k, slot] - table[k, starts[j]]
    return True


@kernel
def add_to_rows(b: Floats, out: Floats) -> None:
    """out += b, which NumPy does slowly when rows are short."""
    for i in range(out.shape[0]):
        for k in range(out.shape[1]):
            out[i, k] += b[k]
