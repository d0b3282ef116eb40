"""A Cholesky factorisation that never fails, for preconditioners."""

import numpy as np
from scipy.linalg.blas import dtrsv

from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._types import Floats

# Added to a unit diagonal, so that duplicated columns do not stop the factorisation.
JITTER = 1e-12
# For a column of zeros. If only a sample saw it so, its gradient gives a wild step, which exposes the sample.
NO_CURVATURE = 1e-260
_POWER_ITERATIONS = 6


class Cholesky:
    """Solves with a symmetric matrix that may be singular or badly scaled. Overwrites the matrix."""

    @interruptible_if_large
    def __init__(self, matrix: Floats, jitter: float = JITTER) -> None:
        diagonal = matrix.diagonal()
        self._scale = np.maximum(diagonal, NO_CURVATURE) ** -0.5
        matrix *= self._scale
        matrix *= self._scale[:, None]
        while True:
            np.fill_diagonal(matrix, 1 + jitter)
            try:
                # The transpose is the upper factor in Fortran order, which BLAS takes without a copy.
                self._upper, self.jitter = np.linalg.cholesky(matrix).T, jitter
                return
            except np.linalg.LinAlgError:
                if jitter > len(matrix):
                    raise
                jitter *= 30

    @property
    def root(self) -> Floats:
        """R with R'R equal to the matrix."""
        return self._upper / self._scale

    def solve(self, vector: Floats) -> Floats:
        return self._from_white(self._to_white(vector))

    def greatest_share(self, other: Floats) -> float:
        """The greatest v' other v / v' matrix v, by the power method."""
        vector = np.random.default_rng(0).standard_normal(len(other))
        for _ in range(_POWER_ITERATIONS):
            if not 0 < (share := float(np.linalg.norm(vector))) < np.inf:
                return share
            vector = self._to_white(other @ self._from_white(vector / share))
        return float(np.linalg.norm(vector))

    def _to_white(self, vector: Floats) -> Floats:
        return dtrsv(self._upper, vector * self._scale, trans=1, overwrite_x=True)

    def _from_white(self, vector: Floats) -> Floats:
        return dtrsv(self._upper, vector, overwrite_x=True) * self._scale
