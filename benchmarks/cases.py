"""The rows of the benchmark. In each, fastlin comes first, at its default settings.

A peer's setting is its fastest that reaches a gap of 1e-6, or else its closest in about a minute.
scikit-learn-intelex has no CPU code of its own for sparse logistic regression, so it is in dense rows only.
"""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks import (
    analysis_cases,
    backend_cases,
    encoder_cases,
    expected,
    lasso_paths,
    measure,
    selection,
    table_cases,
)
from benchmarks.entries import (
    THREADS,
    Entry,
    by_column,
    function,
    glum,
    in_float64,
    intelex_logistic,
    liblinear,
    model,
    predictor,
    reference,
    reference_bayes,
    skglm,
    sklearn_logistic,
    slow,
    snapml,
    wrapped,
)
from benchmarks.judges import (
    CHECKED_ROWS,
    EPOCHS,
    Equal,
    Optimum,
    each_label,
    each_optimum,
    procedure,
    same_model,
    same_prediction,
    softmax_optimum,
)
from benchmarks.objectives import (
    Bounds,
    ElasticNetByColumn,
    Factors,
    Hinge,
    L1Logistic,
    Logistic,
    Softmax,
    Squared,
    SquaredHinge,
)

_LINEAR, _BAYES = "sklearn.linear_model", "sklearn.naive_bayes"
_LDA = "discriminant_analysis.LinearDiscriminantAnalysis"
_QDA = "discriminant_analysis.QuadraticDiscriminantAnalysis"
_LEVELS = "tall, 10 levels a column"


class Case(NamedTuple):
    name: str  # what -k matches
    title: str
    workload: str  # a name in inputs.py
    judge: Callable
    entries: list[Entry]
    floor: float | None = None
    goal: float | None = None
    limit: Callable | None = measure.read_of_x


def _logistic(name, workload, peers, *targets, C=1.0, objective=Logistic, **more):
    title = objective.__name__ + ("" if C == 1 else f", C={C:g}")
    default = model(f"{_LINEAR}.LogisticRegression", "default", C=C)
    entries = [model("fastlin.LogisticRegression", C=C), *peers, default]
    return Case(name, title, workload, Optimum(objective, C), entries, *targets, **more)


def _by_column(name, title, objective, **glum_setting):
    C = 1e-3  # Beside a million rows, a weaker penalty would leave the factors nothing to do.
    entries = by_column(objective, C, **glum_setting)
    return Case(name, f"{title}, C={C:g}", "tall", Optimum(objective, C), entries, 5)


def _probe(name, workload, C, peers, *targets, trial=10, judge=None):
    """Softmax on dense rows. ``trial`` is the iterations of the default solver that choose its threads."""
    ours, default = (
        model("fastlin.LogisticRegression", C=C),
        model(f"{_LINEAR}.LogisticRegression", "default", C=C),
    )
    entries = [ours, *peers, slow(default, trial) if trial else default]
    title = "Softmax" + ("" if C == 1 else f", C={C:g}")
    judge = judge or softmax_optimum(C)
    return Case(name, title, workload, judge, entries, *targets, limit=measure.product_of_x)


def _newton_cg(C, tol):
    """The limit on iterations ends a run in which rounding keeps it from ``tol``."""
    return sklearn_logistic("newton-cg", C=C, tol=tol, max_iter=40)


def _epochs(name, cls, workload, *targets):
    setting = {"max_iter": EPOCHS, "tol": None, "random_state": 0}
    entries = [model(f"fastlin.{cls}", **setting), model(f"{_LINEAR}.{cls}", n_jobs=THREADS, **setting)]
    return Case(name, f"{cls}, {EPOCHS} shuffled epochs", workload, procedure, entries, *targets)


def _bayes(name, cls, workload, fit, *targets, peer=None):
    entries = [model(f"fastlin.{cls}"), model(f"{_BAYES}.{peer or cls}")]
    # The reference takes dense rows only.
    affordable = [] if workload == "wide" else [reference_bayes(fit, CHECKED_ROWS)]
    return Case(name, cls, workload, same_model(fit), entries + affordable, *targets)


def _svm(name, title, workload, objective, peers, *targets, tight=None, **setting):
    default = model("sklearn.svm.LinearSVC", "default", **setting)
    entries = [model("fastlin.LinearSVC", **setting), *peers, default]
    return Case(name, title, workload, Optimum(objective, tight=tight), entries, *targets)


def _scheme(name, cls):
    entries = [
        wrapped(f"fastlin.{cls}", model("fastlin.LogisticRegression")),
        wrapped(f"sklearn.multiclass.{cls}", sklearn_logistic("newton-cholesky", tol=1e-4)),
    ]
    return Case(name, f"{cls} of logistic", "tall(200000, 50, classes=5)", each_optimum, entries)


def _metric(name, metric, workload, right, peers, *targets, limit=measure.sort_of_scores):
    entries = [function(f"fastlin.metrics.{metric}"), function(f"sklearn.metrics.{metric}"), *peers]
    return Case(name, f"`{metric}`", workload, Equal(right), entries, *targets, limit=limit)


def _predict(name, title, path, workload, fit, *targets, rows=None, **peer_setting):
    entries = [
        predictor(f"fastlin.{path.rpartition('.')[2]}", rows),
        predictor(f"sklearn.{path}", rows, **peer_setting),
    ]
    title = f"{title} `predict_proba`" + (", one row" if rows else "")
    limit = None if rows else measure.read_of_x
    judge = same_prediction(fit, rows, iterative=fit is expected.logistic)
    return Case(name, title, workload, judge, entries, *targets, limit=limit)


def _predict_logistic(name, title, workload, *targets, rows=None):
    path, tight = "linear_model.LogisticRegression", {"solver": "newton-cg", "tol": 1e-8}
    return _predict(name, title, path, workload, expected.logistic, *targets, rows=rows, **tight)


_M = f"-m {THREADS}"
_TIGHT_L1 = model("fastlin.LogisticRegression", l1_ratio=1.0, tol=1e-7, max_iter=1_000)
_TIGHT_HINGE = model("sklearn.svm.LinearSVC", loss="hinge", tol=1e-7, max_iter=10_000, random_state=0)

# fmt: off
_FITTING = [
    # Left out of the dense rows as several times slower: scikit-learn's other solvers, intelex's newton-cg,
    # Snap ML and LIBLINEAR.
    _logistic("logistic_tall", "tall", [
        sklearn_logistic("newton-cholesky", tol=1e-3),
        intelex_logistic("lbfgs", tol=1e-1),
        glum(l1_ratio=0, gradient_tol=1e-2),
    ], 10, 20),
    # No first-order solver gets near the optimum here.
    _logistic("logistic_unscaled", "unscaled", [
        sklearn_logistic("newton-cholesky", tol=1e-1),
        glum(l1_ratio=0, gradient_tol=1e-2),
    ], 10, 20),
    # glum and newton-cholesky would need a d x d matrix. Primal solvers are several times slower on `wide`.
    _logistic("logistic_wide", "wide", [
        snapml("LogisticRegression", "dual", dual=True, tol=1e-3),
        liblinear("dual", "-s 7 -B 1 -e 3"),
    ], 2, 4),
    # LIBLINEAR's dual stops near 2e-6, for its penalised intercept. It is kept there, in its favour.
    _logistic("logistic_imdb", "imdb", [
        snapml("LogisticRegression", "dual", C=10, dual=True, tol=3e-4),
        liblinear("dual", "-s 7 -c 10 -B 1 -e 1"),
        liblinear("primal", f"-s 0 -c 10 -B 1 -R -e 1e-3 {_M}"),
        sklearn_logistic("newton-cg", C=10, tol=1e-6),
    ], 4, 8, C=10),
    # Snap ML and LIBLINEAR fit one class against the rest, which is another model.
    _logistic("softmax_newsgroups", "newsgroups", [
        sklearn_logistic("newton-cg", C=10, tol=1e-5),
    ], 5, 20, C=10, objective=Softmax),
    _logistic("logistic_small", "tall(200, 20)", [
        sklearn_logistic("newton-cholesky", tol=1e-3),
        intelex_logistic("lbfgs", tol=1e-2),
        glum(l1_ratio=0, gradient_tol=1e-2),
        liblinear("primal", "-s 0 -B 1 -R -e 1e-4"),
    ], 5, 20, limit=None),
    _epochs("perceptron_tall", "Perceptron", "tall", 4, 10),
    _epochs("perceptron_fashion", "Perceptron", "fashion", 3, 8),
    _bayes("gaussian_nb", "GaussianNB", "tall", expected.gaussian_nb, 15, 30),
    _bayes("multinomial_nb", "MultinomialNB", "wide", expected.multinomial_nb, 3, 8),
    _bayes("categorical_nb", "CategoricalNB", _LEVELS, expected.categorical_nb, 15, 40),
    _svm("svc_tall", "LinearSVC", "tall", SquaredHinge, [
        model("sklearn.svm.LinearSVC", "primal", tol=1e-3),
        liblinear("primal", f"-s 2 -B 1 -e 1e-3 {_M}"),
    ], 40, 120),
    # Left out: scikit-learn, which is LIBLINEAR on one thread, and Snap ML, which is slower still.
    _svm("svc_wide", "LinearSVC", "wide", SquaredHinge, [
        liblinear("dual", f"-s 1 -B 1 -e 1e-2 {_M}"),
        liblinear("primal", f"-s 2 -B 1 -e 1e-3 {_M}"),
    ], 2, 5),
    Case("lda_tall", "LDA", "tall", same_model(expected.lda), [
        model("fastlin.LinearDiscriminantAnalysis"),
        model(f"sklearn.{_LDA}", "lsqr", solver="lsqr"),
        model(f"sklearn.{_LDA}", "svd"),
        reference(expected.lda),
    ], 6, 15),
    Case("qda_tall", "QDA", "tall", same_model(expected.qda), [
        model("fastlin.QuadraticDiscriminantAnalysis"),
        model(f"sklearn.{_QDA}", "svd"),
        model(f"sklearn.{_QDA}", "eigen", solver="eigen"),
        reference(expected.qda),
    ], 20, 50),
    Case("ridge_tall", "RidgeClassifier", "tall", Optimum(Squared, C=0.5), [
        model("fastlin.RidgeClassifier"),
        model(f"{_LINEAR}.RidgeClassifier"),
        reference(expected.ridge),
    ], 4, 9),
]

# newton-cholesky would need a matrix of all the weights squared.
_MANY_CLASSES = [
    _probe("probe_banking_1", "banking", 1, [_newton_cg(1, 1e-5)], 4, 8),
    _probe("probe_banking_100", "banking", 100, [slow(_newton_cg(100, 1e-6), 7)], 8, 15),
    # In float32, newton-cg takes so weak a curvature for none, and stalls.
    _probe("probe_banking_10000", "banking", 1e4, [in_float64(slow(_newton_cg(1e4, 1e-8), 7))], 12, 25),
    Case(*selection.path_row(), 3, 6, measure.product_of_x),
    _probe("probe_few_shot", "few_shot", 1, [_newton_cg(1, 1e-4)], 2, 5, trial=None),
    _probe("probe_embeddings", "embeddings", 10, [slow(_newton_cg(10, 1e-6), 2)], 5, 12, trial=4),
    _probe("softmax_fashion", "fashion", 1, [slow(_newton_cg(1, 1e-4), 5)], 5, 15),
    # No peer is known to get near the optimum. test_units.py compares the time with that on scaled pixels.
    # In these units even a tight fit leaves too large a gradient, so f* takes Newton steps.
    _probe("probe_pixels", "fashion, pixels from 0 to 255", 1, [], judge=Optimum(Softmax)),
]

_METRICS = [
    _metric("auc_large", "roc_auc_score", "scores", expected.auc, [
        function("rapidstats.metrics.roc_auc"),
        function("scors.roc_auc"),
    ], 6, 12),
    _metric("average_precision", "average_precision_score", "scores", expected.average_precision, [
        function("rapidstats.metrics.average_precision"),
        function("scors.average_precision"),
    ], 6, 12),
    Case("auc_weighted", "`roc_auc_score`", "scores, weighted", Equal(expected.auc), [
        function("fastlin.metrics.roc_auc_score", lambda auc, y, s, w: auc(y, s, sample_weight=w)),
        function("sklearn.metrics.roc_auc_score", lambda auc, y, s, w: auc(y, s, sample_weight=w)),
        function("rapidstats.metrics.roc_auc"),
        function("scors.roc_auc"),
    ], 3, 6, measure.sort_of_scores),
    _metric("pr_curve", "precision_recall_curve", "scores", expected.precision_recall_curve, [], 10, 20),
    _metric("f1", "f1_score", "scores, cut at 0.3", expected.f1, [
        function("fast_stats.binary_f1_score"),
        function("rapidstats.metrics.confusion_matrix", lambda matrix, y, guess: matrix(y, guess).fbeta),
        function("fastlin.reference.metrics.f1_score"),
    ], 1.5, 4, limit=measure.read_of_all),
    _metric("auc_small", "roc_auc_score", "scores(1000)", expected.auc, [
        function("rapidstats.metrics.roc_auc"),
        function("scors.roc_auc"),
        function("fastlin.reference.metrics.roc_auc_score"),
    ], 1, 2),
    Case("break_even", "`break_even_point`", "scores", Equal(expected.break_even_point), [
        function("fastlin.metrics.break_even_point"),
        function("sklearn.metrics.precision_recall_curve", lambda curve, y, s: curve(y, s)[0][-1 - y.sum()]),
    ], limit=measure.sort_of_scores),
    _metric("roc_curve", "roc_curve", "scores", expected.roc_curve, []),
    _metric("log_loss", "log_loss", "scores", expected.log_loss, [], limit=measure.read_of_all),
    *(Case(**row) for row in [*analysis_cases.ROWS, *backend_cases.ROWS]),
]

_PREDICTION = [
    _predict_logistic("predict_one_row", "Logistic", "tall", 15, 50, rows=1),
    _predict_logistic("predict_logistic_tall", "Logistic", "tall"),
    _predict_logistic("predict_logistic_wide", "Logistic", "wide"),
    _predict_logistic("predict_softmax", "Softmax", "tall(200000, 50, classes=5)"),
    _predict("predict_lda", "LDA", _LDA, "tall", expected.lda),
    _predict("predict_qda", "QDA", _QDA, "tall", expected.qda),
    _predict("predict_gaussian", "GaussianNB", "naive_bayes.GaussianNB", "tall", expected.gaussian_nb),
    _predict("predict_bernoulli", "BernoulliNB", "naive_bayes.BernoulliNB", "wide", expected.bernoulli_nb),
    _predict(
        "predict_multinomial", "MultinomialNB", "naive_bayes.MultinomialNB", "wide", expected.multinomial_nb
    ),
    _predict(
        "predict_categorical", "CategoricalNB", "naive_bayes.CategoricalNB", _LEVELS, expected.categorical_nb
    ),
]

_TABLES_AND_TEXT = [
    *(Case(**row) for row in [*table_cases.ROWS, *encoder_cases.ROWS]),
    _logistic("logistic_a9a", "a9a", [
        sklearn_logistic("newton-cholesky", tol=1e-4),
        glum(l1_ratio=0, gradient_tol=1e-3),
        liblinear("primal", f"-s 0 -B 1 -R -e 3e-5 {_M}"),
    ], 4, 8),
    _logistic("logistic_encoded", "flights, encoded", [
        liblinear("dual", "-s 7 -B 2 -e 3"),
        sklearn_logistic("newton-cg", tol=1e-5),
    ], 12, 30),
    _logistic("logistic_crossed", "flights, with five crosses", [
        sklearn_logistic("newton-cg", C=0.3, tol=1e-5),
        liblinear("dual", "-s 7 -c 0.3 -B 4 -e 1"),
    ], 12, 30, C=0.3),
    # The raw columns leave LIBLINEAR several times slower.
    _logistic("logistic_flights", "flights", [
        sklearn_logistic("newton-cholesky", tol=1e-2),
        glum(l1_ratio=0, gradient_tol=1e-3),
    ]),
]

_PATHS_AND_LABELS = [
    Case("l1_imdb", "L1 logistic", "imdb", Optimum(L1Logistic, tight=_TIGHT_L1), [
        model("fastlin.LogisticRegression", l1_ratio=1.0),
        liblinear("", f"-s 6 -B 1 -R -e 1e-4 {_M}"),
        skglm(tol=1e-6, max_iter=100),
    ]),
    *(Case(*row) for row in lasso_paths.rows()),
    Case("many_labels", "One-vs-rest LinearSVC", "tags", each_label, [
        wrapped("fastlin.OneVsRestClassifier", model("fastlin.LinearSVC")),
        wrapped(
            "sklearn.multiclass.OneVsRestClassifier", model("sklearn.svm.LinearSVC", tol=1e-3), n_jobs=THREADS
        ),
    ], 8, 20),
]

_MORE_MODELS = [
    _by_column("columns_factors", "Logistic, factors", Factors, gradient_tol=1e-2),
    _by_column("columns_bounds", "Logistic, bounds", Bounds, gradient_tol=1e-3),
    _by_column("columns_elastic_net", "Elastic net, both", ElasticNetByColumn, gradient_tol=1e-3),
    # On all the rows, the tight solve for f* takes minutes.
    _svm("hinge_imdb", "LinearSVC, hinge", "imdb, 10,000 rows", Hinge, [
        model("sklearn.svm.LinearSVC", loss="hinge", tol=2e-5, max_iter=10_000),
        liblinear("dual", f"-s 3 -B 1 -e 5e-6 {_M}"),
    ], 3, 6, tight=_TIGHT_HINGE, loss="hinge"),
    Case("ridge_imdb", "RidgeClassifier", "imdb", Optimum(Squared, C=0.5), [
        model("fastlin.RidgeClassifier"),
        model(f"{_LINEAR}.RidgeClassifier", "sparse_cg", solver="sparse_cg", tol=3e-4),
        model(f"{_LINEAR}.RidgeClassifier", "lsqr", solver="lsqr", tol=5e-5),
        model(f"{_LINEAR}.RidgeClassifier", "default"),
    ]),
    _epochs("sgd_tall", "SGDClassifier", "tall"),
    _epochs("sgd_wide", "SGDClassifier", "wide"),
    _bayes("bernoulli_nb", "BernoulliNB", "wide", expected.bernoulli_nb),
    _bayes("complement_nb", "ComplementNB", "wide", expected.complement_nb),
    _bayes("mixed_nb", "NaiveBayes", "tall", expected.gaussian_nb, peer="GaussianNB"),
    Case("fisher", "FisherDiscriminant", "tall", Equal(expected.fisher_direction, expected.direction), [
        model("fastlin.FisherDiscriminant"),
        model(f"sklearn.{_LDA}", "eigen", solver="eigen"),
    ]),
    _scheme("one_vs_rest", "OneVsRestClassifier"),
    _scheme("one_vs_one", "OneVsOneClassifier"),
]
# fmt: on

SECTIONS = {
    "many classes": _MANY_CLASSES,
    "tables and text": _TABLES_AND_TEXT,
    "paths and labels": _PATHS_AND_LABELS,
    "models": _FITTING + _MORE_MODELS,
    "selection": [Case(*row) for row in selection.rows()],
    "metrics": _METRICS,
    "prediction": _PREDICTION,
}
CASES = [case for cases in SECTIONS.values() for case in cases]
