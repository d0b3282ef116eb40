import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import StratifiedShuffleSplit

from fastlin import Perceptron, SGDClassifier, reference
from fastlin.estimators.online.base import LOSSES
from tests.support import FORMS, classification, needs_sklearn, plane

IN_ORDER = {"max_iter": 3, "tol": None, "shuffle": False}
RATES = {
    "constant": lambda t: 0.05,
    "optimal": lambda t: 1 / (0.02 * (0.02**-0.75 + t - 1)),
    "invscaling": lambda t: 0.05 / t**0.5,
}
L1_SHARES = {"l2": 0, "l1": 1, "elasticnet": 0.15}


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_matches_the_reference(loss):
    X, y = classification()
    model = SGDClassifier(loss, learning_rate="constant", eta0=0.1, **IN_ORDER | {"max_iter": 1}).fit(X, y)
    path = reference.sgd(X, 2 * y - 1, range(len(y)), lambda t: 0.1, loss, l2=1e-4)
    assert_allclose(plane(model)[0], path[-1], atol=1e-12)
    before = np.vstack([0 * path[0], path[:-1]])
    margins = (2 * y - 1) * ((X * before[:, :-1]).sum(axis=1) + before[:, -1])
    assert_allclose(model.loss_curve_, np.mean([reference.margin_loss(loss, m)[0] for m in margins]))


@pytest.mark.parametrize("loss", LOSSES)
def test_the_reference_derivatives_are_the_slopes_of_its_losses(loss):
    for m in (-2.3, -0.4, 0.5, 0.95, 1.05, 3.1):
        rise = reference.margin_loss(loss, m + 1e-6)[0] - reference.margin_loss(loss, m - 1e-6)[0]
        assert reference.margin_loss(loss, m)[1] == pytest.approx(rise / 2e-6, abs=1e-7)


@pytest.mark.parametrize("form", ["float64", "csr-repeats"])
@pytest.mark.parametrize("average", [False, True, 200])
@pytest.mark.parametrize("penalty", L1_SHARES)
@pytest.mark.parametrize("schedule", RATES)
def test_penalties_schedules_and_averages_match_the_reference(schedule, penalty, average, form):
    X, y = classification()
    weight = np.random.default_rng(0).integers(0, 3, len(y))
    options = {"penalty": penalty, "alpha": 0.02, "learning_rate": schedule, "eta0": 0.05, "average": average}
    model = SGDClassifier("log_loss", **options, **IN_ORDER).fit(FORMS[form](X), y, sample_weight=weight)
    l1 = 0.02 * L1_SHARES[penalty]
    path = reference.sgd(
        X, 2 * y - 1, [*range(len(y))] * 3, RATES[schedule], "log_loss", l1, 0.02 - l1, weight
    )
    assert_allclose(plane(model)[0], path[average - 1 :].mean(axis=0) if average else path[-1], atol=1e-11)


@pytest.mark.parametrize("alpha", [0.5, 3.0])
def test_the_average_survives_weights_that_shrink_to_nothing(alpha):
    X, y = classification()
    model = SGDClassifier(alpha=alpha, learning_rate="constant", eta0=0.7, average=True, **IN_ORDER).fit(X, y)
    path = reference.sgd(X, 2 * y - 1, [*range(len(y))] * 3, lambda t: 0.7, l2=alpha)
    assert_allclose(plane(model)[0], path.mean(axis=0), atol=1e-10)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"average": 7},
        {"fit_intercept": False},
        {"penalty": "elasticnet", "alpha": 0.01},
        {"class_weight": "balanced"},
        {"class_weight": {0: 3, 1: 0.5}},
        pytest.param({"learning_rate": "pa1", "eta0": 0.3}, marks=needs_sklearn(1, 8)),
        pytest.param({"learning_rate": "pa2", "penalty": None}, marks=needs_sklearn(1, 8)),
        {"learning_rate": "adaptive", "eta0": 0.01, "penalty": None, "tol": 0.01, "max_iter": 500},
        {"loss": "modified_huber", "alpha": 0.1},
        {"loss": "log_loss", "alpha": 0.1},
    ],
    ids=str,
)
def test_scikit_learn_takes_the_same_steps_in_order(options, classes):
    X, y = classification(classes=classes, density=1)
    X = X + 0.01
    weight = None if "tol" in options else np.random.default_rng(0).random(len(y))
    ours, theirs = (
        model(**IN_ORDER | options).fit(X, y, sample_weight=weight)
        for model in (SGDClassifier, linear_model.SGDClassifier)
    )
    assert_allclose(plane(ours), plane(theirs), rtol=1e-7, atol=1e-9)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    assert hasattr(ours, "predict_proba") == ("loss" in options)
    if "loss" in options:
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
        assert_allclose(np.exp(ours.predict_log_proba(X)), theirs.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("penalty", L1_SHARES)
def test_a_penalised_perceptron_is_sgd_on_its_loss(penalty):
    X, y = classification(classes=3)
    options = IN_ORDER | {"penalty": penalty, "alpha": 0.01, "eta0": 1.0}
    expected = SGDClassifier("perceptron", learning_rate="constant", **options).fit(X, y)
    assert_array_equal(plane(Perceptron(**options).fit(X, y)), plane(expected))


def test_passive_aggressive_steps_sum_repeated_entries():
    X, y = classification()
    dense, repeated = (
        plane(SGDClassifier(learning_rate="pa2", **IN_ORDER).fit(FORMS[form](X), y))
        for form in ("float64", "csr-repeats")
    )
    assert_allclose(repeated, dense)


def test_l1_gives_exact_zeros():
    X, _ = classification(2000, 20)
    model = SGDClassifier(penalty="l1", alpha=0.05, random_state=0).fit(X, X[:, 0] > 0.01)
    assert_array_equal(np.flatnonzero(model.coef_), [0])


def test_batches_continue_the_schedule():
    X, y = classification()
    batched = SGDClassifier(shuffle=False)
    for _ in range(3):
        batched.partial_fit(X, y, classes=[0, 1])
    assert_allclose(plane(batched), plane(SGDClassifier(**IN_ORDER).fit(X, y)))


def test_early_stopping_learns_without_the_held_out_rows_and_stops_by_them():
    X, y = classification(400)
    model = SGDClassifier(alpha=0.01, early_stopping=True, shuffle=False, random_state=1).fit(X, y)
    kept, held = map(np.sort, next(StratifiedShuffleSplit(test_size=0.1, random_state=1).split(X, y)))
    plain, best, stalled = SGDClassifier(alpha=0.01, shuffle=False), -np.inf, 0
    while stalled < 5:
        accuracy = np.mean(plain.partial_fit(X[kept], y[kept], classes=[0, 1]).predict(X[held]) == y[held])
        best, stalled = max(best, accuracy), stalled + 1 if accuracy < best + 1e-3 else 0
    assert_allclose(plane(model), plane(plain))


def test_log_probabilities_are_finite_where_no_class_claims_a_row():
    X, y = classification(classes=3)
    model = SGDClassifier("log_loss", **IN_ORDER).fit(X, y)
    model.intercept_ = np.array([-1000.0, -1001.0, -3000.0])
    assert_allclose(model.predict_log_proba(0 * X[:1])[0], np.array([0, -1, -2000]) - np.log1p(1 / np.e))


@pytest.mark.parametrize(
    "options",
    [{"alpha": 0}, {"loss": "log"}, {"loss": "huber", "learning_rate": "pa1"}, {"power_t": -1}],
    ids=str,
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SGDClassifier(**options).fit(*classification())


def test_unseeded_members_of_an_ensemble_differ():
    vote = VotingClassifier([(str(i), SGDClassifier(max_iter=2, tol=None)) for i in range(5)])
    assert len({member.coef_.tobytes() for member in vote.fit(*classification()).estimators_}) == 5
