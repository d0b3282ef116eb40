"""On large dense X ridge factorises a float32 matrix, yet its answer must be float64's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlin
from benchmarks.workloads import tall
from fastlin import RidgeClassifier, reference
from fastlin._solvers import plan_ridge
from fastlin._solvers.least_squares.dual import DualEquations
from tests.discriminant.test_ridge import losses, signs

N, D = 2200, 520


def results_of(owner, name, monkeypatch):
    found, solver = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: found.append(solver(*given)) or found[-1])
    return found


def twin_columns(X):
    X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    return X


# How X is changed, alpha, and whether float32 can serve.
CASES = {
    "plain": (lambda X: X, 1.0, True),
    "float32": (lambda X: X.astype(np.float32), 1.0, True),
    "units and offsets": (lambda X: (X + 100) * np.geomspace(1e-3, 1e3, D), 1.0, True),
    "a constant column": (lambda X: np.c_[X[:, 1:], np.full(N, 3.0)], 1.0, True),
    "twin columns": (twin_columns, 1e-6, False),
    "squares beyond float32": (lambda X: X * 1e25, 1.0, False),
    "squares below float32": (lambda X: X * 1e-25, 1e-50, False),
}


@pytest.mark.parametrize("case", CASES)
def test_the_answer_is_that_of_an_orthogonal_factorisation(case, monkeypatch):
    change, alpha, is_refined = CASES[case]
    rng = np.random.default_rng(0)
    X, weight = rng.standard_normal((N, D)), rng.integers(0, 3, N)
    y = (X[:, :3] + rng.standard_normal((N, 3))).argmax(axis=1)
    X = change(X)
    found = results_of(plan_ridge, "solve_by_sketch", monkeypatch)
    model = RidgeClassifier(alpha=alpha).fit(X, y, weight)
    assert (found[0] is not None) == is_refined

    X, T, root = X.astype(np.float64), 2 * np.eye(3)[y] - 1, np.sqrt(weight)[:, None]
    centred, level = X - np.average(X, axis=0, weights=weight), np.average(T, axis=0, weights=weight)
    Q, R = np.linalg.qr(np.r_[root * centred, np.sqrt(alpha) * np.eye(D)])
    expected = centred @ np.linalg.solve(R, Q[:N].T @ (root * (T - level))) + level
    # Normal equations lose the square of the condition number, even in float64.
    lost = 10 * np.finfo(float).eps * np.linalg.cond(R / np.linalg.norm(R, axis=0)) ** 2
    assert_allclose(model.decision_function(X), expected, rtol=0, atol=max(lost, 1e-10))


def copied_rows(X):
    X[1:9] = X[0]
    return X


FEW_ROWS = {
    "plain": (lambda X: X, 1.0, True),
    "float32": (lambda X: X.astype(np.float32), 1.0, True),
    "offsets": (lambda X: X + 100, 1.0, True),
    "copied rows": (copied_rows, 1e-5, False),
    "squares beyond float32": (lambda X: X * 1e25, 1e50, False),
}


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("case", FEW_ROWS)
def test_so_is_that_of_the_dual(case, fit_intercept, monkeypatch):
    change, alpha, is_refined = FEW_ROWS[case]
    X, y = tall(320, 700)
    X, weight = change(X), np.arange(320) % 7 / 2
    found = results_of(DualEquations, "solve_in_float32", monkeypatch)
    model = RidgeClassifier(alpha, fit_intercept=fit_intercept).fit(X, y, weight)
    # Without an intercept to take them, offsets leave the rows nearly parallel.
    is_refined &= fit_intercept or case != "offsets"
    assert (found[0] is not None) == is_refined
    W, b = reference.ridge(X.astype(np.float64), signs(y), alpha, weight, fit_intercept)
    assert_allclose(
        model.decision_function(X), (X @ W.T + b)[:, 0], rtol=0, atol=1e-9 if is_refined else 1e-6
    )


def rare_columns(X):
    X[:, :100] *= 1e3 * (np.random.default_rng(0).random((len(X), 100)) < 2e-4)
    return X


# How X is changed, and whether a sample can serve.
MANY_ROWS = {
    "plain": (lambda X: X, True),
    "float32": (lambda X: X.astype(np.float32), True),
    "units and offsets": (lambda X: (X + 100) * np.geomspace(1e-3, 1e3, D), True),
    "rare columns": (rare_columns, True),
    "heavy tails": (lambda X: X * np.random.default_rng(0).lognormal(0, 1.5, (len(X), 1)), True),
    "twin columns": (lambda X: 1e4 * twin_columns(X), False),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", MANY_ROWS)
def test_a_sample_of_many_rows_leaves_few_steps_to_the_optimum(case):
    change, is_sampled = MANY_ROWS[case]
    X, y = tall(12_000, D)
    X, weight = change(X), np.arange(len(y)) % 3
    model = RidgeClassifier().fit(X, y, weight)
    assert model.solver_ == ("sparse_cg" if is_sampled else "cholesky")
    assert model.n_iter_[0] <= 20
    root, centred = np.sqrt(weight)[:, None], X - np.average(X, axis=0, weights=weight.astype(float))
    t = root * (signs(y) - np.average(signs(y), weights=weight, axis=0))
    best = np.linalg.qr(np.block([[root * centred, t], [np.eye(D), np.zeros((D, 1))]]), "r")[-1, -1] ** 2
    assert_allclose(losses(X, signs(y), model.coef_, model.intercept_, 1, weight), best, rtol=1e-8)


@pytest.mark.parametrize("shape", [(320, 2100), (N, D), (12_000, D)])
def test_any_threads_give_the_same_bits(shape):
    X, y = tall(*shape)
    with fastlin.num_threads(1):
        serial = RidgeClassifier().fit(X, y)
    with fastlin.num_threads(3):
        assert_array_equal(RidgeClassifier().fit(X, y).coef_, serial.coef_)
