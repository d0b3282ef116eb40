"""Dual ascent on its own. Inside a fit another solver takes over when it fails, which hides its faults."""

import numpy as np
import pytest

from fastlin import reference
from fastlin._data.training_set import TrainingSet
from fastlin._kernels.losses import HINGE, LOGISTIC, SQUARED_HINGE
from fastlin._solvers.hessians import Ridge
from fastlin._solvers.objective import Outcome
from fastlin._training.dual import DualAscent
from fastlin._training.problem import Problem
from tests.convex.helpers import text_like

# Far from 1 in both directions, so that a step or a gap that forgets them is far wrong.
WEIGHT = np.resize([0, 0.05, 1, 20], 24)


def ascend(X, y, loss, ridge, tol=1e-4):
    data = TrainingSet.of(X, y, WEIGHT)
    problem = Problem(data.source, data.class_totals, loss, ridge)
    solution = DualAscent(problem).solve(tol=tol, max_epochs=300)
    assert solution.outcome is Outcome.CONVERGED
    return problem.layout.split(solution.theta)


@pytest.mark.parametrize(("loss", "name"), [(HINGE, "hinge"), (SQUARED_HINGE, "squared_hinge")])
def test_weighted_hinges_reach_the_optimum(loss, name):
    X, y = text_like(24, 60, per_row=10)
    planes = (
        ascend(X, y, loss, Ridge(10.0, 10.0)),
        reference.linear_svm(X.toarray(), y, 0.1, name, "l2", WEIGHT),
    )
    found, best = (reference.svm_objective(X, y, *plane, 0.1, name, "l2", WEIGHT) for plane in planes)
    assert found == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("tol", [1e-2, 1e-4])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_gap_with_a_free_bias_is_as_small_as_promised(classes, tol):
    X, y = text_like(24, 60, classes, per_row=10)
    planes = (
        ascend(X, y, LOGISTIC, Ridge(1.0, 0.0), tol),
        reference.logistic_regression(X.toarray(), y, 1, sample_weight=WEIGHT),
    )
    found, best = (reference.logistic_objective(X, y, *plane, 1, 0, WEIGHT) for plane in planes)
    assert found == pytest.approx(best, rel=100 * tol**2)
