"""L1 paths on held columns. The optimality conditions and a duality gap, worked out here, judge them."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr, expit, softmax
from sklearn.base import clone

from fastlin import Dataset, LinearSVC, LogisticRegression, num_threads
from fastlin._data.streams.stream_source import StreamSource
from fastlin.model_selection import penalty_path
from tests.convex.helpers import text_like

LASSO = LogisticRegression(l1_ratio=1)


def genotypes(n=300, d=3000, classes=2):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, rng.uniform(0.05, 0.5, d), (n, d)).astype(np.int8)
    Z = (X[:, :20] - X[:, :20].mean(axis=0)) @ rng.normal(0, 0.6, (20, classes))
    return X, (Z + rng.gumbel(size=Z.shape)).argmax(axis=1)


def grid(X, y, span, count):
    return (
        np.geomspace(1, span, count)
        / np.abs((y == 1) @ X.astype(float) - np.mean(y == 1) * X.sum(axis=0)).max()
    )


def gap(model, X, y):
    """The relative duality gap of the logistic or softmax lasso."""
    Z = X @ model.coef_.T + model.intercept_
    P = softmax(Z, axis=1) if Z.shape[1] > 1 else expit(np.c_[-Z, Z])
    Y = np.eye(P.shape[1])[y]
    value = -np.log(P[Y > 0]).sum() + np.abs(model.coef_).sum() / model.C
    for _ in range(100):  # A dual point gives each class its share exactly.
        P *= Y.sum(axis=0) / P.sum(axis=0)
        P /= P.sum(axis=1, keepdims=True)
    return 1 - entr(Y + (P - Y) / max(1, model.C * np.abs(X.T @ (P - Y)).max())).sum() / value


def in_batches(X, y, size=100):
    return Dataset.from_batches(lambda: [(X[i : i + size], y[i : i + size]) for i in range(0, len(y), size)])


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "make",
    [genotypes, lambda: genotypes(classes=3), lambda: text_like(600, 4000), lambda: genotypes(20_000, 40)],
    ids=["wide", "softmax", "text", "tall"],
)
def test_every_point_closes_its_duality_gap(make, streamed):
    X, y = make()
    rows = (in_batches(X, y, len(y) // 3), None) if streamed else (X, y)
    path = penalty_path(LASSO, *rows, Cs=grid(X, y, 30, 12))
    assert path[-1].solver_.startswith("orthant")
    assert np.count_nonzero(path[-1].coef_) > 15
    assert max(gap(model, X, y) for model in path) < 1.01e-6


@pytest.mark.parametrize(
    "setting", [{}, {"bounds": (-0.05, 0.2)}, {"penalty_factor": {2999: 0, 3: 5}}, {"fit_intercept": False}]
)
@pytest.mark.parametrize("model", [LASSO, LogisticRegression(l1_ratio=0.5), LinearSVC("l1")], ids=repr)
def test_a_path_and_a_streamed_fit_meet_the_optimality_conditions(model, setting):
    (X, y), model = genotypes(), clone(model).set_params(**setting)
    weight, sign = np.arange(len(y)) % 3.0, 2 * y - 1
    Cs = grid(X, y, 4, 6) / (1 + 3 * isinstance(model, LinearSVC))
    rows = Dataset.from_batches(lambda: [(X[s], y[s], weight[s]) for s in (slice(100), slice(100, None))])
    factor, (lower, upper) = np.ones(X.shape[1]), setting.get("bounds", (-np.inf, np.inf))
    for column, value in setting.get("penalty_factor", {}).items():
        factor[column] = value
    path = penalty_path(model, X, y, Cs, sample_weight=weight)
    for fit in (path[2], path[-1], clone(model).set_params(C=Cs[-1]).fit(rows)):
        margin, w, ratio = sign * fit.decision_function(X), fit.coef_[0], getattr(fit, "l1_ratio", 1)
        pull = 2 * np.maximum(1 - margin, 0) if isinstance(fit, LinearSVC) else expit(-margin)
        target = w + fit.C * (weight * sign * pull) @ X - (1 - ratio) * factor * w
        shrunk = np.sign(target) * np.maximum(np.abs(target) - ratio * factor, 0)
        assert w.any()
        assert_allclose(np.clip(shrunk, lower, upper), w, atol=2e-3)


def test_a_streamed_path_of_50_takes_few_passes(monkeypatch):
    (X, y), passes, each_part = genotypes(), [], StreamSource._each_part
    monkeypatch.setattr(StreamSource, "_each_part", lambda *given: passes.append(1) or each_part(*given))
    assert len(penalty_path(LASSO, in_batches(X, y), Cs=grid(X, y, 20, 50))) == 50
    assert 3 <= len(passes) <= 10


@pytest.mark.parametrize("make", [lambda: genotypes(600, 4000), lambda: text_like(20_000, 5000)])
def test_the_threads_change_no_bit(make):
    (X, y), found = make(), []
    for threads in (1, 3):
        with num_threads(threads):
            found.append([model.coef_ for model in penalty_path(LASSO, X, y, grid(X, y, 8, 8))])
    assert_array_equal(*found)


def test_int8_is_not_copied_and_the_weights_are_stored_sparsely():
    X, y = genotypes(1000, 20_000)
    Cs = grid(X[:, :20], y, 3, 20)
    penalty_path(LASSO, X[:200], y[:200], Cs)  # Compiling takes memory too.
    tracemalloc.start()
    with num_threads(1):
        path = penalty_path(LASSO, X, y, Cs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.size
    assert len(stored := pickle.dumps(path)) < 8 * X.shape[1]
    assert not sp.issparse(path[-1].coef_)
    assert_array_equal(pickle.loads(stored)[-1].coef_, path.models[-1].coef_)


@pytest.mark.parametrize("validated", [False, True])
def test_max_features_ends_the_path_before_the_first_larger_model(validated):
    X, y = genotypes()
    given = {"Cs": 20, "validation": (X, y) if validated else None, "early_stopping": False}
    sizes = [np.count_nonzero(model.coef_) for model in penalty_path(LASSO, X, y, **given)]
    path = penalty_path(LASSO, X, y, max_features=sizes[4], **given)
    assert [np.count_nonzero(model.coef_) for model in path] == sizes[:5]
    assert path.stopped_early
    assert len(path.scores if validated else path.Cs) == 5


@pytest.mark.parametrize(
    ("model", "count", "message"),
    [
        (LASSO, 0, "integer of 1 or more"),
        (LASSO, 2.5, "integer of 1 or more"),
        (LinearSVC(), 5, "needs an L1 penalty"),
        (LASSO, 1, "already uses"),
    ],
)
def test_a_max_features_that_cannot_hold_is_refused(model, count, message):
    with pytest.raises(ValueError, match=message):
        penalty_path(model, *genotypes(d=30), Cs=[1, 2], max_features=count)
