"""One row, one row to a class, one column and zeros: a model that says what it can, or a clear refusal."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastlin
from fastlin import LinearSVC, LogisticRegression, OneVsOneClassifier, RidgeClassifier, metrics
from tests.support import classification

CONVEX = {
    "logistic": LogisticRegression(),
    "lasso": LogisticRegression(l1_ratio=1, C=100),
    "svm": LinearSVC(),
    "hinge": LinearSVC(loss="hinge"),
    "ridge": RidgeClassifier(),
    "one-vs-rest": fastlin.OneVsRestClassifier(LogisticRegression()),
    "one-vs-one": OneVsOneClassifier(LogisticRegression()),
}
ONLINE = {
    "perceptron": fastlin.Perceptron(max_iter=20, tol=None),
    "sgd": fastlin.SGDClassifier(max_iter=20, tol=None, random_state=0),
}
BAYES = {
    "gaussian": fastlin.GaussianNB(),
    "multinomial": fastlin.MultinomialNB(),
    "bernoulli": fastlin.BernoulliNB(),
    "categorical": fastlin.CategoricalNB(),
    "em": fastlin.EMClassifier(fastlin.GaussianNB()),
}
DISCRIMINANT = {
    "lda": fastlin.LinearDiscriminantAnalysis(),
    "qda": fastlin.QuadraticDiscriminantAnalysis(),
    "fisher": fastlin.FisherDiscriminant(),
}
MODELS = CONVEX | ONLINE | BAYES | DISCRIMINANT | {"complement": fastlin.ComplementNB()}

each_form = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)


@each_form
@pytest.mark.parametrize("name", MODELS)
def test_one_row(name, form):
    X, model = form(np.array([[1.0, 2.0]])), clone(MODELS[name])
    if name in CONVEX | ONLINE | DISCRIMINANT:
        with pytest.raises(ValueError, match="only one class"):
            model.fit(X, ["a"])
    else:
        assert model.fit(X, ["a"]).predict(X).tolist() == ["a"]
        assert model.predict_proba(X).tolist() == [[1.0]]


@each_form
@pytest.mark.parametrize("name", MODELS)
def test_one_row_to_a_class(name, form):
    X, model = form(3 * np.eye(3)), clone(MODELS[name])
    if name in DISCRIMINANT:
        with pytest.raises(ValueError, match=r"no spread within|too few rows"):
            model.fit(X, [0, 1, 2])
    else:
        assert model.fit(X, [0, 1, 2]).predict(X).tolist() == [0, 1, 2]


@each_form
@pytest.mark.parametrize("name", CONVEX | BAYES | DISCRIMINANT)
def test_zeros_leave_the_priors(name, form):
    X, y, model = form(np.zeros((40, 3))), np.arange(40) % 4 > 0, clone(MODELS[name])
    if name in DISCRIMINANT:
        with pytest.raises(ValueError, match=r"no spread within|constant"):
            model.fit(X, y)
        return
    assert model.fit(X, y).predict(X).all()
    if name in ("logistic", "lasso", "gaussian", "multinomial", "em"):
        assert_allclose(model.predict_proba(X)[:, 1], 0.75)


@pytest.mark.parametrize("name", ["logistic", "lasso", "svm", "hinge", "ridge", "perceptron", "sgd"])
def test_a_wide_matrix_without_entries_has_no_weights(name):
    model = clone(MODELS[name]).fit(sp.csr_array((600, 3000)), np.arange(600) % 4 > 0)
    assert not model.coef_.any()
    assert np.isfinite(model.intercept_).all()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("d", [1, 3])
def test_one_column_and_rows_of_zeros_are_alike_dense_and_sparse(name, d):
    X, y = classification(d=d)
    X = np.abs(X)
    X[::3] = 0
    dense, sparse = (outputs(clone(MODELS[name]).fit(rows, y), rows) for rows in (X, sp.csr_array(X)))
    assert np.isfinite(dense).all()
    assert_allclose(sparse, dense, atol=1e-5)


def test_a_table_of_one_row():
    encoded = fastlin.TableEncoder().fit_transform([{"size": 3.0, "colour": "red"}])
    assert np.isfinite(encoded).all()
    assert fastlin.NaiveBayes().fit([[3.0, "red"]], ["a"]).predict([[4.0, "blue"]]).tolist() == ["a"]


def test_metrics_of_one_row():
    assert metrics.accuracy_score([1], [1]) == metrics.f1_score([1], [1]) == 1
    assert_allclose(metrics.log_loss([1], [0.25], labels=[0, 1]), np.log(4))
    with pytest.warns(UserWarning, match="one class"):
        assert np.isnan(metrics.roc_auc_score([1], [0.25]))


def test_one_vs_one_names_the_pair_that_has_had_no_rows():
    X = 3 * np.eye(3)
    model = OneVsOneClassifier(fastlin.GaussianNB()).partial_fit(X[:1], ["a"], list("abc"))
    with pytest.raises(NotFittedError, match="classes 'b' and 'c': partial_fit has had no row"):
        model.predict(X)
    assert_array_equal(model.partial_fit(X[1:], ["b", "c"]).predict(X), list("abc"))


def test_one_vs_one_names_the_pair_that_has_too_few_rows():
    model = OneVsOneClassifier(DISCRIMINANT["lda"]).partial_fit(np.eye(3), list("abc"), list("abc"))
    with pytest.raises(ValueError, match="classes 'a' and 'b': add more rows"):
        model.predict(np.eye(3))
