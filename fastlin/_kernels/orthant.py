"""The vector work of an orthant-wise L-BFGS step. ``kinks`` is as in ``coordinate.py``."""

from fastlin._kernels.jit import kernel
from fastlin._types import Array, Floats, Integers


@kernel
def least_slopes(theta: Floats, gradient: Floats, kinks: Floats, slope: Floats, is_free: Array) -> None:
    """The objective's least subgradient, and which weights may move."""
    for j in range(len(theta)):
        value, l1, g = theta[j], kinks[j, 0], gradient[j]
        g += l1 if value > 0 else -l1 if value < 0 else -min(max(g, -l1), l1)
        is_blocked = ((value <= kinks[j, 1]) & (g >= 0)) | ((value >= kinks[j, 2]) & (g <= 0))
        is_free[j] = ((value != 0) | (g != 0) | (l1 == 0)) & (not is_blocked)
        slope[j] = g if is_free[j] else 0.0


@kernel
def first_loop(pairs: Floats, order: Integers, free: Integers, vector: Floats, terms: Floats) -> None:
    """``pairs[m]`` holds a step and the change of the gradient. Only their ``free`` entries count.

    ``terms`` gets each pair's curvature, and its share in the vector if that is positive.
    """
    for m in range(len(order)):
        step, change = pairs[order[m], 0], pairs[order[m], 1]
        curvature = along = 0.0
        for j in free:
            curvature += step[j] * change[j]
            along += step[j] * vector[j]
        terms[m, 0], terms[m, 1] = curvature, along / curvature
        if curvature > 0:
            for j in free:
                vector[j] -= along / curvature * change[j]


@kernel
def second_loop(pairs: Floats, order: Integers, free: Integers, vector: Floats, terms: Floats) -> None:
    for m in range(len(order) - 1, -1, -1):
        if terms[m, 0] > 0:
            step, change, along = pairs[order[m], 0], pairs[order[m], 1], 0.0
            for j in free:
                along += change[j] * vector[j]
            share = terms[m, 1] - along / terms[m, 0]
            for j in free:
                vector[j] += share * step[j]
