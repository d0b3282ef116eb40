"""Models by name and options, which either library can build, and rows that suit them."""

import numpy as np

from tests.support import classification

COUNTING = ("BernoulliNB", "CategoricalNB", "ComplementNB", "MultinomialNB")
SHARED = [
    ("BernoulliNB", {"binarize": 1.0}),
    ("CategoricalNB", {"min_categories": 9}),
    ("ComplementNB", {"norm": True}),
    ("MultinomialNB", {"alpha": 0.5, "fit_prior": False}),
    ("GaussianNB", {}),
    ("LinearDiscriminantAnalysis", {"n_components": 1}),
    ("LinearDiscriminantAnalysis", {"solver": "eigen", "shrinkage": 0.2}),
    ("LinearDiscriminantAnalysis", {"solver": "lsqr"}),
    ("QuadraticDiscriminantAnalysis", {"reg_param": 0.1, "store_covariance": True}),
    ("LinearSVC", {"C": 0.5}),
    ("LogisticRegression", {"C": 2.0}),
    ("LogisticRegressionCV", {"Cs": 2, "cv": 2, "scoring": "accuracy"}),
    ("Perceptron", {}),
    ("RidgeClassifier", {}),
    ("RidgeClassifier", {"fit_intercept": False}),
    ("RidgeClassifierCV", {"store_cv_results": True}),
    ("SGDClassifier", {"loss": "log_loss", "alpha": 0.1, "random_state": 0, "average": True}),
    ("SGDClassifier", {"loss": "modified_huber", "alpha": 0.1, "random_state": 0}),
]
METHODS = ("predict", "predict_proba", "decision_function", "predict_joint_log_proba", "transform")


def rows(name="", classes=3, seed=0, n=120):
    X, y = classification(n, classes=classes, seed=seed, density=1)
    return np.floor(abs(2 * X)).clip(0, 5) if name in COUNTING else X, y


def assert_same_answers(first, second, X, rtol=1e-9, skip=()):
    for method in METHODS:
        if hasattr(first, method) and hasattr(second, method) and method not in skip:
            a, b = (getattr(model, method)(X) for model in (first, second))
            if method == "predict":
                assert hasattr(a, "toarray") == hasattr(b, "toarray")
                np.testing.assert_array_equal(*(v.toarray() if hasattr(v, "toarray") else v for v in (a, b)))
            else:
                assert a.shape == b.shape
                np.testing.assert_allclose(a, b, rtol=rtol, atol=rtol, err_msg=method)
