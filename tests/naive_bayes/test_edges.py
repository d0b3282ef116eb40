"""Zero probabilities, unseen categories, degenerate columns and bad input."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastlin import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB, num_threads
from tests.naive_bayes.cases import counts, every_model
from tests.support import col, peak_bytes

both_storages = pytest.mark.parametrize("wrap", [np.array, sp.csr_array])


@both_storages
def test_multinomial_without_smoothing(wrap):
    model = MultinomialNB(alpha=0).fit(wrap([[3.0, 1, 0, 0], [1, 0, 3, 0]]), [0, 1])
    queries = wrap([[1.0, 1, 0, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 2, 1, 0]])
    assert_allclose(np.exp(model.predict_joint_log_proba(queries)), [[3 / 32, 0], [0, 0], [0, 0], [0, 0]])
    # Where no class can give the row, those with the fewest impossible words share it by the other words.
    assert_allclose(model.predict_proba(queries), [[1, 0], [0.75, 0.25], [0.25, 0.75], [1, 0]])


@both_storages
@pytest.mark.parametrize("Model", [BernoulliNB, CategoricalNB])
def test_certain_and_impossible_answers_without_smoothing(Model, wrap):
    model = Model(alpha=0).fit(wrap([[1.0, 0], [1, 1], [0, 0], [1, 0]]), [0, 0, 1, 1], [0.1, 0.1, 0.3, 0.3])
    joint = np.exp(model.predict_joint_log_proba(wrap([[0.0, 0], [1, 0], [1, 1], [0, 1]])))
    assert_allclose(joint, [[0, 3 / 8], [1 / 8, 3 / 8], [1 / 8, 0], [0, 0]])


@pytest.mark.parametrize("norm", [False, True])
def test_complement_without_smoothing_favours_the_only_class_with_a_word(norm):
    model = ComplementNB(alpha=0, norm=norm).fit([[3, 1, 0], [1, 0, 3]], [0, 1])
    assert model.predict([[5, 1, 0], [5, 0, 1]]).tolist() == [0, 1]
    assert np.isfinite(model.predict_proba(np.eye(3))).all()


def test_unforced_alpha_is_raised_with_a_warning():
    with pytest.warns(UserWarning, match="alpha too small"):
        model = MultinomialNB(alpha=0, force_alpha=False).fit([[1, 0], [0, 1]], [0, 1])
    assert_allclose(np.exp(model.feature_log_prob_[0, 1]), 1e-10)


@both_storages
@pytest.mark.parametrize("unseen", [40, 1e300])
def test_an_unseen_category_is_no_evidence(wrap, unseen):
    X, y, _ = counts()
    queries = np.column_stack([np.full(len(X), unseen), X[:, 1:]])
    joint = CategoricalNB().fit(wrap(X), y).predict_joint_log_proba(wrap(queries))
    assert_allclose(joint, CategoricalNB().fit(X[:, 1:], y).predict_joint_log_proba(X[:, 1:]))


def test_a_skipped_code_is_no_evidence_without_smoothing():
    model = CategoricalNB(alpha=0).fit([[0], [2], [2]], [0, 1, 1])
    assert_allclose(np.exp(model.predict_joint_log_proba([[1]])), [[1 / 3, 2 / 3]])


def test_a_row_of_no_weight_adds_no_category():
    assert CategoricalNB().fit([[0], [1], [7]], [0, 1, 1], [1, 1, 0]).n_categories_.tolist() == [2]


def test_the_threshold_is_rounded_like_the_values():
    model = BernoulliNB(binarize=0.1).fit(np.array([[0.1], [0.2]], np.float32), [0, 1])
    assert_array_equal(model.feature_count_, [[0], [1]])


def test_gaussian_warns_of_the_column_that_drowns_the_others():
    X, y, _ = counts(d=3)
    with pytest.warns(UserWarning, match="Column 'bytes' .* drowns 2 other .* column 'age'"):
        GaussianNB().fit(pd.DataFrame(X * [1, 1e6, 1], columns=["age", "bytes", "size"]), y)
    GaussianNB(var_smoothing=1e-15).fit(X * [1, 1e6, 1], y)
    GaussianNB(var_smoothing=0.5).fit(X * [1, 100, 0], y)


def test_gaussian_without_smoothing_treats_a_single_value_as_a_spike():
    model = GaussianNB(var_smoothing=0).fit([[1.0], [1], [0], [2]], [0, 0, 1, 1])
    assert_allclose(model.predict_proba([[1.0], [1.001]]), [[1, 0], [0, 1]], atol=1e-12)


@every_model
@both_storages
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")])
def test_values_that_are_not_finite_are_located_and_change_nothing(Model, wrap, value, word):
    X, y, weight = counts()
    model, bad = Model().fit(X, y), X.copy()
    before = model.predict_proba(X)
    bad[41, 2], weight[41] = value, 0
    for call in (
        lambda: model.fit(wrap(bad), y, weight),
        lambda: model.partial_fit(wrap(bad), y),
        lambda: model.predict(wrap(bad)),
    ):
        with pytest.raises(ValueError, match=rf"{word} in column 2 \(first at row 41\)"):
            call()
    assert_array_equal(model.predict_proba(X), before)


@both_storages
@pytest.mark.parametrize(
    "model", [MultinomialNB(), ComplementNB(), CategoricalNB(), BernoulliNB(binarize=None)]
)
def test_negative_counts_are_located(model, wrap):
    with pytest.raises(ValueError, match=r"-1 in column 1 \(first at row 2\)"):
        model.fit(wrap([[0.0, 1], [1, 1], [1, -1]]), [0, 1, 1])


def test_repeated_entries_are_judged_by_their_sum():
    X = sp.csr_array(([-1.0, 2, 0.6, 0.6], [0, 0, 1, 1], [0, 2, 4]), shape=(2, 2))
    assert_allclose(MultinomialNB().fit(X, [0, 1]).feature_count_, [[1, 0], [0, 1.2]])
    with pytest.raises(ValueError, match=r"1.2 in column 1 .* binarize=None"):
        BernoulliNB(binarize=None).fit(X, [0, 1])


@pytest.mark.parametrize("wrap", [np.array, lambda X: sp.csr_array(np.array(X, float))])
def test_unfit_category_codes_are_located(wrap):
    with pytest.raises(ValueError, match=r"column 1 \(first at row 1\).* too large"):
        CategoricalNB().fit(wrap([[0, 1], [1, 2**63 - 1]]), [0, 1])
    with pytest.raises(ValueError, match=r"-3 in column 0 \(first at row 0\)"):
        CategoricalNB().fit([[0], [1]], [0, 1]).predict(wrap([[-3]]))


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (GaussianNB(priors=[0.5, 0.5]), "Number of priors"),
        (GaussianNB(priors=[0.5, 0.5, 0.5]), "sum of the priors"),
        (GaussianNB(priors=[1.5, 0, -0.5]), "non-negative"),
        (GaussianNB(var_smoothing=-1), "'var_smoothing'"),
        (GaussianNB(class_weight={0: 0, 1: 0, 2: 0}), "'class_weight'"),
        (MultinomialNB(alpha=-1), "'alpha'"),
        (MultinomialNB(alpha=[1, 2]), "each of 6 columns"),
        (MultinomialNB(class_prior=[0, 0, 0]), "'class_prior'"),
        (ComplementNB(norm="yes"), "'norm'"),
        (BernoulliNB(binarize=-1), "'binarize'"),
        (CategoricalNB(alpha=[1] * 6), "'alpha'"),
        (CategoricalNB(min_categories=[2, 2]), "'min_categories'"),
        (CategoricalNB(min_categories=2.5), "'min_categories'"),
    ],
)
def test_bad_parameters_are_named(model, complaint):
    with pytest.raises(ValueError, match=complaint):
        model.fit(*counts())


@every_model
def test_fit_and_prediction_make_no_copy_of_the_rows(Model):
    X, y, _ = counts(d=100, classes=2)
    X, y = np.tile(X, (400, 1)), np.tile(y, 400)
    with num_threads(2):
        assert peak_bytes(lambda: Model().fit(X, y).predict_proba(X)) < X.nbytes / 10


# https://github.com/scikit-learn/scikit-learn/issues/24732
def test_gaussian_nb_on_constant_features_returns_the_prior():
    nb = GaussianNB().fit(np.full((4, 2), 6.0), [0, 1, 1, 1])
    assert_allclose(nb.predict_proba([[6.0, 6.0]]), [[0.25, 0.75]])


# https://github.com/scikit-learn/scikit-learn/issues/12333 (float32 column sums)
def test_gaussian_nb_moments_are_exact_on_long_float32_columns():
    X = np.tile(np.array([[4096, 1], [4098, 3]], np.float32), (100_000, 1))
    nb = GaussianNB().fit(X, np.repeat([0, 1], 100_000))
    assert_allclose(np.r_[nb.theta_[0], nb.var_[0]], [4097, 2, 1, 1], rtol=1e-5)


# https://github.com/scikit-learn/scikit-learn/issues/5814
@pytest.mark.parametrize("wrap", [np.array, sp.csr_matrix], ids=["dense", "csr"])
def test_multinomial_nb_alpha_zero_treats_zero_times_log_zero_as_zero(wrap):
    # Word 0 has likelihood 3/4 against 1/4; the unseen words are not in the query.
    nb = MultinomialNB(alpha=0.0).fit(wrap([[3.0, 1, 0], [1, 0, 3]]), [0, 1])
    assert_allclose(nb.predict_proba(wrap([[1.0, 0, 0]])), [[0.75, 0.25]])


# https://github.com/scikit-learn/scikit-learn/issues/4268
def test_bernoulli_nb_smooths_over_two_outcomes_not_over_classes():
    nb = BernoulliNB(alpha=1.0).fit([[1], [1], [0], [1], [0]], [0, 0, 1, 2, 2])
    assert_allclose(np.exp(nb.feature_log_prob_[:, 0]), [3 / 4, 1 / 3, 2 / 4])


# https://github.com/scikit-learn/scikit-learn/issues/16028
def test_categorical_nb_unseen_category_gives_no_preference():
    nb = CategoricalNB().fit([[0], [1], [0], [1]], [0, 0, 1, 1])
    assert_allclose(nb.predict_proba([[5]]), [[0.5, 0.5]])


# https://github.com/scikit-learn/scikit-learn/issues/9633
def test_priors_that_sum_to_one_up_to_rounding_are_accepted():
    priors = [0.7, 0.2, 0.1]  # float sum 0.9999999999999999
    nb = GaussianNB(priors=priors).fit(col([-1, 1] * 3), [0, 0, 1, 1, 2, 2])
    assert_allclose(nb.predict_proba([[0.5]]), [priors])


# https://github.com/scipy/scipy/issues/5807
def test_duplicate_csr_entries_mean_their_sum():
    X = sp.csr_matrix(([1.0, 1.0, 1.0], [0, 0, 1], [0, 2, 3]), shape=(2, 2))  # [[2, 0], [0, 1]]
    assert_array_equal(BernoulliNB().fit(X, [0, 1]).feature_count_, [[1, 0], [0, 1]])
