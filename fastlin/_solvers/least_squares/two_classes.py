"""Each target of ridge regression as a problem of two classes, for the solvers of the other convex losses."""

from dataclasses import replace

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.streams.stream_source import StreamSource
from fastlin._data.vectors import frozen
from fastlin._objective.loss import SQUARED
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._runtime.memory import require_room_for_model
from fastlin._solvers.least_squares.problem import LeastSquares, RidgeFit
from fastlin._solvers.stopping import Outcome, Solver, Start, Stopping
from fastlin._types import Floats


def as_two_classes(problem: LeastSquares, alpha: Floats, k: int) -> Problem:
    source, labels = problem.source, (problem.targets[:, k] > 0).astype(np.int32)
    if isinstance(source, StreamSource):
        source = replace(source, codes=labels[source.codes])
    elif isinstance(source, ResidentSource) and labels.tolist() != [0, 1]:
        source = replace(source, y=frozen(labels[source.y]))
    lower = 0.0 if problem.positive else -np.inf
    penalty = Penalty(l2=2 * float(alpha[k]), lower=lower, has_bias=problem.fit_intercept)
    return Problem(source, np.bincount(labels, problem.totals, 2).astype(np.float64), SQUARED, penalty)


@np.errstate(all="ignore")  # A trial step may overflow, and the solver steps back.
def solve_each_target(
    problem: LeastSquares, solve: Solver, stop: Stopping, alpha: Floats, fit: RidgeFit | None
) -> RidgeFit | None:
    """Go on from ``fit``, for the targets that are neither solved nor out of iterations."""
    if fit is None:
        require_room_for_model(len(alpha), problem.source.n_columns, copies=2)
        fit = RidgeFit.direct(
            np.zeros((len(alpha), problem.source.n_columns)), problem.level, is_solved=False
        )
    W, b, iterations, is_solved = fit.W.copy(), fit.b.copy(), fit.iterations.copy(), fit.is_solved.copy()
    unsolved = np.flatnonzero(~is_solved & (iterations < stop.max_iter)).tolist()
    for k in unsolved:
        left = stop._replace(max_iter=stop.max_iter - int(iterations[k]))
        found = solve(as_two_classes(problem, alpha, k), Start(np.append(W[k], b[k])), left)
        W[k], iterations[k] = found.theta[:-1], iterations[k] + found.iterations
        b[k] = problem.level[k] - W[k] @ problem.centre
        is_solved[k] = found.outcome in (Outcome.CONVERGED, Outcome.VANISHED)
    return RidgeFit(W, b, "lbfgs", iterations, is_solved) if unsolved else None
