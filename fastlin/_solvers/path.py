"""The optima of one loss under a sequence of penalties, each found from the last."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Point, Problem
from fastlin._solvers.plan import find_optimum, screens, solver_for_held
from fastlin._solvers.screening import screened_path
from fastlin._solvers.stopping import Solution, Start, Stopping
from fastlin._types import Floats


def walk_path(
    problem: Problem, penalties: Sequence[Penalty], stop: Stopping, neighbour: Sequence[Floats] | None = None
) -> Iterator[Solution]:
    """Solve ``problem`` under each penalty. Their strengths should descend, and their bounds be the same.

    ``neighbour`` holds the optima under the same penalties for nearly the same rows, as in another fold.
    """
    start = Start(None if neighbour is None else neighbour[0])
    # Only a first few have an L1 term, if C reaches infinity.
    n_sparse = sum(penalty.has_l1 for penalty in penalties)
    if n_sparse and screens(replace(problem, penalty=penalties[0]), n_sparse):
        for solution in screened_path(solver_for_held, problem, penalties[:n_sparse], start, stop):
            yield solution
        start, penalties, neighbour = Start(solution.theta), penalties[n_sparse:], None
    for step, penalty in enumerate(penalties):
        earlier, problem = problem, replace(problem, penalty=penalty)
        if start.point:
            point = _repenalised(start.point, earlier, problem)
            # Two folds' optima differ alike under similar penalties.
            if neighbour is not None and (change := neighbour[step] - neighbour[step - 1]).any():
                with np.errstate(all="ignore"):
                    guess = problem.evaluate(problem.moved(point.theta, change))
                point = guess if guess.value < point.value else point
            start = start._replace(theta=point.theta, point=point)
        solution = find_optimum(problem, start, stop)
        start = solution.start._replace(duals=None)
        yield solution._replace(handover=None)


def _repenalised(point: Point, earlier: Problem, problem: Problem) -> Point:
    """The same weights under another penalty, without a pass."""
    bare = replace(earlier, penalty=earlier.penalty.scaled(-1.0))
    loss = point.value - earlier.penalty_value(point.theta)
    return problem.penalised(
        point.theta, loss, bare.penalised(point.theta, 0.0, point.gradient.copy()).gradient
    )
