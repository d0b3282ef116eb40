"""The compiled models against the reference, and against scikit-learn as a second opinion."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.naive_bayes
from numpy.testing import assert_allclose, assert_array_equal

import fastlin
from fastlin.reference import bayes_posterior
from tests.naive_bayes.cases import REFERENCES, counts, every_model
from tests.support import FORMS

INTEGER_FORMS = {
    "int64": lambda X: X.astype(np.int64),
    "int16": lambda X: X.astype(np.int16),
    "csr-of-integers": lambda X: sp.csr_array(X.astype(np.int64)),
}


@every_model
@pytest.mark.parametrize("form", FORMS | INTEGER_FORMS)
def test_every_form_of_input_gives_the_reference(Model, form):
    X, y, weight = counts()
    table = (FORMS | INTEGER_FORMS)[form](X)
    model, joint = Model().fit(table, y, weight), REFERENCES[Model](X, y, X, weight)
    assert_allclose(model.predict_joint_log_proba(table), joint, rtol=1e-11)
    assert_allclose(model.predict_proba(table), bayes_posterior(joint), rtol=1e-10)
    assert_allclose(model.predict_log_proba(table), np.log(bayes_posterior(joint)), atol=1e-10)
    assert_array_equal(model.predict(table), joint.argmax(axis=1))


@every_model
@pytest.mark.parametrize("wrap", [np.array, sp.csr_array])
def test_many_shards_give_the_reference_and_the_same_bits_on_any_threads(Model, wrap):
    X, y, weight = counts(70_000, 12)
    X[:, 0] = np.arange(len(X)) // 2000  # New categories keep coming.
    joints = []
    for threads in (1, 3):
        with fastlin.num_threads(threads):
            joints.append(Model().fit(wrap(X), y, weight).predict_joint_log_proba(wrap(X)))
    assert_array_equal(*joints)
    assert_allclose(joints[0][::50], REFERENCES[Model](X, y, X[::50], weight), rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GaussianNB", {}),
        ("GaussianNB", {"priors": [0.2, 0.3, 0.5], "var_smoothing": 0.1}),
        ("MultinomialNB", {"alpha": np.arange(1.0, 7), "fit_prior": False}),
        ("MultinomialNB", {"alpha": 0.1, "class_prior": [0.2, 0.3, 0.5]}),
        ("ComplementNB", {}),
        ("ComplementNB", {"norm": True}),
        ("BernoulliNB", {"binarize": 1.0, "alpha": 2}),
        ("CategoricalNB", {}),
        ("CategoricalNB", {"min_categories": 12}),
        ("CategoricalNB", {"min_categories": [1, 2, 3, 20, 5, 6]}),
    ],
)
def test_attributes_and_outputs_are_those_of_scikit_learn(name, options):
    X, y, _ = counts()
    ours, theirs = (getattr(home, name)(**options).fit(X, y) for home in (fastlin, sklearn.naive_bayes))
    assert ours.get_params().keys() == theirs.get_params().keys() | {"class_weight"}
    for attribute, value in vars(theirs).items():
        if attribute.endswith("_"):
            found = getattr(ours, attribute)
            for a, b in zip(found, value, strict=True) if isinstance(value, list) else [(found, value)]:
                assert_allclose(a, b, rtol=1e-11, strict=True, err_msg=attribute)
    assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X), rtol=1e-11)


@every_model
def test_a_single_class_is_certain(Model):
    X, _, _ = counts()
    model = Model().fit(X, ["a"] * len(X))
    assert_array_equal(model.predict_proba(X[:2]), [[1], [1]])
    assert model.predict(X[:2]).tolist() == ["a", "a"]


@every_model
def test_class_weights_are_sample_weights(Model):
    X, y, weight = counts()
    balancing = weight.sum() / 3 / np.bincount(y, weight)
    for class_weight, factors in (({0: 2, 1: 0.5, 2: 1}, np.array([2, 0.5, 1])), ("balanced", balancing)):
        model = Model(class_weight=class_weight).fit(X, y, weight)
        expected = REFERENCES[Model](X, y, X, weight * factors[y])
        assert_allclose(model.predict_joint_log_proba(X), expected, rtol=1e-11)


@pytest.mark.parametrize("wrap", [np.array, sp.csr_array])
def test_gaussian_columns_far_from_zero_keep_their_digits(wrap):
    X, y, _ = counts()
    X[:, 2] += 1e8
    joint = fastlin.GaussianNB().fit(wrap(X), y).predict_joint_log_proba(wrap(X))
    assert_allclose(joint, REFERENCES[fastlin.GaussianNB](X, y, X), rtol=1e-6)
