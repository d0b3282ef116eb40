import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from fastlin import LogisticRegression, num_threads, reference
from tests.convex.helpers import logistic_gap, objective, text_like
from tests.support import FORMS, blobs, classification, col


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_input_gives_the_reference_fit(form, classes):
    X, y = classification(classes=classes)
    weight = np.random.default_rng(0).integers(0, 4, len(y))
    coef, intercept = reference.logistic_regression(X, y, 2.0, weight)
    model = LogisticRegression(C=2.0).fit(FORMS[form](X), y, weight)
    assert_allclose(model.coef_, coef, atol=1e-6)
    assert_allclose(model.intercept_, intercept, atol=1e-6)
    assert_allclose(
        model.predict_proba(FORMS[form](X)), reference.logistic_proba(X, coef, intercept), atol=1e-6
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("C", [1e-3, 1e4, np.inf])
def test_small_fits_are_right_to_many_digits(C, fit_intercept, classes):
    X, y = classification(300, 6, classes)
    coef, intercept = reference.logistic_regression(X + 1, y, C, fit_intercept=fit_intercept)
    model = LogisticRegression(C=C, fit_intercept=fit_intercept).fit(X + 1, y)
    assert_allclose(np.c_[model.coef_, model.intercept_], np.c_[coef, intercept], atol=1e-6)


@pytest.mark.parametrize("wrap", [np.array, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_units_and_offsets_change_no_unpenalised_prediction(classes, wrap):
    X, y = classification(400, 5, classes)
    moved = wrap(X * [1e-9, 1e-3, 1, 1e4, 1e12] + [0, 1e3, 1e7, -1e5, 0])
    plain = LogisticRegression(C=np.inf).fit(X, y).predict_proba(X)
    assert_allclose(LogisticRegression(C=np.inf).fit(moved, y).predict_proba(moved), plain, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("n", "d", "C"), [(150, 400, 1), (150, 400, 1e4), (1500, 350, 10)])
def test_wide_and_sparse_fits_reach_the_optimum(n, d, C, classes):
    X, y = text_like(n, d, classes)
    weight = np.random.default_rng(0).exponential(size=n)
    model = LogisticRegression(C=C).fit(X, y, weight)
    assert logistic_gap(model, X, y, sample_weight=weight) < 1e-6


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_dense_unscaled_data_with_more_columns_than_rows(fit_intercept):
    X, y = classification(80, 600, density=1)
    X = X * np.logspace(-2, 2, 600) + 30
    assert logistic_gap(LogisticRegression(fit_intercept=fit_intercept).fit(X, y), X, y) < 1e-6


@pytest.mark.parametrize(
    "data",
    [
        lambda: classification(60_000, 20),
        lambda: classification(9000, 60, 5),
        lambda: text_like(30_000, 9000),
    ],
)
def test_the_thread_count_changes_no_bit(data):
    X, y = data()
    fits = []
    for count in (1, 2, 5):
        with num_threads(count):
            fits.append(LogisticRegression().fit(X, y).coef_)
    assert_array_equal(fits[0], fits[1])
    assert_array_equal(fits[0], fits[2])


def test_class_weights_multiply_sample_weights():
    X, y = classification(classes=3)
    weight = np.linspace(0.5, 2, len(y))
    balance = weight.sum() / (3 * np.bincount(y, weight))
    for class_weight, factors in (("balanced", balance), ({0: 3.0, 2: 0.5}, np.array([3, 1, 0.5]))):
        model = LogisticRegression(class_weight=class_weight).fit(X, y, weight)
        assert_allclose(
            model.coef_, reference.logistic_regression(X, y, 1, weight * factors[y])[0], atol=1e-6
        )


@pytest.mark.parametrize(
    "spell",
    [lambda y: np.array(["no", "yes"])[y], lambda y: y == 1, lambda y: pd.Categorical(y * 7 - 2), list],
)
def test_labels_come_back_as_they_were_spelled(spell):
    X, y = classification()
    plain = LogisticRegression().fit(X, y).predict(X)
    assert LogisticRegression().fit(X, spell(y)).predict(X).tolist() == list(spell(plain))


def test_the_loss_curve_falls_to_the_mean_objective():
    X, y = classification(classes=3)
    model = LogisticRegression().fit(X, y)
    assert len(model.loss_curve_) > 3
    assert (np.diff(model.loss_curve_) < 0).all()
    assert model.loss_curve_[-1] == pytest.approx(objective(model, X, y) / len(y), rel=1e-7)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_warm_start_at_the_optimum_takes_one_iteration(classes):
    X, y = classification(classes=classes)
    model = LogisticRegression(warm_start=True).fit(X, y)
    assert model.n_iter_[0] > 1
    assert model.fit(X, y).n_iter_[0] == 1
    X, y = X * 1e4, y.max() - y  # The old weights are now a very poor start.
    assert logistic_gap(model.fit(X, y), X, y) < 1e-9


@pytest.mark.parametrize("classes", [2, 3])
def test_gradient_descent_takes_the_textbook_steps(classes):
    X, y = classification(classes=classes)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LogisticRegression(solver="gd", learning_rate=0.3, max_iter=7, C=5).fit(X, y)
    coef, intercept = reference.logistic_gradient_descent(X, y, 0.3, 7, C=5)
    assert_allclose(np.c_[model.coef_, model.intercept_], np.c_[coef, intercept], rtol=1e-11)
    assert model.loss_curve_[0] == pytest.approx(np.log(classes))
    assert len(model.loss_curve_) == 8


def test_gradient_descent_with_its_own_step_descends_to_the_optimum():
    X, y = classification()
    model = LogisticRegression(solver="gd", max_iter=5000).fit(X, y)
    assert (np.diff(model.loss_curve_) < 0).all()
    assert logistic_gap(model, X, y) < 1e-5


@pytest.mark.parametrize("max_iter", [0, 1])
def test_too_few_iterations_warn(max_iter):
    with pytest.warns(ConvergenceWarning, match="failed to converge: it reached max_iter"):
        model = LogisticRegression(max_iter=max_iter).fit(*classification())
    assert model.n_iter_[0] == max_iter


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("n", [100, 40_000])
@pytest.mark.parametrize("kind", ["whole", "rare column", "oblique"])
def test_separation_without_a_penalty_warns(kind, n, classes):
    X, y = classification(n, 3, classes, density=1)
    marked = np.isin(np.arange(n), np.flatnonzero(y == 1)[:4])
    X = np.c_[X, {"whole": y + X[:, 0] / 100, "rare column": marked, "oblique": marked + X[:, 0]}[kind]]
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert (model.predict(X)[marked] == 1).all()


@pytest.mark.parametrize("wrap", [np.array, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_offsets_enter_the_fit_and_the_predictions(classes, wrap):
    X, y = classification(classes=classes)
    offset = np.random.default_rng(1).normal(3, 2, (len(y), 3 if classes == 3 else 1))
    coef, intercept = reference.logistic_regression(X, y, offset=offset)
    model = LogisticRegression().fit(wrap(X), y, offset=offset.squeeze())
    expected = reference.logistic_proba(X, coef, intercept + offset)
    assert_allclose(model.predict_proba(wrap(X), offset=offset), expected, atol=1e-6)
    assert_allclose(model.predict_log_proba(X, offset=offset), np.log(expected), atol=1e-5)
    assert_array_equal(model.predict(X, offset=offset), expected.argmax(axis=1))
    assert_allclose(
        model.decision_function(X, offset=offset), (X @ coef.T + intercept + offset).squeeze(), atol=1e-5
    )


@pytest.mark.parametrize(
    "settings", [{}, {"class_weight": "balanced"}, {"l1_ratio": 1, "C": 0.05}, {"C": np.inf}]
)
@pytest.mark.parametrize("n", [50, 20_000])
def test_successes_out_of_trials_equal_repeated_rows(n, settings):
    X, _ = classification(n)
    rng = np.random.default_rng(2)
    trials = rng.integers(0, 6, n)
    successes = rng.binomial(trials, 1 / (1 + np.exp(1 - X[:, 0])))
    repeated = np.r_[X.repeat(successes, axis=0), X.repeat(trials - successes, axis=0)]
    labels = np.repeat([1, 0], [successes.sum(), (trials - successes).sum()])
    expected = LogisticRegression(**settings).fit(repeated, labels)
    model = LogisticRegression(**settings).fit(X, successes, trials=trials)
    assert_allclose(
        np.c_[model.coef_, model.intercept_], np.c_[expected.coef_, expected.intercept_], atol=1e-4
    )
    assert_array_equal(model.classes_, [0, 1])


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"trials": [1, 1, 0, 1]}, "1 successes in 0 trials .first at row 2"),
        ({"trials": [1, -1, 1, 1]}, "Negative values.*trials"),
        ({"offset": [0, np.nan, 0, 0]}, "offset contains NaN .first at row 1"),
        ({"offset": [0, 1]}, "offset has shape"),
    ],
)
def test_bad_trials_and_offsets_are_refused(extra, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression().fit(col([0, 1, 2, 3]), [0, 0, 1, 1], **extra)


@pytest.mark.parametrize(
    "settings",
    [{"C": 0}, {"C": np.nan}, {"solver": "adam"}, {"l1_ratio": 2}, {"learning_rate": 0.1}, {"max_iter": 1.5}],
)
def test_a_bad_parameter_is_named(settings):
    with pytest.raises(ValueError, match=f"'{next(iter(settings))}' parameter"):
        LogisticRegression(**settings).fit(*classification())


def test_the_older_penalty_parameter_selects_the_same_objectives():
    X, y = classification()
    for old, new in (({"penalty": None}, {"C": np.inf}), ({"penalty": "l1", "n_jobs": 1}, {"l1_ratio": 1})):
        assert_array_equal(
            LogisticRegression(**old).fit(X, y).coef_, LogisticRegression(**new).fit(X, y).coef_
        )


def reference_plane(X, y, C=1.0):
    coef, intercept = reference.logistic_regression(X, y, C)
    return coef[0], intercept[0]


# https://github.com/apache/spark/pull/31657
def test_logistic_slope_is_unchanged_by_a_feature_offset():
    X, y = blobs([25, 15])
    X[:, 1] += 1e5
    assert_allclose(LogisticRegression().fit(X, y).coef_[0], reference_plane(X, y)[0], atol=1e-6)


# https://github.com/scikit-learn/scikit-learn/issues/18074
def test_logistic_reaches_the_optimum_on_mixed_scales():
    X, y = blobs([30, 30])
    X[:, 1] *= 1e-5
    w, b = reference_plane(X, y, C=1e12)
    lr = LogisticRegression(C=1e12).fit(X, y)
    assert_allclose(lr.predict_proba(X)[:, 1], 1 / (1 + np.exp(-X @ w - b)), atol=1e-6)


# https://github.com/statsmodels/statsmodels/issues/39
def test_unpenalised_logistic_on_separable_data_is_finite_and_warns():
    X, y = col([-3, -2, 1, 5]), [0, 0, 1, 1]
    with pytest.warns(ConvergenceWarning, match="separable"):
        lr = LogisticRegression(C=np.inf).fit(X, y)
    assert np.isfinite(lr.coef_).all()
    assert_array_equal(lr.predict(X), y)


# https://github.com/scikit-learn/scikit-learn/issues/27455
def test_scaling_class_weights_is_the_same_as_scaling_c():
    X, y = blobs([12, 6])
    lr = LogisticRegression(class_weight={0: 4, 1: 8}, tol=1e-10).fit(X, y)
    w, b = reference_plane(np.repeat(X, y + 1, axis=0), np.repeat(y, y + 1), C=4)
    assert_allclose(np.r_[lr.coef_[0], lr.intercept_], np.r_[w, b], atol=1e-5)


# https://github.com/scikit-learn/scikit-learn/pull/18480
def test_fit_leaves_the_callers_weights_alone():
    X, y = blobs([5, 4])
    w = np.arange(1.0, 10)
    LogisticRegression(class_weight={0: 3, 1: 0.5}).fit(X, y, sample_weight=w)
    assert_array_equal(w, np.arange(1.0, 10))


# https://github.com/scikit-learn/scikit-learn/issues/10658
def test_warm_start_with_fewer_classes_starts_afresh():
    X, y = blobs([7, 6, 5])
    lr = LogisticRegression(warm_start=True, tol=1e-10).fit(X, y)
    lr.fit(X[:13], y[:13])
    assert_allclose(lr.coef_, [reference_plane(X[:13], y[:13])[0]], atol=1e-5)


# https://github.com/scikit-learn/scikit-learn/issues/17978 (saturation; the log form is our trigger)
def test_log_probabilities_stay_finite_far_from_the_boundary():
    lr = LogisticRegression().fit(col([-2, -1, 1, 2]), [0, 0, 1, 1])
    z = 100 * lr.coef_[0, 0] + lr.intercept_[0]  # log P(0) = -z - log1p(exp(-z))
    assert lr.predict_log_proba([[100.0]])[0, 0] == pytest.approx(-z)


# https://github.com/dask/dask-ml/issues/386
def test_binary_predict_proba_has_a_column_per_class():
    lr = LogisticRegression(tol=1e-10).fit(np.zeros((5, 1)), [7, 7, 7, 7, -2])
    assert_array_equal(lr.classes_, [-2, 7])
    assert_allclose(lr.predict_proba([[0.0]]), [[0.2, 0.8]], atol=1e-6)
