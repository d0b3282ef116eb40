import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from fastlin import LinearSVC, num_threads, reference
from tests.convex.helpers import text_like
from tests.support import FORMS, classification, col

KINDS = [("squared_hinge", "l2"), ("hinge", "l2"), ("squared_hinge", "l1")]


def objective(model, X, y, weight=1.0):
    return reference.svm_objective(
        X, y, model.coef_, model.intercept_, model.C, model.loss, model.penalty, weight
    )


@pytest.mark.parametrize(
    "form", ["float64", "float32", "fortran", "csr", "csr-int64", "csr-repeats", "polars"]
)
@pytest.mark.parametrize(("loss", "penalty"), KINDS)
def test_small_fits_equal_the_reference(loss, penalty, form):
    X, y = classification(80, 8)
    weight = np.random.default_rng(0).integers(0, 3, len(y))
    coef, intercept = reference.linear_svm(X, y, 0.1, loss, penalty, weight)
    model = LinearSVC(penalty, loss, C=0.1).fit(FORMS[form](X), y, weight)
    assert_allclose(np.c_[model.coef_, model.intercept_], np.c_[coef, intercept], atol=1e-6)
    assert_array_equal(model.coef_ == 0, coef == 0)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "d"), [(200, 900), (1500, 400)])
@pytest.mark.parametrize(("loss", "penalty"), KINDS)
def test_wide_sparse_fits_reach_the_reference_optimum(loss, penalty, n, d):
    X, y = text_like(n, d)
    best = reference.svm_objective(
        X, y, *reference.linear_svm(X.toarray(), y, 1, loss, penalty), 1, loss, penalty
    )
    for form in (X, np.asfortranarray(X.toarray())):
        assert objective(LinearSVC(penalty, loss).fit(form, y), X, y) / best - 1 < 1e-6


@pytest.mark.parametrize("C", [1, 100])
def test_the_hinge_on_tall_unscaled_data_closes_its_duality_gap(C):
    X, y = classification(15_000, 5, density=1)
    X = X * [0.01, 1, 10, 100, 1000] + [0, 5, 100, 0, 50]
    model = LinearSVC(loss="hinge", C=C).fit(X, y)
    # Duals in [0, 1] that give back the weights: 1 inside the margin, 0 outside, and fitted near it.
    A, w = np.c_[X, np.ones(len(y))] * (2 * y - 1)[:, None], np.append(model.coef_, model.intercept_)
    shortfall = 1 - A @ w
    near, duals = np.abs(shortfall) < 0.02, 1.0 * (shortfall >= 0.02)
    duals[near] = linprog(-shortfall[near], A_eq=A[near].T, b_eq=w / C - duals @ A, bounds=(0, 1)).x
    lower_bound = duals.sum() - C * np.sum((duals @ A) ** 2) / 2
    assert objective(model, X, y) / lower_bound - 1 < 1e-6


@pytest.mark.parametrize(
    "settings", [{}, {"intercept_scaling": 10}, {"fit_intercept": False}, {"penalty": "l1"}]
)
@pytest.mark.parametrize("classes", [2, 4])
def test_class_weights_and_intercepts_mean_what_they_do_in_scikit_learn(classes, settings):
    X, y = classification(200, 5, classes)
    settings = {"class_weight": {0: 3, 1: 0.5}, "C": 0.2, **settings}
    ours = LinearSVC(**settings).fit(X + 0.5, y)
    theirs = svm.LinearSVC(**settings, tol=1e-9, max_iter=10**5).fit(X + 0.5, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)


def test_a_warm_start_at_the_optimum_takes_one_iteration():
    X, y = classification(classes=3)
    model = LinearSVC(warm_start=True).fit(X, y)
    assert model.n_iter_ > 1
    assert model.fit(X, y).n_iter_ == 1


def test_the_thread_count_changes_no_bit():
    X, y = classification(40_000, 10, 3)
    with num_threads(1):
        expected = LinearSVC().fit(X, y).coef_
    for count in (2, 4):
        with num_threads(count):
            assert_array_equal(LinearSVC().fit(X, y).coef_, expected)


@pytest.mark.parametrize(("loss", "penalty"), KINDS)
def test_too_few_iterations_warn(loss, penalty):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        LinearSVC(penalty, loss, max_iter=1).fit(*classification())


@pytest.mark.parametrize("settings", [{"multi_class": "crammer_singer"}, {"penalty": "l1", "loss": "hinge"}])
def test_unsupported_options_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        LinearSVC(**settings).fit(*classification())


@pytest.mark.parametrize("C", [1e4, 1e8])
@pytest.mark.parametrize("seed", range(3))
def test_a_hard_margin_is_the_shortest_plane_that_clears_every_row(seed, C):
    rng = np.random.default_rng(seed)
    X, y = 100 * rng.normal(size=(5, 50)) + 300, np.arange(5) % 2
    rows = (2 * y - 1)[:, None] * np.c_[X, np.ones(5)]
    duals = np.linalg.solve(rows @ rows.T, np.ones(5))
    assert (duals > 0).all()  # So every row is on the margin, and the optimum is half their sum.
    model = LinearSVC(loss="hinge", C=C).fit(X, y)
    weights = np.append(model.coef_, model.intercept_)
    value = weights @ weights / 2 + C * np.maximum(1 - rows @ weights, 0).sum()
    assert value == pytest.approx(duals.sum() / 2, rel=1e-6, abs=0)


# https://github.com/scikit-learn/scikit-learn/issues/10873
def test_dual_svm_uses_sample_weights():
    # w^2/2 + (0.1 + 0.3) * max(0, 1 - w) is least at w = 0.4.
    svm = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-10, random_state=0)
    svm.fit(col([-1, 1]), [0, 1], sample_weight=[0.1, 0.3])
    assert svm.coef_[0, 0] == pytest.approx(0.4, abs=1e-6)


@pytest.mark.parametrize("C", [1e4, 1e8, 1e12])
def test_the_hinge_clears_every_margin_of_huge_separable_columns(C):
    """The nearest rows lie at 2e7 and 5e7, so the optimum is w = 2 / 3e7 and b = -7 / 3."""
    x = 1e7 * np.array([-1.3, 0.7, 2, 5, 6.1, 9.7])
    model = LinearSVC(loss="hinge", C=C).fit(x[:, None], x > 3e7)
    w, b = model.coef_[0, 0], model.intercept_[0]
    # The intercept's penalty dwarfs the weight's, so a steeper plane would cost more.
    value = (w * w + b * b) / 2 + C * np.maximum(1 - np.sign(x - 3e7) * (w * x + b), 0).sum()
    assert value <= (1 + 1e-6) * ((2 / 3e7) ** 2 + (7 / 3) ** 2) / 2


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_nearly_separable_pixels_take_interior_point_steps(form, monkeypatch):
    # On dense rows that solver comes first, and rounding decides whether it leaves enough to do.
    monkeypatch.setattr("fastlin._solvers.plan._suits_compact_newton", lambda _: False)
    rng = np.random.default_rng(0)
    y, weight = np.arange(1500) % 2, np.resize([1, 0, 2.0], 1500)
    X = 80 * (
        0.32 * rng.standard_normal((2, 150))[y] + rng.standard_normal((1500, 150)) - np.linspace(-1, 4, 150)
    )
    X = np.clip(X, 0, 255).round()
    model = LinearSVC(C=100).fit(form(X), y, weight)
    assert "interior_point" in model.solver_
    A, theta = np.c_[X, np.ones(1500)] * (2 * y - 1)[:, None], np.append(model.coef_, model.intercept_)
    value = weight @ np.maximum(1 - A @ theta, 0) ** 2 + theta @ theta / 200
    # Any duals of 0 or more give a lower bound. These are the best on the rows that are at or in the margin.
    support = (A @ theta < 1 + 1e-7) & (weight > 0)
    A, weight = A[support], weight[support]
    duals = np.maximum(np.linalg.solve(100 * A @ A.T + np.diag(0.5 / weight), np.ones(len(A))), 0)
    assert value <= (1 + 1e-6) * (duals.sum() - duals**2 @ (0.25 / weight) - 50 * np.sum((duals @ A) ** 2))
