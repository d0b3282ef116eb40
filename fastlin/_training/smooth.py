"""Minimise a smooth problem: choose where to start and which solver to run, from the data's shape."""

from dataclasses import replace

import numpy as np

from fastlin._solvers.objective import Outcome, Point, Preconditioner, Solution
from fastlin._solvers.quasi_newton import minimise
from fastlin._training.dual import DualAscent
from fastlin._training.ladder import Ladder
from fastlin._training.problem import Problem
from fastlin._training.sample import draw_sample
from fastlin._types import Floats

# A tall problem starts from the solution of one row in this many, within these rows for each weight.
_SAMPLE_RATIO = 25
_SAMPLE_ROWS_PER_WEIGHT = (100, 2000)
_LEAST_SAMPLE_ROWS = 2000
_MOST_STREAM_SAMPLE_VALUES, _MOST_STREAM_SAMPLE_ROWS = 1 << 23, 1 << 20
_SAMPLE_TOL = 0.03
_SAMPLE_MAX_ITER = 12


def minimise_smooth(problem: Problem, warm: Floats | None, *, tol: float, max_iter: int) -> Solution:
    ladder = Ladder(problem)
    borrowed, earlier = None, []
    if warm is None and max_iter > 0:
        if problem.is_resident and not ladder.costs.affords_complete() and DualAscent.suits(problem):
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
    if not problem.is_resident:  # Here a smaller sample still pays, and memory must stay bounded.
        room = _MOST_STREAM_SAMPLE_VALUES * problem.source.n_rows // max(problem.source.n_values, 1)
        n_rows = min(max(n_rows, min(most, problem.source.n_rows // 5)), room, _MOST_STREAM_SAMPLE_ROWS)
    if problem.source.n_rows < 5 * n_rows or n_rows < fewest / 10:
        return None, None
    small = Ladder(replace(problem, source=draw_sample(problem, n_rows)))
    try:
        theta = minimise_smooth(small.problem, None, tol=_SAMPLE_TOL, max_iter=_SAMPLE_MAX_ITER).theta
        preconditioner = small.preconditioner(theta, ladder.costs.one_pass / small.costs.one_pass)
    except ValueError:
        return None, None  # The first full pass finds the bad value again, and can name its row.
    return theta, preconditioner._replace(exact=False, cost=8)
