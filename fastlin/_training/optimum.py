"""The one entry to the solvers of penalised linear models."""

import numpy as np

from fastlin._kernels.losses import HINGE
from fastlin._solvers.objective import Solution
from fastlin._training.hinge import minimise_hinge
from fastlin._training.ladder import Costs
from fastlin._training.lasso import minimise_lasso
from fastlin._training.problem import Problem
from fastlin._training.smooth import minimise_smooth
from fastlin._types import Floats

# Where a pass takes fewer nanoseconds than this, more digits are nearly free.
_CHEAP_PASS = 3e5


# A trial step may overflow; the solvers see that in the objective and step back.
@np.errstate(all="ignore")
def find_optimum(problem: Problem, warm: Floats | None, *, tol: float, max_iter: int) -> Solution:
    solver = (
        minimise_hinge if problem.loss == HINGE else minimise_lasso if problem.lasso[0] else minimise_smooth
    )
    if Costs(problem).one_pass < _CHEAP_PASS:
        tol /= 100
    return solver(problem, warm, tol=tol, max_iter=max_iter)
