"""The objective against the reference and finite differences, and under SciPy's optimisers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import fastlin
from fastlin import reference
from fastlin.backend import LossGradient, Objective
from tests.support import FORMS, classification

LOSSES = {"logistic": (2, "logistic"), "softmax": (3, "logistic"), "squared_hinge": (2, "squared_hinge")}
WEIGHT = np.arange(120) % 4 / 2


def _problem(name, form="float64", **setting):
    n_classes, loss = LOSSES[name]
    X, y = classification(classes=n_classes)
    setting = {"loss": loss, "C": 0.5, "penalize_intercept": loss != "logistic"} | setting
    return X, y, Objective(FORMS[form](X), y, WEIGHT, **setting)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("form", ["float64", "fortran", "csr-repeats"])
@pytest.mark.parametrize("name", LOSSES)
def test_value_and_derivatives(name, form, fit_intercept):
    X, y, objective = _problem(name, form, fit_intercept=fit_intercept)
    w, elsewhere, v = np.random.default_rng(0).normal(size=(3, objective.size))
    expected = reference.svm_objective if name == "squared_hinge" else reference.logistic_objective
    value, gradient = objective.loss_and_gradient(w)
    assert value == pytest.approx(expected(X, y, *objective.unpack(w), C=0.5, sample_weight=WEIGHT), 1e-13)

    h = 1e-6
    slopes = [(objective.loss(w + h * e) - objective.loss(w - h * e)) / (2 * h) for e in np.eye(len(w))]
    assert_allclose(gradient, slopes, atol=1e-6)
    for _ in range(2):  # The second time, the same array holds another point.
        bend = (objective.gradient(w + h * v) - objective.gradient(w - h * v)) / (2 * h)
        assert_allclose(objective.hessian_dot(w, v), bend, atol=1e-6)
        w[:] = elsewhere
    assert_array_equal(objective.pack(*objective.unpack(w)), w)


@pytest.mark.parametrize("method", ["trust-ncg", "Newton-CG"])
@pytest.mark.parametrize("name", LOSSES)
def test_scipy_finds_the_references_optimum(name, method):
    X, y, objective = _problem(name)
    start = np.zeros(objective.size)
    found = minimize(
        objective.loss_and_gradient, start, jac=True, hessp=objective.hessian_dot, method=method, tol=1e-8
    )
    fit = reference.linear_svm if name == "squared_hinge" else reference.logistic_regression
    coef, intercept = fit(X, y, C=0.5, sample_weight=WEIGHT)
    if name == "softmax":
        intercept = intercept - intercept.mean()
    assert_allclose(found.x, objective.pack(coef, intercept), atol=1e-5)


def test_many_shards_give_the_same_bits_on_any_threads():
    X, y = classification(n=70_000, d=8, classes=3)
    w, v = np.random.default_rng(0).normal(size=(2, 27))
    products = []
    for threads in (1, 2):
        with fastlin.num_threads(threads):
            objective = Objective(X, y)
            products.append(objective.hessian_dot(w, v))
    assert_array_equal(*products)
    bend = (objective.gradient(w + 1e-5 * v) - objective.gradient(w - 1e-5 * v)) / 2e-5
    assert_allclose(products[0], bend, rtol=1e-6)


def test_the_statistic_is_the_objective_without_its_penalty():
    X, y, objective = _problem("squared_hinge", C=np.inf)
    w = np.linspace(-1, 1, objective.size)
    total = LossGradient([0, 1], *objective.unpack(w), loss="squared_hinge").update(X, y, WEIGHT)
    assert total.value == pytest.approx(objective.loss(w), 1e-14)
    assert_allclose(objective.pack(total.coef_gradient, total.intercept_gradient), objective.gradient(w))


def test_rows_may_lack_a_class():
    assert Objective([[1.0]], ["b"], classes=list("abc")).loss(np.zeros(6)) == pytest.approx(np.log(3))


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("loss must be", lambda: _problem("logistic", loss="hinge")),
        ("takes 2 classes", lambda: _problem("softmax", loss="squared_hinge")),
        ("C must be", lambda: _problem("logistic", C=0)),
        ("at least 2 classes", lambda: Objective([[1.0]], [0])),
        ("NaN in column 0", lambda: Objective([[np.nan], [1]], [0, 1])),
        ("w has shape", lambda: _problem("logistic")[2].loss(np.zeros(5))),
        ("w contains NaN", lambda: _problem("logistic")[2].loss(np.full(6, np.nan))),
        ("v has shape", lambda: _problem("logistic")[2].hessian_dot(np.zeros(6), np.zeros(7))),
        ("Leave it out", lambda: _problem("logistic", fit_intercept=False)[2].pack(np.zeros(5), 1.0)),
        ("coef has shape", lambda: LossGradient([0, 1, 2], np.zeros(5))),
    ],
)
def test_bad_input(message, call):
    with pytest.raises(ValueError, match=message):
        call()
