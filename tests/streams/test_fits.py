"""A fit on a stream gives the in-memory answer."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import fastlin as fl
from tests.streams.support import Batches, Remote, by_label, dataset
from tests.support import classification, outputs

STREAMS = {"cached": dataset, "direct": lambda *a, **k: dataset(*a, **k, cache=False), "remote": Remote}
ONE_PASS = [
    fl.GaussianNB(),
    fl.BernoulliNB(),
    fl.MultinomialNB(class_weight="balanced"),
    fl.ComplementNB(),
    fl.CategoricalNB(),
    fl.NaiveBayes(),
    fl.LinearDiscriminantAnalysis(),
    fl.LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    fl.QuadraticDiscriminantAnalysis(),
    fl.FisherDiscriminant(),
    fl.RidgeClassifier(),
    fl.RidgeClassifier(class_weight="balanced", fit_intercept=False),
    fl.RidgeClassifierCV(np.geomspace(1, 1000, 7)),
]
CONVEX = [
    fl.LogisticRegression(),
    fl.LogisticRegression(C=np.inf, class_weight="balanced"),
    fl.LogisticRegression(solver="gd", max_iter=5000, tol=1e-2),
    fl.LinearSVC(class_weight={"a": 3}),
]
ONLINE = [
    fl.Perceptron(shuffle=False, max_iter=4, tol=None),
    fl.SGDClassifier(shuffle=False, random_state=0, penalty="elasticnet", average=True, alpha=0.1),
    fl.SGDClassifier("log_loss", shuffle=False, class_weight="balanced", max_iter=3, tol=None),
]


def sorted_rows(classes, n=300, d=5):
    """Text labels in falling order, and a whole batch without weight."""
    X, y = classification(n, d, classes)
    weight = np.random.default_rng(1).integers(1, 4, n) / 2
    X, y, weight = by_label(np.abs(np.round(2 * X)), y, weight)
    weight[50:100] = 0
    return X, np.array(list("cba"))[y] if classes == 3 else np.array(list("ba"))[y], weight


def logistic_objective(model, X, y):
    Z = model.decision_function(X)
    Z = np.column_stack([np.zeros(len(Z)), Z]) if Z.ndim == 1 else Z
    return np.sum(logsumexp(Z, axis=1) - Z[np.arange(len(y)), y]) + np.sum(model.coef_**2) / (2 * model.C)


@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", ONE_PASS + CONVEX + ONLINE, ids=repr)
def test_sorted_weighted_rows_give_the_resident_model(model, classes, stream):
    X, y, weight = sorted_rows(classes, n=400)
    resident = clone(model).fit(X, y, sample_weight=weight)
    streamed = clone(model).fit(STREAMS[stream](X, y, weight))
    assert_array_equal(streamed.classes_, resident.classes_)
    assert vars(streamed).keys() == vars(resident).keys()
    tolerance = 1e-7 if model in CONVEX else 1e-9
    assert_allclose(outputs(streamed, X), outputs(resident, X), rtol=tolerance, atol=tolerance)
    if model in ONLINE:
        assert_array_equal(streamed.mistakes_, resident.mistakes_)


@pytest.mark.parametrize("model", [fl.MultinomialNB(), fl.RidgeClassifier(), CONVEX[0], ONLINE[0]], ids=repr)
def test_sparse_and_dense_batches_may_mix(model):
    X, y, _ = sorted_rows(3)
    batches = [(X[:100], y[:100]), (sp.csr_array(X[100:200]), y[100:200]), (X[200:].astype("f4"), y[200:])]
    streamed = clone(model).fit(fl.Dataset.from_batches(lambda: batches))
    assert_allclose(outputs(streamed, X), outputs(clone(model).fit(X, y), X), atol=1e-7)


def test_sparse_and_dense_batches_may_be_shuffled_together():
    X, y, _ = sorted_rows(2)
    X += 1  # With no zeros, both forms are cut into the same pieces.
    mixed = [(X[:100], y[:100]), (sp.csr_array(X[100:]), y[100:])]
    sparse = [(sp.csr_array(rows), labels) for rows, labels in mixed]
    model = fl.SGDClassifier(max_iter=2, tol=None, random_state=0)
    found, expected = (clone(model).fit(fl.Dataset.from_batches(rows.copy)) for rows in (mixed, sparse))
    assert_array_equal(found.coef_, expected.coef_)


def test_naive_bayes_meets_levels_and_values_late():
    table = pd.DataFrame({"town": list("aaabbbcc"), "age": [np.nan] * 4 + [1.0, 2, 4, 8]})
    y = np.array([0, 1] * 4)
    streamed = fl.NaiveBayes().fit(dataset(table, y, rows=3))
    assert streamed.feature_names_in_.tolist() == ["town", "age"]
    assert_allclose(streamed.predict_proba(table), fl.NaiveBayes().fit(table, y).predict_proba(table))


@pytest.mark.parametrize("model", [fl.RidgeClassifier(), ONE_PASS[6], ONE_PASS[7]], ids=repr)
def test_more_columns_than_rows(model):
    X, y = classification(60, 600)
    streamed = clone(model).fit(dataset(X, y, rows=25))
    assert_allclose(streamed.coef_, clone(model).fit(X, y).coef_, atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(
    "n, d, classes, density",
    [(60_000, 8, 2, 1), (40_000, 5, 3, 1), (2_000, 6_000, 2, 0.002), (3_000, 150, 12, 1), (500, 300, 2, 1)],
)
def test_each_route_reaches_the_optimum(n, d, classes, density):
    X, y = by_label(*classification(n, d, classes, density=density))
    X = sp.csr_array(X) if density < 1 else X * np.geomspace(0.1, 100, d) + 5
    best = logistic_objective(fl.LogisticRegression(tol=1e-7).fit(X, y), X, y)
    streamed = fl.LogisticRegression().fit(Remote(X, y, rows=n // 5))
    assert logistic_objective(streamed, X, y) / best - 1 <= 1e-6


@pytest.mark.parametrize(
    "model, most", [(fl.LogisticRegression(), 8), (fl.GaussianNB(), 1), (ONE_PASS[6], 1)]
)
def test_a_tall_fit_reads_the_rows_few_times(model, most):
    batches = Batches(*by_label(*classification(200_000, 10)), rows=20_000)
    clone(model).fit(fl.Dataset.from_batches(batches, cache=False))
    assert batches.reads <= most


@pytest.mark.parametrize("classes", [2, 3])
def test_a_summary_of_a_stream_has_the_encoder_s_names(classes):
    X, y = by_label(*classification(400, 3, classes))
    table = pd.DataFrame(X, columns=list("abc"))
    encoder, model = fl.TableEncoder().fit(table), fl.LogisticRegression(C=np.inf)
    expected = model.fit(encoder.transform(table), y).summary(encoder.transform(table), y)
    found = model.summary(encoder.transform(dataset(table, y)))
    assert list(found.terms) == ["intercept", "a", "b", "c"]
    for name in ("covariance", "robust_covariance", "deviance", "null_deviance"):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-8)


def test_separable_rows_warn_as_in_memory():
    X = np.arange(100.0)[:, None]
    with pytest.warns(ConvergenceWarning, match="separable"):
        fl.LogisticRegression(C=np.inf).fit(dataset(X, X[:, 0] > 40))


def test_shuffling_mixes_a_sorted_stream(monkeypatch):
    monkeypatch.setattr("fastlin._data.streams.replay._PIECE_VALUES", 64)
    X, y = by_label(*classification(20_000, 5))
    model = fl.SGDClassifier("log_loss", alpha=1e-3, max_iter=2, tol=None, random_state=0)
    exact = fl.metrics.log_loss(y, fl.LogisticRegression().fit(X, y).predict_proba(X))
    first, again = (clone(model).fit(dataset(X, y, rows=2_000)) for _ in range(2))
    in_order = clone(model).set_params(shuffle=False).fit(dataset(X, y, rows=2_000))
    assert fl.metrics.log_loss(y, first.predict_proba(X)) < 1.02 * exact
    assert fl.metrics.log_loss(y, in_order.predict_proba(X)) > 1.2 * exact
    assert_array_equal(first.coef_, again.coef_)
    assert first.t_ == 2 * len(y) + 1


@pytest.mark.parametrize(
    "model, other",
    [
        (fl.LinearSVC(loss="hinge"), "SGDClassifier"),
        (fl.LogisticRegressionCV(), "LogisticRegression,"),
        (fl.SGDClassifier(early_stopping=True), "SGDClassifier without"),
        (fl.OneVsOneClassifier(fl.LinearSVC()), "LogisticRegression"),
        (fl.OneVsRestClassifier(fl.LinearSVC()), "LogisticRegression"),
        (fl.EMClassifier(fl.GaussianNB()), "its estimator"),
        (fl.LinearDiscriminantAnalysis("lsqr", covariance_estimator=fl.GaussianNB()), "shrinkage"),
    ],
)
def test_a_model_that_cannot_stream_names_one_that_can(model, other):
    batches = Batches(*classification())
    with pytest.raises(ValueError, match=f"needs all rows in memory.*{other}"):
        model.fit(fl.Dataset.from_batches(batches))
    assert batches.reads == 0


@pytest.mark.parametrize(
    "model", [fl.GaussianNB(), fl.LogisticRegression(), ONLINE[0], ONE_PASS[10]], ids=repr
)
class TestBadStreams:
    def test_nan_is_located_among_all_rows_and_the_earlier_fit_stays(self, model):
        X, y = classification()
        model = clone(model).fit(X, y)
        before = dict(vars(model))
        X[107, 3] = np.nan
        with pytest.raises(ValueError, match=r"NaN in column 3 \(first at row 107\)"):
            model.fit(dataset(X, y))
        with pytest.raises(ValueError, match=r"first at row 7 of part 3\)"):
            model.fit(Remote(X, y))
        assert all(value is before[name] for name, value in vars(model).items())

    @pytest.mark.parametrize(
        "batches, complaint",
        [
            ([], "no rows"),
            ([np.ones((2, 2))], "no labels"),
            ([(np.ones((2, 2)), [0, 1], [0, 0])], "weight 0"),
            ([(np.ones((2, 2)), [0, 1]), (np.ones((2, 3)), [0, 1])], "2 columns, and a later one has 3"),
            ([(pd.DataFrame({name: [1, 2]}), [0, 1]) for name in "ab"], "'a' where a later one has 'b'"),
            ([(np.ones((2, 2)), [0, 1]), (np.ones((2, 2)), ["a", "b"])], "different types"),
            ([(np.ones((2, 2)), [0, 1]), (np.ones((2, 2)), [0, np.nan])], "missing label .first at row 3"),
            ([(np.ones((15_000, 1)), np.arange(15_000) + k) for k in (0, 15_000)], "limit on classes"),
        ],
    )
    def test_the_cause_is_named(self, model, batches, complaint):
        with pytest.raises(ValueError, match=complaint):
            clone(model).fit(fl.Dataset.from_batches(lambda: batches))

    def test_labels_beside_a_dataset_are_refused(self, model):
        X, y = classification()
        with pytest.raises(ValueError, match="carries its own labels"):
            clone(model).fit(dataset(X, y), y)


@pytest.mark.parametrize("model", [fl.GaussianNB(), fl.RidgeClassifier()], ids=repr)
def test_long_labels_of_two_integer_types_stay_apart(model):
    X, labels = np.arange(4.0)[:, None], [2**60 + k for k in range(4)]
    batches = [(X[:2], np.array(labels[:2], np.int64)), (X[2:], np.array(labels[2:], np.uint64))]
    assert model.fit(fl.Dataset.from_batches(lambda: batches)).classes_.tolist() == labels


def test_rows_that_change_between_passes_are_noticed():
    X, y = classification()
    sizes = iter(range(100, 0, -1))
    shrinking = fl.Dataset.from_batches(lambda: [(X[: (n := next(sizes))], y[:n])], cache=False)
    with pytest.raises(ValueError, match="100 rows became 99"):
        fl.LogisticRegression().fit(shrinking)


def test_a_transformer_that_works_in_place_never_meets_its_own_changes():
    X, y = classification(400, 2)

    def waves(X):
        X += 1
        return np.hstack([np.sin(k * X) for k in range(1, 41)])

    rows = fl.Dataset.from_batches(lambda: [(X[:200].copy(), y[:200]), (X[200:].copy(), y[200:])])
    streamed = fl.RidgeClassifier().fit(rows.map(waves))
    assert_allclose(streamed.coef_, fl.RidgeClassifier().fit(waves(X), y).coef_, atol=1e-9)


def test_batches_that_cannot_be_pickled_are_cached_once_they_are_mapped():
    class Records(list):
        pass

    X, y = classification()
    reads = iter([[(Records(X), y)]])
    streamed = fl.RidgeClassifier().fit(fl.Dataset.from_batches(lambda: next(reads)).map(np.array))
    assert_allclose(streamed.coef_, fl.RidgeClassifier().fit(X, y).coef_, atol=1e-9)
