"""What is compared of a fitted model, and the same numbers from ``fastlin.reference``.

A measure takes the model, the rows to score (the training set's, then its queries), the label of each class
code, and the training set. A reference takes the unfitted model and the training set.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import log_softmax, logsumexp
from sklearn.model_selection import StratifiedKFold

import fastlin
from fastlin import reference
from tests.properties.rules import Objective


def all_rows(data):
    return np.vstack([data.X, data.queries])


def _by_class(values):
    values = values.reshape(len(values), -1)
    return np.hstack([-values, values]) if values.shape[1] == 1 else values


def _output(method):
    def measure(model, rows, names, data):
        classes = model.classes_.tolist()
        return _by_class(getattr(model, method)(rows))[:, [classes.index(name) for name in names.tolist()]]

    return measure


scores = _output("decision_function")
joint = _output("predict_joint_log_proba")
log_posterior = _output("predict_log_proba")
posterior = _output("predict_proba")


def votes(model, rows, names, data):
    """Of two classes, one-versus-one reports only the second's score, which is 1 less the first's."""
    found = scores(model, rows, names, data)
    return found - 0.5 * np.where(names == model.classes_[1], 1, -1) if len(names) == 2 else found


def relative_scores(model, rows, names, data):
    """Fisher's direction for two classes has length 1, so its scores are in the columns' units."""
    found = scores(model, rows, names, data)
    return found / np.abs(found).max()


def fold_scores(model, rows, names, data):
    return next(iter(model.scores_.values())).ravel()


def left_out_error(model, rows, names, data):
    return np.array([-model.best_score_])


def objective(model, rows, names, data):
    """What an iterative fit promises. Scores would not do: an L1 optimum need not be unique."""
    found, weights = scores(model, rows, names, data)[: len(data.y)], model.coef_
    if isinstance(model, fastlin.LinearSVC):
        weights = np.c_[weights, np.broadcast_to(model.intercept_, len(weights))]
        if len(weights) > 1:
            weights = weights[np.isin(model.classes_, names if len(names) > 2 else names[1:])]
    elif len(model.classes_) > len(names):  # A class without weight must also have given up its probability.
        found = log_posterior(model, rows, names, data)[: len(data.y)]
        return _total(model, data, -found[np.arange(len(found)), data.y], weights)
    return _total(model, data, _losses(model, data, found), weights)


def _losses(model, data, found):
    is_own = data.y[:, None] == np.arange(found.shape[1])
    if isinstance(model, fastlin.LinearSVC):
        each = np.maximum(1 - np.where(is_own, found, -found), 0) ** (1 if model.loss == "hinge" else 2)
        return each[:, 1] if found.shape[1] == 2 else each.sum(axis=1)
    found = found / 2 if found.shape[1] == 2 else found
    return logsumexp(found, axis=1) - found[is_own]


def _strengths(model):
    if isinstance(model, fastlin.LogisticRegressionCV):
        return model.Cs[0], 0.0
    return model.C, float(model.penalty == "l1") if isinstance(model, fastlin.LinearSVC) else model.l1_ratio


def _by_column(model, d):
    """The table gives its factors by position."""
    if model.penalty_factor is None:
        return {}
    factor = np.array([model.penalty_factor.get(j, 1) for j in range(d)])
    return {"penalty_factor": factor, "bounds": model.bounds}


def _total(model, data, losses, weights):
    C, l1_ratio = _strengths(model)
    factor = _by_column(model, weights.shape[1]).get("penalty_factor", 1)
    penalty = np.sum(factor * ((1 - l1_ratio) * weights**2 / 2 + l1_ratio * np.abs(weights)))
    return Objective(data.w @ losses + penalty / C)


def _rotated(data, l1_ratio):
    """The rows in a basis of their span, which keeps an L2 problem and makes a wide one small."""
    if l1_ratio or data.X.shape[1] <= len(data.y):
        return data
    return data.mapped(lambda X: X @ np.linalg.svd(data.X, full_matrices=False)[2].T)


def _row_weights(model, data):
    if getattr(model, "class_weight", None) is None:
        return data.w
    totals = np.bincount(data.y, data.w)
    return data.w * (totals.mean() / totals)[data.y]


def _logistic(model, data):
    (C, l1_ratio), weight = _strengths(model), _row_weights(model, data)
    by_column = _by_column(model, data.X.shape[1])
    data = data if by_column else _rotated(data, l1_ratio)
    if l1_ratio or by_column:
        W, b = reference.elastic_net_logistic_regression(data.X, data.y, C, l1_ratio, weight, **by_column)
    else:
        if np.isinf(C):
            data = data.mapped(lambda X: X[:, : data.rank])
        W, b = reference.logistic_regression(data.X, data.y, C, weight, model.fit_intercept)
    return _by_class(all_rows(data) @ W.T + b), W


def logistic_scores(model, data):
    return _logistic(model, data)[0]


def logistic_posterior(model, data):
    found = logistic_scores(model, data)
    return reference.bayes_posterior(found / 2 if len(data.names) == 2 else found)


def logistic_folds(model, data):
    found = []
    for train, test in StratifiedKFold(model.cv).split(data.X, data.y):
        for C in model.Cs:
            W, b = reference.logistic_regression(data.X[train], data.y[train], C, data.w[train])
            proba = reference.logistic_proba(data.X[test], W, b)
            found.append(-reference.metrics.log_loss(data.y[test], proba, data.w[test]))
    return np.array(found)


def logistic_optimum(model, data):
    found, W = _logistic(model, data)
    return _total(model, data, _losses(model, data, found[: len(data.y)]), W)


def gradient_descent(model, data):
    W, b = reference.logistic_gradient_descent(data.X, data.y, model.learning_rate, model.max_iter, model.C)
    return _by_class(all_rows(data) @ W.T + b)


def _positives(data):
    """The rows that each binary model says yes to."""
    return [data.y == k for k in (range(len(data.names)) if len(data.names) > 2 else [1])]


def svm_optimum(model, data):
    by_column = _by_column(model, data.X.shape[1])
    data, total = data if by_column else _rotated(data, model.penalty == "l1"), 0.0
    for y in _positives(data):
        options = model.C, model.loss, model.penalty, data.w
        W, b = reference.linear_svm(data.X, 1 * y, *options, **by_column)
        # At a hard margin the reference's last shortfall, some 1e-10, can be 1e-6 of the objective.
        planes = ((s * W, s * b) for s in (1, 1 + 1e-8))
        total += min(
            reference.svm_objective(data.X, 1 * y, *plane, *options, **by_column) for plane in planes
        )
    return Objective(total)


def ridge(model, data):
    targets = 2.0 * np.transpose(_positives(data)) - 1
    W, b = reference.ridge(data.X, targets, model.alpha, data.w, model.fit_intercept)
    return _by_class(all_rows(data) @ W.T + b)


def ridge_left_out(model, data):
    targets, numbers = 2.0 * np.transpose(_positives(data)) - 1, np.arange(len(data.y))

    def error(alpha, i):
        W, b = reference.ridge(data.X, targets, alpha, data.w * (numbers != i))
        return data.w[i] * np.mean((targets[i] - W @ data.X[i] - b) ** 2)

    return np.array([min(np.mean([error(alpha, i) for i in numbers]) for alpha in model.alphas)])


def perceptron(model, data):
    orders = [range(len(data.y))] * model.max_iter
    planes = [reference.perceptron(data.X, 2 * y - 1, orders, data.w)[:2] for y in _positives(data)]
    return _by_class(np.column_stack([all_rows(data) @ w + b for w, b in planes]))


def sgd(model, data):
    def rate(t):
        return model.eta0 / t ** (model.power_t if model.learning_rate == "invscaling" else 0)

    l1, l2 = {None: (0, 0), "l2": (0, 1), "l1": (1, 0), "elasticnet": (0.15, 0.85)}[model.penalty]
    order, planes = [*range(len(data.y))] * model.max_iter, []
    for y in _positives(data):
        steps = reference.sgd(
            data.X, 2 * y - 1, order, rate, model.loss, l1 * model.alpha, l2 * model.alpha, data.w
        )
        planes.append(steps.mean(axis=0) if model.average else steps[-1])
    planes = np.array(planes)
    return _by_class(all_rows(data) @ planes[:, :-1].T + planes[:, -1])


def gaussians(model, data):
    is_pooled, shrink = isinstance(model, fastlin.LinearDiscriminantAnalysis), getattr(model, "reg_param", 0)
    if not shrink:  # Copies and constants carry no evidence.
        data = data.mapped(lambda X: X[:, : data.rank])
    totals, means, scatter = reference.class_moments(data.X, data.y, data.w)
    covariances = [scatter.sum(axis=0) / totals.sum()] * len(totals) if is_pooled else (scatter.T / totals).T
    covariances = (1 - shrink) * np.array(covariances) + shrink * np.eye(means.shape[1])
    return log_softmax(reference.gaussian_log_joint(all_rows(data), totals, means, covariances), axis=1)


def log_odds(model, data):
    return _by_class(np.diff(gaussians(model, data)))


def fisher(model, data):
    """With all K - 1 directions, the nearest projected mean is the nearest mean in Mahalanobis distance."""
    data = data.mapped(lambda X: X[:, : data.rank])
    totals, means, scatter = reference.class_moments(data.X, data.y, data.w)
    centre = totals @ means / totals.sum()
    W = np.linalg.solve(scatter.sum(axis=0), (means - centre).T)
    found = (all_rows(data) - centre) @ W - np.diag((means - centre) @ W) / 2
    found = _by_class(np.diff(found)) if len(totals) == 2 else found
    return found / np.abs(found).max()


def bayes(joint_of, *parameters, **options):
    def expected(model, data):
        given = {name: getattr(model, name) for name in parameters}
        return joint_of(data.X, data.y, all_rows(data), _row_weights(model, data), **given, **options)

    return expected


def unsmoothed_bayes(model, data):
    data = data.mapped(lambda X: X[:, np.ptp(data.X, axis=0) > 0])
    return log_softmax(reference.gaussian_nb(data.X, data.y, all_rows(data), data.w, 0), axis=1)


def complement_bayes(model, data):
    return log_softmax(bayes(reference.complement_nb)(model, data), axis=1)


def mixed_bayes(model, data):
    """The reference has no density for a constant, which is no evidence."""
    rows = all_rows(data)
    kept = [0, *(j for j in range(1, rows.shape[1]) if np.nanstd(data.X[data.w > 0, j]) > 1e-9)]
    return reference.mixed_nb(data.X[:, kept], data.y, rows[:, kept], [0], data.w)


def em(inner):
    def expected(model, data):
        K, (loose,) = len(data.names), np.nonzero(data.is_unlabelled)
        shared = data.take(np.r_[np.arange(len(data.y)), np.tile(loose, K)])
        shared.y[len(data.y) :], shares = np.arange(K).repeat(len(loose)), np.zeros((len(loose), K))
        for _ in range(1 + model.max_iter):
            shared.weight = np.r_[data.w * ~data.is_unlabelled, (data.w[loose] * shares.T).ravel()]
            found = inner(model.estimator, shared)
            shares = reference.bayes_posterior(found[loose])
        return np.vstack([found[: len(data.y)], found[-len(data.queries) :]])

    return expected


def _binary(data, is_positive):
    return replace(data, y=1 * is_positive, names=np.arange(2))


def one_vs_rest(inner):
    def expected(model, data):
        return _by_class(
            np.column_stack([inner(model.estimator, _binary(data, y))[:, 1] for y in _positives(data)])
        )

    return expected


def one_vs_one(inner):
    def expected(model, data):
        won, support = np.zeros((2, len(all_rows(data)), len(data.names)))
        for a, b in combinations(range(len(data.names)), 2):
            pair = replace(_binary(data, data.y == b), weight=data.w * np.isin(data.y, [a, b]))
            found = inner(model.estimator, pair)
            won[:, [a, b]] += found > 0
            support[:, [a, b]] += found
        return won - 0.5 * (len(data.names) == 2) + support / (3 * (np.abs(support) + 1))

    return expected
