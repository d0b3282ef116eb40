"""How each metric is called on a ``Judged``, and its value by definition.

A measure takes the metric and the rows. A reference takes the rows, whose labels are then the class codes.
"""

from dataclasses import replace
from itertools import permutations

import numpy as np
from scipy import stats
from scipy.integrate import trapezoid

from fastlin.reference import metrics as reference

Z = stats.norm.ppf(0.975)
COST = np.array([[0.0, 1.0], [3.0, 0.5]])
# No sum of weights lands on it, so rounding cannot decide which side a point is on.
SHARE = 0.1 * np.pi


def spelled(rows, values):
    """Class codes as their labels; scores and multilabel matrices as they are."""
    names = rows.names if rows.spare is None else np.append(rows.names, rows.spare)
    return names[values] if values.ndim == 1 and values.dtype == np.int64 else values


def arguments(rows, *named, **options):
    """``named`` asks for the arguments that depend on the rows."""
    known = {"labels": rows.names, "pos_label": rows.names.tolist()[1]}
    options |= {name: known[name] for name in named}
    return options if rows.weight is None else options | {"sample_weight": rows.weight}


def call(*named, **options):
    def measure(metric, rows):
        return metric(spelled(rows, rows.y), spelled(rows, rows.out), **arguments(rows, *named, **options))

    return measure


def then(measure, read):
    return lambda metric, rows: read(measure(metric, rows), rows)


class Sorted:
    """The measure of a ``Ranking``: ``read(ranking, rows)``."""

    def __init__(self, read):
        self.read = read

    def build(self, kind, rows):
        return call("pos_label")(kind, rows)

    def __call__(self, kind, rows):
        return self.read(self.build(kind, rows), rows)


class Stream(Sorted):
    """The same for an object that takes its rows by ``update``."""

    def __init__(self, read, *named, **options):
        self.read, self.named, self.options = read, named, options

    def empty(self, kind, rows):
        return kind(**arguments(replace(rows, weight=None), *self.named, **self.options))

    def build(self, kind, rows):
        return call()(self.empty(kind, rows).update, rows)


def paired(*named):
    def measure(metric, rows):
        columns = (spelled(rows, values) for values in (rows.y, rows.out, rows.rival))
        return tuple(metric(*columns, **arguments(rows, *named)))

    return measure


def by_group(metric, rows):
    return metric(spelled(rows, rows.y), rows.out, rows.group, **arguments(rows, "pos_label"))[:3]


def ranked(curve, rows):
    """A curve with each threshold replaced by its place among the scores."""
    levels = np.unique(rows.out[rows.w > 0]).astype(float)
    return *curve[:-1], np.searchsorted(levels, curve[-1]) + np.searchsorted(levels, curve[-1], "right")


def report_numbers(report, rows):
    lines = [report[str(name)] for name in rows.names] + [report["macro avg"], report["weighted avg"]]
    return np.array([list(line.values()) for line in lines]).T


def ranking_answers(ranking, rows):
    cheapest, k = ranking.lowest_cost(COST), SHARE * rows.w.sum()
    return (
        ranking.roc_auc(),
        ranking.average_precision(),
        ranking.ks(),
        ranking.precision_at(k),
        ranking.best_fbeta(2).fbeta(2),
        ranking.best_precision(SHARE).precision,
        COST.ravel() @ [cheapest.tn, cheapest.fp, cheapest.fn, cheapest.tp],
    )


def ranking(rows):
    _, tp, fp = reference.counts_at_thresholds(rows.y, rows.out, rows.w)
    fn, tn = tp[-1] - tp, fp[-1] - fp
    return (
        plain(reference.roc_auc_score)(rows),
        plain(reference.average_precision_score)(rows),
        np.abs(tp / tp[-1] - fp / fp[-1]).max(),
        reference.precision_at(rows.y, rows.out, SHARE * rows.w.sum(), rows.w),
        (5 * tp / (5 * tp + 4 * fn + fp)).max(),
        (tp / (tp + fp))[tp >= SHARE * tp[-1]].max(),
        min((COST.ravel() @ [tn, fp, fn, tp]).min(), COST[:, 0] @ [fp[-1], tp[-1]]),
    )


def plain(definition, **options):
    return lambda rows: definition(rows.y, rows.out, rows.weight, **options)


def curve(definition):
    return lambda rows: ranked(definition(rows.y, rows.out, rows.w), rows)


def of_matrix(formula):
    return lambda rows: formula(reference.confusion_matrix(rows.y, rows.out, rows.w))


def kappa(C):
    chance = C.sum(axis=0) @ C.sum(axis=1) / C.sum()
    return (C.trace() - chance) / (C.sum() - chance)


def matthews(C):
    spreads = [margin @ (1 - np.eye(len(C))) @ margin for margin in (C.sum(axis=0), C.sum(axis=1))]
    covariance = C.trace() * C.sum() - C.sum(axis=0) @ C.sum(axis=1)
    return covariance / np.sqrt(np.prod(spreads)) if all(spreads) else 0.0


def _indicators(rows, values):
    return values == 1 if values.ndim == 2 else values[:, None] == rows.names


def two_by_two(rows):
    true, called = _indicators(rows, rows.y), _indicators(rows, rows.out)
    return np.einsum("i,aik,bik->kab", rows.w, [~true, true], [~called, called])


def jaccard(rows):
    (_, fp), (fn, tp) = two_by_two(rows).transpose(1, 2, 0)
    return np.mean(tp / (tp + fp + fn))


def f1_of_rows(rows):
    sizes = (rows.y + rows.out).sum(axis=1)
    return np.average(2 * (rows.y * rows.out).sum(axis=1) / np.maximum(sizes, 1), weights=rows.w)


def report(rows):
    each = np.array(reference.precision_recall_fscore_support(rows.y, rows.out, rows.w))
    means = [np.r_[np.average(each[:3], 1, shares), each[3].sum()] for shares in (None, each[3])]
    return np.column_stack([each, *means])


def per_class(area, average):
    def expected(rows):
        true = _indicators(rows, rows.y)
        if average == "micro":
            return area(true.ravel(), rows.out.ravel(), rows.w.repeat(true.shape[1]))
        each = [area(y, score, rows.w) for y, score in zip(true.T, rows.out.T, strict=True)]
        return np.average(each, weights=rows.w @ true if average == "weighted" else None)

    return expected


def auc_of_pairs(rows):
    pairs = permutations(rows.names, 2)
    return np.mean(
        [reference.roc_auc_score(rows.y == a, rows.out[:, a], np.isin(rows.y, [a, b])) for a, b in pairs]
    )


def partial_auc(rows):
    """McClish's standardisation of the area up to a false positive rate of ``SHARE``."""
    fpr, tpr, _ = reference.roc_curve(rows.y, rows.out, rows.w)
    inside, least = fpr < SHARE, SHARE**2 / 2
    area = trapezoid(np.r_[tpr[inside], np.interp(SHARE, fpr, tpr)], np.r_[fpr[inside], SHARE])
    return (1 + (area - least) / (SHARE - least)) / 2


def counts(y, score, w):
    thresholds, tp, fp = reference.counts_at_thresholds(y, score, w)
    return fp[-1] - fp, fp, tp[-1] - tp, tp, thresholds


def det(y, score, w):
    """From the last point with no false positive to the first with no false negative, reversed."""
    fpr, tpr, thresholds = reference.roc_curve(y, score, w)
    kept = slice(np.flatnonzero(fpr == 0)[-1], np.flatnonzero(tpr == 1)[0] + 1)
    return fpr[kept][::-1], 1 - tpr[kept][::-1], thresholds[kept][::-1]


def groups(rows):
    areas = np.full((2, 3), np.nan)
    for g in range(3):
        own = rows.take(rows.group == g)
        if own.w @ own.y:
            areas[1, g] = plain(reference.average_precision_score)(own)
            if own.w @ (1 - own.y):
                areas[0, g] = plain(reference.roc_auc_score)(own)
    return np.arange(3), *areas


def _own_scores(rows):
    return rows.out[np.arange(len(rows.y)), rows.y]


def top_two(rows):
    """Of tied classes, the later one ranks higher."""
    own = _own_scores(rows)[:, None]
    ahead = (rows.out > own) | ((rows.out == own) & (rows.names > rows.y[:, None]))
    return np.average(ahead.sum(axis=1) < 2, weights=rows.w)


def hinge(rows):
    if rows.out.ndim == 1:
        margin = (2 * rows.y - 1) * rows.out
    else:
        margin = _own_scores(rows) - np.where(_indicators(rows, rows.y), -np.inf, rows.out).max(axis=1)
    return np.average(np.maximum(1 - margin, 0), weights=rows.w)


def calibration(rows):
    bins = (rows.out[:, None] > np.linspace(0, 1, 6)[1:-1]).sum(axis=1)
    return tuple(np.array([[v[bins == b].mean() for b in np.unique(bins)] for v in (rows.y, rows.out)]))


def _normal_interval(estimate, variance):
    return estimate, estimate - Z * np.sqrt(variance), estimate + Z * np.sqrt(variance)


def auc_interval(rows):
    variance = reference.delong_covariance(rows.y, [rows.out]).item()
    return tuple(np.clip(_normal_interval(reference.roc_auc_score(rows.y, rows.out), variance), 0, 1))


def delong(rows):
    variance = np.array([1, -1]) @ reference.delong_covariance(rows.y, [rows.out, rows.rival]) @ [1, -1]
    difference = reference.roc_auc_score(rows.y, rows.out) - reference.roc_auc_score(rows.y, rows.rival)
    return _normal_interval(difference, variance)


def mcnemar(rows):
    a, b = rows.out == rows.y, rows.rival == rows.y
    only = np.sum(a & ~b), np.sum(b & ~a)
    return *only, min(only), min(2 * stats.binom.cdf(min(only), sum(only), 0.5), 1)


def wilson(rows):
    found = stats.binomtest(int(np.sum(rows.y == rows.out)), len(rows.y))
    return found.statistic, *found.proportion_ci(method="wilson")
