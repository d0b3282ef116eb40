"""Fast, exact linear classifiers and their metrics, with scikit-learn's API."""

from fastlin._lazy import lazy_names as _lazy_names

__version__ = "0.1.0"

_HOMES = {
    "BernoulliNB": "estimators._count_nb",
    "CategoricalNB": "estimators._categorical_nb",
    "ComplementNB": "estimators._count_nb",
    "Dataset": "_data.dataset",
    "EMClassifier": "estimators._em",
    "FisherDiscriminant": "estimators._fisher",
    "GaussianNB": "estimators._gaussian_nb",
    "LinearDiscriminantAnalysis": "estimators._lda",
    "LinearSVC": "estimators._svm",
    "LogisticRegression": "estimators._logistic",
    "LogisticRegressionCV": "estimators._logistic_cv",
    "MultinomialNB": "estimators._count_nb",
    "NaiveBayes": "estimators._mixed_nb",
    "OneVsOneClassifier": "estimators._one_vs_one",
    "OneVsRestClassifier": "estimators._one_vs_rest",
    "Perceptron": "estimators._perceptron",
    "QuadraticDiscriminantAnalysis": "estimators._qda",
    "RidgeClassifier": "estimators._ridge",
    "SGDClassifier": "estimators._sgd",
    "Summary": "estimators._summary",
    "TableEncoder": "estimators._table_encoder",
    "get_num_threads": "_runtime.threads",
    "load": "io._store.files",
    "logit": "_links",
    "num_threads": "_runtime.threads",
    "save": "io._store.files",
    "scan": "io._readers.scan",
    "set_num_threads": "_runtime.threads",
    "show_versions": "_versions",
    "sigmoid": "_links",
    "softmax": "_links",
    "warmup": "_warmup",
}
_SUBMODULES = (
    *("backend", "decisions", "geometry", "io", "metrics", "model_selection", "plot", "reference"),
    # The models again, under scikit-learn's paths.
    *("discriminant_analysis", "linear_model", "multiclass", "naive_bayes", "svm"),
)

__all__, __getattr__, __dir__ = _lazy_names(__name__, _HOMES, _SUBMODULES)
