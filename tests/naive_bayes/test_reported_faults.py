"""Behaviours that public bug reports show other libraries getting wrong; each address is the report."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import fastlin
from tests.support import col


# https://github.com/scikit-learn/scikit-learn/issues/24732
def test_gaussian_nb_on_constant_features_returns_the_prior():
    nb = fastlin.GaussianNB().fit(np.full((4, 2), 6.0), [0, 1, 1, 1])
    assert_allclose(nb.predict_proba([[6.0, 6.0]]), [[0.25, 0.75]])


# https://github.com/scikit-learn/scikit-learn/issues/14054
@pytest.mark.filterwarnings("ignore:Column 1 has so large a variance")
def test_gaussian_nb_partial_fit_equals_fit_in_any_batch_order():
    X = np.array([[0, 0], [0.2, 1], [0.4, 0], [0.6, 1], [0.1, 9e3], [0.5, 9e3]])
    y = np.array([0, 0, 1, 1, 0, 1])
    want = X[y == 0].var(axis=0) + 1e-9 * X.var(axis=0).max()  # the documented smoothing
    for batches in ([slice(0, 4), slice(4, 6)], [slice(4, 6), slice(0, 4)]):
        nb = fastlin.GaussianNB()
        for b in batches:
            nb.partial_fit(X[b], y[b], classes=[0, 1])
        assert_allclose(nb.var_[0], want, rtol=1e-6)


# https://github.com/scikit-learn/scikit-learn/issues/12333 (float32 column sums)
def test_gaussian_nb_moments_are_exact_on_long_float32_columns():
    X = np.tile(np.array([[4096, 1], [4098, 3]], np.float32), (100_000, 1))
    nb = fastlin.GaussianNB().fit(X, np.repeat([0, 1], 100_000))
    assert_allclose(np.r_[nb.theta_[0], nb.var_[0]], [4097, 2, 1, 1], rtol=1e-5)


# https://github.com/scikit-learn/scikit-learn/issues/5814
@pytest.mark.parametrize("wrap", [np.array, sp.csr_matrix], ids=["dense", "csr"])
def test_multinomial_nb_alpha_zero_treats_zero_times_log_zero_as_zero(wrap):
    # Word 0 has likelihood 3/4 against 1/4; the unseen words are not in the query.
    nb = fastlin.MultinomialNB(alpha=0.0).fit(wrap([[3.0, 1, 0], [1, 0, 3]]), [0, 1])
    assert_allclose(nb.predict_proba(wrap([[1.0, 0, 0]])), [[0.75, 0.25]])


# https://github.com/scikit-learn/scikit-learn/issues/4268
def test_bernoulli_nb_smooths_over_two_outcomes_not_over_classes():
    nb = fastlin.BernoulliNB(alpha=1.0).fit([[1], [1], [0], [1], [0]], [0, 0, 1, 2, 2])
    assert_allclose(np.exp(nb.feature_log_prob_[:, 0]), [3 / 4, 1 / 3, 2 / 4])


# https://github.com/scikit-learn/scikit-learn/issues/16028
def test_categorical_nb_unseen_category_gives_no_preference():
    nb = fastlin.CategoricalNB().fit([[0], [1], [0], [1]], [0, 0, 1, 1])
    assert_allclose(nb.predict_proba([[5]]), [[0.5, 0.5]])


# https://github.com/scikit-learn/scikit-learn/issues/9633
def test_priors_that_sum_to_one_up_to_rounding_are_accepted():
    priors = [0.7, 0.2, 0.1]  # float sum 0.9999999999999999
    nb = fastlin.GaussianNB(priors=priors).fit(col([-1, 1] * 3), [0, 0, 1, 1, 2, 2])
    assert_allclose(nb.predict_proba([[0.5]]), [priors])


# https://github.com/scipy/scipy/issues/5807
def test_duplicate_csr_entries_mean_their_sum():
    X = sp.csr_matrix(([1.0, 1.0, 1.0], [0, 0, 1], [0, 2, 3]), shape=(2, 2))  # [[2, 0], [0, 1]]
    assert_array_equal(fastlin.BernoulliNB().fit(X, [0, 1]).feature_count_, [[1, 0], [0, 1]])
