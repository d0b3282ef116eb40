"""``partial_fit`` and ``merge`` give the model of one ``fit``."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from fastlin import FisherDiscriminant, LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from tests.support import classification

MODELS = [
    LinearDiscriminantAnalysis(ddof=1),
    LinearDiscriminantAnalysis(shrinkage=0.3),
    QuadraticDiscriminantAnalysis(),
    FisherDiscriminant(),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=str)


@every_model
@pytest.mark.parametrize("batch", [1, 50])
def test_batches_sorted_by_class(model, batch):
    X, y = classification(classes=3)
    weight, online = 1.0 + np.arange(len(y)) % 3, clone(model)
    for rows in np.array_split(np.argsort(y), len(y) // batch):
        online.partial_fit(X[rows], y[rows], [0, 1, 2], weight[rows])
    assert_allclose(
        online.decision_function(X), clone(model).fit(X, y, weight).decision_function(X), atol=1e-9
    )


@every_model
def test_merging_models_of_different_classes(model):
    X, y = classification(classes=3)
    first = (y == 0) | ((y == 1) & (np.arange(len(y)) < 60))
    other = clone(model).fit(X[~first], y[~first])
    before = pickle.dumps(other)
    merged = clone(model).fit(X[first], y[first]).merge(other)
    assert_allclose(merged.decision_function(X), clone(model).fit(X, y).decision_function(X), atol=1e-9)
    assert pickle.dumps(other) == before


@every_model
def test_too_few_rows_wait_for_more(model):
    X, y = classification()
    waiting = clone(model).partial_fit(X[:1], y[:1], [0, 1])
    for name in ("predict", "transform", "score_samples"):
        if hasattr(waiting, name):
            with pytest.raises(ValueError, match="add more with partial_fit"):
                getattr(waiting, name)(X)
    waiting.merge(clone(model).fit(X[1:], y[1:]))
    assert_allclose(waiting.decision_function(X), clone(model).fit(X, y).decision_function(X), atol=1e-9)


@every_model
def test_a_class_with_no_rows_yet_is_never_predicted(model):
    X, y = classification()
    online = clone(model).partial_fit(X, y + 1, [0, 1, 2])
    assert_array_equal(online.predict(X), clone(model).fit(X, y + 1).predict(X))


@pytest.mark.parametrize("n", [90, 300], ids=["stays wide", "becomes tall"])
def test_wide_batches(n):
    X, y = classification(n, 260, 3)
    model = LinearDiscriminantAnalysis(shrinkage=0.1)
    online = clone(model)
    for rows in np.array_split(np.arange(n - 20), 4):
        online.partial_fit(X[rows], y[rows], [0, 1, 2])
    online.merge(clone(model).fit(X[-20:], y[-20:]))
    assert_allclose(online.coef_, model.fit(X, y).coef_, atol=1e-9)


@every_model
def test_automatic_shrinkage_is_for_fit_only(model):
    X, y = classification()
    fitted = clone(model).set_params(shrinkage="auto").fit(X, y)
    for call in (lambda: fitted.partial_fit(X, y), lambda: fitted.merge(fitted)):
        with pytest.raises(ValueError, match="shrinkage='auto' needs all the rows"):
            call()
    fitted.set_params(shrinkage=0.5).partial_fit(X, y)
    twice = clone(fitted).fit(X, y, np.full(len(y), 2))
    assert_allclose(fitted.decision_function(X), twice.decision_function(X), atol=1e-9)
