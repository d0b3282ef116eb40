import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastlin import LinearSVC, LogisticRegression, reference
from tests.convex.helpers import objective, text_like
from tests.support import FORMS, classification


@pytest.mark.parametrize("form", ["float64", "float32", "fortran", "csr", "csr-repeats"])
@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 1), (2, 0.4), (3, 1), (4, 0.6)])
def test_few_columns_give_the_reference_fit_with_its_exact_zeros(classes, l1_ratio, form):
    X, y = classification(150, 12, classes)
    weight = np.random.default_rng(0).integers(0, 3, len(y))
    coef, intercept = reference.elastic_net_logistic_regression(X, y, 0.15, l1_ratio, weight)
    model = LogisticRegression(C=0.15, l1_ratio=l1_ratio).fit(FORMS[form](X), y, weight)
    assert 0 < np.count_nonzero(coef) < coef.size
    assert_array_equal(model.coef_ == 0, coef == 0)
    assert_allclose(np.c_[model.coef_, model.intercept_], np.c_[coef, intercept], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize(("classes", "l1_ratio", "C"), [(2, 1, 3), (2, 0.5, 30), (3, 1, 5), (4, 0.5, 3)])
def test_many_columns_reach_the_reference_optimum(classes, l1_ratio, C, sparse):
    X, y = text_like(200, 900, classes)
    dense = X.toarray()
    coef, intercept = reference.elastic_net_logistic_regression(dense, y, C, l1_ratio)
    model = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X if sparse else dense + 1000, y)
    best = reference.logistic_objective(X, y, coef, intercept, C, l1_ratio)
    assert objective(model, dense + 1000 * (not sparse), y) / best - 1 < 1e-6
    assert np.count_nonzero((model.coef_ == 0) != (coef == 0)) <= 0.01 * np.count_nonzero(coef)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("wrap", [np.array, sp.csr_array])
@pytest.mark.parametrize(("n", "d", "classes"), [(500, 10, 2), (500, 10, 4), (60, 700, 2)])
def test_optimality_conditions_hold_on_unscaled_and_collinear_columns(n, d, classes, wrap, fit_intercept):
    X, y = classification(n, d, classes)
    X = np.c_[X * np.logspace(-2, 3, d) + 3, np.eye(3)[np.arange(n) % 3], X[:, 0], X[:, 0]]
    model = LogisticRegression(l1_ratio=1, fit_intercept=fit_intercept, tol=1e-6).fit(wrap(X), y)
    gradient, for_intercept = reference.logistic_gradient(X, y, model.coef_, model.intercept_)
    used = model.coef_ != 0
    assert_allclose(gradient[used], -np.sign(model.coef_[used]), atol=1e-3)
    assert np.abs(gradient[~used]).max() < 1 + 1e-3
    assert_allclose(for_intercept if fit_intercept else model.intercept_, 0, atol=1e-5)


@pytest.mark.parametrize("d", [5, 900])
def test_a_strong_penalty_leaves_only_the_intercept(d):
    X, y = classification(100, d)
    model = LogisticRegression(C=1e-4, l1_ratio=1).fit(X, y)
    assert not model.coef_.any()
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(y.mean())


@pytest.mark.parametrize("C", [1, 100])
def test_more_columns_than_rows_with_large_means_take_few_iterations(C):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(10, 50)) + 10 ** rng.uniform(0, 4, 50), np.arange(10) % 2
    model = LinearSVC("l1", C=C, max_iter=30).fit(X, y)
    weights, sign = np.append(model.coef_, model.intercept_), 2 * y - 1
    pull = 2 * C * (sign * np.maximum(1 - sign * model.decision_function(X), 0)) @ np.c_[X, np.ones(10)]
    assert_allclose(pull[weights != 0], np.sign(weights[weights != 0]), atol=1e-3)
    assert np.abs(pull).max() < 1 + 1e-3


def test_many_columns_converge_where_coordinate_descent_crawls():
    rng = np.random.default_rng(0)
    X, y = 0.05 * rng.normal(size=(20, 350)) + rng.normal(size=(20, 1)) + 7, np.arange(20) % 2
    model = LinearSVC("l1", C=100, fit_intercept=False, max_iter=40).fit(X, y)
    weights, sign = model.coef_[0], 2 * y - 1
    pull = 200 * (sign * np.maximum(1 - sign * model.decision_function(X), 0)) @ X
    assert_allclose(pull[weights != 0], np.sign(weights[weights != 0]), atol=1e-3)
    assert np.abs(pull).max() < 1 + 1e-3
