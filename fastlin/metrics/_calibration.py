"""How often the predicted probabilities come true."""

from typing import Any

import numpy as np

from fastlin._data.dask.parts import any_dask, gathered
from fastlin._types import Floats, Input
from fastlin.metrics import _inputs, _parts
from fastlin.metrics._inputs import check_option
from fastlin.metrics._losses import probabilities, two_classes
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
