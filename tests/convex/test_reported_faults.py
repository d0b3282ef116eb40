"""Faults that users have reported against other libraries; the address above a test is the report.

POLICY marks a choice of ours rather than a mathematical fact.
"""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlin import LinearSVC, LogisticRegression, reference
from tests.support import blobs, col


def logit_newton(X, y, C=1.0):
    coef, intercept = reference.logistic_regression(X, y, C)
    return coef[0], intercept[0]


# https://github.com/apache/spark/pull/31657
def test_logistic_slope_is_unchanged_by_a_feature_offset():
    X, y = blobs([25, 15])
    X[:, 1] += 1e5
    assert_allclose(LogisticRegression().fit(X, y).coef_[0], logit_newton(X, y)[0], atol=1e-2)


# https://github.com/scikit-learn/scikit-learn/issues/18074
def test_logistic_reaches_the_optimum_or_warns_on_mixed_scales():
    X, y = blobs([30, 30])
    X[:, 1] *= 1e-5
    w, b = logit_newton(X, y, C=1e12)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        lr = LogisticRegression(C=1e12).fit(X, y)
    if not seen:
        assert_allclose(lr.predict_proba(X)[:, 1], 1 / (1 + np.exp(-X @ w - b)), atol=1e-2)


# https://github.com/statsmodels/statsmodels/issues/39
def test_unpenalised_logistic_on_separable_data_is_finite_and_warns():
    X, y = col([-3, -2, 1, 5]), [0, 0, 1, 1]
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        lr = LogisticRegression(C=np.inf).fit(X, y)
    assert np.isfinite(lr.coef_).all()
    assert_array_equal(lr.predict(X), y)
    assert seen, "POLICY: no maximum-likelihood estimate exists, so say so"


# https://github.com/scikit-learn/scikit-learn/issues/27455
def test_scaling_class_weights_is_the_same_as_scaling_c():
    X, y = blobs([12, 6])
    lr = LogisticRegression(class_weight={0: 4, 1: 8}, tol=1e-10).fit(X, y)
    w, b = logit_newton(np.repeat(X, y + 1, axis=0), np.repeat(y, y + 1), C=4)
    assert_allclose(np.r_[lr.coef_[0], lr.intercept_], np.r_[w, b], atol=1e-5)


# https://github.com/scikit-learn/scikit-learn/pull/18480
def test_fit_leaves_the_callers_weights_alone():
    X, y = blobs([5, 4])
    w = np.arange(1.0, 10)
    LogisticRegression(class_weight={0: 3, 1: 0.5}).fit(X, y, sample_weight=w)
    assert_array_equal(w, np.arange(1.0, 10))


# https://github.com/scikit-learn/scikit-learn/issues/10658
def test_warm_start_with_fewer_classes_refits_or_refuses():
    X, y = blobs([7, 6, 5])
    lr = LogisticRegression(warm_start=True, tol=1e-10).fit(X, y)
    try:
        lr.fit(X[:13], y[:13])
    except ValueError:
        return
    assert_allclose(lr.coef_, [logit_newton(X[:13], y[:13])[0]], atol=1e-5)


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


# https://github.com/scikit-learn/scikit-learn/issues/10873
def test_dual_svm_uses_sample_weights():
    # w^2/2 + (0.1 + 0.3) * max(0, 1 - w) is least at w = 0.4.
    svm = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-10, random_state=0)
    svm.fit(col([-1, 1]), [0, 1], sample_weight=[0.1, 0.3])
    assert svm.coef_[0, 0] == pytest.approx(0.4, abs=1e-6)
