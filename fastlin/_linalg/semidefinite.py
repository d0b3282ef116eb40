"""Direct solves with a symmetric matrix that may be singular, whatever the units of its columns."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._types import Array, Floats

_EPSILON = float(np.finfo(np.float64).eps)
# Below this reciprocal condition number, a Cholesky factor may owe its existence to rounding.
_LEAST_RECIPROCAL_CONDITION = 1e-12


def own_scale(squares: Floats) -> Floats:
    """Roots of a diagonal, which take the units out of its matrix; 1 where it is 0."""
    return np.sqrt(np.where(squares > 0, squares, 1.0))


def noise_level(eigenvalues: Floats) -> float:
    """The size up to which an eigenvalue cannot be told from 0."""
    return (len(eigenvalues) + 32) * _EPSILON * float(eigenvalues.max(initial=0.0))


@interruptible_if_large
def definite_solver(
    A: Floats, scale: Floats, least_reciprocal_condition: float = _LEAST_RECIPROCAL_CONDITION
) -> Callable[[Floats], Floats] | None:
    """The function B -> A^-1 B, or None if A / (scale scale') is close to singular."""
    scaled = A / scale / scale[:, None]
    norm = lapack.dlange("1", scaled.T)
    factor, failed = lapack.dpotrf(scaled.T, overwrite_a=True, clean=False)
    if failed or lapack.dpocon(factor, norm)[0] < least_reciprocal_condition:
        return None
    return lambda B: lapack.dpotrs(factor, B / scale[:, None])[0] / scale[:, None]


@interruptible_if_large
def solve_definite(A: Floats, B: Floats, scale: Floats) -> Floats | None:
    solve = definite_solver(A, scale)
    return None if solve is None else solve(B)


@interruptible_if_large
def solve_semidefinite(A: Floats, B: Floats, scale: Floats) -> Floats:
    """A solution of A W = B, with the rank judged on A / (scale scale')."""
    if (solution := solve_definite(A, B, scale)) is not None:
        return solution
    values, vectors = np.linalg.eigh(A / scale / scale[:, None])
    kept, column = values > noise_level(values), scale[:, None]
    return vectors[:, kept] / values[kept] @ (vectors[:, kept].T @ (B / column)) / column


@interruptible_if_large
def float32_solver(lower: Array, least_reciprocal_condition: float) -> Callable[[Floats], Floats] | None:
    """About B -> B A^-1, from A's lower triangle, which it overwrites; None if A is close to singular."""
    scale = own_scale(lower.diagonal())
    lower /= scale
    lower /= scale[:, None]
    if least_reciprocal_condition:
        sizes = np.abs(lower)
        norm = (sizes.sum(axis=0) + sizes.sum(axis=1)).max()
    factor, failed = lapack.spotrf(lower, lower=True, overwrite_a=True, clean=False)
    if failed or (
        least_reciprocal_condition and not lapack.spocon(factor, norm, "L")[0] >= least_reciprocal_condition
    ):
        return None

    def solve(B: Floats) -> Floats:
        scaled = B / scale
        size = own_scale(np.square(scaled).sum(axis=1, keepdims=True))  # keeps B within float32's range
        sides = (scaled / size).astype(np.float32)
        if len(B) == 1:  # LAPACK would first repack the whole factor.
            return size * blas.strsv(factor, blas.strsv(factor, sides[0], lower=1), lower=1, trans=1) / scale
        return size * lapack.spotrs(factor, sides.T, lower=True)[0].T / scale

    return solve
