"""Which of scikit-learn's test modules run, and which names are fastlin's in each.

A module gets only the names that it is about. The rest stay scikit-learn's, so a test that compares its
subject with another model or metric compares fastlin with scikit-learn.
"""

import sys
from contextlib import ExitStack, contextmanager
from importlib import import_module
from unittest.mock import patch

import sklearn.metrics

import fastlin


def _estimators(module, *names):
    return {(f"sklearn.{module}", name): getattr(fastlin, name) for name in names}


_LOGISTIC = _estimators("linear_model", "LogisticRegression", "LogisticRegressionCV")
_ONLINE = _estimators("linear_model", "Perceptron", "SGDClassifier")
_RIDGE = _estimators("linear_model", "RidgeClassifier", "RidgeClassifierCV")
_SVM = _estimators("svm", "LinearSVC")
_METRICS = {
    ("sklearn.metrics", name): getattr(fastlin.metrics, name)
    for name in fastlin.metrics.__all__
    if name in sklearn.metrics.__all__
}

SUITES = {
    "linear_model/tests/test_logistic.py": _LOGISTIC,
    "linear_model/tests/test_sag.py": _LOGISTIC | _RIDGE,
    "linear_model/tests/test_perceptron.py": _ONLINE,
    "linear_model/tests/test_sgd.py": _ONLINE,
    "linear_model/tests/test_passive_aggressive.py": _ONLINE,
    "linear_model/tests/test_ridge.py": _RIDGE,
    "linear_model/tests/test_common.py": _LOGISTIC | _ONLINE | _RIDGE | _SVM,
    "svm/tests/test_svm.py": _SVM,
    "svm/tests/test_sparse.py": _SVM,
    "svm/tests/test_bounds.py": _LOGISTIC | _SVM,
    "tests/test_discriminant_analysis.py": _estimators(
        "discriminant_analysis", "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"
    ),
    "tests/test_naive_bayes.py": _estimators(
        "naive_bayes", "BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB"
    ),
    "tests/test_multiclass.py": _estimators("multiclass", "OneVsOneClassifier", "OneVsRestClassifier"),
    "metrics/tests/test_classification.py": _METRICS,
    "metrics/tests/test_ranking.py": _METRICS,
    "metrics/tests/test_common.py": _METRICS,
    "metrics/tests/test_regression.py": _METRICS,
    "tests/test_calibration.py": {
        ("sklearn.calibration", "calibration_curve"): fastlin.metrics.calibration_curve
    },
    "datasets/tests/test_svmlight_format.py": {
        ("sklearn.datasets", "load_svmlight_file"): fastlin.io.load_libsvm
    },
}

# These modules are slow and mostly about other models. Only tests whose source or id holds the word are run.
MUST_MENTION = {
    "linear_model/tests/test_ridge.py": "lassif",
    "tests/test_calibration.py": "calibration_curve",
}


@contextmanager
def swapped(names, *, at_home=False):
    """Bind fastlin's objects in scikit-learn's public modules.

    ``at_home`` binds them also in the private modules that define them, from which some tests import. That is
    for imports only: while a test runs, scikit-learn's own code must go on calling its own.
    """
    with ExitStack() as stack:
        for (module, name), ours in names.items():
            public = import_module(module)
            home = sys.modules[getattr(public, name).__module__]
            for place in {public, home} if at_home else {public}:
                stack.enter_context(patch.object(place, name, ours))
        yield
