"""Fast, exact linear classifiers and their metrics, with scikit-learn's API."""

from importlib import import_module as _import_module

from fastlin._runtime.forks import allow_imports_at_exit as _allow_imports_at_exit

__version__ = "0.1.0"

# Names load on first use, so that importing fastlin imports neither Numba nor scikit-learn.
_HOMES = {
    "BernoulliNB": "estimators._count_nb",
    "CategoricalNB": "estimators._categorical_nb",
    "ComplementNB": "estimators._count_nb",
    "Dataset": "_data.dataset",
    "EMClassifier": "estimators._em",
    "FisherDiscriminant": "estimators._fisher",
    "GaussianNB": "estimators._gaussian_nb",
    "LinearDiscriminantAnalysis": "estimators._lda",
    "MultinomialNB": "estimators._count_nb",
    "NaiveBayes": "estimators._mixed_nb",
    "OneVsOneClassifier": "estimators._one_vs_one",
    "OneVsRestClassifier": "estimators._one_vs_rest",
    "Perceptron": "estimators._perceptron",
    "QuadraticDiscriminantAnalysis": "estimators._qda",
    "RidgeClassifier": "estimators._ridge",
    "SGDClassifier": "estimators._sgd",
    "TableEncoder": "estimators._table_encoder",
    "Summary": "estimators._summary",
    "LinearSVC": "estimators._svm",
    "LogisticRegression": "estimators._logistic",
    "LogisticRegressionCV": "estimators._logistic_cv",
    "get_num_threads": "_runtime.threads",
    "load": "io._store.files",
    "logit": "_links",
    "num_threads": "_runtime.threads",
    "scan": "io._scan",
    "save": "io._store.files",
    "set_num_threads": "_runtime.threads",
    "show_versions": "_versions",
    "sigmoid": "_links",
    "softmax": "_links",
    "warmup": "_warmup",
}
_SUBMODULES = ("backend", "decisions", "geometry", "io", "metrics", "model_selection", "plot", "reference")

__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> object:
    _allow_imports_at_exit()
    if name in _SUBMODULES:
        return _import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
