"""Preconditioned conjugate gradients for one system, whose caller decides when to stop."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg.blas import daxpy, saxpy

from fastlin._types import Array


def conjugate_steps(
    dot: Callable[[Array], Array], precondition: Callable[[Array], Array], x: Array, residual: Array
) -> Iterator[float]:
    """Move ``x`` towards the solution of A x = b, and ``residual`` with it, in place; ``dot`` applies A.

    Each step takes one product, and yields what it adds to x' A x if x began at 0. The steps end where
    rounding leaves no curvature.
    """
    axpy, direction = saxpy if x.dtype == np.float32 else daxpy, precondition(residual)
    energy = float(residual @ direction)
    while energy > 0 and (curvature := float(direction @ (curved := dot(direction)))) > 0:
        length = energy / curvature
        axpy(direction, x, a=length)
        axpy(curved, residual, a=-length)
        yield length * energy
        solved, earlier = precondition(residual), energy
        energy = float(residual @ solved)
        direction = axpy(direction, solved, a=energy / earlier)
