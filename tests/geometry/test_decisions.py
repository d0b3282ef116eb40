import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlin import LinearDiscriminantAnalysis, logit, sigmoid, softmax
from fastlin.decisions import adjust_priors, expected_costs, least_cost_decisions, should_reject
from tests.support import classification

PROBA = np.random.default_rng(0).dirichlet(np.ones(3), 200)


def test_sigmoid_and_logit_keep_their_tails():
    assert_allclose(sigmoid([-np.inf, -700, 0, 800]), [0, np.exp(-700), 0.5, 1], rtol=1e-15)
    assert_allclose(logit([0, np.exp(-700), 0.75, 1]), [-np.inf, -700, np.log(3), np.inf])
    assert logit(0.5 + 2.0**-40) == pytest.approx(2.0**-38, rel=1e-12, abs=0)


def test_softmax_cannot_overflow():
    scores = np.array([[1e4, 1e4 + np.log(3)], [np.inf, 0], [np.inf, np.inf], [-np.inf, 0], [1e308, -1e308]])
    expected = np.array([[0.25, 0.75], [1, 0], [0.5, 0.5], [0, 1], [1, 0]])
    assert_allclose(softmax(scores), expected)
    assert_allclose(softmax(scores.T, axis=0), expected.T)
    assert_allclose(softmax([0, 2])[1], sigmoid(2))
    assert np.isnan(softmax([0, np.nan])).all()


def test_a_costly_miss_lowers_the_threshold():
    """Treat when 99 p > 1 - p, that is above 1%."""
    proba, cost = [[0.995, 0.005], [0.98, 0.02]], [[0, 1], [99, 0]]
    assert_allclose(expected_costs(proba, cost), [[0.495, 0.995], [1.98, 0.98]])
    assert_array_equal(least_cost_decisions(proba, cost, actions=["wait", "treat"]), ["wait", "treat"])


def test_equal_costs_choose_the_likeliest_class():
    assert_array_equal(least_cost_decisions(PROBA, 1 - np.eye(3)), PROBA.argmax(axis=1))
    assert_array_equal(least_cost_decisions([[0.5, 0.5]], 1 - np.eye(2)), [0])


def test_rejecting_is_an_action_with_a_fixed_cost():
    rejected = should_reject(PROBA, 0.6)
    assert 0 < rejected.sum() < len(PROBA)
    assert_array_equal(
        least_cost_decisions(PROBA, np.column_stack([1 - np.eye(3), [0.4] * 3])) == 3, rejected
    )
    assert should_reject([[1, 0]], 1).all()


def test_adjusted_priors_equal_a_generative_model_with_those_priors():
    X, y = classification(classes=3)
    trained = LinearDiscriminantAnalysis().fit(X, y).predict_proba(X)
    expected = LinearDiscriminantAnalysis(priors=[0.7, 0.2, 0.1]).fit(X, y).predict_proba(X)
    assert_allclose(adjust_priors(trained, np.bincount(y), [7, 2, 1]), expected)
    assert_allclose(adjust_priors([[0.5, 0.25, 0.25]], [1, 1, 1], [0, 1, 3]), [[0, 0.25, 0.75]])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: logit(1.5), "from 0 to 1"),
        (lambda: should_reject([0.2, 0.8], 0.5), "column for each class"),
        (lambda: should_reject([[0.5, 0.5], [0.2, 0.2]], 0.5), "row 1"),
        (lambda: should_reject([[np.nan, 1]], 0.5), "row 0"),
        (lambda: should_reject(PROBA, 50), "threshold"),
        (lambda: expected_costs(PROBA, np.eye(2)), "each of the 3 classes"),
        (lambda: expected_costs(PROBA, np.full((3, 3), np.inf)), "finite cost"),
        (lambda: least_cost_decisions(PROBA, np.eye(3), actions=["a"]), "actions"),
        (lambda: adjust_priors(PROBA, [0, 1, 1], [1, 1, 1]), "old_priors is 0"),
        (lambda: adjust_priors(PROBA, [1, 1, 1], [1, -1, 1]), "new_priors"),
        (lambda: adjust_priors([[1, 0]], [1, 1], [0, 1]), "rules out"),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_a_threshold_that_is_no_number_is_named():
    with pytest.raises(ValueError, match="threshold must be a probability"):
        should_reject([[0.5, 0.5]], None)
