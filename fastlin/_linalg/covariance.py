"""A covariance matrix in the form that whitens, solves and samples, whatever its rank and units."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import qr

from fastlin._linalg.semidefinite import noise_level, own_scale
from fastlin._runtime.cached import cached_property
from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._types import Floats


@dataclass
class Covariance:
    """After division by ``scale``: these variances along orthonormal axes, and ``rest`` across them all.

    Where ``rest`` is 0, directions across the axes have no spread and are left out, as by a pseudo-inverse.
    """

    scale: Floats  # (columns,)
    axes: Floats  # (columns, axes)
    variances: Floats  # (axes,)
    rest: float = 0.0

    @classmethod
    @interruptible_if_large
    def of(cls, matrix: Floats, tol: float, scale: Floats | None = None) -> Self:
        """Keeps the axes along which the standardised columns have a deviation above ``tol``."""
        scale = own_scale(matrix.diagonal()) if scale is None else scale
        variances, axes = np.linalg.eigh(matrix / scale / scale[:, None])
        kept = variances > max(tol * tol, noise_level(variances))
        axes[matrix.diagonal() == 0] = 0.0
        return cls(scale, axes[:, kept], variances[kept])

    @classmethod
    @interruptible_if_large
    def of_rows(cls, rows: Floats, added: Floats, tol: float) -> Self:
        """The same for rows' rows + diag(added), through the products of the rows, which are few."""
        rest = 1.0 if added.any() else 0.0
        scale = own_scale(added if rest else np.einsum("ij,ij->j", rows, rows))
        rows = rows / scale
        variances, mixes = np.linalg.eigh(rows @ rows.T)
        kept = variances > max(0.0 if rest else tol * tol, noise_level(variances))
        return cls(scale, rows.T @ (mixes[:, kept] / np.sqrt(variances[kept])), variances[kept] + rest, rest)

    @property
    def rank(self) -> int:
        return len(self.scale if self.rest else self.variances)

    @cached_property
    def log_determinant(self) -> float:
        """Of a singular matrix: the sum over its eigenvalues that are not 0."""
        along = float(np.log(self.variances).sum())
        if self.rank == len(self.scale):
            across = (self.rank - len(self.variances)) * np.log(self.rest or 1.0)
            return along + across + 2 * np.log(self.scale).sum()
        # Sorted rows and pivoting keep the factor accurate when the columns' units are far apart.
        stretched = (self.scale[:, None] * self.axes)[np.argsort(-self.scale)]
        return along + 2 * np.log(np.abs(qr(stretched, mode="r", pivoting=True)[0].diagonal())).sum()

    def whiten(self, deviations: Floats) -> Floats:
        """Rows whose lengths are Mahalanobis distances."""
        return self._power(deviations / self.scale, -0.5)

    def weights(self, directions: Floats) -> Floats:
        """For each row u, the w with w . x = u . whiten(x)."""
        return self._power(directions, -0.5) / self.scale

    def colour(self, noise: Floats) -> Floats:
        """Rows with this covariance, from standard normal ones."""
        return self._power(noise, 0.5) * self.scale

    def whitening_matrix(self) -> Floats:
        """A of shape (columns, axes) with A' covariance A = I."""
        return self.axes / np.sqrt(self.variances) / self.scale[:, None]

    def colouring_matrix(self) -> Floats:
        """R of shape (axes, columns); R'R is the covariance along the axes."""
        return (self.axes * np.sqrt(self.variances)).T * self.scale

    def _power(self, rows: Floats, exponent: float) -> Floats:
        across = self.rest**exponent if self.rest else 0.0
        along = (rows @ self.axes * (self.variances**exponent - across)) @ self.axes.T
        return along + across * rows if across else along
