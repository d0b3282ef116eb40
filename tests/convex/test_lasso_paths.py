"""L1 paths on held columns. The optimality conditions and a duality gap, worked out here, judge them."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr, expit, softmax
from sklearn.base import clone

from benchmarks.workloads import tall
from fastlin import Dataset, LinearSVC, LogisticRegression, num_threads, reference
from fastlin._data.streams.stream_source import StreamSource
from fastlin._data.training_set import TrainingSet
from fastlin._objective.curvature import Request, exact_terms
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._solvers.corrected_gap import CorrectedGap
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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.parametrize("width", [np.int32, np.int64])
@pytest.mark.parametrize("model", [LASSO, LinearSVC("l1")], ids=repr)
def test_a_rare_column_is_read_if_its_row_is_heavy_or_far_off(model, width):
    X, y = text_like(600, 4000)
    y[0], weight = 1 - y[0], np.r_[300.0, np.ones(599)]
    Cs = grid(X, y, 30, 12) / 4
    X = sp.hstack([X, sp.csr_array(([-0.5], ([0], [0])), (600, 1))], format="csr")
    X.indices, X.indptr = X.indices.astype(width), X.indptr.astype(width)
    for fit in penalty_path(model, X, y, Cs, sample_weight=weight):
        margin = (2 * y - 1) * fit.decision_function(X)
        pull = 2 * np.maximum(1 - margin, 0) if isinstance(fit, LinearSVC) else expit(-margin)
        assert fit.C * np.abs((weight * (2 * y - 1) * pull) @ X).max() < 1 + 1e-5


def test_columns_that_float32_would_round_are_held_as_they_are():
    X, y = genotypes()
    plain = penalty_path(LASSO, X, y, Cs=grid(X, y, 10, 6))
    path = penalty_path(LASSO, X + 2.0**24 * (plain[-1].coef_ == plain[-1].coef_.max()), y, Cs=plain.Cs)
    assert_allclose(path[-1].coef_, plain[-1].coef_, atol=1e-4)


@pytest.mark.parametrize(
    "model", [LogisticRegression(l1_ratio=1, fit_intercept=False), LinearSVC("l1")], ids=repr
)
def test_large_means_cost_few_passes_without_a_free_intercept(model, monkeypatch):
    (X, y), passes, evaluate = genotypes(), [], Problem.evaluate
    monkeypatch.setattr(Problem, "evaluate", lambda *a, **k: passes.append(1) or evaluate(*a, **k))
    clone(model).set_params(C=0.05).fit(X + 3, y)
    assert len(passes) < 300


@pytest.mark.slow
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_tall_path_reaches_each_optimum_in_few_steps(l1_ratio, fit_intercept):
    X, y = tall(60_000, 60)
    model = LogisticRegression(l1_ratio=l1_ratio, fit_intercept=fit_intercept)
    path = penalty_path(model, X, y, Cs=grid(X, y, 1000, 40))
    assert sum(len(fit.loss_curve_) for fit in path) < 130
    for fit in list(path)[::6]:
        tight = clone(model).set_params(C=fit.C, tol=1e-7).fit(X, y)
        found, best = (
            reference.logistic_objective(X, y, m.coef_, m.intercept_, fit.C, l1_ratio) for m in (fit, tight)
        )
        assert found / best - 1 < 1e-6


@pytest.mark.parametrize("wrap", [np.array, sp.csr_array])
@pytest.mark.parametrize("outlier", [0, 1e3])
def test_the_corrected_gap_is_a_bound_under_any_old_hessian(outlier, wrap):
    (X, y), rng = tall(400, 5), np.random.default_rng(0)
    X[0, 0] += outlier * (2 * y[0] - 1)
    data = TrainingSet.of(wrap(X), y, None)
    problem = Problem(data.source, data.class_totals, LOGISTIC, Penalty(l1=2.0))
    best = np.append(*reference.elastic_net_logistic_regression(X, y, 0.5, 1))
    least, n_tight = problem.evaluate(best).value, 0
    for old in (0 * best, 0.8 * best, best, 2 * best):
        (corrected := CorrectedGap(problem)).take(old, *exact_terms(problem, Request(old, True)))
        for size in np.geomspace(1e-4, 1, 30):
            point = problem.evaluate(best * (1 + size * rng.standard_normal(6)))
            l1, gradient = np.r_[np.full(5, 2.0), 0], point.gradient
            slope = gradient + np.where(point.theta == 0, -gradient.clip(-l1, l1), l1 * np.sign(point.theta))
            assert not corrected.is_within(0.99 * (point.value - least), problem, point, slope)
            n_tight += corrected.is_within(30 * (point.value - least), problem, point, slope)
    assert n_tight >= (1 if outlier else 30)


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


@pytest.mark.slow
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
