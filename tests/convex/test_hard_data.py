"""Data that misleads a sample of the rows, or Newton's method itself. Each fit must still reach 1e-6."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import entr, expit, xlog1py
from sklearn.exceptions import ConvergenceWarning

from fastlin import LinearSVC, LogisticRegression
from tests.convex.helpers import count_passes, logistic_gap
from tests.support import classification

N = 30_000


def sorted_by_label(X, y, rng):
    return X[y.argsort()], np.sort(y), None


def periodic(X, y, rng):
    X[::25] *= 30
    y[::25] = 0
    return X, y, None


def one_positive_in_ten_thousand(X, y, rng):
    y[y == 1] = 0
    y[[5, 7777, 20_000]] = 1
    return X, y, None


def rare_columns(X, y, rng):
    rare = np.zeros((N, 6))
    for j, size in enumerate([1e-6, 1e-2, 1, 1, 1e3, 1e6]):
        for label in np.unique(y):
            rare[rng.choice(np.flatnonzero(y == label), 1 + 3 * (label == 1)), j] = size
    return np.c_[X, rare], y, None


def heavy_tails(X, y, rng):
    return np.c_[X * rng.standard_cauchy((N, 1)), rng.lognormal(0, 4, N)], y, None


def sentinel_value(X, y, rng):
    X[np.flatnonzero(y == 1)[0], 0] = 999_999_999
    X[np.flatnonzero(y == 1)[1], 1] = -999_999_999
    return X, y, None


def duplicated_and_constant_columns(X, y, rng):
    return np.c_[X, X[:, 0], X[:, 1] - X[:, 2], np.full(N, 0.1), np.zeros(N), np.full(N, 1e6)], y, None


def nearly_separable(X, y, rng):
    scores = X @ rng.standard_normal((X.shape[1], y.max() + 1))
    return X, (500 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1), None


def uneven_weights(X, y, rng):
    return X, y, rng.lognormal(0, 5, N) * (rng.random(N) < 0.7)


ATTACKS = [
    sorted_by_label,
    periodic,
    one_positive_in_ten_thousand,
    rare_columns,
    heavy_tails,
    sentinel_value,
    duplicated_and_constant_columns,
    nearly_separable,
    uneven_weights,
]


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "C"), [(2, 1), (2, np.inf), (3, 1e4)])
@pytest.mark.parametrize("attack", ATTACKS)
def test_the_default_fit_reaches_the_optimum(attack, classes, C):
    X, y, weight = attack(*classification(N, 6, classes, density=0.9), np.random.default_rng(1))
    settings = {} if weight is None else {"sample_weight": weight}
    for form in (X, sp.csr_array(X)):
        assert logistic_gap(LogisticRegression(C=C).fit(form, y, weight), X, y, **settings) < 1e-6


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "model", [LinearSVC(), LinearSVC("l1"), LogisticRegression(l1_ratio=1), LogisticRegression()]
)
def test_a_far_outlier_on_the_right_side_changes_nothing(model, sign):
    X, y = classification(3000, 4)
    expected = model.fit(X, y).coef_
    row = np.array([sign * 1e10 * np.sign(expected[0, 0]), 0, 0, 0])
    assert_allclose(model.fit(np.r_[X, [row]], np.append(y, sign > 0)).coef_, expected, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
def test_separation_is_reported_on_wide_data_with_uneven_weights_units_and_offsets(classes):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(10, 50)) * (rng.random((10, 50)) < 0.15) + 10 ** rng.uniform(0, 4, 50)
        X, weight = sp.csr_array(X * 10 ** rng.uniform(-4, 4, 50)), 10 ** rng.uniform(-3, 3, 10)
        with pytest.warns(ConvergenceWarning):
            LogisticRegression(C=np.inf).fit(X, np.arange(10) % classes, weight)


def test_separable_rows_with_weights_of_every_size_and_a_faint_penalty():
    """Newton's steps stop at one heavy row after another."""
    rng = np.random.default_rng(1)
    X, weight = 10 * rng.standard_normal((1500, 130)), 10 ** rng.uniform(-3, 6, 1500)
    y = (X @ rng.standard_normal(130) > 0).astype(int)
    model = LogisticRegression(C=1e6, fit_intercept=False).fit(X, y, weight)
    # Any slopes from 0 to 1 give a lower bound, by duality. A few Newton steps make them the best ones.
    A, w = X * (2 * y - 1)[:, None], model.coef_[0]
    value = weight @ np.logaddexp(0, -A @ w) + w @ w / 2e6
    for _ in range(5):
        slopes = expit(-A @ w)
        hessian = A.T * (weight * slopes * (1 - slopes)) @ A + np.eye(130) / 1e6
        w = w + np.linalg.solve(hessian, weight * slopes @ A - w / 1e6)
    entropy = entr(slopes) - xlog1py(1 - slopes, -slopes)
    assert value <= (1 + 1e-6) * (weight @ entropy - 5e5 * np.sum((weight * slopes @ A) ** 2))


def test_one_very_heavy_row_does_not_hold_up_the_interior_point_steps():
    rng = np.random.default_rng(0)
    X, weight = rng.standard_normal((1500, 130)), np.r_[1e9, np.ones(1499)]
    y = (X @ rng.standard_normal(130) > 0).astype(int)
    X[0] /= 100  # It then lies on its margin.
    with count_passes() as count:
        model = LinearSVC(C=1e3).fit(X, y, weight)
    assert "interior_point" in model.solver_
    assert count.passes < 3000
