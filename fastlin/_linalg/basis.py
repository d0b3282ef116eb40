"""A change of basis in which nearly equal columns can be told apart.

Squaring the columns squares their condition number, so a scatter matrix loses a direction that the rows
still hold, such as the duration between a start and an end time. A pivoted Cholesky factorisation finds such
columns, and each is replaced by what the others leave of it. The scatter of the new columns, summed afresh
from the rows, has the digits that the first one lacked. This is the idea of CholeskyQR2.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._types import Floats, Integers

# A column is replaced if the others leave less than this share of its square.
LEAST_PIVOT = 1e-9
# A combination of columns that is under this share of its terms is their rounding error.
ROUNDING_SHARE = 1e-13
# Unless the labels depend on it: rounding adds no more than this share to columns that came in exact.
LEAST_ROUNDING_SHARE = 2e-15


class Factors(NamedTuple):
    """A pivoted Cholesky factorisation: root' root is the matrix, less what was too small to trust."""

    root: Floats  # with shape (rank, columns); triangular on the kept columns
    kept: Integers
    blurred: Integers  # columns whose remainder may be real, but has too few digits
    null: Integers  # columns whose remainder is rounding error
    remainders: Floats  # the squares of those


@interruptible_if_large
def factorise(matrix: Floats, noise: Floats | float = 0.0, least_pivot: float = LEAST_PIVOT) -> Factors:
    """``noise`` is the square that rounding alone gives each column. A column of zeros is in no list."""
    squares, floor = matrix.diagonal(), np.broadcast_to(noise / least_pivot, len(matrix))
    scale = np.sqrt(np.maximum(squares, floor))
    divisor = np.where(scale > 0, scale, 1.0)
    scaled = matrix / divisor / divisor[:, None]
    upper, order, rank, _ = lapack.dpstrf(scaled.T, tol=least_pivot, overwrite_a=True)
    order = order.astype(np.intp) - 1
    if rank and upper[0, 0] ** 2 <= least_pivot:  # LAPACK takes a first pivot however small.
        rank = 0
    root = np.empty((rank, len(matrix)))
    root[:, order] = np.triu(upper[:rank]) * scale[order]
    rest = order[rank:][scale[order[rank:]] > 0]
    is_null = squares[rest] <= floor[rest]
    null = rest[is_null]
    remainders = np.maximum(squares[null] - np.square(root[:, null]).sum(axis=0), 0)
    return Factors(root, order[:rank], rest[~is_null], null, remainders)


@dataclass(frozen=True, eq=False)
class Basis:
    """The columns Z = X[:, columns] T, where T is the identity but for its ``replaced`` columns."""

    columns: Integers | None = None  # None stands for all
    replaced: Integers = field(default_factory=lambda: np.empty(0, np.intp))
    combinations: Floats = field(default_factory=lambda: np.empty((0, 0)))  # T[:, replaced]
    inverse: Floats = field(default_factory=lambda: np.empty((0, 0)))  # the same columns of T's inverse

    @property
    def is_plain(self) -> bool:
        return not len(self.replaced)

    def covers(self, columns: Integers | None) -> bool:
        """Whether these are exactly its columns."""
        if self.columns is None or columns is None:
            return self.columns is columns
        return np.array_equal(self.columns, columns)

    def forward(self, rows: Floats) -> Floats:
        """rows T: rows of X, means or gradients, in this basis."""
        return self._times(rows, self.combinations)

    def backward(self, rows: Floats) -> Floats:
        """The inverse of ``forward``."""
        return self._times(rows, self.inverse)

    def weights(self, weights: Floats) -> Floats:
        """The weights of X that give the same scores as these rows of weights of Z."""
        if self.is_plain:
            return weights
        kept = weights.copy()
        kept[..., self.replaced] = 0
        return kept + weights[..., self.replaced] @ self.combinations.T

    def add_penalty(self, matrix: Floats, strength: Floats | float) -> None:
        """Add the Hessian of an L2 penalty on the weights of X."""
        if self.is_plain:
            np.einsum("jj->j", matrix)[:] += strength
        elif np.any(strength):
            matrix += self.forward(self.forward(strength * np.eye(len(matrix))).T)

    def original_sizes(self, squares: Floats) -> Floats:
        """About the lengths of the columns of X, from the sums of squares of those of Z."""
        sizes = np.sqrt(squares)
        if not self.is_plain:
            sizes[self.replaced] = np.linalg.norm(sizes[:, None] * self.inverse, axis=0)
        return sizes

    def term_squares(self, squares: Floats) -> Floats:
        """For each replaced column, the squares of its terms before they cancel; 0 for the others."""
        found = np.zeros(len(squares))
        if not self.is_plain:
            terms = self.original_sizes(squares)[:, None] * self.combinations
            found[self.replaced] = np.square(terms).sum(axis=0)
        return found

    def refined(self, factors: Factors) -> "Basis":
        """The basis in which the blurred columns have lost their regressions on the kept ones."""
        root, kept, blurred, *_ = factors
        regressions = solve_triangular(root[:, kept], root[:, blurred], check_finite=False)
        identity = np.eye(root.shape[1])
        T, inverse = self.forward(identity.copy()), self.backward(identity)
        T[:, blurred] -= T[:, kept] @ regressions
        inverse[kept] += regressions @ inverse[blurred]
        replaced = np.union1d(self.replaced, blurred)
        return Basis(self.columns, replaced, T[:, replaced], inverse[:, replaced])

    def _times(self, rows: Floats, columns: Floats) -> Floats:
        if self.is_plain:
            return rows
        product = rows.astype(np.float64)
        product[..., self.replaced] = product @ columns
        return product


PLAIN = Basis()
