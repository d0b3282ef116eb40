"""Labels that are fitted together, and predicted through one matrix."""

import copy
import pickle
import threading
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

import fastlin
from benchmarks.workloads import wide
from fastlin import GaussianNB, LinearSVC, LogisticRegression, OneVsRestClassifier
from fastlin._solvers import batch_dual_cd, plan_labels
from tests.embedding.processes import run
from tests.support import peak_bytes


@cache
def tagged(n_labels=11):
    X, _ = wide(3000, 4000, per_row=50)
    rng = np.random.default_rng(0)
    scores = X @ rng.standard_normal((4000, n_labels)) + 0.3 * rng.standard_normal((3000, n_labels))
    return X, scores > np.quantile(scores, np.linspace(0.995, 0.3, n_labels), axis=0).diagonal()


@cache
def _fitted():
    X, Y = tagged()
    return OneVsRestClassifier(LinearSVC()).fit(X, sp.csr_array(Y))


def fitted():
    return copy.deepcopy(_fitted())


def gap(model, w, b, X, y, weight=1.0):
    """Of the objective as it is defined, against SciPy's minimum."""
    sign, is_svm = 2.0 * y - 1, isinstance(model, LinearSVC)
    bias_l2 = 1 / model.intercept_scaling**2 if is_svm else 0

    def objective(theta):
        w, b = theta[:-1], theta[-1]
        margin = sign * (X @ w + b)
        short = np.maximum(1 - margin, 0)
        loss, slope = (short**2, -2 * short) if is_svm else (np.logaddexp(0, -margin), -expit(-margin))
        slope = model.C * weight * sign * slope
        gradient = np.append(X.T @ slope + w, (slope.sum() + bias_l2 * b) * model.fit_intercept)
        return model.C * np.sum(weight * loss) + (w @ w + bias_l2 * b * b) / 2, gradient

    theta = np.append(w, b)
    least = minimize(objective, theta, jac=True, method="L-BFGS-B", options={"ftol": 1e-15, "gtol": 1e-9})
    return objective(theta)[0] / least.fun - 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "inner",
    [
        LinearSVC(),
        LinearSVC(C=10, intercept_scaling=20),
        LinearSVC(fit_intercept=False, class_weight={1: 3}),
        LogisticRegression(C=0.01),
        LogisticRegression(C=30),
    ],
    ids=str,
)
def test_every_label_reaches_its_optimum(inner):
    X, Y = tagged()
    weight = np.random.default_rng(1).integers(0, 3, len(Y)) / 2
    model = OneVsRestClassifier(inner).fit(X, Y, weight)
    for binary, y in zip(model.estimators_, Y.T, strict=True):
        assert binary.solver_.startswith("batch_dual_cd")
        factor = np.where(y, (inner.class_weight or {1: 1})[1], 1)
        assert gap(inner, binary.coef_[0], binary.intercept_, X, y, weight * factor) < 1e-6


@pytest.mark.parametrize("form", ["dense", "float32", "integers"])
def test_other_forms_of_rows(form):
    X, Y = tagged()
    X, Y = (X[:600, :2000].toarray(), Y[:600, 3:]) if form == "dense" else (X, Y)
    X = {"dense": X, "float32": X.astype(np.float32), "integers": (4 * X).astype(np.int8)}[form]
    model = OneVsRestClassifier(LinearSVC(C=0.1)).fit(X, Y)
    binary = model.estimators_[-1]
    assert binary.solver_ == "batch_dual_cd"
    assert gap(binary, binary.coef_[0], binary.intercept_, X, Y[:, -1]) < 1e-6
    for rows in (X[:1], X):
        assert_allclose(model.decision_function(rows)[:, -1], rows @ binary.coef_[0] + binary.intercept_)


def test_a_slow_label_goes_on_alone(monkeypatch):
    monkeypatch.setattr(plan_labels, "_MOST_BATCH_EPOCHS", 2)
    X, Y = tagged()
    binary = OneVsRestClassifier(LinearSVC()).fit(X, Y[:, :4]).estimators_[3]
    assert binary.solver_.startswith("batch_dual_cd+")
    assert gap(binary, binary.coef_[0], binary.intercept_, X, Y[:, 3]) < 1e-6
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        OneVsRestClassifier(LinearSVC(max_iter=1)).fit(X, Y[:, :4])


def test_the_classes_of_a_linear_svc_are_fitted_together():
    X, Y = tagged()
    y = Y.argmax(axis=1)
    model = LinearSVC(class_weight={k: 1 + k / 4 for k in range(11)}).fit(X, y)
    assert model.solver_ == "batch_dual_cd"
    for k in (0, 10):
        assert (
            gap(model, model.coef_[k], model.intercept_[k], X, y == k, np.where(y == k, 1 + k / 4, 1)) < 1e-6
        )


def test_threads_change_no_bit():
    X, Y = tagged()
    for count in (1, 3):
        with fastlin.num_threads(count):
            model = OneVsRestClassifier(LinearSVC()).fit(X, Y)
        assert_array_equal(model.decision_function(X), fitted().decision_function(X))


def test_constant_and_weightless_labels_among_the_others():
    X, Y = tagged()
    Y = np.column_stack([Y[:, :2], np.ones(len(Y)), Y[:, 2:6], np.zeros(len(Y))])
    with pytest.warns(UserWarning, match="present in all|Only one class"):
        model = OneVsRestClassifier(LogisticRegression()).fit(X, Y, 1 - Y[:, 0])
    assert model.estimators_[1].solver_ == "batch_dual_cd"
    assert_array_equal(model.predict(X)[:, [0, 2, 7]], [[0, 1, 0]] * len(Y))
    expected = np.column_stack([binary.predict_proba(X)[:, 1] for binary in model.estimators_])
    assert_allclose(model.predict_proba(X), expected, atol=1e-14)


def test_a_failed_or_interrupted_fit_changes_nothing(monkeypatch):
    (X, Y), model = tagged(), fitted()
    bad = X.copy()
    bad.data[bad.indptr[7]] = np.nan
    for call in (
        lambda: model.fit(bad, Y),
        lambda: model.predict(bad),
        lambda: fitted().sparsify(9).predict(bad),
    ):
        with pytest.raises(ValueError, match=r"NaN.*row 7"):
            call()
    epoch = batch_dual_cd.batch_epoch

    def interrupted(*arguments):
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        epoch(*arguments)

    monkeypatch.setattr(batch_dual_cd, "batch_epoch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, ~Y)
    assert_array_equal(model.decision_function(X), fitted().decision_function(X))


def test_the_weights_are_held_once_and_scores_a_few_at_a_time():
    X, Y = tagged(160)
    model, y = (
        OneVsRestClassifier(LinearSVC(C=0.1), n_jobs=1),
        sp.csr_array(Y & (Y.mean(axis=0) < 0.1) | Y[:, :1]),
    )
    X = sp.hstack([X, sp.csr_array((len(Y), 20_000))], format="csr")
    assert peak_bytes(lambda: model.fit(X, y)) < 1.5 * 8 * 160 * X.shape[1]
    rows = sp.vstack([X] * 8)
    with fastlin.num_threads(1):
        assert peak_bytes(lambda: model.predict_top_k(rows, 2)) < 8 * 160 * rows.shape[0] / 4


@pytest.mark.parametrize(
    "restore", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_prediction_follows_a_change_to_a_binary_model(restore):
    X, model = tagged()[0][:9], restore(fitted())
    assert model._current_stack() is not None

    def check():
        expected = np.column_stack([X @ m.coef_[0] + m.intercept_ for m in model.estimators_])
        assert_allclose(model.decision_function(X), expected, atol=1e-13)
        assert_array_equal(model.predict(X).toarray(), expected > 0)

    model.estimators_[1].coef_ *= 2
    model.estimators_[2].intercept_ += 1
    check()
    model.estimators_[3].coef_ = -model.estimators_[3].coef_
    check()


@pytest.mark.parametrize("k", [1, 4, 11])
def test_the_top_labels_are_those_of_a_stable_sort(k):
    X, model = tagged()[0], fitted()
    for binary in model.estimators_[5:9]:
        binary.coef_[:], binary.intercept_[:] = 0, -0.5
    scores = model.decision_function(X)
    expected = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    for rows in (X, fastlin.Dataset.from_batches(lambda: [X[:5], X[5:]])):
        labels, found = model.predict_top_k(rows, k)
        assert_array_equal(labels, expected)
        assert_array_equal(found, np.take_along_axis(scores, expected, axis=1))


@pytest.mark.parametrize("inner", [GaussianNB(), LinearSVC()], ids=str)
def test_the_top_label_of_two_classes_is_the_prediction(inner):
    X, y = np.arange(8.0)[:, None], list("aaabbbbb")
    model = OneVsRestClassifier(inner).fit(X, y)
    assert_array_equal(model.predict_top_k(X, 2)[0][:, 0], model.predict(X))
    for k in (0, 3, 1.0, True):
        with pytest.raises(ValueError, match="k must be an integer from 1 to 2"):
            model.predict_top_k(X, k)


def test_sparsify_reports_its_cost():
    X, model = tagged()[0], fitted()
    W, before = np.vstack([m.coef_ for m in model.estimators_]), model.decision_function(X)
    assert_allclose(model.sparsify().decision_function(X), before, atol=1e-13)
    report, lost = model.sparsify(0.1, X).pruning_, W * (np.abs(W) <= 0.1)
    after = before - X @ lost.T
    assert_allclose(model.decision_function(X), after, atol=1e-13)
    assert_allclose(model.decision_function(X[:3].toarray()), after[:3], atol=1e-13)
    assert_allclose(model.estimators_[4].decision_function(X), after[:, 4], atol=1e-13)
    assert (report["weights_before"], report["weights_after"]) == ((W != 0).sum(), (np.abs(W) > 0.1).sum())
    assert_allclose(report["score_change_bound"], np.linalg.norm(lost, axis=1).max())
    assert_allclose(report["largest_score_change"], np.abs(after - before).max())
    assert report["changed_rows"] == ((after > 0) != (before > 0)).any(axis=1).mean() > 0
    assert not hasattr(model.fit(*tagged()), "pruning_")
    with pytest.raises(ValueError, match="threshold"):
        model.sparsify(-1)
    with pytest.raises(ValueError, match="holds GaussianNB"):
        OneVsRestClassifier(GaussianNB()).fit(np.eye(4), [0, 0, 1, 1]).sparsify()


TAGS = [["red", "big"], [], ["red", "red"], ["old"]]


@pytest.mark.parametrize("form", [list, lambda y: [*map(set, y)], pd.Series, pl.Series])
def test_tags_are_the_columns_of_an_indicator_matrix(form):
    X, Y = 9 * np.eye(4), [[1, 0, 1], [0, 0, 0], [0, 0, 1], [0, 1, 0]]
    model = OneVsRestClassifier(LinearSVC()).fit(X, form(TAGS))
    assert model.classes_.tolist() == ["big", "old", "red"]
    assert_array_equal(
        model.decision_function(X), OneVsRestClassifier(LinearSVC()).fit(X, Y).decision_function(X)
    )
    assert_array_equal(model.predict(X).toarray(), Y)
    assert model.predict_top_k(X, 1)[0][2:].tolist() == [["red"], ["old"]]
    assert model.score(X, [["red", "big"], ["new"], ["red"], []], [1, 2, 3, 4]) == 0.4


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (TAGS[:3], "X has 4 rows, but y has 3"),
        ([["a"], ["b", "c"], "ab", []], "row 2 is 'ab'"),
        ([["a"], ["b", None], [], []], "tag None in row 1"),
        ([{1}, set(), {2}, {"a"}], "tag 'a' in row 3"),
        ([{1}, set(), {1}, {1}], "needs at least 2"),
        ([[1, 2], [2, 3], [1, 3], [1, 2]], "tags as a set"),
    ],
)
def test_bad_tags_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        OneVsRestClassifier(LinearSVC()).fit(np.eye(4), y)


def test_a_small_tol_is_reached_together_and_more_labels_than_one_batch_too():
    X, Y = tagged(19)
    models = OneVsRestClassifier(LinearSVC(tol=1e-7)).fit(X, Y).estimators_
    assert {model.solver_ for model in models} == {"batch_dual_cd"}
    for k in (0, 15, 18):
        assert gap(models[k], models[k].coef_[0], models[k].intercept_[0], X, Y[:, k]) < 1e-11


@pytest.mark.slow
def test_a_warmup_reaches_the_kernels_of_many_labels():
    def child():
        import numpy as np

        import fastlin
        from fastlin import _warmup
        from fastlin._kernels import batch_dual, label_scores
        from tests.multiclass.test_many_labels import tagged

        def compiled():
            fits = batch_dual.batch_epoch, batch_dual.batch_scores, batch_dual.batch_sums
            return [len(k.signatures) for k in (*fits, label_scores.label_scores, label_scores.best_labels)]

        X, Y = tagged()
        _warmup._run_batch(X[:9], np.arange(9) % 2)
        _warmup._run_stack(X[:9])
        before = compiled()
        model = fastlin.OneVsRestClassifier(fastlin.LogisticRegression()).fit(X, Y)
        model.predict_proba(X), model.predict(X[:1]), model.sparsify(0.1, X).predict_top_k(X)
        assert compiled() == before

    run(child)
