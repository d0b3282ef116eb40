"""A direction with little or no spread within the classes is kept if it separates them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastlin as fl

LINEAR = [fl.LinearDiscriminantAnalysis, fl.FisherDiscriminant]


def rows(classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=3000)
    return rng.normal(size=(3000, 3)) + y[:, None] * [0, 1, 0], y


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("make", [*LINEAR, fl.QuadraticDiscriminantAnalysis])
def test_a_start_and_an_end_serve_as_well_as_a_duration(make, classes):
    X, y = rows(classes)
    start, duration = 1.7e9 + 1e7 * X[:, 0], 100 * X[:, 1]
    times = np.c_[start, start + duration, X[:, 2], 2 * X[:, 2]]
    model = make().fit(times, y)
    assert (model.predict(times) == make().fit(X, y).predict(X)).mean() > 0.999
    batches = make().partial_fit(times[::2], y[::2], range(classes)).partial_fit(times[1::2], y[1::2])
    assert (batches.predict(times) == model.predict(times)).mean() > 0.999


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("mixed_in", [0, 1])
@pytest.mark.parametrize("make", LINEAR)
def test_a_direction_with_no_spread_separates(make, mixed_in, unit):
    X, y = rows(2)
    X = np.c_[X, unit * (y + mixed_in * X[:, 0])]
    assert make().fit(X, y).score(X, y) == 1


def test_the_classes_that_tie_in_such_a_direction_are_told_apart_by_the_others():
    X, y = rows(3)
    marked = np.c_[X, y == 0]
    found = fl.LinearDiscriminantAnalysis().fit(marked, y).decision_function(marked)[y > 0]
    expected = fl.LinearDiscriminantAnalysis().fit(X, y).decision_function(X)[y > 0]
    assert_allclose(found[:, 2] - found[:, 1], expected[:, 2] - expected[:, 1], atol=1e-8)


def test_the_rounding_of_a_total_is_no_direction():
    X, y = rows(2)
    rounded = np.c_[X, X.sum(axis=1)].round(5)
    assert np.abs(fl.LinearDiscriminantAnalysis().fit(rounded, y).coef_).max() < 2
