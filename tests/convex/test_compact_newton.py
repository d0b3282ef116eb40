"""Two classes on broad rows and on encoded tables. ``solver_`` shows that no fallback did the work."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import fastlin
from fastlin import LinearSVC, LogisticRegression
from fastlin._data.training_set import TrainingSet
from fastlin._objective.block_preconditioner import BlockPreconditioner
from fastlin._objective.compact_rows import CompactRows
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin.model_selection import penalty_path
from tests.convex.helpers import count_passes, encoded_table


def broad(n=1501, d=150, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    X[:, 1:] += X[:, :-1]
    return X + 1, (X @ rng.normal(0, 2 / d**0.5, d) + rng.logistic(size=n) > 0.5).astype(int)


def with_values(X, y):
    X.data *= np.random.default_rng(1).choice([1, 1, 1, 0.3, 2.5], X.nnz)
    return X, y


DATA = {"broad": broad, "table": encoded_table, "table with values": lambda: with_values(*encoded_table())}


def gap(model, X, y, weight=1.0, offset=0.0):
    """Beside exact Newton steps from the model's own weights."""
    is_svm, sign = isinstance(model, LinearSVC), 2 * y - 1
    X = X.toarray() if sp.issparse(X) and X.shape[1] < 400 else X
    l2 = np.broadcast_to((1 if model.penalty_factor is None else model.penalty_factor) / model.C, X.shape[1])
    A, theta = X if sp.issparse(X) else np.asarray(X, float), model.coef_[0]
    if model.fit_intercept:
        ones = np.ones((len(y), 1))
        A = sp.hstack([A, ones], format="csr") if sp.issparse(A) else np.hstack([A, ones])
        theta, l2 = np.append(theta, model.intercept_), np.append(l2, is_svm / model.C)
    values = []
    for _ in range(4):
        margin = sign * (A @ theta + offset)
        short, wrong = np.maximum(1 - margin, 0), expit(-margin)
        loss, slope, curvature = (
            (short**2, 2 * short, 2.0 * (short > 0))
            if is_svm
            else (np.logaddexp(0, -margin), wrong, wrong * (1 - wrong))
        )
        values.append(np.sum(weight * loss) + l2 @ theta**2 / 2)
        hessian = A.T @ (sp.diags_array(weight * curvature) @ A) + np.diag(l2)
        theta = theta - np.linalg.solve(hessian, l2 * theta - A.T @ (weight * sign * slope))
    return values[0] / min(values) - 1


def assert_optimal(model, X, y, weight=None, **given):
    assert model.fit(X, y, weight, **given).solver_ == "compact_newton"
    assert gap(model, X, y, 1.0 if weight is None else weight, **given) <= 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("C", [1e-4, 1, 1e3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("model", [LogisticRegression, LinearSVC])
def test_any_penalty_reaches_the_optimum(model, fit_intercept, C, data):
    assert_optimal(model(C=C, fit_intercept=fit_intercept), *DATA[data]())


@pytest.mark.parametrize("data", DATA)
def test_weights_offsets_and_factors(data):
    X, y = DATA[data]()
    rng = np.random.default_rng(2)
    model = LogisticRegression(penalty_factor=np.exp(rng.normal(size=X.shape[1])))
    assert_optimal(model, X, y, rng.poisson(1.0, len(y)) * 1e3, offset=rng.normal(size=len(y)))


@pytest.mark.parametrize("data", ["broad", "table"])
def test_the_bias_takes_up_the_level_of_the_offsets(data):
    X, y = DATA[data]()
    offset = np.random.default_rng(2).normal(50, size=len(y))
    assert_optimal(LogisticRegression(), X, y, offset=offset)
    offset += 1e4  # Beyond the copy's digits, so another solver may finish.
    assert gap(LogisticRegression().fit(X, y, offset=offset), X, y, offset=offset) <= 1e-6


@pytest.mark.parametrize("form", [np.float32, np.asfortranarray, pd.DataFrame])
def test_any_form_of_dense_rows(form):
    X, y = broad()
    assert_optimal(LogisticRegression(), form(X), y)


def test_units_offsets_and_a_column_that_few_rows_have():
    X, y = broad()
    X = X * np.geomspace(1e-3, 1e3, X.shape[1]) + 1e4
    X[:, 0], X[7, 0], X[:, 1] = 0, 50, 3
    assert_optimal(LogisticRegression(), X, y)


@pytest.mark.parametrize("size", [1e6, 1e12, 1e40])
def test_an_outlier_that_the_copy_cannot_hold_does_not_change_the_answer(size):
    X, y = broad()
    X[5, 3] = size
    model, rest = LogisticRegression().fit(X, y), np.arange(len(y)) != 5
    # The row is on its own side, or else it holds its column's weight at about 0.
    alone = LogisticRegression().fit(X[rest], y[rest])
    if (2 * y[5] - 1) * alone.coef_[0, 3] < 0:
        alone.fit(X[rest] * (np.arange(X.shape[1]) != 3), y[rest])
    assert_allclose(model.coef_, alone.coef_, atol=2e-3)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("data", ["broad", "table"])
def test_a_bad_value_is_named_even_in_a_row_without_weight(data, value):
    X, y = DATA[data]()
    if sp.issparse(X):
        X.data[X.indptr[901] - 1] = value
    else:
        X[900, 2] = value
    for weight in None, np.arange(len(y)) != 900:
        with pytest.raises(ValueError, match="row 900"):
            LogisticRegression().fit(X, y, weight)


def test_unsorted_and_repeated_entries_mean_their_sum():
    X, y = encoded_table()
    indices = np.repeat(X.indices.reshape(len(y), -1)[:, ::-1], 2, axis=1).ravel()
    data = np.stack([X.data.reshape(len(y), -1)[:, ::-1] - 1, np.ones((len(y), X.nnz // len(y)))], axis=2)
    messy = sp.csr_array((data.ravel(), indices, 2 * X.indptr), shape=X.shape)
    model = LogisticRegression().fit(messy, y)
    assert model.solver_ == "compact_newton" and gap(model, X, y) <= 1e-6


def test_a_tight_tolerance_passes_the_copys_digits():
    X, y = broad()
    model = LogisticRegression(tol=1e-8).fit(X, y)
    residual = expit(model.decision_function(X)) - y
    assert model.solver_ == "compact_newton"
    assert_allclose(residual @ X + model.coef_[0], 0, atol=1e-5)


@pytest.mark.parametrize("data", [lambda: broad(9000, 400), lambda: encoded_table(90_000)])
def test_threads_change_no_bit(data):
    X, y = data()
    found = []
    for count in 1, 2, 5:
        with fastlin.num_threads(count):
            found.append(LogisticRegression().fit(X, y).coef_)
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])


def test_a_path_packs_the_rows_once(monkeypatch):
    X, y = encoded_table()
    packs, pack = [], CompactRows._packed
    monkeypatch.setattr(CompactRows, "_packed", lambda rows: packs.append(1) or pack(rows))
    path = penalty_path(LogisticRegression(), X, y, Cs=[0.01, 0.1, 1, 10])
    assert len(packs) == 1 and max(gap(model, X, y) for model in path) <= 1e-6


def test_nested_levels_take_few_passes():
    with count_passes() as count:
        LogisticRegression().fit(*encoded_table(100_000, (3, 12, 60, 2000)))
    assert count.passes <= 45


@pytest.mark.parametrize("data", DATA)
def test_the_copy_has_the_gradient_and_the_hessian_of_the_rows(data):
    X, y = DATA[data]()
    known = TrainingSet.of(X, y, None)
    problem = Problem(known.source, known.class_totals, LOGISTIC, Penalty())
    rows = CompactRows(Problem(known.source, known.class_totals, LOGISTIC, Penalty(l2=1.0)))
    theta, step = np.random.default_rng(0).normal(0, 0.1, (2, X.shape[1] + 1))
    assert_allclose(rows.from_places(rows.to_places(theta)), theta, atol=1e-14)
    loss, gradient = rows.evaluate(rows.to_places(theta))
    _, value, exact = problem.evaluate(theta)
    assert loss == pytest.approx(value, rel=1e-5)
    assert_allclose(gradient, rows.gradient_by_place(exact), atol=1e-4 * abs(gradient).max())
    ahead, behind = (problem.evaluate(theta + length * step).gradient for length in (1e-5, -1e-5))
    product = rows.dot(rows.to_places(step))
    assert_allclose(product, rows.gradient_by_place(ahead - behind) / 2e-5, atol=1e-4 * abs(product).max())
    # A preconditioner must be symmetric and positive.
    (block := BlockPreconditioner(rows, 0)).build(rows.moments(), rows.strengths(1.0), 0.0)
    assert gradient @ block.solve(product) == pytest.approx(product @ block.solve(gradient), rel=1e-3)
    assert gradient @ block.solve(gradient) > 0
