"""The public objects that are no estimators: how to make each, and numbers that show it still works."""

import numpy as np

import fastlin
from fastlin import geometry, metrics, model_selection
from tests.storage.cases import FIRST, LATER, inputs


def scored(rows=FIRST):
    X, y = inputs("binary", rows)
    return y, X[:, 1]


def predicted(rows=FIRST):
    y, score = scored(rows)
    return y, score > 0.5


def ranking():
    return metrics.Ranking(*scored(), np.arange(36) % 4 + 0.5)


def summary():
    data = inputs("binary", FIRST)
    return fastlin.LogisticRegression(C=np.inf).fit(*data).summary(*data)


def numbers(result):
    return np.hstack(result).astype(float)


RESULTS = {
    "AucComparison": (lambda: metrics.delong_test(*scored(), np.arange(36.0)), numbers),
    "ConfusionMatrix": (
        lambda: metrics.ConfusionMatrix().update(*predicted()),
        lambda counts: counts.update(*predicted(LATER)).matrix(),
    ),
    "ErrorComparison": (lambda: metrics.mcnemar_test(*predicted(), np.arange(36) < 9), numbers),
    "Estimate": (
        lambda: model_selection.k_fold(fastlin.GaussianNB(), *inputs("dense", FIRST), cv=3),
        lambda estimate: numbers([estimate.mean, estimate.scores]),
    ),
    "GainsTable": (lambda: metrics.gains_table(*scored(), n_bins=4), numbers),
    "GroupScores": (lambda: metrics.scores_by_group(*scored(), np.arange(36) % 2), numbers),
    "Hyperplane": (
        lambda: geometry.Hyperplane([3.0, 4.0], 10.0, ("no", "yes")),
        lambda plane: numbers([plane.normal, plane.distance_from_origin]),
    ),
    "Interval": (lambda: metrics.wilson_interval(3, 10), numbers),
    "OperatingPoint": (lambda: ranking().best_fbeta(), lambda point: numbers([*point, point.precision])),
    "Ranking": (ranking, lambda r: numbers([r.roc_auc(), r.average_precision(), *r.roc_curve()])),
    "RankingSketch": (
        lambda: metrics.RankingSketch(1024).update(*scored()),
        lambda sketch: numbers(sketch.update(*scored(LATER)).roc_auc_bounds()),
    ),
    "Summary": (summary, lambda table: numbers([table.coef, table.pvalue, table.aic])),
}
