"""Which solvers run on each shape, and in how many passes: a fallback must not hide a broken fast path."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import load_digits

from fastlin import Dataset, LinearSVC, LogisticRegression, LogisticRegressionCV, RidgeClassifier
from tests.convex.helpers import count_passes, encoded_table, text_like


def dense(n, d, classes=2, spread=1.0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    y = (X @ rng.normal(0, 2 / d**0.5, (d, classes)) + rng.gumbel(size=(n, classes))).argmax(axis=1)
    return X * np.geomspace(1, spread, d), y


def correlated(X, y):
    """Its axes span a factor of 100 and lie across the columns, so that no diagonal can precondition it."""
    d = X.shape[1]
    turn, _ = np.linalg.qr(np.random.default_rng(2).standard_normal((d, d)))
    return X * np.geomspace(1, 100, d) @ turn, y


def with_two_times(X, y):
    """A start and an end, whose difference tells of the label."""
    rng = np.random.default_rng(0)
    start = 1.7e12 + 3e10 * rng.random(len(y))
    return sp.hstack([X, np.c_[start, start + 1e3 * (y + rng.exponential(size=len(y)))]], format="csr"), y


def in_batches(X, y):
    return (
        Dataset.from_batches(
            lambda: [(X[i : i + 20_000], y[i : i + 20_000]) for i in range(0, len(y), 20_000)]
        ),
    )


DATA = {
    "tiny": lambda: dense(200, 10),
    "tiny, 3 classes": lambda: dense(150, 4, 3),
    "tiny, separable": lambda: dense(60, 100),
    "medium": lambda: dense(5000, 50),
    "tall": lambda: dense(200_000, 30),
    "tall, unscaled": lambda: dense(200_000, 30, spread=1e6),
    "tall, 5 classes": lambda: dense(100_000, 20, 5),
    "tall, in batches": lambda: in_batches(*dense(200_000, 30)),
    "square": lambda: dense(3000, 600),
    "20 classes": lambda: dense(8000, 100, 20),
    "digits": lambda: load_digits(return_X_y=True),
    "long and broad": lambda: dense(15_000, 600),
    "broad, correlated": lambda: correlated(*dense(30_000, 400)),
    "few rows": lambda: dense(300, 2000),
    "table": encoded_table,
    "text": lambda: text_like(5000, 20_000),
    "text, 5 classes": lambda: text_like(5000, 20_000, 5),
    "text, two times": lambda: with_two_times(*text_like(3000, 1000)),
    "long text": lambda: text_like(50_000, 5000),
}
MODELS = {
    "logistic": LogisticRegression(),
    "lasso": LogisticRegression(l1_ratio=1, C=0.5),
    "squared hinge": LinearSVC(),
    "hinge": LinearSVC(loss="hinge"),
    "hard margin": LinearSVC(C=1e12),
    "ridge": RidgeClassifier(),
    "positive ridge": RidgeClassifier(positive=True),
    "path": LogisticRegressionCV(cv=3),
}
# Model, data, the solvers in the order that they ran, and passes over all rows or their compact copy.
PINS = [
    ("logistic", "tiny", "newton", 0),
    ("logistic", "tiny, 3 classes", "newton", 0),
    ("logistic", "medium", "lbfgs", 12),
    ("logistic", "tall", "sample+lbfgs", 5),
    ("logistic", "tall, unscaled", "sample+lbfgs", 5),
    ("logistic", "tall, 5 classes", "sample+lbfgs", 5),
    ("logistic", "tall, in batches", "sample+lbfgs", 5),
    ("logistic", "square", "compact_newton", 56),
    ("logistic", "digits", "lbfgs", 56),
    ("logistic", "20 classes", "newton_cg", 37),
    ("logistic", "broad, correlated", "compact_newton", 57),
    ("logistic", "few rows", "compact_newton", 47),
    ("logistic", "table", "compact_newton", 26),
    ("logistic", "text", "dual_cd", 8),
    ("logistic", "text, 5 classes", "dual_cd", 8),
    ("logistic", "long text", "lbfgs", 10),
    ("lasso", "tiny", "prox_newton", 14),
    ("lasso", "tall", "sample+prox_newton", 7),
    ("lasso", "tall, 5 classes", "sample+prox_newton", 7),
    ("lasso", "square", "orthant", 56),
    ("lasso", "few rows", "orthant", 164),
    ("lasso", "text", "orthant", 14),
    ("squared hinge", "tiny", "newton", 0),
    ("squared hinge", "tall", "sample+lbfgs", 5),
    ("squared hinge", "square", "compact_newton", 78),
    ("squared hinge", "few rows", "dual_cd", 16),
    ("squared hinge", "text", "dual_cd", 14),
    ("hinge", "tiny", "multipliers", 131),
    ("hinge", "tall", "sample+multipliers", 39),
    ("hinge", "square", "dual_cd+multipliers", 1016),
    ("hinge", "text", "dual_cd", 25),
    ("hard margin", "tiny, separable", "lbfgs+continuation", 133),
    ("hard margin", "few rows", "dual_cd", 37),
    ("ridge", "tall", "cholesky", 1),
    ("ridge", "tall, in batches", "cholesky", 1),
    ("ridge", "long and broad", "sparse_cg", 13),
    ("ridge", "square", "cholesky", 3),
    ("ridge", "few rows", "cholesky", 2),
    ("ridge", "text", "dual", 14),
    ("ridge", "text, 5 classes", "sparse_cg", 14),
    ("ridge", "long text", "sparse_cg", 12),
    ("ridge", "text, two times", "lbfgs", 68),
    ("positive ridge", "tall", "nnls", 1),
    ("positive ridge", "few rows", "lbfgs", 325),
    ("positive ridge", "text", "lbfgs", 10),
    ("path", "medium", "lbfgs", 186),
    ("path", "tall", "sample+lbfgs", 62),
]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "data", "solver", "passes"), PINS)
def test_the_solver_and_its_passes(model, data, solver, passes):
    with count_passes() as count:
        fitted = clone(MODELS[model]).fit(*DATA[data]())
    assert fitted.solver_ == solver
    # Rounding differs between processors, and may cost a step.
    assert count.passes <= 1.1 * passes + 1
