"""Metrics of rows with many labels: how well each row's labels are ranked, and how many are wrong."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastlin._data.dask.parts import any_dask
from fastlin._types import Array, Floats, Input
from fastlin.metrics import _inputs, _parts
from fastlin.metrics._pairs import compare
from fastlin.metrics._shards import row_mean
from fastlin.metrics._tallies import Pairs


def hamming_loss(y_true: Input, y_pred: Input, *, sample_weight: Input = None) -> float:
    """The share of labels that are wrong; with one label to a row, the error rate.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,), or indicator matrices, dense or sparse
    sample_weight : array-like of shape (n_samples,), optional
    """
    found = compare(y_true, y_pred, sample_weight)
    hits, predicted, true = found.tallies()
    missed = np.maximum(true - hits, 0) / found.total()
    if isinstance(found, Pairs):
        return float(missed.sum())
    return float(np.mean(missed + np.maximum(predicted - hits, 0) / found.total()))


def precision_at_k_score(y_true: Input, y_score: Input, *, k: int = 1, sample_weight: Input = None) -> float:
    """The share of true labels among each row's k best scores, averaged over the rows.

    Tied scores count as their expectation under a random order.

    Parameters
    ----------
    y_true : indicator matrix of shape (n_samples, n_labels), dense or sparse
    y_score : array-like of shape (n_samples, n_labels)
    k : int, default=1
        At most the number of labels.
    sample_weight : array-like of shape (n_samples,), optional
    """
    k = _inputs.check_count("k", k, 1)
    if any_dask(y_true, y_score, sample_weight):
        metric = partial(precision_at_k_score, k=k)
        return _parts.row_average(metric, y_true, y_score, sample_weight, "y_score")

    def precision(true: Array, scores: Array) -> Floats:
        if k > scores.shape[1]:
            raise ValueError(f"k is {k}, but there are only {scores.shape[1]} labels.")
        least = np.partition(scores, -k, axis=1)[:, -k, None]
        above, tied = scores > least, scores == least
        share = (k - above.sum(axis=1)) / tied.sum(axis=1)
        return ((true & above).sum(axis=1) + share * (true & tied).sum(axis=1)) / k

    return _row_mean(precision, y_true, y_score, sample_weight)


def ndcg_score(
    y_true: Input,
    y_score: Input,
    *,
    k: int | None = None,
    sample_weight: Input = None,
    ignore_ties: bool = False,
) -> float:
    """Normalised discounted cumulative gain, averaged over the rows. A row without any gain scores 0.

    The label of rank r adds its gain over ``log2(1 + r)``, and the sum is divided by that of the best order.

    Parameters
    ----------
    y_true : matrix of shape (n_samples, n_labels), dense or sparse
        Gains of 0 or more.
    y_score : array-like of shape (n_samples, n_labels)
    k : int, optional
        Count only the first k ranks.
    sample_weight : array-like of shape (n_samples,), optional
    ignore_ties : bool, default=False
        Rank the later of two tied labels first, which is faster. By default they share their ranks.
    """
    k = None if k is None else _inputs.check_count("k", k, 1)
    _inputs.check_option("ignore_ties", ignore_ties, (False, True))
    if any_dask(y_true, y_score, sample_weight):
        metric = partial(ndcg_score, k=k, ignore_ties=ignore_ties)
        return _parts.row_average(metric, y_true, y_score, sample_weight, "y_score")

    def ndcg(gains: Array, scores: Array) -> Floats:
        discounts = 1 / np.log2(2 + np.arange(scores.shape[1]))
        discounts[k or len(discounts) :] = 0
        gains, scores = _ranked(gains.astype(np.float64), scores)
        shared = discounts
        if not ignore_ties:
            (first, end), sums = _tied_runs(scores), np.append(0, np.cumsum(discounts))
            shared = np.where(end - first == 1, discounts, (sums[end] - sums[first]) / (end - first))
        best = (np.sort(gains, axis=1)[:, ::-1] * discounts).sum(axis=1)
        return (gains * shared).sum(axis=1) / np.where(best > 0, best, 1)

    return _row_mean(ndcg, y_true, y_score, sample_weight, takes_gains=True)


def label_ranking_average_precision_score(
    y_true: Input, y_score: Input, *, sample_weight: Input = None
) -> float:
    """For each true label, the share of true ones among those that score at least as high.

    That is averaged over a row's true labels, and then over the rows. A row without any scores 1.

    Parameters
    ----------
    y_true : indicator matrix of shape (n_samples, n_labels), dense or sparse
    y_score : array-like of shape (n_samples, n_labels)
    sample_weight : array-like of shape (n_samples,), optional
    """
    if any_dask(y_true, y_score, sample_weight):
        metric = label_ranking_average_precision_score
        return _parts.row_average(metric, y_true, y_score, sample_weight, "y_score")

    def precision(true: Array, scores: Array) -> Floats:
        true, scores = _ranked(true, scores)
        end, hits = _tied_runs(scores)[1], np.cumsum(true, axis=1)
        total = (true * np.take_along_axis(hits, end - 1, axis=1) / end).sum(axis=1)
        return np.where(hits[:, -1] > 0, total / np.maximum(hits[:, -1], 1), 1.0)

    return _row_mean(precision, y_true, y_score, sample_weight)


def _ranked(true: Array, scores: Array) -> tuple[Array, Array]:
    order = np.argsort(scores, axis=1, kind="stable")[:, ::-1]
    return np.take_along_axis(true, order, axis=1), np.take_along_axis(scores, order, axis=1)


def _tied_runs(scores: Array) -> tuple[Array, Array]:
    """For each of the sorted scores, where its run of equal ones starts, and where the next does."""
    places, is_edge = np.arange(scores.shape[1] + 1), np.ones((len(scores), scores.shape[1] + 1), bool)
    is_edge[:, 1:-1] = scores[:, 1:] != scores[:, :-1]
    first = np.maximum.accumulate(np.where(is_edge, places, 0), axis=1)
    end = np.minimum.accumulate(np.where(is_edge, places, places[-1])[:, ::-1], axis=1)[:, ::-1]
    return first[:, :-1], end[:, 1:]


def _row_mean(
    of_rows: Callable[[Array, Array], Floats],
    y_true: Input,
    y_score: Input,
    sample_weight: Input,
    takes_gains: bool = False,
) -> float:
    """A sparse ``y_true`` is made dense a few rows at a time."""
    is_sparse = _inputs.is_sparse(y_true)
    true: Any = (
        _inputs.checked_sparse(y_true, "y_true") if is_sparse else _inputs.finite_numbers(y_true, "y_true")
    )
    scores = _inputs.finite_numbers(y_score, "y_score")
    if scores.ndim == true.ndim == 1 and not takes_gains and np.ndim(y_true) == 2:  # A single label.
        true, scores = true[:, None], scores[:, None]
    if true.shape != scores.shape or scores.ndim != 2:
        raise ValueError(
            f"y_true has shape {true.shape} and y_score {scores.shape}. Give both a row for each sample, and "
            "a column for each of two or more labels."
        )
    values = true.data if is_sparse else true
    if takes_gains and not ((values >= 0) & (values < np.inf)).all():
        raise ValueError("ndcg_score should not be used on negative y_true values, nor on infinite ones.")
    if not (takes_gains or _inputs.is_zero_one(values)):
        raise ValueError("y_true has values other than 0 and 1. Give a 0/1 indicator matrix.")

    def run(rows: slice) -> Floats:
        part = true[rows].toarray() if is_sparse else true[rows]
        return of_rows(part if takes_gains else part != 0, scores[rows])

    weight = _inputs.metric_weights(sample_weight, len(scores))
    return float(row_mean(run, len(scores), weight, width=scores.shape[1]))
