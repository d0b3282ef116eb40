"""Behaviours that public bug reports show other libraries getting wrong.

The address above a test is the report that suggested it. POLICY marks a choice of ours.
"""

import math

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import fastlin
from fastlin import reference
from tests.support import blobs, col


def gauss_posterior(X, y, Q, pooled, ridge=0.0):
    """Bayes' rule with maximum-likelihood (divide by n) Gaussians."""
    totals, means, scatter = reference.class_moments(X, y)
    own = scatter / totals[:, None, None]
    covariances = np.broadcast_to(scatter.sum(axis=0) / len(X), own.shape) if pooled else own
    covariances = (1 - ridge) * covariances + ridge * np.eye(X.shape[1])
    return softmax(reference.gaussian_log_joint(Q, totals / len(X), means, covariances), axis=1)


# https://github.com/scikit-learn/scikit-learn/issues/8212
@pytest.mark.parametrize("solver", ["svd", "lsqr", "eigen"])
def test_lda_solvers_agree_on_the_maximum_likelihood_rule(solver):
    # Means 1 and 5, pooled variance 4/4: w = 4, b = -12.
    lda = fastlin.LinearDiscriminantAnalysis(solver=solver).fit(col([0, 2, 4, 6]), [0, 0, 1, 1])
    assert_allclose([lda.coef_[0, 0], lda.intercept_[0]], [4, -12])


# https://github.com/scikit-learn/scikit-learn/issues/6848
def test_lda_multiclass_probabilities_are_the_bayes_posterior():
    X, y = blobs([9, 5, 1])  # the last class has one sample
    got = fastlin.LinearDiscriminantAnalysis().fit(X, y).predict_proba(X)
    assert_allclose(got, gauss_posterior(X, y, X, pooled=True), atol=1e-9)


# https://github.com/scikit-learn/scikit-learn/issues/25662 (solver disagreement; priors are our trigger)
@pytest.mark.parametrize("solver", ["svd", "lsqr"])
def test_lda_priors_move_the_intercept_only(solver):
    # POLICY (the textbook pooling, by counts). Means 1 and 8, pooled variance (2 + 18) / 4 = 5.
    lda = fastlin.LinearDiscriminantAnalysis(solver=solver, priors=[0.9, 0.1])
    lda.fit(col([0, 2, 5, 11]), [0, 0, 1, 1])
    assert_allclose([lda.coef_[0, 0], lda.intercept_[0]], [7 / 5, -6.3 - math.log(9)])


# https://github.com/scikit-learn/scikit-learn/issues/18671
def test_lda_with_no_within_class_spread_separates_or_clearly_refuses():
    # POLICY: the limit of the rule as the variance goes to 0 is the nearest mean.
    X, y = col([3, 3, 3, 8, 8]), [0, 0, 0, 1, 1]
    try:
        lda = fastlin.LinearDiscriminantAnalysis().fit(X, y)
    except ValueError:
        return
    assert_array_equal(lda.predict(X), y)


# https://github.com/scikit-learn/scikit-learn/issues/14997
def test_qda_on_a_rank_deficient_class_refuses_until_regularised():
    X = np.array([[0.0, 1], [1, 1], [3, 1], [4, 3], [5, 6], [7, 4]])
    y = np.repeat([0, 1], 3)
    with pytest.raises(ValueError):  # POLICY; LinAlgError is a ValueError
        fastlin.QuadraticDiscriminantAnalysis().fit(X, y)
    got = fastlin.QuadraticDiscriminantAnalysis(reg_param=0.25).fit(X, y).predict_proba(X)
    assert_allclose(got, gauss_posterior(X, y, X, pooled=False, ridge=0.25), atol=1e-9)


# https://github.com/scikit-learn/scikit-learn/pull/22899
@pytest.mark.parametrize("wrap", [np.array, sp.csr_matrix], ids=["dense", "csr"])
def test_weighted_least_squares_has_a_free_intercept(wrap):
    # Weighted means x = 1, t = -1/2; Sxx = 6, Sxt = 4: w = 4 / (6 + 1), b = -1/2 - w.
    rc = fastlin.RidgeClassifier(alpha=1.0).fit(wrap(col([0, 1, 3])), [0, 0, 1], sample_weight=[2, 1, 1])
    assert_allclose(np.r_[rc.coef_.ravel(), rc.intercept_], [4 / 7, -1 / 2 - 4 / 7], atol=1e-6)
