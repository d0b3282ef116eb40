"""The right answers, in plain NumPy: from ``fastlin.reference`` where that is affordable at full size.

A function of (X, y) that fits returns an object with the attribute or method that the judges look at.
"""

from types import SimpleNamespace

import numpy as np
from scipy.special import softmax

from benchmarks.objectives import Logistic, Softmax
from fastlin import reference


def _classifier(log_joint):
    return SimpleNamespace(predict_proba=lambda X: softmax(log_joint(X), axis=1))


def logistic(X, y):
    classes = y.max() + 1
    objective, width = (Logistic(X, y, 1.0), 1) if classes == 2 else (Softmax(X, y, 1.0), classes)
    W, _ = objective.minimise(np.zeros((X.shape[1] + 1, width)))
    W = np.hstack([0 * W, W]) if classes == 2 else W
    return _classifier(lambda rows: rows @ W[:-1] + W[-1])


def ridge(X, y):
    coef, intercept = reference.ridge(X, 2.0 * y[:, None] - 1, alpha=1.0)
    return SimpleNamespace(coef_=coef, intercept_=intercept)


def lda(X, y):
    counts, means, scatter = reference.class_moments(X, y)
    shared = [scatter.sum(axis=0) / len(y)] * len(counts)
    return _classifier(lambda rows: reference.gaussian_log_joint(rows, counts / len(y), means, shared))


def qda(X, y):
    counts, means, scatter = reference.class_moments(X, y)
    own = scatter / counts[:, None, None]
    return _classifier(lambda rows: reference.gaussian_log_joint(rows, counts / len(y), means, own))


def fisher_direction(X, y):
    return direction(SimpleNamespace(coef_=reference.fisher_directions(X, y)[0]))


def direction(model, *arrays):
    """The normal of a two-class model, whatever its length and sign."""
    w = model.coef_[0]
    return w / w[np.abs(w).argmax()]


def gaussian_nb(X, y):
    return _classifier(lambda rows: reference.gaussian_nb(X, y, rows))


def categorical_nb(X, y):
    return _classifier(lambda rows: reference.categorical_nb(X, y, rows))


# The reference's count models take dense rows only.
def multinomial_nb(X, y):
    log_p = _log_shares(_sums(X, y) + 1)
    return _classifier(lambda rows: rows @ log_p + np.log(_priors(y)))


def complement_nb(X, y):
    sums = _sums(X, y)
    log_p = _log_shares(sums.sum(axis=1, keepdims=True) - sums + 1)
    return _classifier(lambda rows: -(rows @ log_p))


def bernoulli_nb(X, y):
    p = (_sums(X > 0, y) + 1) / (np.bincount(y) + 2)
    absent = np.log1p(-p).sum(axis=0) + np.log(_priors(y))
    return _classifier(lambda rows: (rows > 0) @ np.log(p / (1 - p)) + absent)


def _priors(y):
    return np.bincount(y) / len(y)


def _sums(X, y):
    return X.T @ np.eye(y.max() + 1)[y]


def _log_shares(counts):
    return np.log(counts / counts.sum(axis=0))


# The reference counts afresh at each threshold, which is quadratic.
def _sweep(y, score, weight=1.0):
    """The true and false positives at or above each distinct score, from the highest down."""
    order = np.argsort(-score)
    last = np.append(np.diff(score[order]) != 0, True)
    positives, negatives = (np.cumsum((weight * (y == label))[order])[last] for label in (1, 0))
    return positives, negatives, score[order][last]


def auc(y, score, weight=1.0):
    true, false, _ = _sweep(y, score, weight)
    return np.trapezoid(np.append(0, true), np.append(0, false)) / (true[-1] * false[-1])


def average_precision(y, score):
    true, false, _ = _sweep(y, score)
    return np.diff(true, prepend=0) @ (true / (true + false)) / true[-1]


def precision_recall_curve(y, score):
    true, false, thresholds = (part[::-1] for part in _sweep(y, score))
    return np.append(true / (true + false), 1), np.append(true / true[0], 0), thresholds


def roc_curve(y, score):
    true, false, thresholds = _sweep(y, score)
    corner = np.r_[True, (np.diff(true, 2) != 0) | (np.diff(false, 2) != 0), True]
    rates = (np.append(0, count[corner] / count[-1]) for count in (false, true))
    return *rates, np.append(np.inf, thresholds[corner])


def break_even_point(y, score):
    return y[np.argsort(-score)[: y.sum()]].mean()


def f1(y, guess):
    return 2 * (y & guess).sum() / (y.sum() + guess.sum())


def log_loss(y, p):
    return -np.log(np.where(y == 1, p, 1 - p)).mean()
