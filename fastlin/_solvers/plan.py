"""The choice of solver. Every threshold for it is here, with the reason; no solver calls this module."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fastlin._objective.costs import Costs
from fastlin._objective.curvature import count_terms
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.memory import has_room
from fastlin._solvers.continuation import continuation
from fastlin._solvers.dual_cd import dual_cd
from fastlin._solvers.lbfgs import lbfgs
from fastlin._solvers.multipliers import multipliers
from fastlin._solvers.newton import newton
from fastlin._solvers.prox_newton import prox_newton
from fastlin._solvers.sample_start import sample_start
from fastlin._solvers.stopping import Outcome, Solution, Solver, Start, Stopping
from fastlin._solvers.working_set import working_set

# Up to about this many products for a Hessian, one compiled call beats BLAS driven from Python.
_TINY = 4e6
# Where a pass takes fewer nanoseconds than this, more digits are nearly free.
_CHEAP_PASS = 3e5
# With more rows to a column, rows interact so much that the dual needs more epochs than L-BFGS needs passes.
_MOST_DUAL_ROWS_PER_COLUMN = 2
# Proximal Newton takes about ten Hessians. Beyond this many passes for each, other methods finish sooner.
_HESSIAN_PASSES = 40
# A sample of one row in 25 costs about a pass to solve, and then saves three or four. It needs 100 rows for
# each weight to give a start and 20 to give a Hessian, and gains nothing beyond 2,000.
_SAMPLE_RATIO = 25
_START_ROWS_PER_WEIGHT, _HESSIAN_ROWS_PER_WEIGHT, _MOST_ROWS_PER_WEIGHT = 100, 20, 2000
_LEAST_SAMPLE_ROWS = 2000
# A stream's sample is held in memory.
_MOST_STREAM_SAMPLE_VALUES, _MOST_STREAM_SAMPLE_ROWS = 1 << 23, 1 << 20

_UNFINISHED = frozenset({Outcome.HANDED_OVER, Outcome.EXHAUSTED, Outcome.STALLED})


class Stage(NamedTuple):
    name: str
    solve: Solver
    stop: Stopping
    follows: frozenset[Outcome] = _UNFINISHED  # it runs if the stage before it ended so


def find_optimum(problem: Problem, start: Start, stop: Stopping) -> Solution:
    """The one entry to the solvers of penalised linear models."""
    stages: Iterable[Stage] = plan(problem, start, stop)
    if stop.log:
        stages = list(stages)
        stop.log(f"plan: {', then '.join(stage.name for stage in stages)}, as far as is needed")
    return _run(stages, problem, start)


def plan(problem: Problem, start: Start, stop: Stopping) -> Iterator[Stage]:
    """The solvers to try, in order. It is lazy, since a tiny fit would notice the cost of the rest."""
    if _is_tiny(problem):
        yield Stage("newton", newton, stop)
    if Costs(problem).one_pass < _CHEAP_PASS:
        stop = stop._replace(tol=stop.tol / 100)
    yield from _stages(problem, start, stop)
    if problem.loss.has_margin and not problem.penalty.is_zero:
        yield Stage("continuation", partial(continuation, _solve), stop, frozenset({Outcome.VANISHED}))


def _stages(problem: Problem, start: Start, stop: Stopping) -> Iterator[Stage]:
    costs, penalty, has_corner = Costs(problem), problem.penalty, problem.loss.width > 0
    has_hessian = costs.exact(True) <= max(costs.budget(0), _HESSIAN_PASSES * costs.one_pass)
    if penalty.has_l1 and not has_hessian:
        yield Stage("working_set", working_set, stop)
        return
    if stop.max_iter and not costs.affords_complete() and suits_dual(problem, start):
        yield Stage("dual_cd", dual_cd, stop)
    elif stop.max_iter and start.hessian is None and (n_rows := _sample_rows(problem, start)):
        fewest = _START_ROWS_PER_WEIGHT * problem.layout.size
        yield Stage("sample", partial(sample_start, lbfgs if has_corner else _solve, n_rows, fewest), stop)
    if has_corner:
        yield Stage("multipliers", multipliers, stop)
    elif penalty.is_smooth or not has_hessian:
        yield Stage("lbfgs", lbfgs, stop)
    # Among correlated columns, projected steps can fail to find which bounds bind.
    if not penalty.is_smooth and costs.exact(True) < np.inf:
        yield Stage("prox_newton", prox_newton, stop)


def _is_tiny(problem: Problem) -> bool:
    source, (K, d, _) = problem.source, problem.layout
    if not problem.is_resident or source.is_sparse or source.offset is not None or problem.loss.width:
        return False
    products = count_terms(K, by_pair=True) * source.n_rows * (d + 8) ** 2 + d * (K * (d + 8)) ** 2
    return products <= _TINY and problem.penalty.has_bias and problem.penalty.is_smooth


def suits_dual(problem: Problem, start: Start) -> bool:
    """It visits rows at random, and cannot use a start. The hinge's other solver is slow enough to try it."""
    penalty, layout = problem.penalty, problem.layout
    if not (problem.is_resident and problem.loss.has_dual_step and penalty.is_smooth):
        return False
    source = problem.resident
    has_classes = source.y is not None and source.y.dtype.kind == "i" and source.offset is None
    is_wide = source.n_rows <= _MOST_DUAL_ROWS_PER_COLUMN * source.n_columns
    return (
        (problem.loss.width > 0 or (is_wide and start.theta is None))
        and has_classes
        and np.ndim(penalty.l2) == 0
        and not penalty.is_zero
        and has_room(source.n_rows * layout.n_scores + 2 * layout.size)
    )


def _sample_rows(problem: Problem, start: Start) -> int:
    """How many rows to draw, or 0 unless there are rows to spare."""
    source, size, is_cold = problem.source, problem.layout.size, start.theta is None
    if not (is_cold or (problem.is_resident and Costs(problem).affords_complete())):
        return 0
    fewest = size * (_START_ROWS_PER_WEIGHT if is_cold else _HESSIAN_ROWS_PER_WEIGHT)
    most = size * _MOST_ROWS_PER_WEIGHT
    n_rows = max(min(source.n_rows // _SAMPLE_RATIO, most), fewest, _LEAST_SAMPLE_ROWS)
    if not problem.is_resident:  # Reading dwarfs solving, so both a larger and a smaller sample pay.
        room = _MOST_STREAM_SAMPLE_VALUES * source.n_rows // max(source.n_values, 1)
        n_rows = min(max(n_rows, min(most, source.n_rows // 5)), room, _MOST_STREAM_SAMPLE_ROWS)
    return n_rows if source.n_rows >= 5 * n_rows and n_rows >= fewest / 10 else 0


def _solve(problem: Problem, start: Start, stop: Stopping) -> Solution:
    """For a sample, or for a step of the continuation."""
    return _run(_stages(problem, start, stop), problem, start)


def _run(stages: Iterable[Stage], problem: Problem, start: Start) -> Solution:
    solution = None
    for name, solve, stop, follows in stages:
        if solution and solution.outcome not in follows:
            continue
        if stop.log:
            stop.log(name)
        found = solve(problem, start, stop) if solve is newton else _guarded(solve, problem, start, stop)
        if solution:
            name, found = f"{solution.solver}+{name}", found._replace(values=solution.values + found.values)
        solution = found._replace(solver=name)
        if solution.outcome is Outcome.CONVERGED:
            break
        start = solution.start
    assert solution is not None
    return solution


@serial_blas
# A trial step may overflow; the solvers see that in the objective and step back.
@np.errstate(all="ignore")
def _guarded(solve: Solver, problem: Problem, start: Start, stop: Stopping) -> Solution:
    return solve(problem, start, stop)
