"""float64's digits from a matrix that was summed in float32, by iterative refinement."""

from collections.abc import Callable

import numpy as np

from fastlin._types import Floats

# Sums of squares within this range leave room in float32 for their terms.
_FLOAT32_RANGE = (1e-20, 1e20)
# Refinement ends when the next step would gain this share of the first. Gains must fall fast.
_REFINED, _SLOWEST_REFINEMENT, _MOST_REFINEMENTS = 1e-24, 1e-2, 13


def fits_float32(diagonal: Floats) -> bool:
    return bool(_FLOAT32_RANGE[0] < diagonal.min() <= diagonal.max() < _FLOAT32_RANGE[1])


def refine(
    residual_at: Callable[[Floats], Floats], at_zero: Floats, rough_solve: Callable[[Floats], Floats]
) -> Floats | None:
    """The rows x whose residuals c - x A are zero to rounding; None if ``rough_solve`` gains too slowly."""
    solution = rough_solve(at_zero)
    first = gain = np.einsum("kj,kj->k", at_zero, solution)
    for _ in range(_MOST_REFINEMENTS):
        residual = residual_at(solution)
        step = rough_solve(residual)
        solution += step
        previous, gain = gain, np.einsum("kj,kj->k", residual, step)
        rate = np.divide(gain, previous, out=np.zeros(len(gain)), where=previous > 0)
        is_refined = rate * gain <= _REFINED * first
        if is_refined.all():
            return solution
        if not rate[~is_refined].max() <= _SLOWEST_REFINEMENT:
            break
    return None
