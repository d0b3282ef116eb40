"""Dual epochs that several threads run together."""

from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import fastlin
from fastlin import LinearSVC, LogisticRegression, RidgeClassifier
from fastlin._solvers import dual_strips
from tests.convex.helpers import certified_gap, text_like

MODELS = [LogisticRegression(), LinearSVC(), LinearSVC(loss="hinge"), RidgeClassifier()]


@cache
def texts():
    X, y = text_like(9001, 60_000, per_row=130)
    X.data[X.indptr[5] : X.indptr[6]] = 0
    X.eliminate_zeros()
    return X, y


@pytest.fixture
def strip_counts(monkeypatch):
    counts, join = set(), dual_strips.join_epoch
    monkeypatch.setattr(
        dual_strips, "join_epoch", lambda *given: counts.add(len(given[4].scores)) or join(*given)
    )
    return counts


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_the_number_of_strips_changes_no_bit(model, strip_counts):
    found = []
    for count in 1, 2, 4:
        with fastlin.num_threads(count):
            found.append(model.fit(*texts()).coef_)
    assert model.solver_ in ("dual_cd", "dual") and strip_counts == {1, 2, 4}
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])


def test_one_thread_finishes_the_strips_of_those_that_never_come(monkeypatch):
    with fastlin.num_threads(3):
        together = LogisticRegression().fit(*texts())
        monkeypatch.setattr(dual_strips, "parallel_map", lambda task, strips: task(strips[1]))
        assert_array_equal(LogisticRegression().fit(*texts()).coef_, together.coef_)


def test_unsorted_rows_stay_in_one_strip_and_give_the_same_weights(strip_counts):
    X, y = texts()
    flipped = X[:, ::-1].sorted_indices()
    unsorted = sp.csr_array((flipped.data, X.shape[1] - 1 - flipped.indices, flipped.indptr), X.shape)
    with fastlin.num_threads(2):
        model = LogisticRegression().fit(unsorted, y)
    assert strip_counts == {1} and certified_gap(model, X, y) <= 1e-6


@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_logistic_reaches_the_optimum(C, strip_counts):
    model = LogisticRegression(C=C).fit(*texts())
    assert strip_counts and model.solver_ == "dual_cd" and certified_gap(model, *texts()) <= 1e-6


@pytest.mark.parametrize(("loss", "power"), [("hinge", 1), ("squared_hinge", 2)])
def test_weighted_hinges_agree_with_one_row_at_a_time(loss, power, strip_counts, monkeypatch):
    X, y = texts()
    weight = np.resize([0, 0.05, 1, 3], len(y))

    def value(tol):
        model = LinearSVC(loss=loss, tol=tol).fit(X, y, weight)
        short = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
        assert model.solver_ == "dual_cd"
        return weight @ short**power + (np.sum(model.coef_**2) + model.intercept_[0] ** 2) / 2

    found = value(1e-4)
    monkeypatch.setattr(dual_strips, "_LEAST_VALUES", np.inf)
    assert strip_counts and found == pytest.approx(value(1e-6), rel=1e-6)


def test_rows_that_are_much_alike_go_one_at_a_time(strip_counts):
    X, y = texts()
    groups = sp.csr_array((np.ones(len(y)), np.arange(len(y)) % 3, np.arange(len(y) + 1)))
    assert LinearSVC(C=0.3).fit(sp.hstack([X, groups], format="csr"), y).solver_.startswith("dual_cd")
    assert not strip_counts
