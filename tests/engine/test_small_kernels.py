"""Kernels whose faults a whole fit would hide, or that only inputs too large for ``--no-jit`` reach."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from fastlin import GaussianNB, LogisticRegression, _kernels, backend, reference
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import frozen
from fastlin._kernels import checked
from fastlin._kernels.rows import scaled_norms
from fastlin._kernels.shuffle import fill_permutation, fill_walk
from fastlin._kernels.transpose import copy_by_columns
from fastlin._objective.held_columns import HeldColumns, column_sizes
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._solvers import plan, working_set
from fastlin._solvers.least_squares.problem import LeastSquares
from fastlin._solvers.least_squares.residuals import RidgeObjective
from fastlin.metrics import Ranking, precision_recall_curve
from tests.convex.helpers import logistic_gap
from tests.support import FORMS, classification


@pytest.mark.parametrize("fill", [fill_permutation, fill_walk])
def test_every_order_is_equally_likely(fill):
    order, seen = np.zeros(3, np.intp), Counter()
    for seed in range(1200):
        fill(order, seed)
        seen[tuple(order)] += 1
    assert_allclose(list(seen.values()), [200] * 6, atol=50)  # Four standard deviations.


@pytest.mark.parametrize("form", ["float64", "csr"])
def test_the_least_squares_pass_gives_the_weighted_loss_and_its_slope(form):
    X, y = classification(67, 5, 3)
    weight, targets, alpha = np.linspace(0, 3, 67), 2 * np.eye(3) - 1, np.array([0.5, 1, 2])
    data, W = TrainingSet.of(FORMS[form](X), y, weight), np.random.default_rng(0).normal(size=(3, 5))
    problem = LeastSquares(data.source, targets, data.class_totals, alpha[None], fit_intercept=False)
    loss, slope = RidgeObjective(problem, alpha).evaluate(W, np.arange(3))
    residuals = targets[y] - X @ W.T
    assert_allclose(loss, weight @ residuals**2 + alpha * (W**2).sum(axis=1))
    assert_allclose(slope, (weight * residuals.T) @ X - alpha[:, None] * W)


@pytest.mark.parametrize("row", range(6))
def test_gaussians_see_nan_in_each_row_of_a_group_of_four(row):
    X, y = classification(20)
    model, bad = GaussianNB().fit(X, y), X[:6].copy()
    bad[row, 2] = np.nan
    with pytest.raises(ValueError, match=f"first at row {row}"):
        model.predict(bad)


def test_of_equally_precise_thresholds_the_one_with_more_recall_wins():
    assert Ranking([1, 1, 0], [3, 2, 1]).best_precision(0.5).recall == 1


def test_a_thinned_curve_keeps_the_ends_of_each_flat_stretch():
    *_, thresholds = precision_recall_curve([1, 0, 0, 0, 1], [5, 4, 3, 2, 1], drop_intermediate=True)
    assert thresholds.tolist() == [1, 2, 5]


@pytest.mark.parametrize("d", [3, 4, 9])
def test_columns_are_copied_to_rows_across_a_tiles_edge(d):
    X, out = np.asfortranarray(np.arange(259.0 * d).reshape(-1, d)), np.full((259, d), -1.0)
    copy_by_columns(frozen(X), out)
    assert_array_equal(out, X)


@pytest.mark.parametrize("form", ["float64", "csr"])
def test_scaled_norms_centre_only_dense_rows(form):
    X, y = classification(9, 5)
    centre, scale, out = np.linspace(-1, 1, 5), np.arange(5.0), np.empty(9)
    scaled_norms(TrainingSet.of(FORMS[form](X), y, None).source.whole_block.X, centre, scale, out)
    assert_allclose(out, (((X - centre * (form != "csr")) * scale) ** 2).sum(axis=1))


@pytest.mark.parametrize("classes", [2, 3])
def test_sweeps_over_columns_give_the_reference_fit(classes, monkeypatch):
    X, y = classification(12, 3, density=0.4)[0], np.arange(12) % classes
    monkeypatch.setattr(working_set.Costs, "exact", lambda *_: np.inf)
    monkeypatch.setattr(working_set, "_BLOCK_WEIGHTS", 0)
    monkeypatch.setattr(plan, "_ORTHANT_ITERATIONS", 0)
    model = LogisticRegression(l1_ratio=0.2).fit(X, y)
    coef, _ = reference.elastic_net_logistic_regression(X, y, 1, 0.2)
    assert_allclose(model.coef_, coef, atol=1e-5)


def test_held_sparse_columns_give_the_gradients_of_any_others():
    X, y = classification(7, 11, density=0.5)
    data, columns, wanted = TrainingSet.of(FORMS["csr-repeats"](X), y, None), [1, 9], np.array([0, 1, 8, 10])
    held = HeldColumns(Problem(data.source, data.class_totals, LOGISTIC, Penalty(l1=1.0)), np.array(columns))
    thetas = np.random.default_rng(0).standard_normal((17, 3))
    slopes = expit(thetas[:, :2] @ X[:, columns].T + thetas[:, 2:]) - y
    assert_allclose(np.vstack(held.gradients(list(thetas), wanted)), slopes @ X[:, wanted], atol=1e-14)
    assert (column_sizes(data.source) >= np.abs(X).sum(axis=0) - 1e-14).all()


def test_a_newton_step_that_overshoots_is_left_to_the_general_solver():
    X, y = classification(20, 2, density=1)
    model = LogisticRegression(C=100, warm_start=True).fit(X, y)
    model.coef_ = -5 * model.coef_
    assert logistic_gap(model.fit(X, y), X, y) < 1e-8


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: backend.linear_scores(np.ones((2, 0)), np.ones((1, 0)), np.ones(1)), "no columns"),
        (lambda: backend.best_fbeta(np.arange(3.0), np.arange(3.0), -1.0), "beta must be"),
        # Only a compiled caller gets so far with a number in the place of an array.
        (lambda: checked._weights(1.0, 3), "sample_weight must be None"),
        (lambda: checked._order(1, 3), "order must be None"),
    ],
)
def test_the_public_kernels_refuse(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_sources_that_cannot_be_read_have_no_digest_to_cache_under(monkeypatch):
    def refuse(path):
        raise PermissionError(path)

    monkeypatch.setattr(Path, "read_bytes", refuse)
    assert _kernels.read_sources() == {}
