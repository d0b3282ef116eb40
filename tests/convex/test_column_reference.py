"""The reference with factors and bounds, against a general optimiser and the KKT conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from fastlin import reference
from tests.support import classification

FACTOR = np.array([0, 0.3, 1, 4, 1, 1])
BOUNDS = np.array([-np.inf, 0, -np.inf, -0.1, 0.2, 0.5]), np.array([np.inf, np.inf, 0, 0.1, np.inf, 0.5])
COLUMNS = {"penalty_factor": FACTOR, "bounds": BOUNDS}


def assert_kkt(coef, gradient, l1, l2):
    """No weight can move either way, within its bounds, and lower the objective."""
    smooth = gradient + l2 * FACTOR * coef
    up, down = (
        smooth + l1 * FACTOR * np.where(coef >= 0, 1, -1),
        smooth + l1 * FACTOR * np.where(coef > 0, 1, -1),
    )
    assert ((coef >= BOUNDS[0]) & (coef <= BOUNDS[1])).all()
    assert (up[coef < BOUNDS[1]] > -1e-9).all()
    assert (down[coef > BOUNDS[0]] < 1e-9).all()


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_regression_meets_the_kkt_conditions(classes, l1_ratio):
    X, y = classification(200, 6, classes)
    X, weight = X + 3 * X[:, :1] + 10, np.arange(200) % 3
    coef, intercept = reference.elastic_net_logistic_regression(X, y, 0.5, l1_ratio, weight, **COLUMNS)
    for_coef, for_intercept = reference.logistic_gradient(X, y, coef, intercept, weight)
    assert_kkt(coef, for_coef, 2 * l1_ratio, 2 * (1 - l1_ratio))
    assert_allclose(for_intercept, 0, atol=1e-9)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_the_svm_meets_the_kkt_conditions(penalty):
    X, y = classification(200, 6)
    coef, intercept = reference.linear_svm(X, y, 0.5, penalty=penalty, **COLUMNS)
    sign = 2 * y - 1
    gradient = -2 * sign * np.maximum(1 - sign * (X @ coef[0] + intercept), 0) @ X
    assert_kkt(coef, gradient, 2 * (penalty == "l1"), 2 * (penalty == "l2"))


@pytest.mark.parametrize("model", ["logistic", "svm"])
def test_a_general_optimiser_finds_the_same_minimum_of_the_objective(model):
    X, y = classification(200, 6)
    objective, solve = {
        "logistic": (reference.logistic_objective, reference.logistic_regression),
        "svm": (reference.svm_objective, reference.linear_svm),
    }[model]
    found = minimize(
        lambda w: objective(X, y, w[None, :-1], w[-1:], 0.5, penalty_factor=FACTOR),
        np.zeros(7),
        bounds=[*zip(*BOUNDS, strict=True), (None, None)],
        tol=1e-14,
    )
    coef, intercept = solve(X, y, 0.5, **COLUMNS)
    assert objective(X, y, coef, intercept, 0.5, **COLUMNS) == pytest.approx(found.fun, rel=1e-10)
    assert objective(X, y, coef + 1, intercept, 0.5, **COLUMNS) == np.inf


def test_an_l1_factor_is_a_change_of_units():
    X, y = classification(200, 6)
    factor = FACTOR + 0.5
    coef, _ = reference.elastic_net_logistic_regression(X, y, 0.3, penalty_factor=factor)
    assert_allclose(
        coef * factor, reference.elastic_net_logistic_regression(X / factor, y, 0.3)[0], atol=1e-8
    )
