"""Curves over every threshold, and what is read off them."""

from bisect import bisect_left
from typing import Any

import numpy as np

from fastlin._runtime.threads import parallel_map
from fastlin._runtime.warn import warn
from fastlin._types import Array, Floats, Input
from fastlin.metrics import _inputs
from fastlin.metrics._shards import shards
from fastlin.metrics._sorted import CumulativeCounts, SortedScores, require_room_to_rank, trapezoid_area

Curve = tuple[Floats, Floats, Array]


def _kept(counts: CumulativeCounts, keep: Array) -> CumulativeCounts:
    require_room_to_rank(len(keep), 4 * np.count_nonzero(keep) / len(keep))
    places = np.flatnonzero(keep)
    return CumulativeCounts(*(column.take(places) for column in counts))


def _without_flat_stretches(counts: CumulativeCounts, first: int) -> CumulativeCounts:
    from fastlin._kernels import sweeps

    keep = np.ones(len(counts.tp), bool)
    sweeps.mark_gains(counts.tp[first:], keep[first:])
    return _kept(counts, keep)


def precision_recall_points(counts: CumulativeCounts, drop_intermediate: bool) -> Curve:
    """Overwrites ``counts``: fresh memory for the result would cost more than the sweep."""
    from fastlin._kernels import sweeps

    _inputs.check_option("drop_intermediate", drop_intermediate, (True, False))
    thresholds, tp, fp = _without_flat_stretches(counts, 1) if drop_intermediate else counts
    positives, precision, recall = float(tp[-1]), fp, tp
    parallel_map(
        lambda part: sweeps.precision_recall(tp, fp, positives, part.start, part.stop, precision, recall),
        shards((len(tp) + 1) // 2),
    )
    if not positives:
        warn(
            "No positive class found in y_true, so recall is set to one at every threshold. Check pos_label."
        )
        recall[:] = 1
    precision[-1], recall[-1] = 1, 0
    return precision, recall, thresholds[:0:-1]


def roc_points(counts: CumulativeCounts, drop_intermediate: bool) -> Curve:
    """Overwrites ``counts``."""
    _inputs.check_option("drop_intermediate", drop_intermediate, (True, False))
    if drop_intermediate:
        from fastlin._kernels import sweeps

        keep = np.ones(len(counts.tp), bool)
        sweeps.mark_bends(counts.tp[1:], counts.fp[1:], keep[1:])
        counts = _kept(counts, keep)
    for column, side in ((counts.fp, "negative"), (counts.tp, "positive")):
        if not column[-1]:
            _inputs.warn_undefined(
                f"No {side} samples in y_true, so their rate is NaN. Include both classes."
            )
        column /= column[-1] or np.nan
    return counts.fp, counts.tp, counts.thresholds


def det_points(counts: CumulativeCounts, drop_intermediate: bool) -> Curve:
    _inputs.check_option("drop_intermediate", drop_intermediate, (True, False))
    if not (counts.tp[-1] and counts.fp[-1]):
        raise ValueError(
            "Only one class is present in y_true, so there is no DET curve. Include both classes."
        )
    thresholds, tp, fp = _without_flat_stretches(counts, 0) if drop_intermediate else counts
    require_room_to_rank(len(tp), 4)
    # Beyond these ends one rate stays at zero while the other only gets worse.
    span = slice(np.searchsorted(fp, 0, side="right") - 1, np.searchsorted(tp, tp[-1]) + 1)
    return fp[span][::-1] / fp[-1], (tp[-1] - tp[span][::-1]) / tp[-1], thresholds[span][::-1].copy()


def top_weight(counts: CumulativeCounts, weight: float) -> tuple[float, float]:
    """The expected positives in the top ``weight`` of rows, ties in random order, and the last score."""
    thresholds, tp, fp = counts
    i = bisect_left(range(len(tp)), weight, 1, len(tp) - 1, key=lambda j: tp[j] + fp[j])
    before, after = tp[i - 1] + fp[i - 1], tp[i] + fp[i]
    found = (
        tp[i] if after <= weight else tp[i - 1] + (tp[i] - tp[i - 1]) * ((weight - before) / (after - before))
    )
    return float(found), float(thresholds[i])


def break_even(counts: CumulativeCounts) -> tuple[float, float]:
    positives = float(counts.tp[-1])
    if not positives:
        _inputs.warn_undefined(
            "No positive class found in y_true, so the break-even point is NaN. Check pos_label."
        )
        return np.nan, np.nan
    found, threshold = top_weight(counts, positives)
    return found / positives, threshold


def partial_roc_auc(counts: CumulativeCounts, max_fpr: float) -> float:
    """The area up to ``max_fpr``, rescaled so that chance gives 0.5 and a perfect ranking 1 (McClish)."""
    _, tp, fp = counts
    stop = min(int(np.searchsorted(fp, max_fpr * fp[-1], side="right")), len(fp) - 1) + 1
    require_room_to_rank(stop, 5)
    x, y = fp[:stop] / fp[-1], tp[:stop] / tp[-1]
    x[-1], y[-1] = max_fpr, np.interp(max_fpr, x[-2:], y[-2:])
    chance = max_fpr**2 / 2
    return float(0.5 + 0.5 * (trapezoid_area(x, y) - chance) / (max_fpr - chance))


def _counts(
    y_true: Input, y_score: Input, pos_label: Any, sample_weight: Input
) -> tuple[CumulativeCounts, Any]:
    """The counts, and the dtype that holds their thresholds."""
    data = _inputs.binary_problem(y_true, y_score, pos_label, sample_weight)
    return SortedScores.of(data).counts, data.scores.dtype if data.levels is None else np.float64


def precision_recall_curve(
    y_true: Input,
    y_score: Input,
    *,
    pos_label: Any = None,
    sample_weight: Input = None,
    drop_intermediate: bool = False,
) -> Curve:
    """Precision and recall of ``y_score >= threshold``, at each distinct score.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n_samples,)
    pos_label : label, optional
        Needed unless the labels are 0 and 1, or -1 and 1. All other classes are negative.
    sample_weight : array-like of shape (n_samples,), optional
        A row of weight 0 leaves no point.
    drop_intermediate : bool
        Leave out points that do not change the curve's picture.

    Returns
    -------
    precision, recall : ndarray of shape (n_thresholds + 1,)
        They end with 1 and 0.
    thresholds : ndarray of shape (n_thresholds,), ascending
    """
    counts, dtype = _counts(y_true, y_score, pos_label, sample_weight)
    precision, recall, thresholds = precision_recall_points(counts, drop_intermediate)
    return precision, recall, thresholds.astype(dtype, copy=False)


def roc_curve(
    y_true: Input,
    y_score: Input,
    *,
    pos_label: Any = None,
    sample_weight: Input = None,
    drop_intermediate: bool = True,
) -> Curve:
    """False and true positive rates at each distinct score.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight, drop_intermediate
        As in `precision_recall_curve`.

    Returns
    -------
    fpr, tpr, thresholds : ndarray
        The thresholds descend from infinity, where both rates are 0.
    """
    return roc_points(_counts(y_true, y_score, pos_label, sample_weight)[0], drop_intermediate)


def det_curve(
    y_true: Input,
    y_score: Input,
    pos_label: Any = None,
    sample_weight: Input = None,
    drop_intermediate: bool = False,
) -> Curve:
    """The detection error trade-off.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight, drop_intermediate
        As in `precision_recall_curve`.

    Returns
    -------
    fpr, fnr, thresholds : ndarray
        False positive and false negative rates, at ascending thresholds.
    """
    return det_points(_counts(y_true, y_score, pos_label, sample_weight)[0], drop_intermediate)


def confusion_matrix_at_thresholds(
    y_true: Input, y_score: Input, *, pos_label: Any = None, sample_weight: Input = None
) -> tuple[Floats, Floats, Floats, Floats, Array]:
    """The four counts at each distinct score.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As in `precision_recall_curve`.

    Returns
    -------
    tns, fps, fns, tps, thresholds : ndarray
        The thresholds descend.
    """
    counts, dtype = _counts(y_true, y_score, pos_label, sample_weight)
    require_room_to_rank(len(counts.tp), 2.5)
    thresholds, tp, fp = (column[1:] for column in counts)
    return fp[-1] - fp, fp, tp[-1] - tp, tp, thresholds.astype(dtype, copy=False)


def break_even_point(
    y_true: Input, y_score: Input, *, pos_label: Any = None, sample_weight: Input = None
) -> float:
    """Precision where it equals recall: where the weight predicted positive is that of all positives.

    Inside a run of tied scores, it is the expectation under a random order. Without positives it is NaN,
    with a warning.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As in `precision_recall_curve`.
    """
    return break_even(_counts(y_true, y_score, pos_label, sample_weight)[0])[0]


def auc(x: Input, y: Input) -> float:
    """The area under any curve, by the trapezoidal rule.

    Parameters
    ----------
    x, y : array-like of shape (n_points,)
        ``x`` must never fall, or never rise.
    """
    x, y = (
        _inputs.require_vector(_inputs.as_numbers(v, name), name).astype(float, copy=False)
        for v, name in ((x, "x"), (y, "y"))
    )
    _inputs.require_same_rows(x, y, "x", "y")
    if len(x) < 2:
        raise ValueError("At least 2 points are needed for an area, but x has 1.")
    steps = np.diff(x)
    falls = (steps < 0).any()
    if falls and not (steps <= 0).all():
        raise ValueError("x is neither increasing nor decreasing. Sort the points by x first.")
    return -trapezoid_area(x, y) if falls else trapezoid_area(x, y)
