"""The compiled Newton solver for tiny problems, against the reference and the general solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlin import LinearSVC, LogisticRegression
from fastlin._solvers import plan, stages
from tests.convex.helpers import logistic_gap
from tests.support import classification


def only(route, monkeypatch):
    if route == "tiny":
        monkeypatch.setattr(stages, "guarded", lambda *_: pytest.fail("The general solver ran."))
    else:
        monkeypatch.setattr(plan, "_TINY", 0)


@pytest.mark.parametrize("route", ["tiny", "general"])
@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize("C", [0.01, 1, np.inf])
def test_logistic_and_softmax_reach_the_optimum(route, classes, C, monkeypatch):
    X, y = classification(200, 4, classes)
    X, weight = X * [1, 100, 0.1, 1] + 30, np.arange(200) % 4
    only(route, monkeypatch)
    model = LogisticRegression(C=C).fit(X, y, weight)
    assert abs(logistic_gap(model, X, y, sample_weight=weight)) < 1e-10
    if classes > 2:
        assert_allclose(model.coef_.sum(axis=0), 0, atol=1e-9)


@pytest.mark.parametrize("route", ["tiny", "general"])
@pytest.mark.parametrize("scaling", [1, 10])
def test_the_squared_hinge_has_no_gradient_left(route, scaling, monkeypatch):
    X, y = classification(200, 4)
    weight = np.arange(200) % 4
    only(route, monkeypatch)
    model = LinearSVC(C=0.5, intercept_scaling=scaling).fit(X + 2, y, weight)
    A, theta = np.c_[X + 2, np.full(200, scaling)], np.append(model.coef_, model.intercept_ / scaling)
    sign = 2 * y - 1
    assert_allclose(theta, (weight * sign * np.maximum(1 - sign * (A @ theta), 0)) @ A, atol=1e-7)
