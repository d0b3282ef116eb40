"""Ridge regression on few rows: w = Z'a with (Z Z' + alpha I) a = t, for centred, weighted Z and t.

This is the dual form (Saunders, Gammerman and Vovk, "Ridge regression learning algorithm in dual variables",
1998), solved by Cholesky's method. Z Z' cannot take the units out of the columns, so a fit from here is not
yet known to be solved.
"""

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.rows import stack_rows, take_rows, to_scipy
from fastlin._data.vectors import frozen
from fastlin._kernels.least_squares import centre_tile
from fastlin._linalg.routines import call
from fastlin._linalg.semidefinite import float32_solver, solve_semidefinite
from fastlin._runtime.cached import cached_property
from fastlin._solvers.least_squares.problem import LeastSquares, RidgeFit
from fastlin._solvers.least_squares.refinement import fits_float32, refine
from fastlin._stats.gram import gram_of_tiles, map_tiles
from fastlin._stats.sums import gather_blocks
from fastlin._types import Array, Floats, Integers


class DualEquations:
    """Holds the rows that have any weight. ``all_codes`` and ``all_weights`` cover the others too."""

    def __init__(self, problem: LeastSquares) -> None:
        self.problem, self._centre = problem, problem.centre
        blocks = gather_blocks(problem.source)
        self.all_codes = np.concatenate([block.y for block in blocks])
        self.all_weights = np.concatenate([block.weight for block in blocks])
        self._blocks = [_weighted_rows(block) for block in blocks if block.weight.any()]
        self.root = np.sqrt(self.all_weights[self.all_weights > 0])
        self.sides = (
            self.root[:, None] * (problem.targets - problem.level)[self.all_codes[self.all_weights > 0]]
        )
        # Centring leaves Z Z' a null vector, in which t has no part. It is given a typical eigenvalue.
        self.null_vector = problem.fit_intercept * self.root / np.linalg.norm(self.root)
        self.null_value = float(problem.squares.sum()) / len(self.root)
        self._sparse = None
        if problem.source.is_sparse:
            self._sparse = to_scipy(stack_rows([block.X for block in self._blocks])).astype(np.float64)

    def solve(self, alpha: Floats) -> RidgeFit:
        """With an alpha for each target."""
        A, (gram, diagonal) = np.empty_like(self.sides), self._gram_and_diagonal
        for value in np.unique(alpha):
            np.fill_diagonal(gram, diagonal + value)
            A[:, alpha == value] = solve_semidefinite(gram, self.sides[:, alpha == value], np.ones(len(A)))
        return self.fit_of(A.T)

    def solve_in_float32(self, alpha: Floats) -> RidgeFit | None:
        """For dense rows, and one alpha for all targets. None if float32 has too few digits."""
        if not fits_float32(np.array([self.null_value, self.null_value + alpha[0]])):
            return None
        gram = self.gram(np.float32)
        np.einsum("ii->i", gram)[:] += alpha[0]
        if (rough_solve := float32_solver(gram, 0.0)) is None:
            return None

        def residual_at(A: Floats) -> Floats:
            def product(span: slice) -> Floats:
                Z = self._tile(span)
                return (A @ Z) @ Z.T

            lifted = np.outer(self.null_value * (A @ self.null_vector), self.null_vector)
            return self.sides.T - alpha[0] * A - lifted - sum(map_tiles(product, len(self._centre)))

        A = refine(residual_at, self.sides.T, rough_solve)
        return None if A is None else self.fit_of(A)

    def fit_of(self, A: Floats) -> RidgeFit:
        """From the dual variables, with a row for each target."""
        if self._sparse is None:
            W = np.hstack(map_tiles(lambda span: A @ self._tile(span), len(self._centre)))
        else:
            W = (A * self.root) @ self._sparse - np.outer(A @ self.root, self._centre)
            W[:, self.problem.squares == 0] = 0
        return RidgeFit.direct(W, self.problem.intercepts(W), is_solved=False)

    def gram(self, precision: type = np.float64) -> Array:
        """Z Z', with its null vector lifted, in Fortran order."""
        if self._sparse is None:
            gram = gram_of_tiles(lambda span: self._tile(span, precision), len(self._centre), of_rows=True)
        else:
            gram = self.gram_of(slice(None)).T
        lift, n = (np.sqrt(self.null_value) * self.null_vector).astype(precision), len(gram)
        call(
            "sger" if precision is np.float32 else "dger",
            n,
            n,
            np.ones(1, precision),
            lift,
            1,
            lift,
            1,
            gram,
            n,
        )
        return gram

    def gram_of(self, columns: slice | Integers) -> Floats:
        """Z Z' over some columns, symmetric and in C order."""
        if self._sparse is None:
            chosen = np.arange(len(self._centre))[columns]
            return gram_of_tiles(lambda span: self.take(chosen[span]), len(chosen), of_rows=True).T
        X, centre = self._sparse[:, columns], self._centre[columns]
        gram, along = (X @ X.T).toarray(order="C"), X @ centre - centre @ centre / 2
        gram -= along
        gram -= along[:, None]
        gram *= self.root
        gram *= self.root[:, None]
        return gram

    def take(self, columns: Integers) -> Floats:
        """Some columns of Z."""
        if self._sparse is None:
            X = np.concatenate([block.X.take(columns, axis=1) for block in self._blocks])
        else:
            X = self._sparse[:, columns].toarray(order="C")
        return self.root[:, None] * (X - self._centre[columns])

    @cached_property
    def _gram_and_diagonal(self) -> tuple[Floats, Floats]:
        gram = self.gram().T
        return gram, gram.diagonal().copy()

    def _tile(self, columns: slice, precision: type = np.float64) -> Array:
        out: Array = np.empty((len(self.root), columns.stop - columns.start), precision)
        first = 0
        for X, _, weight, *_ in self._blocks:
            centre_tile(X, weight, self._centre, columns.start, out[first : first + len(weight)])
            first += len(weight)
        return out


def _weighted_rows(block: Block) -> Block:
    rows = np.flatnonzero(block.weight)
    X = block.X if len(rows) == len(block.y) else take_rows(block.X, rows)
    return block._replace(X=X, y=block.y[rows], weight=frozen(block.weight[rows]))
