"""Fast, exact linear classifiers and their metrics, with scikit-learn's API."""

from fastlin._runtime.lazy import lazy_names as _lazy_names

__version__ = "0.1.0"

_HOMES = {
    "BernoulliNB": "estimators.generative.count_nb",
    "CategoricalNB": "estimators.generative.categorical_nb",
    "ComplementNB": "estimators.generative.count_nb",
    "Dataset": "_data.streams.dataset",
    "EMClassifier": "estimators.generative.em",
    "Explanation": "estimators.explanations.explanation",
    "FisherDiscriminant": "estimators.generative.fisher",
    "GaussianNB": "estimators.generative.gaussian_nb",
    "LinearDiscriminantAnalysis": "estimators.generative.lda",
    "LinearSVC": "estimators.linear.svm",
    "LogisticRegression": "estimators.linear.logistic",
    "LogisticRegressionCV": "estimators.linear.logistic_cv",
    "MultinomialNB": "estimators.generative.count_nb",
    "NaiveBayes": "estimators.generative.mixed_nb",
    "OneVsOneClassifier": "estimators.multiclass.one_vs_one",
    "OneVsRestClassifier": "estimators.multiclass.one_vs_rest",
    "Perceptron": "estimators.online.perceptron",
    "QuadraticDiscriminantAnalysis": "estimators.generative.qda",
    "Reason": "estimators.explanations.explanation",
    "RidgeClassifier": "estimators.linear.ridge",
    "RidgeClassifierCV": "estimators.linear.ridge_cv",
    "SGDClassifier": "estimators.online.sgd",
    "Summary": "estimators.linear.summary",
    "TableClassifier": "estimators.tables.classifier",
    "TableEncoder": "estimators.tables.encoder",
    "explain": "estimators.explanations.explaining",
    "get_num_threads": "_runtime.threads",
    "load": "io._model_files.files",
    "logit": "_models.links",
    "num_threads": "_runtime.threads",
    "save": "io._model_files.files",
    "scan": "io._readers.scan",
    "set_num_threads": "_runtime.threads",
    "show_versions": "_versions",
    "sigmoid": "_models.links",
    "softmax": "_models.links",
    "warmup": "_warmup",
}
_SUBMODULES = (
    *("backend", "decisions", "geometry", "io", "metrics", "model_selection", "plot", "reference"),
    # The models again, under scikit-learn's paths.
    *("discriminant_analysis", "linear_model", "multiclass", "naive_bayes", "svm"),
)

__all__, __getattr__, __dir__ = _lazy_names(__name__, _HOMES, _SUBMODULES)
