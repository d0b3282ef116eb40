"""Minimise a smooth problem: by the dual or by quasi-Newton steps, as the data's shape suggests."""

from functools import partial

from fastlin._objective.preconditioners import Ladder
from fastlin._objective.problem import Problem
from fastlin._solvers.dual_cd import DualAscent
from fastlin._solvers.lbfgs import minimise
from fastlin._solvers.start import proposed_start, starting_point
from fastlin._solvers.stopping import Outcome, Solution
from fastlin._types import Floats

# Of the weights: the remembered steps, the preconditioner, and the points of a line search.
_COPIES = 22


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
            warm, borrowed = proposed_start(ladder, minimise_smooth)
    problem.layout.require_room(_COPIES)
    point = starting_point(problem, warm)
    descend = partial(minimise, ladder, tol=tol, max_iter=max_iter, negligible=problem.negligible_value())
    solution = descend(point, borrowed=borrowed if point.theta is warm else None)
    if solution.outcome is Outcome.CONVERGED and ladder.recover_signal(solution.theta):
        earlier, solution = earlier + solution.values, descend(problem.evaluate(solution.theta))
    if solution.outcome is Outcome.CONVERGED and ladder.is_drowned(solution.theta):
        solution = solution._replace(outcome=Outcome.STALLED)
    return solution._replace(values=earlier + solution.values)
