import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, multiclass, naive_bayes
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import fastlin
from fastlin import OneVsOneClassifier, OneVsRestClassifier, Perceptron, RidgeClassifier, SGDClassifier
from tests.support import FORMS, classification, peak_bytes

both = pytest.mark.parametrize("wrapper", [OneVsRestClassifier, OneVsOneClassifier])
INNER = {
    "ridge": RidgeClassifier(),
    "sgd": SGDClassifier("log_loss", alpha=0.1, random_state=0),
    "qda": fastlin.QuadraticDiscriminantAnalysis(),
    "foreign": naive_bayes.GaussianNB(),
    "pipeline": make_pipeline(StandardScaler(), RidgeClassifier()),
}


def assert_same_answers(ours, theirs, X):
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.classes_, theirs.classes_)
    for method in ("decision_function", "predict_proba"):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(ours, method):
            assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-10)


@both
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("inner", INNER)
def test_scikit_learns_wrapper_gives_the_same_answers(wrapper, inner, classes):
    X, y = classification(200, classes=classes)
    y = np.array(list("dcba"))[y]
    theirs = getattr(multiclass, wrapper.__name__)(INNER[inner]).fit(X, y)
    assert_same_answers(wrapper(INNER[inner]).fit(X, y), theirs, X)


@pytest.mark.parametrize("form", FORMS)
def test_weighted_pairs_are_the_models_of_their_rows(form):
    X, y = classification(classes=3)
    weight = np.random.default_rng(0).random(len(y))
    inner = Perceptron(max_iter=2, tol=None)
    model = OneVsOneClassifier(inner).fit(FORMS[form](X), y, weight)
    for binary, absent in zip(model.estimators_, (2, 1, 0), strict=True):
        rows = y != absent
        assert_allclose(binary.coef_, inner.fit(X[rows], y[rows], sample_weight=weight[rows]).coef_)


def test_one_against_the_rest_is_what_the_perceptron_does_itself():
    X, y = classification(classes=4)
    weight = np.random.default_rng(0).random(len(y))
    model = OneVsRestClassifier(Perceptron()).fit(X, y, weight)
    assert_allclose(
        model.decision_function(X), Perceptron().fit(X, y, sample_weight=weight).decision_function(X)
    )
    assert_array_equal(model.label_binarizer_.transform(y).toarray(), np.eye(4)[y])


@both
def test_x_is_not_copied(wrapper):
    X, y = classification(30_000, 150, classes=3)
    model = wrapper(Perceptron(max_iter=1, tol=None), n_jobs=1)
    assert peak_bytes(lambda: model.fit(X, y)) < X.nbytes / 4


def with_planes(wrapper, planes):
    model = wrapper(Perceptron()).fit(np.eye(3, 2), [0, 1, 2])
    for binary, (*w, b) in zip(model.estimators_, planes, strict=True):
        binary.coef_, binary.intercept_ = np.array([w], float), np.array([b], float)
    return model


def test_a_row_claimed_by_two_or_by_none_is_ambiguous():
    model = with_planes(OneVsRestClassifier, [(1, 0, 0), (0, 1, 0), (-1, -1, -5)])
    X = [[1, -1], [1, 2], [-1, -2], [-9, -9]]
    assert_array_equal(model.ambiguous(X), [False, True, True, False])
    assert_array_equal(model.predict(X), [0, 1, 0, 2])


def test_a_cycle_of_votes_is_ambiguous():
    # At (3, -1): 1 beats 0, 0 beats 2, and 2 beats 1.
    model = with_planes(OneVsOneClassifier, [(1, 0, 0), (0, 1, 0), (0, 0, 1)])
    assert_array_equal(model.ambiguous([[3, -1], [3, 1]]), [True, False])
    assert_array_equal(model.predict([[3, -1], [3, 1]]), [1, 2])


@both
def test_two_classes_are_never_ambiguous(wrapper):
    X, y = classification()
    assert not wrapper(Perceptron()).fit(X, y).ambiguous(X).any()


@pytest.mark.parametrize("inner", ["sgd", "foreign"])
def test_multilabel_with_a_constant_label(inner):
    X, y = classification(classes=3)
    Y = np.column_stack([y == 0, y < 2, y < 9, y > 9]).astype(int)
    with pytest.warns(UserWarning, match="Label (2|not 3) is present in all"):
        ours, from_sparse, theirs = (
            wrapper(INNER[inner]).fit(X, labels)
            for wrapper, labels in [
                (OneVsRestClassifier, Y),
                (OneVsRestClassifier, sp.csr_array(Y)),
                (multiclass.OneVsRestClassifier, Y),
            ]
        )
    assert ours.multilabel_
    assert_same_answers(ours, theirs, X)
    assert_array_equal(from_sparse.predict(X).toarray(), ours.predict(X))
    with pytest.raises(ValueError, match="indicator matrix"):
        ours.fit(X, 2 * Y)


@both
@pytest.mark.parametrize("inner", [SGDClassifier(shuffle=False), linear_model.SGDClassifier(shuffle=False)])
def test_batches_may_lack_classes_and_a_failed_one_changes_nothing(wrapper, inner):
    X, y = classification(classes=3)
    ours, theirs = wrapper(inner), getattr(multiclass, wrapper.__name__)(inner)
    for rows in (y == 0, y >= 0):
        ours.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
        theirs.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    with pytest.raises(ValueError, match="NaN"):
        ours.partial_fit(np.where(y[:, None] == 2, np.nan, X), y)
    with pytest.raises(ValueError, match="label 3"):
        ours.partial_fit(X, y + 1)
    assert_same_answers(ours, theirs, X)


@both
def test_a_precomputed_kernel(wrapper):
    X, y = classification(classes=3)
    inner = SVC(kernel="precomputed")
    theirs = getattr(multiclass, wrapper.__name__)(inner).fit(X @ X.T, y)
    assert_same_answers(wrapper(inner).fit(X @ X.T, y), theirs, X[:9] @ X.T)


@both
def test_a_pipeline_gets_raw_text_and_a_regressor_is_cut_at_a_half(wrapper):
    texts, y = ["red hot", "cold blue", "green leaf"] * 2, [0, 1, 2] * 2
    model = wrapper(make_pipeline(CountVectorizer(), linear_model.Ridge(alpha=0.01))).fit(texts, y)
    assert_array_equal(model.predict(["leaf green", "hot red"]), [2, 0])
    assert not model.ambiguous(texts).any()


@both
def test_weights_reach_a_pipeline_by_name_or_by_routing(wrapper):
    X, y = classification(classes=3)
    weight = np.random.default_rng(0).random(len(y))
    expected = wrapper(RidgeClassifier()).fit(X, y, weight).decision_function(X)
    named = wrapper(make_pipeline(RidgeClassifier())).fit(X, y, ridgeclassifier__sample_weight=weight)
    assert_allclose(named.decision_function(X), expected)
    with sklearn.config_context(enable_metadata_routing=True):
        inner = make_pipeline(RidgeClassifier().set_fit_request(sample_weight=True))
        routed = make_pipeline(wrapper(inner)).fit(X, y, sample_weight=weight)
    assert_allclose(routed.decision_function(X), expected)


@both
def test_bad_input_is_named_as_the_user_knows_it(wrapper):
    X, y = classification(classes=3)
    with pytest.raises(ValueError, match="one class"):
        wrapper(Perceptron()).fit(X, 0 * y)
    with pytest.raises(ValueError, match="120 rows"):
        wrapper(Perceptron()).fit(X, y[1:])
    X[100, 2] = np.nan
    with pytest.raises(ValueError, match=r"column 'x2' \(first at row 100\)"):
        wrapper(Perceptron()).fit(FORMS["pandas"](X), y)


@both
def test_an_inner_error_names_the_classes_of_its_problem(wrapper):
    X, y = classification(classes=3)
    with pytest.raises(ValueError, match=r"binary model of class cat \(as 1\)"):
        wrapper(fastlin.LinearDiscriminantAnalysis()).fit(X, np.array(["ant", "bee", "cat"])[y], y != 2)
