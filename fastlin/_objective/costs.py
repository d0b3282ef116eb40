"""What passes and Hessians cost. From the shape alone, so that a fit never depends on a clock."""

import numpy as np

from fastlin._objective.curvature import count_terms
from fastlin._objective.problem import Problem
from fastlin._stats.moments import DENSE_SHARE

# The first budget for a Hessian, in passes, and the nanoseconds that are always affordable.
_FIRST_BUDGET = 8.0
_FREE_TIME = 2e6
_MOST_MATRIX_ENTRIES = 1 << 26
# A Hessian from fewer rows is too noisy to precondition.
LEAST_ROWS_PER_COLUMN = 4


class Costs:
    """Rough nanoseconds on one core."""

    def __init__(
        self, problem: Problem, block_columns: int | None = None, block_stored: float = np.inf
    ) -> None:
        """With ``block_columns``, the matrices cover only those, of which a row stores ``block_stored``."""
        source, (K, d, _) = problem.source, problem.layout
        stored = source.n_values / source.n_rows
        per_value = 1.5 + 0.5 * K if source.is_sparse else 0.35 + 0.12 * K
        self.one_pass = 4e4 + source.n_rows * (4 + 6 * K + stored * per_value) + 15 * K * d + source.read_cost
        if block_columns is not None:
            d, stored = block_columns, min(stored, block_columns, block_stored)
        self._n, self._K, self._d, self._read = source.n_rows, K, d, source.read_cost
        self._row_scatter = (
            8 * stored + 0.8 * stored**2 if stored < DENSE_SHARE * d else 2 * d + 0.025 * d * d
        )

    def _fixed(self, by_pair: bool) -> float:
        """All but the rows' products: their curvatures, the merges and the factorisations."""
        K, d = self._K, self._d
        order, count = (K * (d + 1), 1) if by_pair else (d, K)
        if count * order**2 * (4 if by_pair and K > 1 else 1) > _MOST_MATRIX_ENTRIES:  # Pairs need copies.
            return np.inf
        per_term = 6e4 + 10 * self._n + 10 * d * d
        return count_terms(K, by_pair) * per_term + count * (0.015 * order + 15) * order**2

    def exact(self, by_pair: bool) -> float:
        products = count_terms(self._K, by_pair) * self._n * self._row_scatter
        return (self.one_pass + self._read) / 2 + self._fixed(by_pair) + products

    def sampled(self, rows: float, by_pair: bool) -> float:
        products = count_terms(self._K, by_pair) * rows * (self._row_scatter + 20)
        return self.one_pass + self._fixed(by_pair) + products

    def rows_within(self, budget: float, by_pair: bool) -> float:
        """How many sampled rows each term can have."""
        return (budget - self.sampled(0, by_pair)) / (
            count_terms(self._K, by_pair) * (self._row_scatter + 20)
        )

    def affords_complete(self) -> bool:
        """Whether a fit can start with a preconditioner that couples all weights."""
        budget = self.budget(0)
        return self.exact(True) <= budget or self.rows_within(budget, True) >= LEAST_ROWS_PER_COLUMN * self._d

    def budget(self, spent: float) -> float:
        return max(max(_FIRST_BUDGET, 2 * spent) * self.one_pass, _FREE_TIME)
