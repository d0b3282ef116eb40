"""Dual ascent on its own. Inside a fit another solver takes over when it fails, which hides its faults."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from fastlin import LinearSVC, LogisticRegression, reference
from fastlin._data.training_set import TrainingSet
from fastlin._kernels.dual import _logistic_dual
from fastlin._objective.loss import HINGE, LOGISTIC, SQUARED, SQUARED_HINGE
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._solvers.dual_cd import dual_cd
from fastlin._solvers.stopping import Outcome, Start, Stopping
from tests.convex.helpers import count_passes, text_like

# Far from 1 in both directions, so that a step or a gap that forgets them is far wrong.
WEIGHT = np.resize([0, 0.05, 1, 20], 24)


def ascend(X, y, loss, penalty, tol=1e-4):
    data = TrainingSet.of(X, y, WEIGHT[: len(y)])
    problem = Problem(data.source, data.class_totals, loss, penalty)
    solution = dual_cd(problem, Start(), Stopping(tol, 300))
    assert solution.outcome is Outcome.CONVERGED
    return problem.layout.split(solution.theta)


@pytest.mark.parametrize(("loss", "name"), [(HINGE, "hinge"), (SQUARED_HINGE, "squared_hinge")])
def test_weighted_hinges_reach_the_optimum(loss, name):
    X, y = text_like(24, 60, per_row=10)
    planes = (
        ascend(X, y, loss, Penalty(l2=10.0, bias_l2=10.0)),
        reference.linear_svm(X.toarray(), y, 0.1, name, "l2", WEIGHT),
    )
    found, best = (reference.svm_objective(X, y, *plane, 0.1, name, "l2", WEIGHT) for plane in planes)
    assert found == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("tol", [1e-2, 1e-4])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_gap_with_a_free_bias_is_as_small_as_promised(classes, tol):
    X, y = text_like(24, 60, classes, per_row=10)
    planes = (
        ascend(X, y, LOGISTIC, Penalty(l2=1.0), tol),
        reference.logistic_regression(X.toarray(), y, 1, sample_weight=WEIGHT),
    )
    found, best = (reference.logistic_objective(X, y, *plane, 1, 0, WEIGHT) for plane in planes)
    assert found == pytest.approx(best, rel=100 * tol**2)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize(("loss", "classes"), [(HINGE, 2), (SQUARED, 2), (LOGISTIC, 2), (LOGISTIC, 3)])
def test_a_few_long_rows_meet_the_optimality_conditions(loss, classes, dense):
    X, y, weight = text_like(6, 30, per_row=18)[0], np.arange(6) % classes, WEIGHT[:6]
    W, b = ascend(X.toarray() if dense else X, y, loss, Penalty(l2=50.0, bias_l2=50.0))
    A, sign = np.c_[X.toarray(), np.ones(6)], 2 * y - 1
    if loss == LOGISTIC:
        pull = -np.column_stack(reference.logistic_gradient(X, y, W, b, weight))
    else:
        shortfall = 1 - sign * (X @ W[0] + b)
        assert (shortfall > 0).all()  # So the hinge is smooth here.
        pull = (weight * sign * (1 if loss == HINGE else 2 * shortfall))[None] @ A
    assert_allclose(50 * np.c_[W, b], pull, atol=0.05)


def test_a_step_that_runs_out_of_iterations_stops_short_of_its_target():
    # The target solves a = 1 / (1 + exp(1e20 a)), and is 4.2e-19. The start is 0.5.
    assert 4e-19 < _logistic_dual(0.0, 0.5, 0.0, 1e20) < 1e-12


@pytest.mark.parametrize("loss", [HINGE, SQUARED_HINGE])
def test_an_absent_bias_stays_at_zero_whatever_its_penalty(loss):
    X, y = text_like(24, 60, per_row=10)
    W, b = ascend(X, y, loss, Penalty(l2=10.0, bias_l2=10.0, has_bias=False))
    assert b == 0
    assert_allclose(W, ascend(X, y, loss, Penalty(l2=10.0, has_bias=False))[0])


@pytest.mark.parametrize("classes", [2, 3])
def test_a_free_bias_reaches_the_class_shares_where_the_weights_hardly_matter(classes):
    X, y = text_like(24, 60, classes, per_row=10)
    _, b = ascend(X * 1e-4, y, LOGISTIC, Penalty(l2=1e3))
    logs = np.log(np.bincount(y, WEIGHT))
    assert_allclose(b if classes == 2 else np.diff(b), np.diff(logs), atol=5e-3)


def test_a_nearly_free_bias_crosses_the_flat_stretch_of_the_hinge():
    # Without weights, f(b) = 12 (1 + b) + 12.0012 (1 - b) + 1e-6 b^2 / 2, which falls until b = 1.
    X, y = text_like(24, 60, per_row=10)[0] * 1e-6, np.arange(24) % 2
    data = TrainingSet.of(X, y, 1 + 1e-4 * y)
    problem = Problem(data.source, data.class_totals, HINGE, Penalty(l2=1.0, bias_l2=1e-6))
    solution = dual_cd(problem, Start(), Stopping(1e-4, 3000))
    assert solution.outcome is not Outcome.CONVERGED or solution.theta[-1] == pytest.approx(1, abs=0.02)


def amounts(n=500, d=6000):
    """Raw sums of money. The penalty is next to nothing, and huge values make some rows nearly parallel."""
    rng = np.random.default_rng(0)
    places = np.repeat(np.arange(n), 40), rng.integers(0, d, 40 * n)
    return sp.csr_array((rng.lognormal(4, 2, 40 * n), places), (n, d)), rng.integers(0, 2, n)


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
def test_the_dual_finishes_an_svm_on_raw_amounts(loss):
    X, y = amounts()
    with count_passes() as count:
        model = LinearSVC(loss=loss).fit(X, y)
    assert (model.solver_, count.passes < 300) == ("dual_cd", True)
    # The dual is a least-squares problem in duals of 0 or more. None comes near the hinge's limit of 1.
    sign = 2 * y - 1
    root = cholesky(((X @ X.T).toarray() + 1) * np.outer(sign, sign) + np.eye(len(y)) * (loss != "hinge") / 2)
    duals, _ = nnls(root, solve_triangular(root, np.ones(len(y)), trans="T"))
    assert duals.max() < 1
    value = reference.svm_objective(X, y, model.coef_, model.intercept_, 1, loss, "l2")
    assert value == pytest.approx(duals.sum() - np.sum((root @ duals) ** 2) / 2, rel=1e-6)


def test_the_dual_finishes_logistic_regression_on_raw_amounts():
    X, y = amounts()
    with count_passes() as count:
        model = LogisticRegression().fit(X, y)
    assert (model.solver_, count.passes < 300) == ("dual_cd", True)
    # Only the rows' products matter, so a root of X X' has the same optimum.
    root = cholesky((X @ X.T).toarray(), lower=True)
    best = reference.logistic_objective(root, y, *reference.logistic_regression(root, y, 1), 1)
    assert reference.logistic_objective(X, y, model.coef_, model.intercept_, 1) == pytest.approx(
        best, rel=1e-6
    )
