"""Ridge regression on many dense columns, for less than the cost of Z'Z in float64.

The scatter of a sample of rows, summed in float32, preconditions conjugate gradients on all rows. This is
"sketch and precondition" (Rokhlin and Tygert, "A fast randomized algorithm for overdetermined linear
least-squares regression", 2008). Where the sample is every row, iterative refinement gives all digits.
"""

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.vectors import frozen
from fastlin._kernels.least_squares import centre_tile, scaled_distances
from fastlin._linalg.semidefinite import float32_solver
from fastlin._solvers.least_squares.conjugate_gradients import SampledHessian, conjugate_gradients
from fastlin._solvers.least_squares.problem import LeastSquares, RidgeFit
from fastlin._solvers.least_squares.refinement import fits_float32, refine
from fastlin._solvers.least_squares.residuals import RidgeObjective
from fastlin._stats.gram import gram_of_tiles
from fastlin._types import Array, Floats

# Below this, float32's rounding could pass for the curvature along a direction that has far less.
_LEAST_RECIPROCAL_CONDITION = 1e-6


def solve_by_sketch(
    problem: LeastSquares, alpha: Floats, sampled_rows: int, tol: float, max_iter: int
) -> RidgeFit | None:
    """For dense rows in memory, and one alpha for all targets. None if float32 cannot hold the scatter."""
    if (sample := _sampled_hessian(problem, float(alpha[0]), sampled_rows)) is None:
        return None
    if sampled_rows < problem.source.n_rows:
        return conjugate_gradients(problem, alpha, None, tol, max_iter, sample)
    objective, every = RidgeObjective(problem, alpha), np.arange(len(alpha))

    def residual_at(W: Floats) -> Floats:
        return objective.evaluate(W, every)[1]

    W = refine(residual_at, residual_at(np.zeros_like(objective.diagonal)), sample.solve)
    return None if W is None else RidgeFit.direct(W, problem.intercepts(W))


def _sampled_hessian(problem: LeastSquares, alpha: float, count: int) -> SampledHessian | None:
    """The sample is a part of the scatter, so it overstates that by at most its rows' greatest scale."""
    source, centre = problem.source, problem.centre
    assert isinstance(source, ResidentSource)
    if not fits_float32(problem.squares + alpha):
        return None
    chance = np.ones(source.n_rows) if count == source.n_rows else _chances(problem, source, alpha, count)
    (rows,) = (np.random.default_rng(0).random(source.n_rows) < chance).nonzero()
    if not len(rows):
        return None
    weight = frozen((1.0 if source.weight is None else source.weight[rows]) / chance[rows])

    def tile(span: slice) -> Array:
        out = np.empty((len(rows[span]), len(centre)), np.float32)
        centre_tile(source.table.take(rows[span]), weight[span], centre, 0, out)
        return out

    lower = gram_of_tiles(tile, len(rows), of_rows=False)
    np.einsum("jj->j", lower)[:] += alpha
    solve = float32_solver(lower, _LEAST_RECIPROCAL_CONDITION)
    return None if solve is None else SampledHessian(solve, 1 / chance[rows].min())


def _chances(problem: LeastSquares, source: ResidentSource, alpha: float, count: int) -> Floats:
    """For about ``count`` rows, by what each row's leverage would be if the columns were uncorrelated.

    A uniform sample would miss the few rows that hold a rare column, and each such column costs steps.
    """
    centre, factors = problem.centre, 1 / (problem.squares + alpha)
    leverage = source.map(
        lambda block, out: scaled_distances(block.X, centre, factors, out.ravel()), 1
    ).ravel()
    if source.weight is not None:
        leverage *= source.weight
    # A least chance limits the scale of any sampled row.
    leverage[leverage > 0] += leverage.mean() / 4
    return np.minimum(count * (leverage / (leverage.sum() or 1.0)), 1)
