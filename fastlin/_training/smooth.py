"""Minimise a smooth problem: choose where to start and which solver to run, from the data's shape."""

from dataclasses import replace

import numpy as np

from fastlin._data.resident import ResidentSource
from fastlin._data.table import ReadyTable
from fastlin._data.vectors import frozen
from fastlin._solvers.objective import Outcome, Point, Preconditioner, Solution
from fastlin._solvers.quasi_newton import minimise
from fastlin._threads import parallel_map
from fastlin._training.dual import DualAscent
from fastlin._training.ladder import Ladder
from fastlin._training.problem import Problem
from fastlin._types import Floats, Integers

# A tall problem starts from the solution of one row in this many, within these rows for each weight.
_SAMPLE_RATIO = 25
_SAMPLE_ROWS_PER_WEIGHT = (100, 2000)
_LEAST_SAMPLE_ROWS = 2000
_DRAWN_ROWS = 1 << 16
_SAMPLE_TOL = 0.03
_SAMPLE_MAX_ITER = 12


def minimise_smooth(problem: Problem, warm: Floats | None, *, tol: float, max_iter: int) -> Solution:
    ladder = Ladder(problem)
    borrowed, earlier = None, []
    if warm is None and max_iter > 0:
        if not ladder.costs.affords_complete() and DualAscent.suits(problem):
            dual = DualAscent(problem).solve(tol=tol, max_epochs=max_iter)
            if dual.outcome is Outcome.CONVERGED:
                return dual
            warm, earlier = dual.theta, dual.values
        else:
            warm, borrowed = _solve_sample(ladder)
    point = starting_point(problem, warm)
    solution = minimise(
        ladder,
        point,
        tol=tol,
        max_iter=max_iter,
        negligible=problem.negligible_value(),
        borrowed=borrowed if point.theta is warm else None,
    )
    return solution._replace(values=earlier + solution.values)


def starting_point(problem: Problem, warm: Floats | None) -> Point:
    """``warm``, unless it is worse than knowing nothing: far from the optimum, curvature misleads."""
    if warm is None:
        return problem.evaluate_checked(problem.null_model())
    point = problem.evaluate(warm)
    if point.value <= problem.null_value() and np.isfinite(point.gradient @ point.gradient):
        return point
    null = problem.evaluate_checked(problem.null_model())
    return point if point.value < null.value else null


def _solve_sample(ladder: Ladder) -> tuple[Floats | None, Preconditioner | None]:
    """A start and a preconditioner from a sample, if there are rows to spare. It decides nothing else."""
    problem = ladder.problem
    fewest, most = (rows * problem.layout.size for rows in _SAMPLE_ROWS_PER_WEIGHT)
    n_rows = max(min(problem.source.n_rows // _SAMPLE_RATIO, most), fewest, _LEAST_SAMPLE_ROWS)
    if problem.source.n_rows < 5 * n_rows:
        return None, None
    small = Ladder(replace(problem, source=_sample(problem, n_rows)))
    try:
        theta = minimise_smooth(small.problem, None, tol=_SAMPLE_TOL, max_iter=_SAMPLE_MAX_ITER).theta
        preconditioner = small.preconditioner(theta, ladder.costs.one_pass / small.costs.one_pass)
    except ValueError:
        return None, None  # The first full pass finds the bad value again, and can name its row.
    return theta, preconditioner._replace(exact=False, cost=8)


def _sample(problem: Problem, n_rows: int) -> ResidentSource:
    """About ``n_rows`` rows, drawn by weight, with weights that make their loss unbiased."""
    source, totals = problem.source, problem.class_totals
    # Half of the sample is split evenly among the classes, so that a rare one is well represented.
    rate = n_rows / 2 * (1 / totals.sum() + 1 / (len(totals) * np.maximum(totals, 1e-12 * totals.sum())))

    def draw(start: int) -> tuple[Integers, Floats]:
        assert source.y is not None
        y = source.y[start : start + _DRAWN_ROWS]
        weight = np.ones(len(y)) if source.weight is None else source.weight[start : start + _DRAWN_ROWS]
        chance = rate.take(y if len(totals) > 2 else y > 0) * weight
        (rows,) = (np.random.default_rng([problem.seed, start]).random(len(y)) < chance).nonzero()
        return rows + start, weight[rows] / np.minimum(chance[rows], 1)

    drawn = parallel_map(draw, range(0, source.n_rows, _DRAWN_ROWS))
    rows, weight = (np.concatenate(parts) for parts in zip(*drawn, strict=True))
    return replace(source.select(rows), table=ReadyTable(source.table.take(rows)), weight=frozen(weight))
