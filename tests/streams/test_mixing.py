"""The perceptron and SGD learn from ordered streams as they do from the same rows in memory."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import fastlin as fl
from fastlin._data.streams import replay
from tests.streams.support import Remote, by_label, dataset

N = 24_000


def rows(classes=2, n=N, d=5):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=n)
    return rng.normal(size=(n, d)) + 1.5 * rng.normal(size=(classes, d))[y], y


def by_column(X, y):
    order = np.argsort(X[:, 0])
    return X[order], y[order]


def rule_changes(X, y):
    """The last part has the same classes and the same columns, but the labels the other way round."""
    return X, np.r_[y[:-2_000], 1 - y[-2_000:]]


def on_dask(X, y, rows):
    da = pytest.importorskip("dask.array")
    return da.from_array(X, (rows, -1)), da.from_array(y, rows)


STREAMS = {
    "dataset": lambda X, y, rows: (dataset(X, y, rows=rows),),
    "engine": lambda X, y, rows: (Remote(X, y, rows=rows),),
    "dask": on_dask,
}


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(replay, "_PIECE_VALUES", 128)


@pytest.mark.slow
@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize("model", [fl.SGDClassifier(), fl.Perceptron()], ids=repr)
def test_rows_sorted_by_label(small_windows, model, classes, stream):
    X, y = by_label(*rows(classes))

    def typical_score(*data):
        return np.median([clone(model).set_params(random_state=s).fit(*data).score(X, y) for s in range(3)])

    assert typical_score(*STREAMS[stream](X, y, 3_000)) > typical_score(X, y) - 0.04


class Counting(Remote):
    folds = 0

    def fold(self, step, state, seed=None):
        self.folds += 1
        return super().fold(step, state, seed)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("arrange", [by_label, by_column, rule_changes, None])
def test_rows_leave_an_engine_only_if_its_parts_differ(small_windows, arrange, form):
    X, y = arrange(*rows()) if arrange else rows()
    weight = np.random.default_rng(1).uniform(0.5, 2, N)
    model = fl.SGDClassifier("log_loss", alpha=0.01, max_iter=2, tol=None, random_state=0)
    engine = Counting(form(X), y, weight, rows=2_000)
    found, expected = clone(model).fit(engine), clone(model).fit(X, y, sample_weight=weight)
    assert engine.folds == (0 if arrange else 2)
    assert found.t_ == expected.t_
    losses = [fl.metrics.log_loss(y, fitted.predict_proba(X)) for fitted in (found, expected)]
    assert losses[0] == pytest.approx(losses[1], rel=0.03)


def test_each_window_holds_its_share_of_every_class(small_windows):
    y = np.repeat(np.arange(301), [300] * 300 + [200])
    mixed = replay.ShuffledParts(Remote(np.arange(len(y) + 0.0)[:, None], y, rows=7_000), 2 * len(y))
    windows = mixed.fold(lambda seen, part: [*seen, part.X.whole[:, 0].astype(int)], [], seed=0)
    mixed.close()
    np.testing.assert_array_equal(np.sort(np.concatenate(windows)), np.arange(len(y)))
    assert len(windows) > 8
    assert all(len(set(y[window])) == 301 for window in windows)


@pytest.mark.slow
def test_mixing_holds_a_small_share_of_the_rows(monkeypatch):
    monkeypatch.setattr(replay, "_PIECE_VALUES", 1024)
    X, y = by_label(*rows(n=40_000, d=100))
    engine, model = Remote(X, y, rows=500), fl.SGDClassifier(max_iter=1, tol=None)
    model.fit(Remote(X[::40], y[::40]))
    tracemalloc.start()
    try:
        model.fit(engine)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 3
