"""How often the predicted probabilities come true."""

from functools import partial
from typing import Any

import numpy as np

from fastlin._data.dask.parts import any_dask, gathered
from fastlin._types import Array, Floats, Input
from fastlin.metrics import _inputs, _parts
from fastlin.metrics._inputs import check_option
from fastlin.metrics._losses import judged_class, outcomes, probabilities, two_classes
from fastlin.metrics._shards import row_mean


def calibration_curve(
    y_true: Input, y_prob: Input, *, pos_label: Any = None, n_bins: int = 5, strategy: str = "uniform"
) -> tuple[Floats, Floats]:
    """The share of positives and the mean probability in each bin that holds a sample.

    Parameters
    ----------
    y_true, y_prob : array-like of shape (n_samples,)
    pos_label : label, optional
        Needed unless the labels are 0 and 1, or -1 and 1.
    n_bins : int
    strategy : {"uniform", "quantile"}
        Bins of equal width, or with equal numbers of samples. A bin includes its upper edge.
    """
    size, positives, expected = calibration_bins(y_true, y_prob, pos_label, n_bins, strategy)
    return positives / size, expected / size


def calibration_bins(y_true: Input, y_prob: Input, pos_label: Any, n_bins: int, strategy: str) -> Floats:
    """`_bin_sums` of rows in memory or on Dask, for the bins that hold a sample."""
    n_bins = _inputs.check_count("n_bins", n_bins, 1)
    check_option("strategy", strategy, ("uniform", "quantile"))
    if not any_dask(y_true, y_prob):
        sums = _bin_sums(y_true, y_prob, pos_label, n_bins, strategy)
    elif strategy == "quantile":
        y_true, y_prob = gathered(y_true=y_true, y_prob=y_prob)
        sums = _bin_sums(y_true, y_prob, pos_label, n_bins, strategy)
    else:
        pos_label = _inputs.positive_class(two_classes(_parts.all_classes(y_true))[1], pos_label)

        def metric_of_part(true: Input, proba: Input, sample_weight: None) -> Floats:
            return _bin_sums(true, proba, pos_label, n_bins, strategy)

        sums = _parts.row_sum(metric_of_part, y_true, y_prob, None, "y_prob", normalize=False)
    return sums[:, sums[0] > 0]


def _bin_sums(y_true: Input, y_prob: Input, pos_label: Any, n_bins: int, strategy: str) -> Floats:
    """Each bin's rows, positives and sum of probabilities."""
    true, classes = two_classes(y_true)
    proba = probabilities(y_prob, "y_prob")
    data = _inputs.scored(true, _inputs.positive_class(classes, pos_label), proba, None, "y_prob")
    edges = np.linspace(0, 1, n_bins + 1)[1:-1]
    if strategy == "quantile":
        edges = np.percentile(np.sort(proba), 100 * edges)

    def sums(rows: slice) -> Floats:
        bins = np.searchsorted(edges, proba[rows])
        columns = None, data.flags(rows), proba[rows].astype(np.float64, copy=False)
        return np.array([[np.bincount(bins, column, n_bins) for column in columns]])

    return row_mean(sums, len(true), None, normalize=False)


def calibration_error(
    y_true: Input,
    y_proba: Input,
    *,
    kind: str = "expected",
    n_bins: int = 10,
    strategy: str = "uniform",
    sample_weight: Input = None,
    pos_label: Any = None,
    labels: Input = None,
) -> float:
    """How far the mean probability in a bin is from the share of rows in which it came true.

    Of two classes, it judges the probability of the positive one. Of more, it judges that of each row's
    likeliest class; classes that tie for that share the credit.

    Parameters
    ----------
    y_true, y_proba, sample_weight, pos_label, labels
        As in `brier_score_loss`.
    kind : {"expected", "maximum"}
        The mean of the bins' gaps, each by its number or weight of rows; or the largest gap.
    n_bins : int, default=10
    strategy : {"uniform", "quantile"}
        Bins of equal width, or of equal weight as far as ties allow. A bin includes its upper edge.
    """
    check_option("kind", kind, ("expected", "maximum"))
    n_bins = _inputs.check_count("n_bins", n_bins, 1)
    check_option("strategy", strategy, ("uniform", "quantile"))
    if strategy == "quantile" and any_dask(y_true, y_proba, sample_weight):
        y_true, y_proba, sample_weight = gathered(y_true=y_true, y_proba=y_proba, sample_weight=sample_weight)
    if not any_dask(y_true, y_proba, sample_weight):
        sums = _error_sums(y_true, y_proba, sample_weight, pos_label, labels, n_bins, strategy)
    else:
        if _parts.is_vector(y_proba):
            pos_label = judged_class(_parts.all_classes(y_true), pos_label)[1]
        else:
            labels = _parts.shared_labels(y_true, labels)
        of_part = partial(_error_sums, pos_label=pos_label, labels=labels, n_bins=n_bins, strategy=strategy)
        sums = _parts.row_sum(of_part, y_true, y_proba, sample_weight, "y_proba", normalize=False)
    size, gap = np.abs(sums[:, sums[0] > 0])
    return float(gap.sum() / size.sum() if kind == "expected" else (gap / size).max())


def _error_sums(
    y_true: Input,
    y_proba: Input,
    sample_weight: Input,
    pos_label: Any,
    labels: Input,
    n_bins: int,
    strategy: str,
) -> Floats:
    """Each bin's weight, and its weighted sum of outcomes less probabilities."""
    claimed, outcome = _claims(y_true, probabilities(y_proba, "y_proba"), pos_label, labels)
    weight = _inputs.metric_weights(sample_weight, len(claimed))
    edges = np.arange(1, n_bins) / n_bins
    if strategy == "quantile":
        edges = _quantiles(claimed, weight, edges)

    def sums(rows: slice) -> Floats:
        bins, own = np.searchsorted(edges, claimed[rows]), None if weight is None else weight[rows]
        errors = np.subtract(outcome[rows], claimed[rows], dtype=np.float64)
        columns = own, errors if own is None else own * errors
        return np.array([[np.bincount(bins, column, n_bins) for column in columns]])

    return row_mean(sums, len(claimed), None, normalize=False)


def _claims(y_true: Input, proba: Array, pos_label: Any, labels: Input) -> tuple[Array, Array]:
    """For each row, the probability that is judged, and how far it came true."""
    if proba.ndim == 1:
        data = _inputs.scored(*judged_class(y_true, pos_label), proba, None, "y_proba")
        return proba, data.flags()
    true = outcomes(y_true, labels, proba)
    if proba.shape[1] == 2:
        return proba[:, 1], true if true.ndim == 1 else true[:, 1]
    top = proba.max(axis=1)
    is_top = proba == top[:, None]
    hits = is_top[np.arange(len(top)), true] if true.ndim == 1 else (is_top * true).sum(axis=1)
    return top, hits / np.count_nonzero(is_top, axis=1)


def _quantiles(values: Array, weight: Floats | None, shares: Floats) -> Array:
    """The least values at or below which these shares of the weight lie."""
    order = values.argsort()
    below = np.arange(1, len(values) + 1) if weight is None else weight[order].cumsum()
    # Rounding in a sum of weights must not carry an edge over to the next value.
    return values[order[below.searchsorted(shares * below[-1] * (1 - 1e-12))]]
