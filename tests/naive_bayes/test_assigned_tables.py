"""A table that the user assigns decides the predictions, as it does in scikit-learn."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import naive_bayes

import fastlin
from tests.naive_bayes.cases import counts, every_model


def tables_of(Model):
    return ("theta_", "var_") if Model is fastlin.GaussianNB else ("feature_log_prob_",)


def doubled(table):
    return [2 * part for part in table] if isinstance(table, list) else 2 * table


@every_model
@pytest.mark.parametrize("classes", [2, 3])
def test_each_assignment_takes_effect_and_is_stored(Model, classes, tmp_path):
    X, y, _ = counts(classes=classes)
    ours, theirs = Model().fit(X, y), getattr(naive_bayes, Model.__name__)().fit(X, y)
    for name in tables_of(Model):
        before = ours.predict_proba(sp.csr_array(X))
        for model in (ours, theirs):
            setattr(model, name, doubled(getattr(model, name)))
        fastlin.save(ours, tmp_path / "model.fastlin")
        after = ours.predict_proba(X)
        assert not np.allclose(after, before)
        assert_allclose(after, theirs.predict_proba(X), atol=1e-10)
        assert_allclose(ours.predict_proba(sp.csr_array(X)), after, atol=1e-10)
        assert_array_equal(fastlin.load(tmp_path / "model.fastlin").predict_proba(X), after)


@every_model
def test_a_model_can_be_built_from_attributes_alone(Model):
    X, y, _ = counts()
    fitted, built = Model().fit(X, y), Model()
    prior = "class_prior_" if Model is fastlin.GaussianNB else "class_log_prior_"
    for name in (*tables_of(Model), prior, "classes_"):
        assert not hasattr(built, name)
        setattr(built, name, getattr(fitted, name))
    assert_allclose(built.predict_proba(X), fitted.predict_proba(X), atol=1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(built)).predict(X), fitted.predict(X))
    with pytest.raises(ValueError, match="columns"):
        built.predict(np.hstack([X, X]))


@every_model
@pytest.mark.parametrize("spoil", [lambda table: table[:-1], lambda table: [np.nan * part for part in table]])
def test_an_unfit_table_is_refused(Model, spoil):
    X, y, _ = counts()
    model, name = Model().fit(X, y), tables_of(Model)[-1]
    setattr(model, name, spoil(getattr(model, name)))
    with pytest.raises(ValueError, match=name):
        model.predict(X)


def test_a_spike_survives_an_assignment():
    X, y = np.array([[1.0], [1], [0], [3]]), [0, 0, 1, 1]
    model = fastlin.GaussianNB(var_smoothing=0).fit(X, y)
    model.theta_ += 2
    assert model.predict([[1.0], [3.0]]).tolist() == [1, 0]
