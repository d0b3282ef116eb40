"""Regularised solves with a matrix R whose columns differ in size by any factor.

R R' would keep only the largest of them. Householder's QR of R' with sorted rows and pivoted columns keeps
all (Cox and Higham, "Stability of Householder QR factorization for weighted least squares problems", 1998).
"""

import numpy as np
from scipy.linalg import qr, solve_triangular, svd

from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._types import Floats, Integers

_GREATEST_EIGENVALUE = 1e305


def stacked_qr(R: Floats, alpha: float) -> tuple[Floats, Floats, Integers]:
    """Q, U and p with Q U = [R'; sqrt(alpha) I][:, p]. So U'U is R R' + alpha I, in the order p."""
    stacked = np.vstack([R.T, np.sqrt(alpha) * np.eye(len(R))])
    order = np.argsort(-np.abs(stacked).max(axis=1), kind="stable")
    Q, upper, pivots = qr(stacked[order], mode="economic", pivoting=True, check_finite=False)
    return Q[np.argsort(order)], upper, pivots


@interruptible_if_large
def shortest_solution(R: Floats, C: Floats, alpha: float) -> Floats:
    """For each column c, the shortest w with the least |R w - c|^2 + alpha |w|^2.

    That is the shortest solution of R w + sqrt(alpha) s = c.
    """
    if not len(R):
        return np.zeros((C.shape[1], R.shape[1]))
    Q, upper, pivots = stacked_qr(R, alpha)
    return (Q[: R.shape[1]] @ solve_triangular(upper, C[pivots], trans="T", check_finite=False)).T


@interruptible_if_large
def graded_eigh(R: Floats, alpha: float) -> tuple[Floats, Floats]:
    """The eigenvalues and vectors of R R', good enough to invert it with a shift of ``alpha`` or more."""
    if not len(R):
        return np.empty(0), np.empty((0, 0))
    # The last rows B of Q have B B' = alpha (R R' + alpha I)^-1, which small eigenvalues dominate.
    vectors, roots, _ = svd(stacked_qr(R, alpha)[0][R.shape[1] :], check_finite=False)
    with np.errstate(divide="ignore", over="ignore"):
        return np.clip((np.sqrt(alpha) / roots) ** 2 - alpha, 0, _GREATEST_EIGENVALUE), vectors
