"""Every public estimator and metric: which properties apply to it, to what tolerance, and if not, why.

A tolerance bounds the error over 1 plus the size of each number; for an objective, over the objective.
Thread counts and saving must change no bit.
"""

import numpy as np
from scipy.integrate import trapezoid

import fastlin as fl
from fastlin import metrics as m
from fastlin import reference
from tests.properties import metric_answers as value
from tests.properties import model_answers as answer
from tests.properties.data import Outputs, Recipe
from tests.properties.metric_answers import call, plain, then
from tests.properties.rules import Case
from tests.properties.rules import Property as P

# Sums of up to some thousand terms, each rounded by 1e-16.
SUMS = 1e-12
# The same through a linear system or a variance, whose condition number on this data is below about 1e4.
SOLVED = 1e-9
# An offset of 1e4 deviations rounds each value by 1e-12, and the same condition number applies.
SHIFTED = 1e-7
# float32 rounds each product in a tile by 6e-8; after that, the same condition number.
SINGLE_SUMS, SINGLE_SOLVED = 1e-6, 1e-3
# The promise of the default tol: each of two fits has f* <= f <= (1 + 1e-6) f*.
GAP = 1e-6
# tol=1e-7 leaves a gap of 1e-12 f, with f < 1e3. The penalty's curvature of 1 then bounds the weights' error
# by 4e-5, and a row is some 5 long.
TIGHT_TOL, TIGHT = 1e-7, 2e-4


def no(reason, *properties):
    return dict.fromkeys(properties, reason)


def model(subject, measure, expected, recipe, tolerance, *rules):
    merged = no("it is not a ranking metric", P.RISING)
    merged[P.FLOAT32] = {SUMS: SINGLE_SUMS, SOLVED: SINGLE_SOLVED}.get(tolerance, tolerance)
    merged[P.UNITS] = max(tolerance, SHIFTED)
    for more in rules:
        merged |= more
    return Case(subject, measure, expected, recipe, tolerance, merged)


ANY = Recipe()
NARROW = Recipe(wide=False)
OVERLAPPING = Recipe(spanning=4, wide=False)
POOLED = Recipe(spanning=1, wide=False)
COUNTS = Recipe(values=("counts",))
# A procedure jumps where a margin ties. In eighths every sum is exact, so a tie is a tie in any storage.
EXACT = Recipe(values=("ties", "eighths"), dyadic=True)
SMALL_STEPS = EXACT._replace(wide=False)
FOLDS = OVERLAPPING._replace(weights=("none", "positive"))

PENALISED = no("a penalty depends on the units", P.UNITS)
SMOOTHED = no("it shrinks towards a variance in the columns' units", P.UNITS)
COUNTED = no("counts and codes have no unit", P.UNITS)
ONE_CALL = no("it has no partial_fit or merge", P.BATCHES, P.MERGE)
NO_MERGE = no("it has no merge", P.MERGE)
RESIDENT = no("it needs all rows in memory", P.DATASET)
TWO_PASSES = no("the shrinkage needs all rows again", P.BATCHES, P.MERGE)
BY_ROWS = no("as in scikit-learn, it balances rows and not weights", P.REPETITION, P.ABSENCE, P.ABSENT_CLASS)
STEPS = no("each row is one step, taken in order and in X's units", P.ORDER, P.REPETITION, P.UNITS) | NO_MERGE
CLOCKED = no("a row of weight 0 still advances the rate, penalty or average", P.ABSENCE, P.ABSENT_CLASS)
SHUFFLED = no(
    "the shuffle depends on the rows at hand", P.REFERENCE, P.ABSENCE, P.ABSENT_CLASS, P.DATASET, P.BATCHES
)
L1_DEBT = no("as in scikit-learn, the L1 penalty still owed is forgotten between calls", P.BATCHES)
NO_PAIR = no("a pair of classes needs weight in both", P.ABSENT_CLASS)
NO_REST = no("a class without weight has no binary model", P.ABSENT_CLASS)
DENSE = no("it takes no sparse matrix", P.SPARSE)


def variant(option):
    return no(f"fastlin.reference has no {option}", P.REFERENCE)


def optimum(subject, recipe, *rules):
    expected = answer.svm_optimum if isinstance(subject, fl.LinearSVC) else answer.logistic_optimum
    return model(subject, answer.objective, expected, recipe, GAP, ONE_CALL, *rules)


def ridge(recipe, *rules, **options):
    subject = fl.RidgeClassifier(tol=1e-12, **options)
    return model(subject, answer.scores, answer.ridge, recipe, SOLVED, ONE_CALL, *rules)


def gaussians(subject, recipe, *rules):
    return model(subject, answer.log_posterior, answer.gaussians, recipe, SOLVED, *rules)


def bayes(subject, joint, *rules):
    return model(subject, answer.joint, answer.bayes(joint, "alpha"), COUNTS, SUMS, COUNTED, *rules)


def perceptron(*rules, shuffle=False, **options):
    subject = fl.Perceptron(max_iter=3, tol=None, shuffle=shuffle, **options)
    return model(subject, answer.scores, answer.perceptron, EXACT, SUMS, STEPS, *rules)


def sgd(loss, penalty, *rules, learning_rate="invscaling", shuffle=False, **options):
    options |= {"alpha": 0.1, "max_iter": 2, "tol": None, "random_state": 0}
    subject = fl.SGDClassifier(loss, penalty=penalty, learning_rate=learning_rate, shuffle=shuffle, **options)
    return model(subject, answer.scores, answer.sgd, SMALL_STEPS, SOLVED, STEPS, *rules)


def em(inner, *rules):
    """Two steps, so that rounding cannot decide where it stops."""
    subject, recipe = (
        fl.EMClassifier(inner.subject, max_iter=2, tol=0),
        inner.recipe._replace(unlabelled=True),
    )
    own = inner.rules | ONE_CALL | RESIDENT | {P.FLOAT32: SINGLE_SOLVED}
    return model(subject, inner.measure, answer.em(inner.reference), recipe, SOLVED, own, *rules)


LDA, QDA = fl.LinearDiscriminantAnalysis, fl.QuadraticDiscriminantAnalysis
GAUSSIAN_NB = answer.bayes(reference.gaussian_nb, "var_smoothing")
TIGHT_LOGISTIC = fl.LogisticRegression(tol=TIGHT_TOL)
# The bounds are symmetric, since the labels' spelling decides the weights' sign.
BY_COLUMN = {"penalty_factor": {0: 0.25}, "bounds": (-0.4, 0.4)}

MODELS = {
    "logistic": optimum(fl.LogisticRegression(), ANY, PENALISED),
    "logistic, weak penalty": optimum(fl.LogisticRegression(C=1e3, solver="newton-cg"), ANY, PENALISED),
    "logistic, no penalty": optimum(
        fl.LogisticRegression(C=np.inf),
        OVERLAPPING,
        no("a class without weight is separable", P.ABSENT_CLASS),
    ),
    "logistic, no intercept": optimum(
        fl.LogisticRegression(fit_intercept=False),
        ANY,
        PENALISED,
        no("only an intercept can silence a class", P.ABSENT_CLASS),
    ),
    "logistic, L1": optimum(fl.LogisticRegression(l1_ratio=1, solver="saga"), ANY, PENALISED, RESIDENT),
    "logistic, elastic net": optimum(fl.LogisticRegression(l1_ratio=0.5, C=3), ANY, PENALISED, RESIDENT),
    "logistic, by column": optimum(fl.LogisticRegression(**BY_COLUMN), NARROW, PENALISED),
    "logistic, L1 by column": optimum(
        fl.LogisticRegression(l1_ratio=1, **BY_COLUMN), NARROW, PENALISED, RESIDENT
    ),
    "logistic, balanced": model(
        fl.LogisticRegression(tol=TIGHT_TOL, class_weight="balanced"),
        answer.posterior,
        answer.logistic_posterior,
        ANY,
        TIGHT,
        ONE_CALL,
        PENALISED,
    ),
    "logistic, gd": model(
        fl.LogisticRegression(solver="gd", learning_rate=0.1, max_iter=4, tol=0),
        answer.scores,
        answer.gradient_descent,
        NARROW,
        SUMS,
        ONE_CALL,
        PENALISED,
        no("a few steps cannot silence a class", P.ABSENT_CLASS),
    ),
    "logistic CV, refit": optimum(
        fl.LogisticRegressionCV(Cs=[2.0], cv=2),
        FOLDS,
        PENALISED,
        RESIDENT,
        no("its folds may lack a class with weight", P.ABSENCE, P.ABSENT_CLASS),
    ),
    "logistic CV, folds": model(
        fl.LogisticRegressionCV(Cs=[0.1, 1.0], cv=2, tol=TIGHT_TOL),
        answer.fold_scores,
        answer.logistic_folds,
        FOLDS,
        TIGHT,
        ONE_CALL,
        PENALISED,
        RESIDENT,
        no("folds are cut by position", P.ORDER, P.REPETITION, P.ABSENCE, P.ABSENT_CLASS),
    ),
    "SVM": optimum(fl.LinearSVC(), ANY, PENALISED),
    "SVM, hinge": optimum(fl.LinearSVC(loss="hinge"), ANY, PENALISED, RESIDENT),
    "SVM, L1": optimum(fl.LinearSVC(penalty="l1"), ANY, PENALISED, RESIDENT),
    "SVM, by column": optimum(fl.LinearSVC(**BY_COLUMN), NARROW, PENALISED),
    "ridge": ridge(ANY, PENALISED),
    "ridge CV": model(
        fl.RidgeClassifierCV([0.5, 20.0]),
        answer.left_out_error,
        answer.ridge_left_out,
        FOLDS,
        SOLVED,
        ONE_CALL,
        PENALISED,
        no("a row is left out with all its copies, and the mean counts rows", P.REPETITION, P.ABSENCE),
        no("a class without weight adds a target", P.ABSENT_CLASS),
    ),
    "ridge, no penalty": ridge(POOLED, alpha=0),
    "ridge, no intercept": ridge(ANY, PENALISED, fit_intercept=False),
    "ridge, positive": ridge(
        NARROW,
        PENALISED,
        variant("sign constraint"),
        no("the constraint tells the two classes apart", P.SPELLING),
        positive=True,
    ),
    "ridge, balanced": ridge(ANY, PENALISED, BY_ROWS, variant("balance by rows"), class_weight="balanced"),
    "LDA": gaussians(LDA(), POOLED),
    "LDA, eigen": gaussians(LDA(solver="eigen", ddof=1), POOLED, variant("ddof")),
    "LDA, shrunk": gaussians(
        LDA(solver="lsqr", shrinkage=0.3), Recipe(spanning=1), SMOOTHED, variant("fixed shrinkage")
    ),
    "LDA, Ledoit-Wolf": gaussians(
        LDA(shrinkage="auto"),
        POOLED,
        TWO_PASSES,
        variant("weighted shrinkage"),
        no("as in scikit-learn, a column that is constant in a class is shrunk towards variance 1", P.UNITS),
    ),
    "QDA": gaussians(QDA(), OVERLAPPING),
    "QDA, regularised": gaussians(QDA(reg_param=0.2), NARROW, SMOOTHED),
    "QDA, Ledoit-Wolf": gaussians(
        QDA(shrinkage="auto"), OVERLAPPING, TWO_PASSES, variant("weighted shrinkage")
    ),
    # With ties the means can coincide, and then no direction is best.
    "Fisher": model(
        fl.FisherDiscriminant(),
        answer.relative_scores,
        answer.fisher,
        POOLED._replace(values=("real",)),
        SOLVED,
    ),
    "Gaussian NB": model(fl.GaussianNB(), answer.joint, GAUSSIAN_NB, Recipe(spanning=1), SOLVED, SMOOTHED),
    "Gaussian NB, unsmoothed": model(
        fl.GaussianNB(var_smoothing=0), answer.log_posterior, answer.unsmoothed_bayes, OVERLAPPING, SOLVED
    ),
    "Gaussian NB, balanced": model(
        fl.GaussianNB(class_weight="balanced"), answer.joint, GAUSSIAN_NB, POOLED, SOLVED, SMOOTHED
    ),
    "Bernoulli NB": model(
        fl.BernoulliNB(),
        answer.joint,
        answer.bayes(reference.bernoulli_nb),
        ANY,
        SUMS,
        no("it cuts each column at 0", P.UNITS),
    ),
    "multinomial NB": bayes(fl.MultinomialNB(alpha=0.5), reference.multinomial_nb),
    "multinomial NB, balanced": bayes(fl.MultinomialNB(class_weight="balanced"), reference.multinomial_nb),
    "multinomial NB, unsmoothed": bayes(fl.MultinomialNB(alpha=0), None, variant("rule for 0 log 0")),
    "complement NB": model(
        fl.ComplementNB(),
        answer.log_posterior,
        answer.complement_bayes,
        COUNTS,
        SOLVED,
        COUNTED,
        no("it has no prior, so any class gets a share", P.ABSENT_CLASS),
    ),
    "categorical NB": bayes(fl.CategoricalNB(), reference.categorical_nb),
    "mixed NB": model(
        fl.NaiveBayes(kinds={0: "categorical"}),
        answer.joint,
        answer.mixed_bayes,
        NARROW._replace(gaps=True),
        SOLVED,
        DENSE,
    ),
    "table classifier": model(
        fl.TableClassifier(),
        answer.posterior,
        None,
        NARROW._replace(weights=("none", "positive")),
        TIGHT,
        ONE_CALL,
        DENSE,
        variant("search"),
        no("the hold-out is drawn by position", P.ORDER, P.REPETITION, P.ABSENCE, P.ABSENT_CLASS),
        no("the hold-out is dealt out in the order of the classes", P.SPELLING),
        no("bins begin at their edges, whose place among the values is rounded", P.UNITS, P.FLOAT32),
    ),
    "perceptron": perceptron(),
    "perceptron, averaged": perceptron(CLOCKED, variant("averaged perceptron"), average=True),
    "perceptron, shuffled": perceptron(SHUFFLED, shuffle=True),
    "SGD, hinge": sgd("hinge", "l2", CLOCKED),
    "SGD, log loss, L1": sgd("log_loss", "l1", CLOCKED, L1_DEBT),
    "SGD, Huber, averaged": sgd("modified_huber", "elasticnet", CLOCKED, L1_DEBT, average=True),
    "SGD, constant rate": sgd("squared_hinge", None, learning_rate="constant", eta0=0.001),
    "SGD, shuffled": sgd("log_loss", "l2", SHUFFLED, learning_rate="optimal", shuffle=True),
    "one-vs-rest, logistic": model(
        fl.OneVsRestClassifier(TIGHT_LOGISTIC),
        answer.scores,
        answer.one_vs_rest(answer.logistic_scores),
        NARROW,
        TIGHT,
        ONE_CALL,
        RESIDENT,
        PENALISED,
        NO_REST,
    ),
    "one-vs-rest, LDA": model(
        fl.OneVsRestClassifier(LDA()),
        answer.scores,
        answer.one_vs_rest(answer.log_odds),
        POOLED,
        SOLVED,
        NO_MERGE,
        RESIDENT,
        NO_REST,
    ),
    # A vote jumps where a score is 0, which ties, or two classes of the same rows, would bring about.
    "one-vs-one, ridge": model(
        fl.OneVsOneClassifier(fl.RidgeClassifier()),
        answer.votes,
        answer.one_vs_one(answer.ridge),
        NARROW._replace(values=("real",), repeats=False),
        SOLVED,
        ONE_CALL,
        RESIDENT,
        PENALISED,
        NO_PAIR,
    ),
    "one-vs-one, QDA": model(
        fl.OneVsOneClassifier(QDA()),
        answer.votes,
        answer.one_vs_one(answer.log_odds),
        OVERLAPPING._replace(values=("real",), repeats=False),
        SOLVED,
        NO_MERGE,
        RESIDENT,
        NO_PAIR,
    ),
}
MODELS |= {f"EM, {name}": em(MODELS[name]) for name in ("multinomial NB", "Gaussian NB", "LDA", "QDA")}

ENCODER = no("it reads no labels or weights", P.REPETITION, P.ABSENCE, P.ABSENT_CLASS, P.SPELLING) | {
    P.UNITS: SHIFTED
}
ENCODERS = {
    name: model(fl.TableEncoder(**options), None, None, None, SUMS, ENCODER, *rules)
    for name, options, *rules in [
        ("encoder", {"min_count": 1}),
        ("encoder, pooled", {"min_count": 3, "drop_reference": True}, variant("pooling of levels")),
        ("encoder, hashed", {"max_categories": 3, "n_buckets": 16, "non_negative": True}, variant("hash")),
    ]
}


def metric(subject, measure, expected, outputs, *rules):
    merged = no("it reads no X", P.UNITS)
    if subject not in (m.ConfusionMatrix, m.RankingSketch):
        merged |= no("it has no update or merge", P.DATASET, P.BATCHES, P.MERGE)
    if not isinstance(subject, type):
        merged |= no("a function has no state", P.SAVING)
    if not (outputs.multilabel and outputs.kind == "labels"):
        merged |= no("only multilabel predictions may be sparse", P.SPARSE)
    if outputs.multilabel:
        merged |= no("multilabel targets are 0 and 1", P.SPELLING, P.ABSENT_CLASS)
    if outputs.kind == "labels":
        merged |= no("it reads no scores", P.FLOAT32, P.RISING)
    else:
        merged |= no("the scores fix the classes", P.ABSENT_CLASS)
    if outputs.weights == ("none",):
        merged |= no("it takes no weights", P.REPETITION, P.ABSENCE, P.ABSENT_CLASS)
    for more in rules:
        merged |= more
    return Case(subject, measure, expected, outputs, SUMS, merged)


LABELS = Outputs("labels", (3, 2, 5))
TWO_LABELS = Outputs("labels")
LABEL_SETS = Outputs("labels", (3, 2, 5), multilabel=True)
SCORES = Outputs("scores")
SORTED_SCORES = SCORES._replace(in_order=True)
CLASS_SCORES = Outputs("scores", (3, 5), matrix=True, in_order=True)
SET_SCORES = CLASS_SCORES._replace(multilabel=True)
PROBABILITY = Outputs("probabilities")
CLASS_PROBABILITIES = CLASS_SCORES._replace(kind="probabilities")
UNWEIGHTED = {"weights": ("none",)}

CARDINAL = no("it reads the scores' values", P.RISING) | {P.FLOAT32: SINGLE_SUMS}
SUM_TO_ONE = no("each row must sum to 1", P.RISING)
OBSERVATIONS = no("a weighted row is still one observation", P.REPETITION)
ALL_CLASSES = no("as in scikit-learn, a class without weight counts in the mean", P.ABSENT_CLASS)
TWO_ONLY = no("a third class is refused", P.ABSENT_CLASS)
ONE_PIECE = no("it takes no rows, and so has no shards", P.BLOCKS, P.THREADS, P.ORDER, P.SPELLING)
QUIET = {"zero_division": 0}
DEFINED = reference.metrics


def curve(subject, expected, outputs=SCORES, *rules, **options):
    return metric(
        subject, then(call("pos_label", **options), value.ranked), value.curve(expected), outputs, *rules
    )


METRICS = {
    "accuracy": metric(m.accuracy_score, call(), plain(DEFINED.accuracy_score), LABELS),
    "accuracy, multilabel": metric(
        m.accuracy_score,
        call(normalize=False),
        lambda rows: rows.w @ (rows.y == rows.out).all(axis=1),
        LABEL_SETS,
    ),
    "error rate": metric(m.error_rate, call(), plain(DEFINED.error_rate), LABELS),
    "zero-one loss": metric(m.zero_one_loss, call(), plain(DEFINED.error_rate), LABELS),
    "balanced accuracy": metric(
        m.balanced_accuracy_score, call(), plain(DEFINED.recall_score, average="macro"), LABELS
    ),
    "confusion matrix": metric(m.confusion_matrix, call("labels"), plain(DEFINED.confusion_matrix), LABELS),
    "two by two": metric(m.multilabel_confusion_matrix, call("labels"), value.two_by_two, LABELS),
    "two by two, multilabel": metric(m.multilabel_confusion_matrix, call(), value.two_by_two, LABEL_SETS),
    "kappa": metric(m.cohen_kappa_score, call(), value.of_matrix(value.kappa), LABELS),
    "Matthews": metric(m.matthews_corrcoef, call(), value.of_matrix(value.matthews), LABELS),
    "precision": metric(
        m.precision_score, call("pos_label", **QUIET), plain(DEFINED.precision_score), TWO_LABELS, TWO_ONLY
    ),
    "recall, micro": metric(
        m.recall_score, call(average="micro"), plain(DEFINED.recall_score, average="micro"), LABELS
    ),
    "F1, macro": metric(
        m.f1_score,
        call(average="macro", **QUIET),
        plain(DEFINED.f1_score, average="macro"),
        LABELS,
        ALL_CLASSES,
    ),
    "F1, by rows": metric(m.f1_score, call(average="samples", **QUIET), value.f1_of_rows, LABEL_SETS),
    "F2, weighted": metric(
        m.fbeta_score,
        call(beta=2, average="weighted", **QUIET),
        plain(DEFINED.fbeta_score, beta=2, average="weighted"),
        LABELS,
    ),
    "P, R, F and support": metric(
        m.precision_recall_fscore_support,
        call("labels", **QUIET),
        plain(DEFINED.precision_recall_fscore_support),
        LABELS,
    ),
    "Jaccard": metric(m.jaccard_score, call("labels", average="macro"), value.jaccard, LABELS),
    "Jaccard, multilabel": metric(m.jaccard_score, call(average="macro"), value.jaccard, LABEL_SETS),
    "report": metric(
        m.classification_report,
        then(call("labels", output_dict=True, **QUIET), value.report_numbers),
        value.report,
        LABELS,
    ),
    "ConfusionMatrix": metric(
        m.ConfusionMatrix,
        value.Stream(lambda counts, rows: counts.matrix(labels=rows.names)),
        plain(DEFINED.confusion_matrix),
        LABELS,
    ),
    "McNemar": metric(
        m.mcnemar_test,
        value.paired(),
        value.mcnemar,
        LABELS._replace(**UNWEIGHTED),
        no("it compares all rows in one call", P.BLOCKS, P.THREADS),
    ),
    "Wilson": metric(
        m.wilson_interval,
        lambda wilson, rows: wilson(np.sum(rows.y == rows.out), len(rows.y)),
        value.wilson,
        LABELS._replace(**UNWEIGHTED),
        ONE_PIECE,
    ),
    "ROC AUC": metric(m.roc_auc_score, call(), plain(DEFINED.roc_auc_score), SORTED_SCORES),
    "ROC AUC, partial": metric(m.roc_auc_score, call(max_fpr=value.SHARE), value.partial_auc, SORTED_SCORES),
    "ROC AUC, one-vs-rest": metric(
        m.roc_auc_score,
        call(multi_class="ovr", average="weighted"),
        value.per_class(DEFINED.roc_auc_score, "weighted"),
        CLASS_PROBABILITIES,
        SUM_TO_ONE,
    ),
    "ROC AUC, one-vs-one": metric(
        m.roc_auc_score,
        call(multi_class="ovo"),
        value.auc_of_pairs,
        CLASS_PROBABILITIES._replace(**UNWEIGHTED),
        SUM_TO_ONE,
    ),
    "ROC AUC, multilabel": metric(
        m.roc_auc_score, call(average="micro"), value.per_class(DEFINED.roc_auc_score, "micro"), SET_SCORES
    ),
    "average precision": metric(
        m.average_precision_score, call("pos_label"), plain(DEFINED.average_precision_score), SCORES
    ),
    "average precision, classes": metric(
        m.average_precision_score,
        call(),
        value.per_class(DEFINED.average_precision_score, "macro"),
        CLASS_SCORES,
    ),
    "break-even point": metric(
        m.break_even_point, call("pos_label"), plain(DEFINED.break_even_point), SCORES
    ),
    "P-R curve": curve(m.precision_recall_curve, DEFINED.precision_recall_curve),
    "ROC curve": curve(m.roc_curve, DEFINED.roc_curve, drop_intermediate=False),
    # Points are dropped where sums of weights are exactly equal.
    "ROC curve, corners": curve(
        m.roc_curve, None, SCORES._replace(dyadic=True), variant("dropping of points")
    ),
    "DET curve": curve(m.det_curve, value.det),
    "counts at thresholds": curve(m.confusion_matrix_at_thresholds, value.counts),
    "gains": metric(
        m.gains_table,
        then(call("pos_label"), lambda table, rows: table[1:]),
        lambda rows: plain(DEFINED.gains_table)(rows)[1:],
        SCORES,
    ),
    "groups": metric(m.scores_by_group, value.by_group, value.groups, SCORES),
    "DeLong": metric(
        m.delong_test,
        then(value.paired("pos_label"), lambda found, rows: found[:3]),
        value.delong,
        SCORES,
        OBSERVATIONS,
    ),
    "Ranking": metric(m.Ranking, value.Sorted(value.ranking_answers), value.ranking, SCORES),
    "Ranking, interval": metric(
        m.Ranking,
        value.Sorted(lambda ranking, rows: ranking.roc_auc_interval()),
        value.auc_interval,
        SCORES,
        OBSERVATIONS,
    ),
    "RankingSketch": metric(
        m.RankingSketch,
        value.Stream(lambda sketch, rows: sketch.roc_auc(), "pos_label"),
        plain(DEFINED.roc_auc_score),
        SCORES,
    ),
    "RankingSketch, binned": metric(
        m.RankingSketch,
        value.Stream(lambda sketch, rows: sketch.roc_auc_bounds(), "pos_label", max_bytes=1024),
        None,
        SCORES,
        no("its bins depend on the scores' values", P.RISING, P.FLOAT32),
        variant("bins"),
    ),
    "Hamming loss": metric(m.hamming_loss, call(), plain(DEFINED.hamming_loss), LABELS),
    "Hamming loss, multilabel": metric(m.hamming_loss, call(), plain(DEFINED.hamming_loss), LABEL_SETS),
    "precision at 2": metric(
        m.precision_at_k_score, call(k=2), plain(DEFINED.precision_at_k_score, k=2), SET_SCORES
    ),
    "NDCG": metric(m.ndcg_score, call(), plain(DEFINED.ndcg_score), SET_SCORES),
    "label ranking": metric(
        m.label_ranking_average_precision_score,
        call(),
        plain(DEFINED.label_ranking_average_precision_score),
        SET_SCORES,
    ),
    "top 2": metric(m.top_k_accuracy_score, call(), value.top_two, CLASS_SCORES),
    "hinge loss": metric(m.hinge_loss, call(), value.hinge, SORTED_SCORES, CARDINAL),
    "hinge loss, classes": metric(m.hinge_loss, call(), value.hinge, CLASS_SCORES, CARDINAL),
    "log loss": metric(
        m.log_loss, call(), plain(DEFINED.log_loss), CLASS_PROBABILITIES._replace(classes=(3, 2, 5)), CARDINAL
    ),
    "Brier score": metric(
        m.brier_score_loss, call("pos_label"), plain(DEFINED.mean_squared_error), PROBABILITY, CARDINAL
    ),
    "calibration": metric(
        m.calibration_curve,
        call("pos_label"),
        value.calibration,
        PROBABILITY._replace(**UNWEIGHTED),
        CARDINAL,
    ),
    "calibration error": metric(
        m.calibration_error, call("pos_label"), plain(DEFINED.calibration_error), PROBABILITY, CARDINAL
    ),
    "calibration error, classes": metric(
        m.calibration_error,
        call(kind="maximum"),
        plain(DEFINED.calibration_error, kind="maximum"),
        CLASS_PROBABILITIES,
        CARDINAL,
    ),
    "squared error": metric(
        m.mean_squared_error, call(), plain(DEFINED.mean_squared_error), SET_SCORES, CARDINAL
    ),
    "trapezoids": metric(
        m.auc,
        lambda auc, rows: auc(np.sort(rows.out), rows.rival),
        lambda rows: trapezoid(rows.rival, np.sort(rows.out)),
        SCORES._replace(**UNWEIGHTED),
        CARDINAL,
        ONE_PIECE,
    ),
}

# Public classes that are neither estimators nor metrics, but what a metric returns.
RESULTS = (m.AucComparison, m.ErrorComparison, m.GainsTable, m.GroupScores, m.Interval, m.OperatingPoint)
