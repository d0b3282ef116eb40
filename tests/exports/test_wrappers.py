"""``to_sklearn`` on scikit-learn's wrappers around our models."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble, model_selection, multiclass, multioutput
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fastlin import GaussianNB, LinearSVC, LogisticRegression, RidgeClassifier
from fastlin.io import to_sklearn

X, y = make_classification(150, 6, random_state=0)
MEMBERS = [("a", LogisticRegression()), ("b", GaussianNB())]
WRAPPERS = {
    "calibrated": lambda: CalibratedClassifierCV(make_pipeline(StandardScaler(), LinearSVC()), cv=2),
    "frozen": lambda: CalibratedClassifierCV(FrozenEstimator(LinearSVC().fit(X, y))),
    "outputs": lambda: multioutput.MultiOutputClassifier(LogisticRegression()),
    "chain": lambda: multioutput.ClassifierChain(LogisticRegression()),
    "grid": lambda: model_selection.GridSearchCV(
        Pipeline([("last", GaussianNB())]), [{"last": [LogisticRegression(), GaussianNB()]}, {}], cv=2
    ),
    "threshold": lambda: model_selection.TunedThresholdClassifierCV(LogisticRegression(), cv=2),
    "voting": lambda: ensemble.VotingClassifier(MEMBERS, voting="soft"),
    "stacking": lambda: ensemble.StackingClassifier(MEMBERS, LogisticRegression(), cv=2),
    "bagging": lambda: ensemble.BaggingClassifier(LogisticRegression(), 3, random_state=0),
    "rest": lambda: multiclass.OneVsRestClassifier(LogisticRegression()),
    "elimination": lambda: RFE(LogisticRegression()),
    "selection": lambda: make_pipeline(SelectFromModel(RidgeClassifier()), GaussianNB()),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_nothing_of_fastlin_is_left_and_the_original_is_untouched(name):
    labels = np.column_stack([y, X[:, 0] > 0]) if name in ("outputs", "chain") else y
    ours = WRAPPERS[name]().fit(X, labels)
    expected, shown = ours.predict_proba(X), repr(ours)
    theirs = to_sklearn(ours)
    assert type(theirs) is type(ours) and b"fastlin" not in pickle.dumps(theirs)
    assert_allclose(theirs.predict_proba(X), expected, atol=1e-10)
    assert_allclose(theirs.fit(X, labels).predict_proba(X), expected, atol=0.02)
    theirs.fit(-X, labels)
    assert b"fastlin" in pickle.dumps(ours) and repr(ours) == shown
    assert_allclose(ours.predict_proba(X), expected, atol=0)


def test_one_model_under_two_names_stays_one():
    theirs = to_sklearn(WRAPPERS["voting"]().fit(X, y))
    assert theirs.named_estimators_["a"] is theirs.estimators_[0]


def test_a_wrapper_need_not_pickle_but_must_be_fitted():
    wrapper = CalibratedClassifierCV(make_pipeline(FunctionTransformer(lambda X: X**2), LinearSVC()), cv=2)
    with pytest.raises(NotFittedError, match="CalibratedClassifierCV"):
        to_sklearn(wrapper)
    assert_allclose(to_sklearn(wrapper.fit(X, y)).predict_proba(X), wrapper.predict_proba(X), atol=1e-10)
