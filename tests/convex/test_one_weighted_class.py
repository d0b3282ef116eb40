"""Weights that leave one class, as BaggingClassifier's do when the other is rare."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning

from fastlin import LinearSVC, LogisticRegression, Perceptron, RidgeClassifier, SGDClassifier, reference
from tests.support import classification

MODELS = [
    LinearSVC(),
    LinearSVC(loss="hinge"),
    LinearSVC(penalty="l1"),
    Perceptron(),
    RidgeClassifier(),
    SGDClassifier(alpha=0.01, random_state=0),
]
each_problem = pytest.mark.parametrize(("classes", "kept"), [(2, 0), (2, 1), (3, 1)])
each_form = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


@each_form
@each_problem
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_rows_with_weight_get_their_class(model, classes, kept, form):
    X, y = classification(classes=classes)
    fitted = clone(model).fit(form(X), y, sample_weight=y == kept)
    assert fitted.classes_.tolist() == list(range(classes))
    assert (fitted.predict(X[y == kept]) == kept).all()


@each_problem
def test_logistic_regression_is_sure_and_warns(classes, kept):
    X, y = classification(classes=classes)
    with pytest.warns(ConvergenceWarning, match="Only one class"):
        model = LogisticRegression().fit(X, y, y == kept)
    assert np.isfinite(model.intercept_).all()
    assert_allclose(model.predict_proba(X)[:, kept], 1)


@each_form
@each_problem
def test_without_an_intercept_there_is_an_optimum(classes, kept, form):
    X, y = classification(classes=classes)
    weight = 1.0 * (y == kept)
    model = LogisticRegression(fit_intercept=False).fit(form(X), y, weight)
    W, _ = reference.logistic_regression(X, y, sample_weight=weight, fit_intercept=False)
    assert_allclose(model.coef_, W, atol=1e-5)


def test_no_weight_at_all_is_still_refused():
    with pytest.raises(ValueError, match="weight"):
        LinearSVC(class_weight={0: 0, 1: 0}).fit(*classification())


def test_bagging_on_a_rare_class():
    X, _ = classification()
    y = np.arange(len(X)) < 2
    with pytest.warns(ConvergenceWarning, match="Only one class"):
        bag = BaggingClassifier(LogisticRegression(), max_samples=20, random_state=0).fit(X, y)
    assert 0 < bag.predict_proba(X)[:, 1].mean() < 0.1
