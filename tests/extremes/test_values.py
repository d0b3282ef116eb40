"""Values near the ends of float64 give the right answer, or a refusal that names the culprit."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import fastlin
from fastlin import (
    GaussianNB,
    LinearDiscriminantAnalysis,
    LinearSVC,
    LogisticRegression,
    MultinomialNB,
    NaiveBayes,
    QuadraticDiscriminantAnalysis,
    RidgeClassifier,
    geometry,
    metrics,
)
from tests.streams.support import dataset
from tests.support import classification

X, y = classification(density=1.0)
WEIGHT = np.random.default_rng(0).uniform(0.5, 2, len(y))

# A column's unit changes none of their predictions.
UNITLESS = {
    "logistic": LogisticRegression(C=np.inf),
    "least squares": RidgeClassifier(alpha=0),
    "lda": LinearDiscriminantAnalysis(),
    "lda auto": LinearDiscriminantAnalysis(shrinkage="auto"),
    "qda": QuadraticDiscriminantAnalysis(),
    "gaussian": GaussianNB(var_smoothing=0),
    "mixed": NaiveBayes(),
}
# A penalty or a floor on the variances outweighs a tiny column.
STEADIED = {
    "logistic": LogisticRegression(),
    "lasso": LogisticRegression(l1_ratio=1),
    "svm": LinearSVC(),
    "hinge": LinearSVC(loss="hinge"),
    "ridge": RidgeClassifier(),
    "lda": LinearDiscriminantAnalysis(shrinkage=0.1),
    "qda": QuadraticDiscriminantAnalysis(reg_param=0.1),
    "gaussian": GaussianNB(),
}
ROUTES = {
    "dense": lambda model, X: model.fit(X, y),
    "sparse": lambda model, X: model.fit(sp.csr_array(X), y),
    "stream": lambda model, X: model.fit(dataset(X, y)),
    "batches": lambda model, X: model.partial_fit(X[:60], y[:60], [0, 1]).partial_fit(X[60:], y[60:]),
}
NO_ROUTE = [
    ("mixed", "sparse"),
    ("logistic", "batches"),
    ("least squares", "batches"),
    ("lda auto", "batches"),
]
FITS = [(name, route) for name in UNITLESS for route in ROUTES if (name, route) not in NO_ROUTE]


def rescaled(unit, rows=X):
    return rows * np.where(np.arange(rows.shape[1]) == 1, unit, 1.0)


def outputs(model, rows):
    return model.predict_proba(rows) if hasattr(model, "predict_proba") else model.decision_function(rows)


@pytest.mark.parametrize(("name", "route"), FITS)
def test_a_unit_changes_nothing_or_its_column_is_named(name, route):
    model, fit = clone(UNITLESS[name]), ROUTES[route]
    expected = outputs(fit(clone(model), X), X)
    for rows in (rescaled(1e-120), rescaled(1e140), X * 1e-120, X * 1e140):
        assert_allclose(outputs(fit(clone(model), rows), rows), expected, atol=1e-6)
    for unit in (1e-320, 1e-300, 1e-170, 1e-160):
        with pytest.raises(ValueError, match=r"so small in column 1 that .* Rescale that column"):
            fit(model, rescaled(unit))
    for unit in (1e155, 1e170, 1e300):
        with pytest.raises(ValueError, match=r"(?i)column 1 .*rescale that column"):
            fit(model, rescaled(unit))


@pytest.mark.parametrize("name", UNITLESS)
def test_refusals_use_the_columns_names(name):
    for unit in (1e-170, 1e154, 1e300):
        with pytest.raises(ValueError, match="column 'b'"):
            clone(UNITLESS[name]).fit(pd.DataFrame(rescaled(unit), columns=list("abcde")), y)


@pytest.mark.parametrize("name", ["least squares", "lda", "gaussian"])
def test_wide_rows_are_refused_too(name):
    wide, labels = classification(n=20, d=600, density=1.0)
    with pytest.raises(ValueError, match="so small in column 0 and 599 more"):
        clone(UNITLESS[name]).fit(wide * 1e-170, labels)


@pytest.mark.parametrize("name", STEADIED)
def test_a_tiny_column_that_is_outweighed_counts_as_zeros(name):
    found, expected = (clone(STEADIED[name]).fit(rescaled(unit), y) for unit in (1e-170, 0.0))
    assert_allclose(outputs(found, rescaled(1e-170)), outputs(expected, rescaled(0.0)), atol=1e-6)


@pytest.mark.parametrize("name", STEADIED)
def test_one_huge_value_is_located(name):
    rows = X.copy()
    rows[7, 3] = -1.7e308
    with pytest.raises(ValueError, match=r"-1.7e\+308, in column 3 \(first at row 7\)"):
        clone(STEADIED[name]).fit(rows, y)
    with pytest.raises(ValueError, match=r"-1.7e\+308, in column 3 \(first at row 7\)"):
        clone(STEADIED[name]).fit(X / 1000, y, np.full(len(y), 1e6)).predict(rows)


@pytest.mark.parametrize("name", ["logistic", "lasso"])
@pytest.mark.parametrize("code", [1e30, 1e100])
def test_a_huge_value_on_the_right_side_changes_nothing(name, code):
    expected = clone(STEADIED[name]).fit(X, y).coef_[0]
    row = np.where(abs(expected) == abs(expected).max(), code * np.sign(expected), 0)
    found = clone(STEADIED[name]).fit(np.vstack([X, row]), np.r_[y, 1])
    assert_allclose(found.coef_[0], expected, atol=1e-5)


def test_a_huge_row_that_stops_a_fit_warns():
    row = 1e30 * clone(STEADIED["logistic"]).fit(X, y).coef_
    with pytest.warns(ConvergenceWarning, match="huge value"):
        clone(STEADIED["logistic"]).fit(np.vstack([X, row]), np.r_[y, 0])


@pytest.mark.parametrize("name", ["lda", "qda"])
@pytest.mark.parametrize("code", [9999999999, 1e30])
@pytest.mark.parametrize("form", ["dense", "sparse", "stream"])
def test_a_huge_row_that_drowns_a_covariance_is_refused(name, code, form):
    rows, labels = np.vstack([X, np.full(5, code)]), np.r_[y, 0]
    given = {
        "dense": (rows, labels),
        "sparse": (sp.csr_array(rows), labels),
        "stream": (
            fastlin.Dataset.from_batches(lambda: [(rows[:20], labels[:20]), (rows[20:], labels[20:])]),
        ),
    }
    with pytest.raises(ValueError, match=rf"so much larger.* column 0 \(first at row {len(y)}\)"):
        clone(UNITLESS[name]).fit(*given[form])


@pytest.mark.parametrize("name", UNITLESS)
@pytest.mark.parametrize("unit", [1e-37, 1e37])
def test_float32_is_squared_in_float64(name, unit):
    rows = (X * unit).astype(np.float32)
    found, expected = clone(UNITLESS[name]).fit(rows, y), clone(UNITLESS[name]).fit(X, y)
    assert_allclose(outputs(found, rows), outputs(expected, X), atol=1e-5)


@pytest.mark.parametrize("name", [name for name in UNITLESS if name != "lda auto"])
def test_the_weights_unit_changes_nothing_or_is_named(name):
    model = clone(UNITLESS[name])
    expected = outputs(model.fit(X, y, WEIGHT), X)
    for unit in (1e-200, 1e140):
        assert_allclose(outputs(model.fit(X, y, WEIGHT * unit), X), expected, atol=1e-6)
    with pytest.raises(ValueError, match=r"weights sum to .* so small"):
        model.fit(X, y, WEIGHT * 1e-320)
    with pytest.raises(ValueError, match="sample_weight sums to more than 1e300"):
        model.fit(X, y, WEIGHT * 1e307)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_class_may_have_subnormal_weight(form):
    rows, labels = classification(classes=3, d=12, density=0.15)
    found, expected = (
        RidgeClassifier().fit(form(rows), labels, np.where(labels == 2, least, 1.0))
        for least in (1e-320, 0.0)
    )
    assert_allclose(found.coef_, expected.coef_, atol=1e-12)


def test_a_huge_row_without_weight_does_not_reach_ledoit_wolf():
    model, weight = UNITLESS["lda auto"], np.r_[np.ones(len(y)), 0]
    found = clone(model).fit(np.vstack([X, np.full(5, 1e300)]), np.r_[y, 0], weight)
    assert_allclose(found.coef_, clone(model).fit(X, y).coef_)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LogisticRegression(C=5e-324).fit(X, y), "'C' .* at least 1e-308"),
        (lambda: fastlin.LogisticRegressionCV(Cs=[5e-324]).fit(X, y), "'Cs'"),
        (lambda: MultinomialNB(alpha=1e308).fit(abs(X), y), "'alpha' .* at most 1e300"),
        (lambda: MultinomialNB().fit(abs(X) * 1e306, y), "sums overflow.* column"),
        (lambda: GaussianNB(class_weight={0: 1e308, 1: 1}).fit(X, y), "class_weight.* more than 1e300"),
        (lambda: LogisticRegression().fit(X, y, trials=WEIGHT * 1e200, sample_weight=1e200), "times trials"),
        (lambda: LogisticRegression().fit(rescaled(1e-170), y).summary(rescaled(1e-170), y), "column 1"),
        (
            lambda: LinearDiscriminantAnalysis().fit(np.c_[X, np.where(y, 1e100, X[:, 0] ** 2 * 1e-100)], y),
            "column 5",
        ),
        (lambda: geometry.separating_plane(rescaled(1e-320), y), "column 1.* Rescale"),
        (lambda: geometry.separating_plane(rescaled(1e307), y), "column 1.* Rescale"),
        (lambda: metrics.scores_by_group(y, X[:, 0], y * 0, sample_weight=1e-300**y * 1e200), "one class"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_extreme_parameters_reach_their_limits():
    assert_allclose(LogisticRegression(C=1e300).fit(X, y).coef_, clone(UNITLESS["logistic"]).fit(X, y).coef_)
    assert_allclose(LogisticRegression(C=1e-300).fit(X, y).coef_[0], 1e-300 * (y - y.mean()) @ X)
    assert_allclose(RidgeClassifier(alpha=1e300).fit(X, y).coef_, 2e-300 * (y - y.mean()) @ X)
    for scaling, like in (
        (1e-300, LinearSVC(fit_intercept=False)),
        (1e300, LinearSVC(intercept_scaling=1e9)),
    ):
        assert_allclose(LinearSVC(intercept_scaling=scaling).fit(X, y).coef_, like.fit(X, y).coef_, rtol=1e-6)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(("unit", "C"), [(1, 1e16), (1, 1e300), (3e7, 1e8), (1e20, 1e300)])
def test_a_negligible_penalty_gives_the_hard_margin(loss, unit, C):
    labels = X @ [1, -2, 0.5, 1, 0.3] > 0
    # Mirrored classes have their widest plane through the origin.
    signed = np.where(labels[:, None], X, -X)
    widest = geometry.maximum_margin_plane(np.vstack([-signed, signed]), np.repeat([0, 1], len(X))).weights
    w = unit * LinearSVC(loss=loss, C=C, fit_intercept=False).fit(unit * X, labels).coef_[0]
    assert (signed @ w).min() >= 1
    assert w @ w <= (1 + 1e-6) * (widest @ widest)


@pytest.mark.parametrize(("n", "d", "noise", "C"), [(20_000, 10, 0.003, 1e12), (300, 100, 0.0, 1e8)])
def test_barely_separable_rows_reach_the_optimum(n, d, noise, C):
    """The hard-margin plane is one candidate, and at such a C hardly worse than the best."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n, d))
    labels = rows @ rng.normal(size=d) + noise * rng.normal(size=n) > 0.3
    signed = np.c_[rows, np.ones(n)] * np.where(labels, 1, -1)[:, None]
    widest = geometry.maximum_margin_plane(np.vstack([-signed, signed]), np.repeat([0, 1], n)).weights
    model = LinearSVC(C=C).fit(rows, labels)
    theta = np.r_[model.coef_[0], model.intercept_]
    value = theta @ theta + 2 * C * np.square(np.maximum(1 - signed @ theta, 0)).sum()
    assert value <= (1 + 1e-6) * (widest @ widest)


def test_a_negligible_lasso_gives_the_hard_margin():
    rows, labels = np.array([[-2.0, 1], [-1, -1], [1, 0.5], [3, 2]]), np.array([0, 0, 1, 1])
    model = LinearSVC(penalty="l1", C=1e300).fit(rows, labels)
    assert ((2 * labels - 1) * model.decision_function(rows)).min() >= 1
    assert_allclose(np.r_[model.coef_[0], model.intercept_], [1, 0, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("model", "classes"),
    [(LinearSVC(fit_intercept=False), 2), *((LogisticRegression(fit_intercept=False), K) for K in (2, 3))],
)
def test_a_large_offset_needs_no_free_bias(model, classes):
    """A rotation keeps the penalty, and this one puts the whole offset into a single column."""
    rows, labels = classification(d=4, classes=classes, density=1.0)
    turn = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]) / 2
    expected = clone(model).fit((rows + 2.0**25) @ turn, labels).coef_ @ turn.T
    assert_allclose(clone(model).fit(rows + 2.0**25, labels).coef_, expected, atol=1e-5)


@pytest.mark.parametrize("unit", [1e-200, 1e160])
def test_robust_errors_ignore_the_weights_unit(unit):
    model = LogisticRegression(C=np.inf).fit(X, y, WEIGHT)
    rows = X * 1e-20  # Keeps the gradient's square in range.
    expected = model.summary(X, y, WEIGHT, robust=True).z
    model.coef_ = model.coef_ * 1e20
    with pytest.warns(UserWarning, match="from the maximum") if unit > 1 else nullcontext():
        assert_allclose(model.summary(rows, y, WEIGHT * unit, robust=True).z, expected)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_a_distance_is_in_range_where_the_score_is_not(unit):
    plane = geometry.Hyperplane([3 * unit, 4 * unit])
    assert_allclose(plane.signed_distance([[3 * unit, 4 * unit]]), [5 * unit])


SCORES = X[:, 0] + y + WEIGHT / 100
GUESS, CHANCE = SCORES > 0.5, fastlin.sigmoid(SCORES)
METRICS = {
    **dict.fromkeys(["accuracy_score", "balanced_accuracy_score", "cohen_kappa_score", "f1_score"], GUESS),
    **dict.fromkeys(["jaccard_score", "matthews_corrcoef"], GUESS),
    **dict.fromkeys(["roc_auc_score", "average_precision_score", "break_even_point", "hinge_loss"], SCORES),
    **dict.fromkeys(["log_loss", "brier_score_loss", "calibration_error", "mean_squared_error"], CHANCE),
}


@pytest.mark.parametrize("name", METRICS)
def test_metrics_ignore_the_weights_unit(name):
    found = [getattr(metrics, name)(y, METRICS[name], sample_weight=WEIGHT * u) for u in (1, 1e-300, 1e297)]
    assert_allclose(found[1:], found[0], rtol=1e-12)


@pytest.mark.parametrize(("error", "weight"), [(1e-100, 1e-300), (1e100, 1e200), (1e154, None)])
def test_a_mean_loss_is_right_where_its_sum_is_out_of_range(error, weight):
    weights = weight and np.full(4, weight)
    assert_allclose(metrics.mean_squared_error([0] * 4, [error] * 4, sample_weight=weights), error**2)
    assert_allclose(metrics.hinge_loss([0, 0, 1, 1], [1e308, 1e308, 2, 2], sample_weight=weights), 5e307)


def test_a_loss_beyond_float64_warns():
    with pytest.warns(UserWarning, match="too large for float64"):
        assert metrics.mean_squared_error([0, 0], [1e200, 0]) == np.inf
    assert metrics.mean_squared_error([0, 0], [1e200, 3], sample_weight=[0, 1]) == 9


@pytest.mark.parametrize("name", ["least squares", "lda"])
def test_a_repeated_column_with_a_heavy_tail_drowns_nothing(name):
    rows = np.random.default_rng(0).normal(size=(len(y), 3)) + y[:, None]
    rows[:, 0] = np.exp(6 * rows[:, 0])
    rows[1, 0] = 1e12
    wider = np.column_stack([rows, 3 * rows[:, 0]])
    found, expected = (clone(UNITLESS[name]).fit(Z, y).decision_function(Z) for Z in (wider, rows))
    assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("Model", [GaussianNB, NaiveBayes])
def test_smoothing_that_overflows_is_named(Model):
    with pytest.raises(ValueError, match="'var_smoothing' parameter"):
        Model(var_smoothing=np.float64(1e308)).fit(10 * X, y)


def test_stages_do_not_count_beyond_max_iter():
    rows = np.random.default_rng(0).normal(size=(300, 5))
    assert LinearSVC(C=1e30, penalty="l1", max_iter=20).fit(rows, rows[:, 0] > 0).n_iter_ <= 20
