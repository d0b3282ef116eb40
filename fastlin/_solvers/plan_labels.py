"""The choice of solver for many binary problems on the same rows: in batches, or each alone."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fastlin._kernels.matmul import LANES
from fastlin._objective.costs import Costs
from fastlin._objective.loss import LOGISTIC, SQUARED_HINGE
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.memory import has_room
from fastlin._solvers.batch_dual_cd import batch_dual_cd
from fastlin._solvers.plan import find_optimum, is_cheap, is_wide
from fastlin._solvers.stopping import Outcome, Solution, Start, Stopping
from fastlin._stats.sums import row_norms
from fastlin._types import Floats

# A batch costs about as much as two problems alone.
_FEWEST_LABELS = 4
# However many rows there are, the dual needs few epochs while C times a row's squared length is below this.
_MOST_DUAL_GAIN = 10
# A label that needs more epochs is better off alone.
_MOST_BATCH_EPOCHS = 100

BatchSolver = Callable[[Sequence[Problem], Stopping], list[Solution]]


def plan_labels(problem: Problem, n_labels: int, stop: Stopping) -> BatchSolver | None:
    """The solver for up to ``LANES`` binary problems like this one, or None if each is better off alone."""
    penalty, costs = problem.penalty, Costs(problem)
    if n_labels < _FEWEST_LABELS or stop.log or not stop.max_iter or not problem.is_resident:
        return None
    if not (problem.loss in (LOGISTIC, SQUARED_HINGE) and penalty.is_smooth and np.ndim(penalty.l2) == 0):
        return None
    source = problem.resident
    if penalty.is_zero or is_cheap(costs) or costs.affords_complete():
        return None
    if not has_room(LANES * (8 * source.n_rows + 3 * source.n_columns)):
        return None
    norms = row_norms(source)
    with np.errstate(all="ignore"):
        gain = float(np.mean(norms if source.weight is None else norms * source.weight) / penalty.l2)
    if not (0 < gain < math.inf and (is_wide(source) or gain <= _MOST_DUAL_GAIN)):
        return None
    return partial(_solve_batch, norms)


@serial_blas
def _solve_batch(norms: Floats, problems: Sequence[Problem], stop: Stopping) -> list[Solution]:
    if not all(problem.class_totals.all() for problem in problems):  # The bias would have no start.
        return [find_optimum(problem, Start(), stop) for problem in problems]
    with np.errstate(all="ignore"):
        found = batch_dual_cd(problems, norms, stop.within(_MOST_BATCH_EPOCHS))

    def finished(problem: Problem, solution: Solution) -> Solution:
        if solution.outcome is Outcome.CONVERGED:
            return solution._replace(solver="batch_dual_cd")
        is_useful = solution.values[-1] < problem.class_totals.sum()
        rest = find_optimum(problem, Start(solution.theta if is_useful else None), stop)
        return rest._replace(solver=f"batch_dual_cd+{rest.solver}")

    return list(map(finished, problems, found))
