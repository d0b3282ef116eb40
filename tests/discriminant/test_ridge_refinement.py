"""On many dense columns ridge factorises a float32 scatter, yet its answer must be float64's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlin import RidgeClassifier
from fastlin._solvers.least_squares import ridge

N, D = 2200, 520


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
    found, by_refinement = [], ridge._by_refinement
    monkeypatch.setattr(
        ridge, "_by_refinement", lambda *given: found.append(by_refinement(*given)) or found[0]
    )
    model = RidgeClassifier(alpha=alpha).fit(X, y, weight)
    assert (found[0] is not None) == is_refined

    X, T, root = X.astype(np.float64), 2 * np.eye(3)[y] - 1, np.sqrt(weight)[:, None]
    centred, level = X - np.average(X, axis=0, weights=weight), np.average(T, axis=0, weights=weight)
    Q, R = np.linalg.qr(np.r_[root * centred, np.sqrt(alpha) * np.eye(D)])
    expected = centred @ np.linalg.solve(R, Q[:N].T @ (root * (T - level))) + level
    # Normal equations lose the square of the condition number, even in float64.
    lost = 10 * np.finfo(float).eps * np.linalg.cond(R / np.linalg.norm(R, axis=0)) ** 2
    assert_allclose(model.decision_function(X), expected, rtol=0, atol=max(lost, 1e-10))
