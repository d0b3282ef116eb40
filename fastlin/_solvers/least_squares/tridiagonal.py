"""Solves with G + alpha I for many alphas, and the diagonals of the inverses, from one factorisation of G.

Householder's reduction G = B' T B to a tridiagonal T takes half the time of an eigendecomposition, and a
shift of T is as easy to invert (Elden, "Algorithms for the regularization of ill-conditioned least squares
problems", 1977).
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal, lapack

from fastlin._kernels.least_squares import inverse_diagonals
from fastlin._linalg.routines import call
from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._runtime.threads import parallel_map
from fastlin._types import Floats

# Rows or columns of B to a task, and LAPACK's workspace for each row.
_SPAN, _WORKSPACE = 192, 96


class Tridiagonal(NamedTuple):
    """Of a matrix with at least two rows."""

    basis: Floats  # B, which is orthogonal
    diagonal: Floats
    subdiagonal: Floats

    @classmethod
    def of(cls, lower: Floats) -> Self:
        """From the lower triangle of G in Fortran order, which is overwritten."""
        n, (diagonal, subdiagonal, factors) = len(lower), _reduce(lower)
        basis = np.eye(n)

        def reflect(first: int) -> None:
            # Row j of B needs only the first j reflections. LAPACK writes to them, so each task has a copy.
            last, work = min(first + _SPAN, n), np.empty(_WORKSPACE * _SPAN)
            reflections, rows = lower[1:, : last - 1].copy("F"), basis[first:last, 1:]
            sizes = n - 1, last - first, last - 1
            call("dormqr", b"L", b"N", *sizes, reflections, n - 1, factors, rows, n, work, len(work), 0)

        parallel_map(reflect, range(1, n, _SPAN)[::-1])
        return cls(basis, diagonal, subdiagonal)

    def eigenvalue(self, rank: int) -> float:
        """The least has rank 0."""
        size = float(np.abs(self.diagonal).max()) or 1.0  # LAPACK squares the entries.
        found = eigvalsh_tridiagonal(self.diagonal / size, self.subdiagonal / size, "i", (rank, rank))
        return size * float(found[0])

    def solve(self, sides: Floats, alphas: Floats) -> tuple[Floats, Floats]:
        """(G + alpha I)^-1 sides, with shape (rows, sides, alphas), and the diagonals, (rows, alphas)."""
        n, rotated = len(sides), self.basis @ sides
        pivots, multipliers = np.empty((len(alphas), n)), np.zeros((len(alphas), n))
        solved = np.empty((*sides.shape, len(alphas)))
        for a, alpha in enumerate(alphas):
            pivots[a], multipliers[a, 1:], _ = lapack.dpttrf(self.diagonal + alpha, self.subdiagonal)
            solved[:, :, a] = lapack.dpttrs(pivots[a], multipliers[a, 1:], rotated)[0]

        def rotate_back(first: int) -> tuple[Floats, Floats]:
            columns = self.basis[:, first : first + _SPAN]
            diagonals = np.zeros((len(alphas), columns.shape[1]))
            inverse_diagonals(self.basis, pivots, multipliers, first, diagonals)
            return columns.T @ solved.reshape(n, -1), diagonals.T

        solutions, diagonals = zip(*parallel_map(rotate_back, range(0, n, _SPAN)), strict=True)
        return np.concatenate(solutions).reshape(solved.shape), np.concatenate(diagonals)


@interruptible_if_large
def _reduce(lower: Floats) -> tuple[Floats, Floats, Floats]:
    """T's two diagonals, and the factors of the reflections, whose vectors replace the matrix."""
    n = len(lower)
    assert (lower.dtype, lower.flags.f_contiguous) == (np.float64, True)
    found, work = (np.empty(n), np.empty(n - 1), np.empty(n - 1)), np.empty(_WORKSPACE * n)
    call("dsytrd", b"L", n, lower, n, *found, work, len(work), 0)
    return found
