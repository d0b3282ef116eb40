"""Runs solvers in turn, each from where the last one ended."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._solvers.stopping import Outcome, Solution, Solver, Start, Stopping

_UNFINISHED = frozenset({Outcome.HANDED_OVER, Outcome.EXHAUSTED, Outcome.STALLED})


class Stage(NamedTuple):
    name: str
    solve: Solver
    stop: Stopping
    follows: frozenset[Outcome] = _UNFINISHED  # it runs if the stage before it ended so


def log_and_run(stages: Iterable[Stage], problem: Problem, start: Start, stop: Stopping) -> Solution:
    if stop.log:
        stages = list(stages)
        stop.log(f"plan: {', then '.join(stage.name for stage in stages)}, as far as is needed")
    return run_stages(stages, problem, start)


def run_stages(stages: Iterable[Stage], problem: Problem, start: Start) -> Solution:
    solution = None
    for name, solve, stop, follows in stages:
        if solution and solution.outcome not in follows:
            continue
        if stop.log:
            stop.log(name)
        found = guarded(solve, problem, start, stop)
        name = f"{name}+{found.solver}" if found.solver else name  # It ran others in its turn.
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
def guarded(solve: Solver, problem: Problem, start: Start, stop: Stopping) -> Solution:
    return solve(problem, start, stop)
