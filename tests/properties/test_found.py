"""Faults that the properties found, each as its smallest example."""

import numpy as np
import pytest

import fastlin
from fastlin import metrics, reference
from fastlin._data.streams.parts import Part
from fastlin._data.streams.survey import Survey
from fastlin._data.training_set import TrainingSet


def test_an_overflowing_square_of_weight_zero_does_not_count():
    assert metrics.mean_squared_error([0, 0], [2, 1e300], sample_weight=[1, 0]) == 4
    with pytest.warns(UserWarning, match="too large"):
        assert metrics.mean_squared_error([0, 0], [2, 1e300], sample_weight=[0, 1]) == np.inf
    with pytest.raises(ValueError, match="NaN"):
        metrics.mean_squared_error([0, 0], [2, np.nan], sample_weight=[1, 0])


def test_a_batch_of_a_stream_may_have_no_weight():
    counts, sketch = (
        metrics.ConfusionMatrix().update([2], [2], [0]),
        metrics.RankingSketch().update([1], [0.0], [0]),
    )
    with pytest.raises(ValueError, match="no rows with any weight"):
        counts.accuracy()
    assert counts.update([0, 1], [0, 0]).matrix().tolist() == [[1, 0, 0], [1, 0, 0], [0, 0, 0]]
    assert sketch.update([0, 1], [1.0, 2.0]).roc_auc() == 1
    with pytest.raises(ValueError, match="NaN"):
        sketch.update([1], [np.nan], [0])


@pytest.mark.parametrize("form", [list, lambda labels: np.array(labels, object)])
def test_python_integers_on_both_sides_of_2_to_the_63_stay_apart(form):
    labels = [1, 2**64 - 2, 2**64 - 1]
    assert fastlin.MultinomialNB().fit(np.eye(3), form(labels)).predict(np.eye(3)).tolist() == labels
    assert metrics.accuracy_score(form(labels), form([1, 2**64 - 1, 2**64 - 2])) == pytest.approx(1 / 3)


def test_a_level_seen_only_without_weight_is_no_level_in_the_reference():
    X, y, weight = np.array([[0.0], [1.0], [2.0]]), np.array([0, 1, 1]), np.array([1.0, 1.0, 0.0])
    expected = np.log([[1 / 3, 1 / 6]])
    np.testing.assert_allclose(reference.categorical_nb(X, y, X[:1], weight), expected)
    np.testing.assert_allclose(reference.mixed_nb(X, y, X[:1], [0], weight), expected)


def wide_with_repeats(seed):
    """Two rows recur with either label, so no plane separates them and the dual solver gives up."""
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((30, 520)), rng.integers(2, size=30)
    X[15:] = X[rng.integers(2, size=15)]
    return X, y, np.linalg.svd(X, full_matrices=False)[2]


@pytest.fixture
def no_spare_digits(monkeypatch):
    """As on larger data, where a pass is too dear to spend on more than ``tol`` asks."""
    monkeypatch.setattr("fastlin._solvers.plan._CHEAP_PASS", 0)


@pytest.mark.parametrize("seed", [8, 11])
def test_the_hinge_reaches_its_optimum_on_wide_rows(seed, no_spare_digits):
    X, y, basis = wide_with_repeats(seed)
    model, (W, b) = (
        fastlin.LinearSVC(loss="hinge").fit(X, y),
        reference.linear_svm(X @ basis.T, y, loss="hinge"),
    )
    least = reference.svm_objective(X, y, W @ basis, b, loss="hinge")
    assert reference.svm_objective(X, y, model.coef_, model.intercept_, loss="hinge") <= least * (1 + 1e-6)


@pytest.mark.parametrize("seed", [5, 9])
def test_a_weak_penalty_reaches_its_optimum_on_wide_rows(seed, no_spare_digits):
    X, y, basis = wide_with_repeats(seed)
    model = fastlin.LogisticRegression(C=500, warm_start=True).fit(X, y).set_params(C=1000).fit(X, y)
    W, b = reference.logistic_regression(X @ basis.T, y, C=1000)
    least = reference.logistic_objective(X, y, W @ basis, b, C=1000)
    assert reference.logistic_objective(X, y, model.coef_, model.intercept_, C=1000) <= least * (1 + 1e-6)


def test_a_row_of_weight_zero_is_not_the_origin_of_squares():
    """About a far origin the diagonal of the Hessian loses its digits, and a fit stops early."""
    X, y, weight = np.array([[1e12], [1.0], [1.0]]), np.array([0, 0, 1]), np.array([0.0, 1.0, 1.0])
    assert TrainingSet.of(X, y, weight).source.origin == [1]
    first, second = (Survey.of(Part(X[rows], y[rows], weight[rows], 0)) for rows in ([0], [1, 2]))
    first.merge(second)
    assert first.origin == [1]


def test_a_far_row_of_weight_zero_does_not_disturb_a_wide_l1_fit():
    X, y, _ = wide_with_repeats(0)
    X[0] += 1e12
    weighted = fastlin.LogisticRegression(l1_ratio=1).fit(X, y, np.arange(30) > 0)
    without = fastlin.LogisticRegression(l1_ratio=1).fit(X[1:], y[1:])
    found, least = (
        reference.logistic_objective(X[1:], y[1:], m.coef_, m.intercept_, 1, 1) for m in (weighted, without)
    )
    assert found == pytest.approx(least, rel=1e-6)
