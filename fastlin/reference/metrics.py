"""Metrics by their definitions. For ranking metrics, class 1 is positive."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "accuracy_score",
    "average_precision_score",
    "break_even_point",
    "calibration_error",
    "confusion_matrix",
    "counts_at_thresholds",
    "delong_covariance",
    "error_rate",
    "f1_score",
    "fbeta_score",
    "gains_table",
    "hamming_loss",
    "label_ranking_average_precision_score",
    "ndcg_score",
    "precision_at_k_score",
    "log_loss",
    "mean_squared_error",
    "precision_at",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
]

Array = NDArray[Any]


def _weights(y: Array, sample_weight: Array | None) -> Array:
    return np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)


def accuracy_score(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The weighted share of right predictions.

    Parameters
    ----------
    y, predicted : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    return float(np.average(y == predicted, weights=sample_weight))


def error_rate(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The weighted share of wrong predictions.

    Parameters
    ----------
    y, predicted : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    return float(np.average(y != predicted, weights=sample_weight))


def confusion_matrix(y: Array, predicted: Array, sample_weight: Array | None = None) -> Array:
    """Entry (i, j) is the weight of class i that is predicted as class j.

    Parameters
    ----------
    y, predicted : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    classes, sample_weight = np.union1d(y, predicted), _weights(y, sample_weight)
    return np.array([[sample_weight[(y == i) & (predicted == j)].sum() for j in classes] for i in classes])


def precision_recall_fscore_support(
    y: Array,
    predicted: Array,
    sample_weight: Array | None = None,
    beta: float = 1.0,
    average: str | None = None,
) -> tuple[Any, Any, Any, Array]:
    """Each class against the rest, with 0 / 0 = 0. "binary" scores the last class.

    Parameters
    ----------
    y, predicted : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    beta : float
    average : {"binary", "micro", "macro", "weighted"} or None
    """
    matrix = confusion_matrix(y, predicted, sample_weight)
    counts = np.array([matrix.diagonal(), matrix.sum(axis=0), matrix.sum(axis=1)])
    tp, called, support = counts.sum(axis=1, keepdims=True) if average == "micro" else counts
    with np.errstate(invalid="ignore"):
        scores = np.nan_to_num([tp / called, tp / support, (1 + beta**2) * tp / (beta**2 * support + called)])
    if average == "binary":
        scores = scores[:, -1]
    elif average is not None:
        scores = np.average(scores, axis=1, weights=support if average == "weighted" else None)
    return scores[0], scores[1], scores[2], support


def precision_score(
    y: Array, predicted: Array, sample_weight: Array | None = None, average: str | None = "binary"
) -> Any:
    """tp / (tp + fp).

    Parameters
    ----------
    y, predicted : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    average : {"binary", "micro", "macro", "weighted"} or None
    """
    return precision_recall_fscore_support(y, predicted, sample_weight, average=average)[0]


def recall_score(
    y: Array, predicted: Array, sample_weight: Array | None = None, average: str | None = "binary"
) -> Any:
    """tp / (tp + fn).

    Parameters
    ----------
    y, predicted : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    average : {"binary", "micro", "macro", "weighted"} or None
    """
    return precision_recall_fscore_support(y, predicted, sample_weight, average=average)[1]


def fbeta_score(
    y: Array,
    predicted: Array,
    sample_weight: Array | None = None,
    average: str | None = "binary",
    beta: float = 1.0,
) -> Any:
    """The weighted harmonic mean of precision and recall.

    Parameters
    ----------
    y, predicted : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    average : {"binary", "micro", "macro", "weighted"} or None
    beta : float
    """
    return precision_recall_fscore_support(y, predicted, sample_weight, beta, average)[2]


def f1_score(
    y: Array, predicted: Array, sample_weight: Array | None = None, average: str | None = "binary"
) -> Any:
    """The harmonic mean of precision and recall.

    Parameters
    ----------
    y, predicted : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    average : {"binary", "micro", "macro", "weighted"} or None
    """
    return fbeta_score(y, predicted, sample_weight, average)


def mean_squared_error(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The mean over outputs of the weighted mean squared error.

    Parameters
    ----------
    y, predicted : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    return float(np.average((y.astype(float) - predicted) ** 2, axis=0, weights=sample_weight).mean())


def log_loss(y: Array, proba: Array, sample_weight: Array | None = None) -> float:
    """The mean of -log P(true class), with a column of ``proba`` for each sorted class.

    Parameters
    ----------
    y : ndarray of shape (n_samples,)
    proba : ndarray of shape (n_samples, n_classes)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    given = proba[y[:, None] == np.unique(y)].astype(float)
    return float(np.average(-np.log(given), weights=sample_weight))


def counts_at_thresholds(
    y: Array, score: Array, sample_weight: Array | None = None
) -> tuple[Array, Array, Array]:
    """Each distinct score that has weight, descending, and each class's weight at or above it.

    Parameters
    ----------
    y, score : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    sample_weight = _weights(y, sample_weight)
    values, which = np.unique(score[sample_weight > 0], return_inverse=True)
    tp, fp = (
        np.bincount(which, (sample_weight * side)[sample_weight > 0])[::-1].cumsum()
        for side in (y == 1, y != 1)
    )
    return values[::-1], tp, fp


def precision_recall_curve(
    y: Array, score: Array, sample_weight: Array | None = None
) -> tuple[Array, Array, Array]:
    """Precision and recall at ascending thresholds, and a last point (1, 0).

    Parameters
    ----------
    y, score : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    thresholds, tp, fp = (column[::-1] for column in counts_at_thresholds(y, score, sample_weight))
    return np.r_[tp / (tp + fp), 1], np.r_[tp / tp[0], 0], thresholds


def average_precision_score(y: Array, score: Array, sample_weight: Array | None = None) -> float:
    """The sum of each gain in recall times the precision there.

    Parameters
    ----------
    y, score : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    precision, recall, _ = precision_recall_curve(y, score, sample_weight)
    return float(np.sum(-np.diff(recall) * precision[:-1]))


def roc_curve(y: Array, score: Array, sample_weight: Array | None = None) -> tuple[Array, Array, Array]:
    """False and true positive rates at every threshold, descending from infinity.

    Parameters
    ----------
    y, score : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    thresholds, tp, fp = counts_at_thresholds(y, score, sample_weight)
    return np.r_[0, fp / fp[-1]], np.r_[0, tp / tp[-1]], np.r_[np.inf, thresholds]


def roc_auc_score(y: Array, score: Array, sample_weight: Array | None = None) -> float:
    """The area under the ROC curve, by trapezoids.

    Parameters
    ----------
    y, score : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    fpr, tpr, _ = roc_curve(y, score, sample_weight)
    return float(np.diff(fpr) @ (tpr[1:] + tpr[:-1]) / 2)


def precision_at(y: Array, score: Array, k: float, sample_weight: Array | None = None) -> float:
    """Precision in the top k units of weight. In a random order of ties, positives accrue linearly.

    Parameters
    ----------
    y, score : ndarray of shape (n_samples,)
    k : float
    sample_weight : ndarray of shape (n_samples,), optional
    """
    _, tp, fp = counts_at_thresholds(y, score, sample_weight)
    return float(np.interp(k, np.r_[0, tp + fp], np.r_[0, tp]) / k)


def break_even_point(y: Array, score: Array, sample_weight: Array | None = None) -> float:
    """Precision when as much is predicted positive as truly is.

    Parameters
    ----------
    y, score : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    return precision_at(y, score, _weights(y, sample_weight)[y == 1].sum(), sample_weight)


def gains_table(
    y: Array, score: Array, sample_weight: Array | None = None, n_bins: int = 10
) -> tuple[Array, ...]:
    """The lowest score, rows, positives, rate, lift, cumulative gain and KS of equal slices of the ranking.

    Parameters
    ----------
    y, score : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    n_bins : int
    """
    w = _weights(y, sample_weight)
    y, score, w = y[w > 0], score[w > 0], w[w > 0]
    # Laid end to end by descending score, each row is spread evenly over the stretch of its ties.
    start, stop = (score > score[:, None]) @ w, (score >= score[:, None]) @ w
    edges = np.linspace(0, w.sum(), n_bins + 1)[:, None]
    overlap = (np.minimum(stop, edges[1:]) - np.maximum(start, edges[:-1])).clip(0)
    inside = overlap / (stop - start) * w
    rows, positives, negatives = inside.sum(axis=1), inside @ (y == 1), inside @ (y != 1)
    min_score = np.where(overlap > 1e-12 * w.sum(), score, np.inf).min(axis=1)
    rate, gain = positives / rows, positives.cumsum() / positives.sum()
    ks = gain - negatives.cumsum() / negatives.sum()
    return min_score, rows, positives, rate, rate / np.average(y == 1, weights=w), gain, ks


def calibration_error(
    y: Array, proba: Array, sample_weight: Array | None = None, n_bins: int = 10, kind: str = "expected"
) -> float:
    """The mean or the largest gap between probability and outcome, over bins of equal width.

    Parameters
    ----------
    y : ndarray of shape (n_samples,)
    proba : ndarray of shape (n_samples,) or (n_samples, n_classes)
        That of class 1; or of three classes or more, of which the likeliest is judged.
    sample_weight : ndarray of shape (n_samples,), optional
    n_bins : int
    kind : {"expected", "maximum"}
    """
    w, outcome = _weights(y, sample_weight), y == 1
    if proba.ndim == 2:
        likeliest = [np.flatnonzero(row == row.max()) for row in proba]
        outcome = np.array([np.mean(classes == true) for classes, true in zip(likeliest, y, strict=True)])
        proba = proba.max(axis=1)
    bins = (proba[:, None] > np.arange(1, n_bins) / n_bins).sum(axis=1)
    members = [bins == k for k in np.unique(bins[w > 0])]
    gaps = [abs(np.average(outcome[rows] - proba[rows], weights=w[rows])) for rows in members]
    return float(
        np.average(gaps, weights=[w[rows].sum() for rows in members]) if kind == "expected" else max(gaps)
    )


def delong_covariance(y: Array, scores: list[Array]) -> Array:
    """The covariance matrix of several models' AUCs, from every (positive, negative) pair.

    Parameters
    ----------
    y : ndarray of shape (n_samples,)
    scores : list of ndarray of shape (n_samples,)
    """
    wins = np.array([(1 + np.sign(s[y == 1, None] - s[y != 1])) / 2 for s in scores])
    return np.cov(wins.mean(axis=2)) / wins.shape[1] + np.cov(wins.mean(axis=1)) / wins.shape[2]


def hamming_loss(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """The share of labels that are wrong.

    Parameters
    ----------
    y_true, y_pred : ndarray of shape (n_samples, n_labels)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    wrong = np.asarray(y_true) != np.asarray(y_pred)
    return float(np.average(wrong.reshape(len(wrong), -1).mean(axis=1), weights=sample_weight))


def _ranks(scores: NDArray[Any], label: Any) -> NDArray[Any]:
    """The ranks, from 1, that a label may take among those that it ties with."""
    return np.arange(np.sum(scores > scores[label]), np.sum(scores >= scores[label])) + 1


def precision_at_k_score(y_true: Any, y_score: Any, sample_weight: Any = None, k: int = 1) -> float:
    """The expected share of true labels among each row's first k, with ties in random order.

    Parameters
    ----------
    y_true, y_score : ndarray of shape (n_samples, n_labels)
    sample_weight : ndarray of shape (n_samples,), optional
    k : int, default=1
    """
    rows = [
        np.sum([np.mean(_ranks(scores, label) <= k) for label in np.flatnonzero(true)]) / k
        for true, scores in zip(np.asarray(y_true), np.asarray(y_score), strict=True)
    ]
    return float(np.average(rows, weights=sample_weight))


def ndcg_score(y_true: Any, y_score: Any, sample_weight: Any = None, k: float = np.inf) -> float:
    """Each row's expected discounted gain, over that of the best order.

    Parameters
    ----------
    y_true, y_score : ndarray of shape (n_samples, n_labels)
    sample_weight : ndarray of shape (n_samples,), optional
    k : int, default=np.inf
    """

    def gain(true: NDArray[Any], scores: NDArray[Any]) -> float:
        ranks = [_ranks(scores, label) for label in range(len(true))]
        return float(true @ np.array([np.mean((r <= k) / np.log2(1 + r)) for r in ranks]))

    rows = [
        gain(true, scores) / gain(true, true) if true.any() else 0.0
        for true, scores in zip(np.asarray(y_true), np.asarray(y_score), strict=True)
    ]
    return float(np.average(rows, weights=sample_weight))


def label_ranking_average_precision_score(y_true: Any, y_score: Any, sample_weight: Any = None) -> float:
    """The mean, over a row's true labels, of the precision down to that label's score.

    Parameters
    ----------
    y_true, y_score : ndarray of shape (n_samples, n_labels)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    rows = [
        np.mean([true[scores >= cut].mean() for cut in scores[true]]) if true.any() else 1.0
        for true, scores in zip(np.asarray(y_true, bool), np.asarray(y_score), strict=True)
    ]
    return float(np.average(rows, weights=sample_weight))
