"""Many classes on dense rows, and few rows. ``solver_`` shows that no fallback did the work."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax

import fastlin
from fastlin import Dataset, LinearSVC, LogisticRegression, reference
from fastlin._kernels.matmul import add_product
from fastlin._kernels.pairs import Pairs, choose_pairs
from fastlin._kernels.transpose import widen_halves
from fastlin._stats.products import padded, product
from fastlin.model_selection import penalty_path
from tests.convex.helpers import count_passes


@pytest.fixture(autouse=True)
def without_the_first_try_on_small_data(monkeypatch):
    monkeypatch.setattr("fastlin._solvers.plan._SMALL_SOFTMAX", (0, 0, 0))


def embeddings(n=3000, d=96, classes=30, noise=1.0, seed=0):
    """Rows of unit length with a falling spectrum and a common offset; classes come in alike threes."""
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((classes, d))[np.arange(classes) // 3] + 0.4 * rng.standard_normal(
        (classes, d)
    )
    y = np.arange(n) % classes
    X = (noise * rng.standard_normal((n, d)) + centres[y] + 0.5) * (np.arange(d) + 3.0) ** -0.5
    X = X @ np.linalg.qr(rng.standard_normal((d, d)))[0]
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), y


def gap_bound(model, X, y, weight=None, offset=0.0):
    """The relative duality gap at the model's own probabilities, once its biases are at their optimum."""
    X, W, b = np.asarray(X, np.float64), model.coef_, model.intercept_.copy()
    weight = np.ones(len(y)) if weight is None else weight
    l2 = (1.0 if model.penalty_factor is None else model.penalty_factor) / model.C
    Z, own = X @ W.T + offset, np.eye(len(b))[y]

    def value(b):
        return -weight @ log_softmax(Z + b, axis=1)[np.arange(len(y)), y] + np.sum(l2 * W * W) / 2

    found = value(b)
    for _ in range(5 * model.fit_intercept):
        P = softmax(Z + b, axis=1)
        hessian = np.diag(weight @ P) - (P.T * weight) @ P
        b -= np.linalg.lstsq(hessian, weight @ (P - own), rcond=1e-13)[0]
    centred = X - X.mean(axis=0) * model.fit_intercept
    gradient = ((softmax(Z + b, axis=1) - own).T * weight) @ centred + l2 * W
    return (found - value(b) + np.sum(gradient**2 / l2) / 2) / found


def assert_optimal(model, X, y, weight=None, solver="newton_cg"):
    assert model.fit(X, y, weight).solver_ == solver
    assert gap_bound(model, X, y, weight) <= 1e-6


@pytest.mark.parametrize("C", [1e-4, 1, 100, 1e5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_penalty_takes_few_passes(C, dtype):
    X, y = embeddings()
    model = LogisticRegression(C=C)
    assert_optimal(model, X.astype(dtype), y)
    assert model.n_iter_[0] <= 30
    assert_allclose(model.coef_.sum(axis=0), 0, atol=1e-5 * abs(model.coef_).max())


def test_it_matches_the_reference():
    X, y = embeddings(600, 40, 20)
    model, (W, b) = LogisticRegression(C=10, tol=1e-6).fit(X, y), reference.logistic_regression(X, y, 10)
    assert model.solver_ == "newton_cg"
    assert_allclose(model.decision_function(X), X @ W.T + b, atol=2e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: 300 * X,
        lambda X: X.astype(np.float64) + 1e4,
        lambda X: X * np.geomspace(0.01, 100, X.shape[1]),
        lambda X: np.c_[X, X[:, :5], np.ones(len(X)), np.zeros(len(X))],
        lambda X: np.clip(128 + 300 * X, 0, 255).astype(np.uint8),
        lambda X: X.astype(np.float16),
        np.asfortranarray,
    ],
    ids=["long", "offset", "unscaled", "repeated", "bytes", "float16", "Fortran"],
)
def test_other_forms_of_rows(change):
    X, y = embeddings(noise=1.5)
    assert_optimal(LogisticRegression(), change(X), y)


def test_weights_factors_and_no_intercept():
    X, y = embeddings()
    weight, factor = np.resize([0, 0.1, 1, 1, 8, 1, 2], len(y)), np.resize([1, 0.1, 10.0], X.shape[1])
    assert_optimal(LogisticRegression(C=10), X, y, 1e-3 * weight)
    assert_optimal(LogisticRegression(C=10, penalty_factor=factor), X, y, weight)
    assert_optimal(LogisticRegression(C=10, fit_intercept=False), X, y)


def test_offsets():
    X, y = embeddings()
    offset = np.random.default_rng(0).standard_normal((len(y), 30))
    model = LogisticRegression(C=10).fit(X, y, offset=offset)
    assert model.solver_ == "newton_cg"
    assert gap_bound(model, X, y, offset=offset) <= 1e-6


def test_nearly_separable_pixels_converge():
    """Some classes overlap and others are far apart, and the outer columns are nearly always 0."""
    rng = np.random.default_rng(0)
    y = np.arange(2500) % 8
    shapes = rng.standard_normal((8, 120))[y // 3] + 0.2 * rng.standard_normal((8, 120))[y]
    X = np.clip(80 * (shapes + rng.standard_normal((2500, 120)) - np.linspace(-1, 4, 120)), 0, 255).round()
    assert_optimal(LogisticRegression(), X, y)


def test_the_result_does_not_depend_on_the_threads():
    X, y = embeddings(12_000)
    found = []
    for threads in (1, 3):
        with fastlin.num_threads(threads):
            found.append(LogisticRegression(C=100).fit(X, y).coef_)
    assert_array_equal(*found)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("shape", [(3000, 96, 30), (60, 500, 6)])
def test_a_bad_value_is_named(bad, shape):
    X, y = embeddings(*shape)
    X[41, 7] = bad
    with pytest.raises(ValueError, match=r"column 7 \(first at row 41\)"):
        LogisticRegression().fit(X, y)


@pytest.mark.slow
def test_float16_rows_and_many_classes_take_little_memory():
    X, y = embeddings(40_000, 256, 150)
    X = X.astype(np.float16)
    LogisticRegression(C=0.01).fit(X[:2000], y[:2000])
    tracemalloc.start()
    with fastlin.num_threads(2):
        LogisticRegression(C=0.01).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # A float32 copy would take twice that of X, and float32 probabilities 1.2 times.
    assert peak < X.nbytes


@pytest.mark.parametrize("shape", [(3000, 96, 30), (90, 600, 9)])
def test_a_path_is_optimal_at_each_point_and_cheaper_than_its_fits(shape):
    X, y = embeddings(*shape)
    Cs = np.geomspace(0.01, 1e4, 7)
    path = penalty_path(LogisticRegression(), X, y, Cs=Cs)
    assert max(gap_bound(model, X, y) for model in path) <= 1e-6
    alone = sum(LogisticRegression(C=C).fit(X, y).n_iter_[0] for C in Cs)
    assert sum(model.n_iter_[0] for model in path) < alone


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3, 12])
@pytest.mark.parametrize(("C", "fit_intercept"), [(1, True), (1e4, True), (1, False)])
def test_few_rows_are_solved_in_their_own_space(classes, C, fit_intercept):
    X, y = embeddings(96, 2000, classes)
    X[1], weight = X[0], np.resize([1, 2, 0.5, 0, 1], len(y))  # The same row with two labels.
    with count_passes() as count:
        model = LogisticRegression(C=C, fit_intercept=fit_intercept).fit(X, y, weight)
    assert model.solver_.startswith("row_space")
    assert count.passes < 400
    # A rotation changes neither the loss nor the penalty.
    axes = np.linalg.qr(X.astype(np.float64).T)[0]
    W, b = reference.logistic_regression(X @ axes, y, C, sample_weight=weight, fit_intercept=fit_intercept)
    found, best = (
        reference.logistic_objective(X.astype(np.float64), y, *plane, C, 0, weight)
        for plane in ((model.coef_, model.intercept_), (W @ axes.T, b))
    )
    assert found <= (1 + 1e-6) * best


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_an_svm_on_few_rows(loss):
    X, y = embeddings(40, 1500, 2, noise=3)
    model, axes = LinearSVC(loss=loss).fit(X, y), np.linalg.qr(X.astype(np.float64).T)[0]
    W, b = reference.linear_svm(X @ axes, y, 1, loss)
    planes = (model.coef_, model.intercept_), (W @ axes.T, b)
    found, best = (reference.svm_objective(X.astype(np.float64), y, *plane, 1, loss) for plane in planes)
    assert found <= (1 + 1e-6) * best


def test_many_scores_in_prediction_and_on_a_stream():
    X, y = embeddings(2000, 40, 50)
    model = LogisticRegression().fit(Dataset.from_batches(lambda: [(X[:900], y[:900]), (X[900:], y[900:])]))
    best = LogisticRegression(tol=1e-6).fit(X, y)
    assert_allclose(model.coef_, best.coef_, atol=3e-3)
    Z = X.astype(np.float64) @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(X), Z, rtol=0, atol=1e-13)
    assert_allclose(model.predict_proba(X), softmax(Z, axis=1), rtol=1e-12)
    assert_array_equal(model.predict(X), Z.argmax(axis=1))
    X[1500, 3] = np.nan
    with pytest.raises(ValueError, match=r"column 3 \(first at row 1500\)"):
        model.predict(X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 200, 33), (12, 385, 300)])
def test_the_product_is_exact_on_whole_numbers(dtype, shape):
    rng, (m, k, n) = np.random.default_rng(0), shape
    A, B = rng.integers(-9, 9, (m, k)), rng.integers(-9, 9, (k, n))
    for order in "CF":
        assert_array_equal(product(A.astype(dtype, order), padded(B, dtype))[:, :n], A @ B)
    lower = np.zeros((n, (right := padded(B, dtype)).shape[1]), dtype)
    add_product(right.T, right, lower, True)
    assert_array_equal(np.tril(lower[:, :n]), np.tril(B.T @ B))
    with pytest.raises(ValueError, match="shapes"):
        add_product(right.T[:0], right, lower, True)


def test_the_pairs_stand_for_all_classes_without_bias():
    q, n = np.geomspace(1, 1e-3, 40), 20_000
    pairs = Pairs(np.zeros((n, 8), np.int32), np.zeros((n, 8), np.float32), np.zeros(n, np.int32))
    choose_pairs(np.repeat((q / q.sum())[:, None], n, 1).astype(np.float32), np.ones(n), 0, 1e-4, pairs)
    is_used = np.arange(8) < pairs.counts[:, None]
    assert_allclose(np.bincount(pairs.classes[is_used], pairs.shares[is_used]) / n, q / q.sum(), rtol=0.1)


def test_every_float16_widens_exactly():
    bits, out = np.arange(1 << 16, dtype=np.uint16), np.empty(1 << 16, np.float32)
    widen_halves(bits, out)
    assert_array_equal(out, bits.view(np.float16).astype(np.float32))
