"""Minimise a loss with an L2 penalty on few dense rows, in the space that they span.

The optimum is a combination of the rows (the representer theorem), and only their products matter. So with
X X' = L L', the n columns of L can stand in for those of X, under any solver.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from fastlin._data.memory.table import ReadyTable
from fastlin._data.vectors import frozen
from fastlin._linalg.cholesky import Cholesky
from fastlin._objective.problem import Problem
from fastlin._solvers.stopping import Outcome, Solution, Solver, Start, Stopping
from fastlin._stats.gram import gram_of_tiles, map_tiles
from fastlin._types import Floats

# Added to the unit diagonal of X X'. It must cover that matrix's rounding, and lets repeated rows pass.
_JITTER = 1e-13
_LEAST_SQUARE, _MOST_SQUARE = 1e-100, 1e100


def row_space(solve: Solver, problem: Problem, start: Start, stop: Stopping) -> Solution:
    space = start.memory
    if not (isinstance(space, _RowSpace) and space.found is start.theta):
        space = _RowSpace(problem)
        if not space.factorise():  # The next solver names a bad value.
            return Solution(problem.null_model(), Outcome.HANDED_OVER, 0, [], start)
        space.start = Start(None if start.theta is None else space.project(start.theta))
    small = replace(problem, source=space.source)
    # Each error that follows takes its share of the gap.
    solution = solve(small, space.start, stop._replace(tol=0.9 * stop.tol))
    space.start = solution.start._replace(point=None, duals=None)
    theta, error = space.lift(*small.layout.split(solution.theta))
    space.found, outcome = theta, solution.outcome
    if outcome is Outcome.CONVERGED and not stop.accepts(
        10 * float(problem.penalty.l2) * error, solution.values[-1]
    ):
        outcome = Outcome.HANDED_OVER
    return solution._replace(theta=theta, outcome=outcome, handover=Start(theta, memory=space))


class _RowSpace:
    """It keeps the factor, and the inner solver's own state, for the next penalty of a path."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._X = problem, problem.resident.whole_block.X
        # A free bias takes up the mean, which would otherwise cost the products their digits.
        self._centre = self._X.mean(axis=0, dtype=np.float64) * problem.penalty.has_free_bias
        self.start = Start()
        self.found: Floats | None = None

    def factorise(self) -> bool:
        gram = gram_of_tiles(self._tile, len(self._centre), of_rows=True)
        if not _LEAST_SQUARE < gram.diagonal().max() < _MOST_SQUARE:
            return False
        self._squares, factor = gram.diagonal().copy(), Cholesky(gram, _JITTER)
        self._L, self._jitter = frozen(np.ascontiguousarray(factor.root.T)), factor.jitter
        self.source = replace(self._problem.resident, table=ReadyTable(self._L))
        return True

    def project(self, theta: Floats) -> Floats:
        """The weights of L that give the same scores."""
        W, b = self._problem.layout.split(theta)
        scores = sum(map_tiles(lambda span: self._tile(span) @ W[:, span].T, len(self._centre)))
        V = solve_triangular(self._L, scores, lower=True, check_finite=False).T
        return np.concatenate([V.ravel(), b + W @ self._centre])

    def lift(self, V: Floats, c: Floats) -> tuple[Floats, float]:
        """The weights of X; and the squared length of V that is owed to the jitter, and so is lost."""
        A = solve_triangular(self._L, V.T, lower=True, trans="T", check_finite=False).T
        W = np.hstack(map_tiles(lambda span: A @ self._tile(span), len(self._centre)))
        lost = self._jitter * float(np.square(A).sum(axis=0) @ self._squares)
        return self._problem.layout.join(W, c - W @ self._centre), lost

    def _tile(self, columns: slice) -> Floats:
        return self._X[:, columns] - self._centre[columns]
