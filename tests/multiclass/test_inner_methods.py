"""What a wrapper offers, and answers, follows from its binary models."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

from fastlin import OneVsRestClassifier, SGDClassifier
from fastlin.io import to_onnx
from tests.exports.test_onnx import run
from tests.support import classification


def test_a_method_that_the_fit_brings_is_offered():
    X, y = classification(classes=3)
    search = GridSearchCV(SGDClassifier(alpha=0.1, random_state=0), {"loss": ["log_loss"]}, cv=2)
    model = OneVsRestClassifier(search)
    assert not hasattr(model, "predict_proba")
    assert model.fit(X, y).predict_proba(X).shape == (len(y), 3)


def test_a_missing_method_says_why():
    with pytest.raises(AttributeError) as caught:
        OneVsRestClassifier(SGDClassifier()).predict_proba([[0]])
    assert "SGDClassifier" in str(caught.value.__cause__)


def test_a_row_that_no_class_claims_has_probabilities_of_zero():
    X, y = classification(classes=3)
    model = OneVsRestClassifier(SGDClassifier("modified_huber", alpha=0.1, random_state=0)).fit(X, y)
    for inner in model.estimators_:
        inner.intercept_ = inner.intercept_ - 1
    is_claimed = (model.decision_function(X) > -1).any(axis=1)
    assert 0 < is_claimed.sum() < len(y)
    for proba in (model.predict_proba(X), run(to_onnx(model, dtype=np.float64), X)[1]):
        assert_array_equal(proba.sum(axis=1).round(12), is_claimed)
