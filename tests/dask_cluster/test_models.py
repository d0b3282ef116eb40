"""A fit on a cluster gives the in-memory model, and its predictions stay there."""

import os

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numba.core.dispatcher import Dispatcher
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import fastlin as fl
from benchmarks.cluster import traffic
from benchmarks.objectives import Logistic, Softmax, parameters
from benchmarks.workloads import tall, wide
from fastlin import reference
from fastlin._data.dask.parts import DaskParts
from fastlin.model_selection import penalty_path
from tests.dask_cluster.helpers import HEIGHTS, N, chunked, framed, sorted_rows, weights
from tests.support import outputs

pytestmark = pytest.mark.slow

ONE_PASS = [
    fl.GaussianNB(),
    fl.BernoulliNB(),
    fl.MultinomialNB(),
    fl.ComplementNB(),
    fl.CategoricalNB(),
    fl.NaiveBayes(),
    fl.LinearDiscriminantAnalysis(),
    fl.LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    fl.QuadraticDiscriminantAnalysis(),
    fl.FisherDiscriminant(),
    fl.RidgeClassifierCV(),
    fl.RidgeClassifier(class_weight="balanced"),
]
CONVEX = [fl.LogisticRegression(), fl.LinearSVC()]
ONLINE = [
    fl.Perceptron(shuffle=False, max_iter=2, tol=None),
    fl.SGDClassifier("log_loss", shuffle=False, alpha=0.1, average=True, max_iter=2, tol=None),
]
WORDS = np.array(["oak", "elm", "ash"], dtype=object)


@pytest.fixture(autouse=True)
def kernels_travel_by_name(monkeypatch):
    """Numba pickles a kernel's code, which a worker would have to compile, and often cannot."""
    monkeypatch.setattr(Dispatcher, "__reduce__", lambda kernel: pytest.fail(f"{kernel} was pickled."))


def counts(classes):
    X, y = sorted_rows(classes)
    return np.round(X + 4).clip(0), WORDS[y]


def assert_same_model(model, found, expected, X):
    assert_array_equal(found.classes_, expected.classes_)
    tolerance = 1e-7 if model in CONVEX else 1e-9
    assert_allclose(outputs(found, X), outputs(expected, X), rtol=tolerance, atol=tolerance)
    if model in ONLINE:
        assert_array_equal(found.mistakes_, expected.mistakes_)


@pytest.mark.parametrize("model", ONE_PASS + CONVEX + ONLINE, ids=repr)
def test_sorted_weighted_arrays_give_the_resident_model(client, model):
    (X, y), weight = counts(3), weights()
    found = clone(model).fit(chunked(X), chunked(y), sample_weight=chunked(weight))
    expected = clone(model).fit(X, y, sample_weight=weight)
    assert_same_model(model, found, expected, X)
    assert_allclose(outputs(found, chunked(X)).compute(), outputs(found, X), rtol=1e-12, atol=1e-12)
    assert found.score(chunked(X), y, weight) == pytest.approx(found.score(X, y, weight), rel=1e-12)


@pytest.mark.parametrize("model", [ONE_PASS[2], ONE_PASS[-1], CONVEX[0], ONLINE[0]], ids=repr)
def test_frames_and_sparse_chunks_give_the_resident_model(client, model):
    X, y = counts(2)
    table = pd.DataFrame(X).add_prefix("x")
    frame = framed(table.assign(label=y))
    found = clone(model).fit(frame.drop(columns="label"), frame["label"])
    assert_same_model(model, found, clone(model).fit(table, y), table)
    assert found.feature_names_in_.tolist() == list(table)
    assert_array_equal(found.predict(frame[list(table)]).compute(), found.predict(table))

    found = clone(model).fit(chunked(X).map_blocks(sp.csr_array), y)
    assert_same_model(model, found, clone(model).fit(sp.csr_array(X), y), X)


def test_a_pipeline_encodes_a_mixed_frame(client):
    X, y = counts(2)
    table = pd.DataFrame({"size": X[:, 0], "kind": WORDS[X[:, 1].astype(int) % 3]})
    pipeline = make_pipeline(fl.TableEncoder(), fl.RidgeClassifier())
    found, expected = clone(pipeline).fit(framed(table), framed(y)), pipeline.fit(table, y)
    assert_allclose(
        found.decision_function(framed(table)).compute(), expected.decision_function(table), atol=1e-9
    )


def test_sgd_mixes_rows_that_are_sorted_by_label(client):
    X, y = sorted_rows(3)
    model = fl.SGDClassifier("log_loss", alpha=0.1, max_iter=5, tol=None, random_state=0)
    assert_allclose(clone(model).fit(framed(X).values, y).coef_, model.fit(X, y).coef_, atol=0.05)


def test_a_cluster_and_threads_give_the_same_bits(client):
    import dask

    X, y = map(chunked, sorted_rows(3))
    on_cluster = fl.LogisticRegression().fit(X, y)
    with dask.config.set(scheduler="threads"):
        assert_array_equal(fl.LogisticRegression().fit(X, y).coef_, on_cluster.coef_)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (CONVEX[0], lambda: wide(N, 20_000, per_row=10)),
        (CONVEX[1], lambda: wide(N, 20_000, per_row=10)),
        (CONVEX[0], lambda: tall(N, 150, classes=12)),
        (fl.RidgeClassifier(tol=1e-8), lambda: wide(N, 20_000, per_row=10)),
        (fl.LogisticRegression(solver="gd", tol=0.01), sorted_rows),
    ],
    ids=["wide logistic", "wide SVM", "many classes", "wide ridge", "gradient descent"],
)
def test_the_other_solvers_survive_pickling(threads, model, rows):
    X, y = rows()
    found, expected = clone(model).fit(chunked(X, (200, 0, 400)), y), clone(model).fit(X, y)
    assert_allclose(outputs(found, X), outputs(expected, X), atol=5e-3)


def by_label(X, y):
    return X[np.argsort(y)], np.sort(y)


def by_column(X, y):
    order = np.argsort(X[:, 0])
    return X[order], y[order]


def sentinels(X, y):
    """Enough of them that the first partition's sample holds one."""
    X[np.flatnonzero(y == 1)[:20], 0] = 999_999_999
    return X, y


def sentinels_everywhere(X, y):
    X[np.flatnonzero(y == 1)[::50], 0] = 999_999_999
    return X, y


def nearly_separable(X, y):
    scores = X @ np.random.default_rng(0).standard_normal((4, y.max() + 1))
    return X, (500 * scores + np.random.default_rng(1).gumbel(size=scores.shape)).argmax(axis=1)


def column_of_one_partition(X, y):
    X[len(X) // 4 :, 1] = 0
    return X * [1, 1e4, 1e-3, 1], y


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda *rows: rows,
        by_label,
        by_column,
        sentinels,
        sentinels_everywhere,
        nearly_separable,
        column_of_one_partition,
    ],
)
def test_starts_from_the_partitions_lead_to_the_optimum(threads, arrange, classes):
    X, y = arrange(*tall(48_000, 4, classes))
    objective = (Logistic if classes == 2 else Softmax)(X, y, C=1.0)
    found = fl.LogisticRegression().fit(chunked(X, (12_000,) * 4), y)
    best = fl.LogisticRegression(tol=1e-8).fit(X, y)
    assert objective.value(parameters(found)) / objective.value(parameters(best)) - 1 <= 1e-6


@pytest.mark.parametrize(
    ("model", "most_passes"), [(CONVEX[0], 8), (ONE_PASS[0], 1), (ONE_PASS[6], 1), (ONLINE[0], 3)], ids=repr
)
def test_messages_do_not_grow_with_the_rows(client, model, most_passes):
    from distributed import wait

    rows = da.random.default_rng(0).standard_normal((400_000, 11), chunks=(100_000, 11))
    X, y = client.persist([rows[:, 1:], rows[:, 0] + rows[:, 1] > 0])
    wait([X, y])
    with traffic(client) as sent:
        clone(model).fit(X, y)
    assert 1 <= sent["passes"] <= most_passes
    assert sent["out"] + sent["back"] < 20_000 * most_passes < X.nbytes / 100


def test_prediction_is_lazy_and_outlives_a_refit(client):
    X, y = counts(3)
    model = fl.GaussianNB().fit(X, y)
    expected = model.predict(X)
    with traffic(client) as sent:
        labels, proba = model.predict(chunked(X)), model.predict_proba(chunked(X))
    assert sent["graphs"] == 0
    assert (labels.chunks, proba.chunks) == ((HEIGHTS,), (HEIGHTS, (3,)))
    model.fit(X, y[::-1])
    assert_array_equal(labels.compute(), expected)


@pytest.mark.parametrize("model", [ONE_PASS[0], CONVEX[0], ONLINE[0]], ids=repr)
def test_a_bad_row_is_named_as_in_memory(client, model):
    X, y = sorted_rows()
    fitted = clone(model).fit(X, y)
    before, holed = outputs(fitted, X), np.where(np.arange(N) == 431, np.nan, 1)
    for rows, labels in (X * holed[:, None], y), (X, y * holed):
        with pytest.raises(ValueError, match="NaN.*at row 431"):
            fitted.fit(chunked(rows), chunked(labels))
    assert_array_equal(outputs(fitted, X), before)


@pytest.mark.parametrize("model", [CONVEX[0], ONLINE[0]], ids=repr)
def test_a_worker_dies_in_mid_fit(client, monkeypatch, tmp_path, model):
    """It dies inside a task of the third pass, and takes its partitions and results with it."""
    X, y = map(chunked, sorted_rows())
    expected, workers = clone(model).fit(X, y), set(client.run(os.getpid).values())
    passes, fuse = [], tmp_path / "fuse"
    fuse.touch()

    def fatal(visit):
        def visiting(parts, function, *others):
            def dying(*arguments):
                if arguments[-1].number == 5 and fuse.exists():
                    fuse.unlink()
                    os._exit(1)
                return function(*arguments)

            passes.append(visit)
            return visit(parts, dying if len(passes) == 3 else function, *others)

        return visiting

    for name in "reduce", "fold":
        monkeypatch.setattr(DaskParts, name, fatal(getattr(DaskParts, name)))
    assert_array_equal(clone(model).fit(X, y).coef_, expected.coef_)
    client.wait_for_workers(2, timeout=60)
    assert len(workers - set(client.run(os.getpid).values())) == 1


def test_leave_one_out_keeps_the_order_of_rows_and_refits_an_isolated_one(client):
    X, y = counts(3)
    X[-5, 0] = 1e9
    model = fl.RidgeClassifierCV(scoring="accuracy", store_cv_results=True)
    found, expected = clone(model).fit(chunked(X), chunked(y)), model.fit(X, y)
    assert_allclose(found.cv_results_, expected.cv_results_, rtol=1e-7, atol=1e-7)


def test_factors_and_bounds_by_name(scheduler):
    X, y = sorted_rows(3)
    model = fl.LogisticRegression(C=0.01, tol=1e-6, penalty_factor={"x0": 0}, bounds={"x1": (0.1, 0.2)})
    found = model.fit(framed(X), framed(y)).coef_
    lower, upper = np.array([[-np.inf, 0.1, *[-np.inf] * 3], [np.inf, 0.2, *[np.inf] * 3]])
    right, _ = reference.logistic_regression(
        X, y, 0.01, penalty_factor=np.arange(5) > 0, bounds=(lower, upper)
    )
    assert_allclose(found[:, 1:], right[:, 1:], atol=1e-4)
    assert_allclose(np.diff(found[:, 0]), np.diff(right[:, 0]), atol=1e-4)


@pytest.mark.filterwarnings("ignore:The classes are separable")
def test_a_summary_under_separation(scheduler):
    X, y = sorted_rows(3)
    X[:, 4] = (y == 1) & (np.arange(len(y)) % 9 == 0)
    model = fl.LogisticRegression(C=np.inf).fit(X, y)
    found = model.summary(chunked(X), chunked(y))
    assert (found.separating, found.n_separated) == (["x4"], X[:, 4].sum())
    assert_allclose(found.std_error, model.summary(X, y).std_error, rtol=1e-8)


@pytest.mark.parametrize("model", [*CONVEX, ONE_PASS[-1]], ids=repr)
def test_a_penalty_path_gives_the_resident_models_and_scores(client, model):
    (X, y), weight = counts(3), weights()
    options = {"Cs": 3, "scoring": "balanced_accuracy", "early_stopping": False}
    expected = penalty_path(model, X, y, validation=(X + 1, y, weight), sample_weight=weight, **options)
    validation = chunked(X + 1), chunked(y), chunked(weight)
    found = penalty_path(
        model, chunked(X), chunked(y), validation=validation, sample_weight=weight, **options
    )
    assert_allclose(found.Cs, expected.Cs)
    assert_allclose(found.scores, expected.scores)
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-4)


@pytest.mark.parametrize("wrap", [np.array, sp.csr_array])
def test_an_l1_path_on_many_columns_gives_the_resident_models(client, wrap):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.2, (N, 1200)).astype(float)
    y = (X[:, 0] - X[:, 700] + rng.logistic(size=N) > 0).astype(int)
    model, Cs = fl.LogisticRegression(l1_ratio=1), np.geomspace(1, 4, 4) / np.abs((y - y.mean()) @ X).max()
    found = penalty_path(model, chunked(X).map_blocks(wrap), chunked(y), Cs)
    assert found[-1].coef_.any()
    for ours, theirs in zip(found, penalty_path(model, X, y, Cs), strict=True):
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
