"""Minimise loss(w) + sum(l1 |w| + l2 w^2 / 2) subject to lower <= w <= upper, for a smooth convex loss."""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any


def projected_newton(
    loss: Callable[[Array], float],
    gradient: Callable[[Array], Array],
    hessian: Callable[[Array], Array],
    *,
    l1: Array,
    l2: Array,
    lower: Array,
    upper: Array,
) -> Array:
    """Raises rather than return a point that fails the KKT conditions.

    While no weight changes sign the L1 term is linear, so each Newton step is least squares in a box.
    """
    from scipy.optimize import lsq_linear

    def objective(w: Array) -> float:
        return float(loss(w) + l1 @ np.abs(w) + l2 @ w**2 / 2)

    def linearised(w: Array) -> tuple[Array, Array, Array, Array]:
        """The box in which the signs stay, the gradient in it, and which weights a side of it holds."""
        g = gradient(w) + l2 * w
        sign = np.where(w == 0, -np.sign(g), np.sign(w))
        low = np.where((l1 > 0) & (sign >= 0), np.maximum(lower, 0), lower)
        high = np.where((l1 > 0) & (sign <= 0), np.minimum(upper, 0), upper)
        g = g + l1 * sign
        return low, high, g, ((w <= low) & (g >= 0)) | ((w >= high) & (g <= 0))

    w, damping = np.clip(0.0, lower, upper), 1e-6
    for _ in range(2000):
        low, high, g, is_held = linearised(w)
        value, H = objective(w), hessian(w) + np.diag(l2)
        scale = np.sqrt(H.diagonal() + 1e-12 * g * g / value + 1e-300)
        # The KKT conditions say that this is 0. It has no units.
        violation = np.abs(g / scale)[~is_held].max(initial=0) / np.sqrt(value)
        if violation < 1e-13:
            break
        free = np.flatnonzero(~is_held)
        s = scale[free]
        values, vectors = np.linalg.eigh(H[np.ix_(free, free)] / s / s[:, None])
        roots, box = np.sqrt(np.maximum(values, 0) + damping), ((low - w)[free] * s, (high - w)[free] * s)
        target = -(g[free] / s) @ vectors / roots
        found = lsq_linear((vectors * roots).T, target, box, method="bvls", tol=1e-15)
        step = np.zeros(len(w))
        step[free] = found.x / s
        new = np.clip(w + step, low, high)
        new[free] = np.choose(found.active_mask.astype(int) + 1, [low[free], new[free], high[free]])
        if damping <= 1e-13 and violation < 1e-10 and -g @ step < 1e-16 * value:
            break
        # Levenberg and Marquardt's rule: more damping after a step that fails, less after one that works.
        if objective(new) <= value * (1 + 1e-14):
            w, damping = new, max(damping / 10, 1e-14)
        else:
            damping *= 30
    if not violation < 1e-8:
        raise ArithmeticError(f"The KKT conditions are violated by {violation:.1e}; there may be no optimum.")
    return w
