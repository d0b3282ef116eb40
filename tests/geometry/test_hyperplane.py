import runpy
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fastlin import BernoulliNB, OneVsOneClassifier, OneVsRestClassifier, Perceptron, RidgeClassifier
from fastlin.geometry import Hyperplane, hyperplane
from tests.support import FORMS, classification


@pytest.mark.parametrize("form", ["list", "csr-repeats", "pandas"])
def test_a_three_four_five_plane(form):
    plane, X = Hyperplane([3, 4], -10), FORMS[form](np.array([[0.0, 0], [2, 1], [5, 5]]))
    assert_allclose(plane.normal, [0.6, 0.8])
    assert plane.distance_from_origin == 2
    assert_allclose(plane.signed_distance(X), [-2, 0, 5])
    assert_allclose(plane.project(X), [[1.2, 1.6], [2, 1], [2, 1]])
    assert plane.margin(X, ["a", "a", "b"]) == 0
    assert plane.margin(X, ["b", "a", "a"]) == -5
    assert Hyperplane([3, 4], -10, ("z", "b")).margin(X, ["z", "other", "b"]) == 2


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_length_of_the_weights_does_not_matter(scale):
    assert_allclose(Hyperplane([3 * scale, 4 * scale], -10 * scale).signed_distance([[5, 5]]), 5)


@pytest.mark.parametrize("model", [Perceptron(), RidgeClassifier(), SVC(kernel="linear")], ids=str)
def test_a_binary_models_plane_has_its_scores(model):
    X, y = classification()
    plane = hyperplane(model.fit(X, np.array(["no", "yes"])[y]))
    assert plane.classes == ("no", "yes")
    assert_allclose(X @ plane.weights + plane.bias, model.decision_function(X), atol=1e-10)
    assert_allclose(hyperplane(model, ("yes", "no")).signed_distance(X), -plane.signed_distance(X))


@pytest.mark.parametrize("model", [RidgeClassifier(), OneVsRestClassifier(RidgeClassifier())], ids=str)
def test_between_two_classes_lies_the_difference_of_their_scores(model):
    X, y = classification(classes=4)
    scores = model.fit(X, y).decision_function(X)
    for i, j in permutations(range(4), 2):
        plane = hyperplane(model, (i, j))
        assert_allclose(X @ plane.weights + plane.bias, scores[:, j] - scores[:, i], atol=1e-12)


@pytest.mark.parametrize("wrap", [OneVsOneClassifier, lambda svc: svc], ids=["wrapper", "svc"])
def test_a_model_of_pairs_gives_that_pairs_plane(wrap):
    X, y = classification(classes=3)
    alone = SVC(kernel="linear", tol=1e-9).fit(X[y != 1], y[y != 1])
    plane = hyperplane(wrap(SVC(kernel="linear", tol=1e-9)).fit(X, y), (2, 0))
    assert_allclose(X @ plane.weights + plane.bias, -alone.decision_function(X), atol=1e-5)


def test_a_score_of_zero_is_the_first_class():
    model = Perceptron(shuffle=False).fit([[3, 3], [4, 3], [1, 1]], ["b", "b", "a"])
    assert hyperplane(model).signed_distance([[1, 2]]) == 0
    assert_array_equal(model.predict([[1, 2]]), ["a"])


def test_what_has_no_plane_is_refused():
    X, y = classification(classes=3)
    model = Perceptron().fit(X, y)
    with pytest.raises(NotFittedError):
        hyperplane(Perceptron())
    for call, words in [
        (lambda: hyperplane(model), "Choose two"),
        (lambda: hyperplane(model, (0, 7)), "two of the model's classes"),
        (lambda: hyperplane(model, (1, 1)), "different labels"),
        (lambda: hyperplane(DecisionTreeClassifier().fit(X, y), (0, 1)), "no coef_"),
        (lambda: hyperplane(model, (0, 1)).margin(X, y + 5), "no row of"),
        (lambda: hyperplane(model, (0, 1)).project(X[:, :2]), "2 features"),
        (lambda: Hyperplane([0, 0], 1), "no plane"),
        (lambda: Hyperplane([1, np.nan]), "finite"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


def test_the_xor_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "xor.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "Separable as given: False" in printed
    assert "Predictions: [0 1 1 0]" in printed


def test_a_plane_among_binarised_columns_refuses_raw_rows():
    X, y = np.array([[0, 9], [1, 7], [8, 0], [9, 2]]), [0, 0, 1, 1]
    model = BernoulliNB(binarize=5).fit(X, y)
    with pytest.raises(ValueError, match="binarised columns, but X has 9 in column 1"):
        hyperplane(model).margin(X, y)
    assert (hyperplane(model).signed_distance(X > 5) > 0).tolist() == [False, False, True, True]
