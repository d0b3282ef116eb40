"""Expectation-maximisation over unlabelled rows."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import fastlin
from fastlin import ComplementNB, EMClassifier, GaussianNB, MultinomialNB, NaiveBayes
from fastlin.geometry import hyperplane
from fastlin.reference import bayes_posterior, multinomial_nb
from tests.naive_bayes.cases import counts

MODELS = [
    GaussianNB(),
    fastlin.LinearDiscriminantAnalysis(),
    fastlin.QuadraticDiscriminantAnalysis(),
    MultinomialNB(),
    MultinomialNB(alpha=0),
    fastlin.BernoulliNB(alpha=2),
    fastlin.CategoricalNB(),
    fastlin.CategoricalNB(alpha=0),
    NaiveBayes(kinds={0: "categorical", 1: "categorical"}, smooth_prior=True),
]


def _partly_labelled(n=400, labelled=60):
    X, y, weight = counts(n)
    return X, np.where(np.arange(n) < labelled, y, -1), weight


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_log_likelihood_plus_log_prior_never_falls(model):
    X, y, weight = _partly_labelled()
    # Measurements are jittered, or a class could shrink onto one repeated value and have no optimum.
    measured = (
        slice(2, None) if isinstance(model, NaiveBayes) else slice(0 if hasattr(model, "alpha") else None)
    )
    X[:, measured] += np.random.default_rng(0).random(X[:, measured].shape)
    curve = EMClassifier(model, missing_label=-1).fit(X, y, weight).objective_curve_
    assert len(curve) > 5 and curve[-1] > curve[0] + 0.1
    assert (np.diff(curve) > -1e-10 * abs(curve[0])).all()


@pytest.mark.parametrize("wrap", [np.array, sp.csr_array])
def test_steps_and_objective_are_those_of_the_definition(wrap):
    X, y, weight = _partly_labelled()
    model = EMClassifier(MultinomialNB(), missing_label=-1, unlabelled_weight=0.5, max_iter=3)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model.fit(wrap(X), y, weight)
    known, weight = y >= 0, np.where(y >= 0, weight, weight / 2)
    joint = multinomial_nb(X[known], y[known], X, weight[known])
    for _ in range(3):
        shares = np.where(known[:, None], np.eye(3)[y], bayes_posterior(joint)) * weight[:, None]
        joint = multinomial_nb(X.repeat(3, axis=0), np.tile([0, 1, 2], len(X)), X, shares.ravel())
    assert_allclose(model.predict_joint_log_proba(X), joint)
    likelihood = np.where(known, joint[np.arange(len(y)), y], np.log(np.exp(joint).sum(axis=1)))
    assert_allclose(
        model.objective_curve_[-1], weight @ likelihood + model.estimator_.feature_log_prob_.sum()
    )


def test_unlabelled_rows_help_when_the_model_is_right():
    rng = np.random.default_rng(0)
    topics, y = rng.dirichlet(np.full(300, 3.0), 2), np.arange(2000) % 2
    X = rng.multinomial(60, topics[y])
    alone = MultinomialNB().fit(X[:10], y[:10])
    together = EMClassifier(MultinomialNB()).fit(X, np.where(np.arange(2000) < 10, y, np.nan))
    assert np.sum(together.predict(X) != y) < np.sum(alone.predict(X) != y) / 5
    assert (together.sample(5, length=7)[0].sum(axis=1) == 7).all()


@pytest.mark.parametrize(
    "wrap", [list, pd.Series, pd.Categorical, pl.Series, lambda y: pd.array(y, "string")]
)
def test_every_kind_of_missing_label_marks_a_row(wrap):
    X, y, _ = _partly_labelled()
    model = EMClassifier(MultinomialNB()).fit(X, wrap([["a", "b", "c", None][code] for code in y]))
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert_array_equal(
        model.predict_proba(X), EMClassifier(MultinomialNB(), missing_label=-1).fit(X, y).predict_proba(X)
    )


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_minus_one_is_a_class_by_default_and_full_labels_give_the_plain_fit(model):
    X, y, weight = _partly_labelled()
    wrapped = EMClassifier(model).fit(X, y, weight)
    assert wrapped.classes_.tolist() == [-1, 0, 1, 2] and wrapped.n_iter_ == 1
    assert_allclose(wrapped.predict_proba(X), clone(model).fit(X, y, weight).predict_proba(X))
    assert not hasattr(model, "classes_")


def test_a_level_seen_only_without_a_label_joins_the_class_of_its_neighbours():
    table = pd.DataFrame(
        {"size": [0.0, 1, 9, 10, 9.5, 9.2], "colour": ["red", "red", "blue", "blue", "ash", "ash"]}
    )
    model = EMClassifier(NaiveBayes()).fit(table, ["small", "small", "big", "big", None, None])
    assert_allclose(model.estimator_.tables_["colour"]["ash"], [3 / 7, 1 / 5])
    assert model.feature_names_in_.tolist() == ["size", "colour"]


@pytest.mark.parametrize(
    ("model", "y", "complaint"),
    [
        (EMClassifier(ComplementNB()), [0, 1], "'estimator'"),
        (EMClassifier(GaussianNB(class_weight="balanced")), [0, 1], "class_weight"),
        (EMClassifier(GaussianNB(), max_iter=0), [0, 1], "'max_iter'"),
        (EMClassifier(GaussianNB()), [None, None], "every row"),
        (EMClassifier(GaussianNB()), [0.5, None], "continuous"),
        (EMClassifier(GaussianNB()), [0, 1, 1], "inconsistent numbers"),
    ],
)
def test_bad_input_is_refused(model, y, complaint):
    with pytest.raises(ValueError, match=complaint):
        model.fit([[0.0], [1.0]], y)


LINE = [[0.0], [1], [8], [9], [0.5], [8.5]]


@pytest.mark.parametrize("gap", [-1, None])
def test_the_score_leaves_out_unlabelled_rows(gap):
    model = EMClassifier(GaussianNB(), missing_label=gap).fit(LINE, [0, 0, 1, 1, gap, gap])
    assert model.score(LINE, [0, 0, 1, 1, gap, gap]) == 1
    assert model.score(LINE, [0, 1, 1, gap, gap, gap], [1, 2, 5, 9, 9, 9]) == 6 / 8


@pytest.mark.parametrize("column", [lambda y: pd.Series(y, dtype="Int64"), pl.Series, pa.array])
def test_integer_labels_with_nulls_stay_integers(column):
    a, b = 2**53, 2**53 + 1  # One and the same float.
    model = EMClassifier(GaussianNB()).fit(LINE, column([a, a, b, b, None, None]))
    assert model.predict(LINE).tolist() == [a, a, b, b, a, b]


def test_a_linear_model_keeps_its_plane():
    y = [0, 0, 1, 1, None, None]
    plane = hyperplane(EMClassifier(fastlin.LinearDiscriminantAnalysis()).fit(LINE, y))
    assert plane.distance_from_origin == pytest.approx(4.5)
    assert not hasattr(EMClassifier(GaussianNB()).fit(LINE, y), "coef_")


def test_too_few_labels_for_a_covariance_are_explained():
    with pytest.raises(ValueError, match=r"labelled rows alone.*reg_param"):
        EMClassifier(fastlin.QuadraticDiscriminantAnalysis()).fit(LINE, [0, None, 1, 1, None, None])
