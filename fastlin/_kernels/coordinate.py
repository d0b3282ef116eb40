"""Coordinate descent on a quadratic model with an L1 penalty and bounds.

``kinks[j]`` holds the L1 strength of coordinate j, and its lower and upper bound.
"""

from fastlin._kernels.jit import inline, kernel
from fastlin._kernels.rows import Csr, entries, row_axpy, row_dot
from fastlin._types import Floats, Integers


@inline
def _best_value(value: float, slope: float, curvature: float, kinks: Floats, j: int) -> float:
    """Minimise slope * (v - value) + curvature * (v - value)^2 / 2 + l1 * |v| within the bounds."""
    l1, target = kinks[j, 0], curvature * value - slope
    best = 0.0 if abs(target) <= l1 else value - (slope + (l1 if target > 0 else -l1)) / curvature
    return kinks[j, 1] if best < kinks[j, 1] else kinks[j, 2] if best > kinks[j, 2] else best


@kernel
def matrix_sweeps(H: Floats, kinks: Floats, sweeps: int, value: Floats, slope: Floats) -> None:
    """Update ``value``, and ``slope``, the model's gradient there, for the Hessian H."""
    for _ in range(sweeps):
        for j in range(len(value)):
            new = _best_value(value[j], slope[j], H[j, j], kinks, j)
            if new != value[j]:
                row_axpy(H, j, new - value[j], slope)
                value[j] = new


@kernel
def column_curvatures(columns: Csr, curvature: Floats, out: Floats) -> None:
    """out[j] = sum_i curvature[i] * x_ij^2, where ``columns`` holds X transposed."""
    for j in range(columns.shape[0]):
        total = 0.0
        for p in entries(columns, j):
            total += curvature[columns.indices[p]] * columns.data[p] * columns.data[p]
        out[j] = total


@kernel
def column_sweep(
    columns: Csr,
    order: Integers,
    curvature: Floats,
    probability: Floats,
    diagonal: Floats,
    gradient: Floats,
    l2: Floats,
    kinks: Floats,
    value: Floats,
    moved: Floats,
) -> None:
    """Visit the weights ``value[k, j]`` with k * columns + j in ``order``.

    ``gradient`` is the model's at value 0, less the loss's Hessian term. ``moved[k, i]`` is the change of row
    i's score k so far. For softmax, ``curvature`` is weight * probability, and a last row of ``moved`` holds
    each row's mean change under its probabilities.
    """
    K, m = value.shape
    for position in order:
        k, j = divmod(position, m)
        h, own, mean = curvature[k], moved[k], moved[-1]
        slope = gradient[k, j] + l2[j] * value[k, j]
        if K == 1:
            slope += row_dot(columns, j, own)
        else:
            for p in entries(columns, j):
                i = columns.indices[p]
                slope += columns.data[p] * h[i] * (own[i] - mean[i])
        new = _best_value(value[k, j], slope, diagonal[k, j], kinks, j)
        change, value[k, j] = new - value[k, j], new
        if change == 0:
            continue
        # With one score, moved holds the changes times their curvature, so that a look costs one product.
        target, factor = (own, h) if K == 1 else (mean, probability[k])
        for p in entries(columns, j):
            i = columns.indices[p]
            target[i] += change * columns.data[p] * factor[i]
        if K > 1:
            row_axpy(columns, j, change, own)
