"""partial_fit and merge give the model of one fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlin
from tests.naive_bayes.cases import counts, every_model


@every_model
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("seed", [0, 1])
def test_batches_in_any_order_equal_one_fit(Model, class_weight, seed):
    X, y, weight = counts()
    batches = np.split(np.argsort(y), [1, 2, 40, 100])
    model = Model(class_weight=class_weight)
    for number in np.random.default_rng(seed).permutation(len(batches)):
        rows = batches[number]
        model.partial_fit(X[rows], y[rows], classes=[0, 1, 2], sample_weight=weight[rows])
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    whole = Model(class_weight=class_weight).fit(X, y, weight)
    assert_allclose(model.predict_joint_log_proba(X), whole.predict_joint_log_proba(X), rtol=1e-11)


@every_model
def test_merging_models_of_different_classes_equals_one_fit(Model):
    X, codes, weight = counts()
    y = np.array(["a", "bb", "ccc"])[codes]
    first = (codes == 2) | ((codes == 1) & (X[:, 0] == 0))
    a, b = (Model().fit(X[rows], y[rows], weight[rows]) for rows in (first, ~first))
    before = pickle.dumps(b)
    assert a.merge(b) is a
    assert pickle.dumps(b) == before
    whole = Model().fit(X, y, weight)
    assert_array_equal(a.classes_, whole.classes_)
    assert_allclose(a.predict_joint_log_proba(X), whole.predict_joint_log_proba(X), rtol=1e-11)


@every_model
def test_a_model_merged_with_itself_counts_each_row_twice(Model):
    X, y, _ = counts()
    model = Model().fit(X, y)
    assert_allclose(model.merge(model).predict_proba(X), Model().fit(X, y, 2.0).predict_proba(X), rtol=1e-10)


def test_merge_refuses_unlike_models_and_stays_whole():
    X, y, _ = counts()
    Model = fastlin.MultinomialNB
    model = Model().fit(X, y)
    before = pickle.dumps(model)
    for other, complaint in [
        (fastlin.ComplementNB().fit(X, y), "only be merged with another MultinomialNB"),
        (Model(), "not fitted"),
        (Model(alpha=2).fit(X, y), "differ in 'alpha'"),
        (Model().fit(X[:, :3], y), "6 columns against 3"),
        (Model().fit(pd.DataFrame(X, columns=list("abcdef")), y), "column 0 against 'a'"),
        (Model().fit(X, y.astype(str)), "labels are of different types"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            model.merge(other)
    assert pickle.dumps(model) == before


def test_a_merge_that_fails_in_solving_leaves_the_model_whole():
    X, y, _ = counts(classes=2)
    a, b = (fastlin.GaussianNB(priors=[0.5, 0.5]).fit(X, labels) for labels in (y, y + 1))
    before = pickle.dumps(a)
    with pytest.raises(ValueError, match="Number of priors"):
        a.merge(b)
    assert pickle.dumps(a) == before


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
