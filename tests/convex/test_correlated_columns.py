"""Columns so correlated that the signal is a small difference between them. Each fit must still reach 1e-6.

Mixing columns by an invertible map changes no score that a model can give. The mixed columns are so large
that the penalty on them is negligible, so the optimum is worth at most that of the unmixed ones.
"""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, null_space
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastlin import Dataset, LinearSVC, LogisticRegression, LogisticRegressionCV, RidgeClassifier, reference

MODELS = {
    "logistic": LogisticRegression(),
    "no intercept": LogisticRegression(fit_intercept=False),
    "no penalty": LogisticRegression(C=np.inf),
    "lasso": LogisticRegression(C=0.2, l1_ratio=1),
    "elastic net": LogisticRegression(C=0.2, l1_ratio=0.5),
    "squared hinge": LinearSVC(C=0.1),
    "squared hinge, lasso": LinearSVC(C=0.05, penalty="l1"),
    "hinge": LinearSVC(C=0.03, loss="hinge"),
    "ridge": RidgeClassifier(),
    "least squares": RidgeClassifier(alpha=0, fit_intercept=False),
}
UNPENALISED = {"no penalty", "least squares"}
IN_MEMORY = {"hinge"}
# Rows, other columns, their density, and columns to mix. Between them they reach every solver.
SHAPES = {
    "tiny": (200, 3, 1, 2),
    "tall": (20_000, 6, 1, 4),
    "all mixed": (1500, 1, 1, 30),
    "square": (1500, 250, 1, 2),
    "wide": (100, 600, 1, 3),
    "sparse": (3000, 1500, 0.004, 3),
}


def objective(model, X, y):
    W, classes = np.atleast_2d(model.coef_), len(model.classes_)
    Z = X @ W.T + model.intercept_
    signs = np.where(y[:, None] == np.arange(classes), 1, -1)[:, int(classes == 2) :]
    if isinstance(model, RidgeClassifier):
        return np.sum((Z - signs) ** 2) + model.alpha * np.sum(W**2)
    if isinstance(model, LinearSVC):
        theta, shortfall = np.append(W, model.intercept_), np.maximum(1 - signs * Z, 0)
        penalty = np.abs(theta).sum() if model.penalty == "l1" else theta @ theta / 2
        return np.sum(shortfall ** (1 if model.loss == "hinge" else 2)) + penalty / model.C
    Z = np.c_[np.zeros(len(y)), Z] if classes == 2 else Z
    penalty = model.l1_ratio * np.abs(W).sum() + (1 - model.l1_ratio) * np.sum(W**2) / 2
    return np.sum(logsumexp(Z, axis=1) - Z[np.arange(len(y)), y]) + penalty / model.C


def assert_as_good(model, X, easy, y, rows=None):
    found = clone(model).fit(X, y) if rows is None else clone(model).fit(rows)
    assert objective(found, X, y) <= (1 + 1e-6) * objective(clone(model).fit(easy, y), easy, y)


def ill_conditioned_map(size, rng):
    """Its least singular value is about 1, and its condition number up to 1e8."""
    condition = 10 ** rng.uniform(3, 8)
    if rng.random() < 0.5:  # Each column is the first, and a little of its own.
        return np.vstack([np.full(size, condition), np.eye(size)[1:]])
    left, right = (np.linalg.qr(rng.standard_normal((size, size)))[0] for _ in range(2))
    return left * np.geomspace(1, condition, size) @ right


def mixed_and_unmixed(shape, classes, rng):
    n, d, density, size = SHAPES[shape]
    others = sp.random_array((n, d), density=density, rng=rng, data_sampler=rng.standard_normal)
    signal = rng.standard_normal((n, size))
    scores = others @ rng.normal(0, (d * density) ** -0.5, (d, classes))
    scores += signal @ rng.normal(0, (2 / size) ** 0.5, (size, classes))
    both = [
        sp.hstack([others, 1e8 * part], format="csr")
        for part in (signal @ ill_conditioned_map(size, rng), signal)
    ]
    return *(X if density < 1 else X.toarray() for X in both), (
        scores + rng.gumbel(size=scores.shape)
    ).argmax(axis=1)


def cases(names, shapes, classes):
    return [
        (name, shape, classes)
        for name in names
        for shape in shapes
        # Without a penalty, so many columns separate the classes.
        if not (name in UNPENALISED and shape in ("wide", "sparse", "square"))
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    cases(MODELS, SHAPES, 2) + cases(["logistic", "no intercept", "lasso", "ridge"], SHAPES, 3),
)
def test_mixing_columns_leaves_the_optimum_in_reach(name, shape, classes):
    rng = np.random.default_rng([*(name + shape).encode(), classes])
    assert_as_good(MODELS[name], *mixed_and_unmixed(shape, classes, rng))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape", "classes"), cases(sorted(MODELS.keys() - IN_MEMORY), ["tall", "sparse"], 2)
)
def test_on_a_stream_too(name, shape, classes):
    X, easy, y = mixed_and_unmixed(shape, classes, np.random.default_rng([*name.encode()]))
    rows = Dataset.from_batches(lambda: [(X[:1000], y[:1000]), (X[1000:], y[1000:])])
    assert_as_good(MODELS[name], X, easy, y, rows)


def trips(n, d, period, longest):
    """Other columns, a start time and a duration, on which the label depends."""
    rng = np.random.default_rng(0)
    others, length = rng.standard_normal((n, d)), rng.random(n)
    y = others @ rng.standard_normal(d) * (2 / d) ** 0.5 + 6 * (length - 0.5) + rng.logistic(size=n) > 0
    return others, np.round(1.7e9 + rng.random(n) * period), np.round(longest * length), y.astype(int)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("shape", [(2000, 10, 3e8, 30), (2500, 520, 3e7, 3600)])
@pytest.mark.parametrize("name", ["logistic", "squared hinge", "lasso", "ridge"])
def test_start_and_end_times_are_as_good_as_a_duration(name, shape, form):
    """The weights on the times that give the duration's scores are one candidate."""
    others, start, duration, y = trips(*shape)
    X, candidate = np.c_[others, start, start + duration], clone(MODELS[name])
    W = np.atleast_2d(candidate.fit(np.c_[others, start, duration], y).coef_)
    W[:, -2] -= W[:, -1]
    candidate.coef_ = W
    found = clone(MODELS[name]).fit(form(X), y)
    assert objective(found, X, y) <= (1 + 1e-6) * objective(candidate, X, y)


@pytest.mark.parametrize("name", ["logistic", "ridge"])
def test_the_penalty_shares_a_weight_between_a_duration_and_its_two_times(name):
    """The weights (-a, a, 2 a) are the shortest that give the duration the weight 3 a."""
    others, start, duration, y = trips(2000, 3, 3e7, 30)
    on_start, on_end, on_duration = np.ravel(
        clone(MODELS[name]).fit(np.c_[start, start + duration, duration, others], y).coef_
    )[:3]
    assert_allclose([-on_start, on_end], on_duration / 2, rtol=1e-3)


def test_cross_validation_sees_the_duration():
    others, start, duration, y = trips(25_000, 2, 3e8, 30)
    found, expected = (
        LogisticRegressionCV(Cs=[0.1, 1], cv=2).fit(np.c_[others, start, last], y).scores_[1]
        for last in (start + duration, duration)
    )
    assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("shape", [(2000, 10, 3e8, 30), (200, 600, 3e7, 3600)])
def test_non_negative_ridge_finds_a_sum_of_columns(shape):
    others, start, duration, y = trips(*shape)
    model, X = RidgeClassifier(alpha=30, positive=True), np.c_[others, -start, start + duration]
    candidate = clone(model).fit(np.c_[others, duration], y)
    candidate.coef_ = np.append(candidate.coef_, candidate.coef_[-1])
    assert objective(model.fit(X, y), X, y) <= (1 + 1e-6) * objective(candidate, X, y)


@pytest.mark.parametrize("name", ["logistic", "squared hinge", "lasso"])
def test_an_outlier_that_shows_only_in_a_difference_changes_nothing(name):
    """An end time of 9999999999 for "still open", in a row that any long trip's weight gets right."""
    others, start, duration, y = trips(3000, 4, 3e8, 30)
    X = np.c_[others, start, start + duration]
    more = np.vstack([X, [0, 0, 0, 0, 1.8e9, 9999999999]]), np.append(y, 1)
    found, expected = clone(MODELS[name]).fit(*more), clone(MODELS[name]).fit(X, y)
    assert objective(found, *more) <= (1 + 1e-6) * objective(expected, *more)


def with_a_row_of(code, d=20):
    X = np.random.default_rng(0).standard_normal((2000, d))
    y = (X[:, 0] > X[:, 1]).astype(int)
    X[5] = code
    return X, y


def streamed(X, y):
    return (Dataset.from_batches(lambda: [(X[:700], y[:700]), (X[700:], y[700:])]),)


FORMS = {"dense": lambda X, y: (X, y), "sparse": lambda X, y: (sp.csr_array(X), y), "stream": streamed}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("d", [20, 600])
def test_a_row_of_sentinels_leaves_ridge_at_the_optimum(form, d):
    """A rotation keeps the penalty, and this one puts the whole row into the first column."""
    X, y = with_a_row_of(9999999999, d)
    turn = np.linalg.qr(np.c_[np.ones(d), np.eye(d)[:, 1:]])[0]
    easy = X @ turn
    easy[5, 1:] = 0
    found = RidgeClassifier().fit(*FORMS[form](X, y))
    assert objective(found, X, y) <= (1 + 1e-6) * objective(RidgeClassifier().fit(easy, y), easy, y)


@pytest.mark.parametrize("form", FORMS)
def test_a_row_beyond_float64s_reach_is_never_passed_over(form):
    X, y = with_a_row_of(1e30)
    with pytest.raises(ValueError, match=r"so much larger.* 1e\+30, in column 0 \(first at row 5\)"):
        RidgeClassifier().fit(*FORMS[form](X, y))
    X[6], y[5:7] = 1e30, [0, 1]
    with pytest.warns(ConvergenceWarning, match="huge value"):
        LogisticRegression().fit(*FORMS[form](X, y))


@pytest.mark.slow
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
@pytest.mark.parametrize("seed", range(4))
def test_rows_far_beyond_the_plane_are_not_taken_for_drowned(seed, l1_ratio):
    """With more columns than rows, the rows that have lost their curvature leave null directions."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((80, 150))
    y = (X @ rng.standard_normal(150) * 0.2 + rng.logistic(size=80) > 0).astype(int)
    X = (X + 400 * np.random.default_rng(seed + 9).standard_normal((80, 1))) * np.logspace(-3, 3, 150)
    with warnings.catch_warnings(action="error"):
        model = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    best = clone(model)
    # Bounds that do not bind make the reference take Newton steps; gradient steps would never arrive.
    best.coef_, best.intercept_ = reference.elastic_net_logistic_regression(
        X, y, 1.0, l1_ratio, bounds=(-1e6, 1e6)
    )
    best.classes_ = model.classes_
    assert_allclose(objective(model, X, y), objective(best, X, y), rtol=1e-6)


def nanosecond_trips(seconds):
    others, start, length, y = trips(2000, 5, 3e7, 10**6)
    duration = np.round(1e3 * seconds * length)
    return np.c_[others, 1e9 * start, 1e9 * start + duration], np.c_[others, start, duration], y


@pytest.mark.parametrize("name", ["logistic", "lasso", "ridge"])
def test_times_in_nanoseconds_keep_a_hundredth_of_a_second(name):
    X, easy, y = nanosecond_trips(0.01)
    found, expected = (clone(MODELS[name]).fit(rows, y).decision_function(rows) for rows in (X, easy))
    assert_allclose(found, expected, atol=5e-3)


@pytest.mark.parametrize("name", ["logistic", "lasso"])
@pytest.mark.parametrize("seconds", [1e-3, 1e-4])
def test_a_difference_too_fine_for_the_scores_warns(name, seconds):
    X, _, y = nanosecond_trips(seconds)
    with pytest.warns(ConvergenceWarning, match="subtract columns"):
        clone(MODELS[name]).fit(X, y)


@pytest.mark.parametrize("name", ["logistic", "squared hinge", "lasso"])
@pytest.mark.parametrize("code", [9999999999, 1e16, 1e17, 1e20, 9.97e36])
@pytest.mark.parametrize("seed", range(3))
def test_a_code_in_three_columns_of_one_row_is_fitted_or_reported(name, code, seed):
    """On the wrong side of the plane, the row holds the sum of the three weights at 0."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((2000, 10))
    y = (X @ rng.standard_normal(10) + rng.logistic(size=2000) > 0).astype(int)
    best = clone(MODELS[name]).fit(X[1:], y[1:])
    if (2 * y[0] - 1) * best.coef_[0, :3].sum() < 0:
        summing_to_0 = block_diag(null_space(np.ones((1, 3))), np.eye(7))
        best.coef_ = best.fit(X[1:] @ summing_to_0, y[1:]).coef_ @ summing_to_0.T
    X[0, :3] = code
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = clone(MODELS[name]).fit(X, y)
    if caught:
        assert code > 1e15
        assert "huge value" in str(caught[0].message)
    else:
        assert objective(found, X, y) <= (1 + 1e-6) * objective(best, X[1:], y[1:])
