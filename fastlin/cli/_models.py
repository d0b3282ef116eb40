"""The models that ``fit`` offers: those that run on a stream."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Choice(NamedTuple):
    estimator: str
    parameters: Mapping[str, Any] = {}
    # The encoder's parameters; None if the model takes a table as it is.
    encoder: Mapping[str, Any] | None = {}
    # One-hot columns may be constant within a class, which leaves a Gaussian without a variance.
    for_categories: Mapping[str, Any] = {}


MODELS = {
    "auto": Choice("TableClassifier", encoder=None),
    "logistic": Choice("LogisticRegression"),
    "svm": Choice("LinearSVC"),
    "ridge": Choice("RidgeClassifier"),
    "ridge-cv": Choice("RidgeClassifierCV"),
    "sgd": Choice("SGDClassifier", {"random_state": 0}),
    "perceptron": Choice("Perceptron"),
    "lda": Choice("LinearDiscriminantAnalysis"),
    "fisher": Choice("FisherDiscriminant"),
    "qda": Choice("QuadraticDiscriminantAnalysis", for_categories={"reg_param": 0.01}),
    "naive-bayes": Choice("NaiveBayes", encoder=None),
    "categorical-nb": Choice("NaiveBayes", {"kinds": "categorical"}, encoder=None),
    "gaussian-nb": Choice("GaussianNB", for_categories={"var_smoothing": 0.01}),
    "bernoulli-nb": Choice("BernoulliNB"),
    "multinomial-nb": Choice("MultinomialNB", encoder={"non_negative": True}),
    "complement-nb": Choice("ComplementNB", encoder={"non_negative": True}),
}
FOR_LIBSVM = MODELS | {"categorical-nb": Choice("CategoricalNB")}


def model_name(text: str) -> str:
    """A model may also be named by its class, in any case and with any hyphens."""
    names = {choice.estimator.lower(): name for name, choice in FOR_LIBSVM.items()}
    names |= {name.replace("-", ""): name for name in MODELS}
    return names.get(text.lower().replace("-", "").replace("_", ""), text)
