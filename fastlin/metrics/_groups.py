"""ROC AUC and average precision within each of many groups."""

from datetime import date
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.dask.parts import any_dask, gathered
from fastlin._data.vectors import as_labels, is_missing
from fastlin._ext import ranking as core
from fastlin._runtime.threads import parallel_map
from fastlin._types import Array, Floats, Input
from fastlin.metrics import _inputs
from fastlin.metrics._inputs import Scored
from fastlin.metrics._sorted import SortedScores, sort, task_ranges


class GroupScores(NamedTuple):
    """One entry for each group, in sorted order. A score is NaN where the group lacks a class it needs.

    Attributes
    ----------
    groups, roc_auc, average_precision : ndarray of shape (n_groups,)
    size : ndarray of shape (n_groups,)
        Each group's number of rows.
    """

    groups: Array
    roc_auc: Floats
    average_precision: Floats
    size: Array


def scores_by_group(
    y_true: Input, y_score: Input, groups: Input, *, pos_label: Any = None, sample_weight: Input = None
) -> GroupScores:
    """ROC AUC and average precision within each group, such as each user or query.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As in `precision_recall_curve`.
    groups : array-like of shape (n_samples,)
        Integers, strings or dates, in any order.

    Returns
    -------
    GroupScores
        Arrays ``groups``, ``roc_auc``, ``average_precision`` and ``size`` (in rows). Among many groups some
        usually lack a class, so their NaN comes without a warning.
    """
    if any_dask(y_true, y_score, groups, sample_weight):
        y_true, y_score, groups, sample_weight = gathered(
            y_true=y_true, y_score=y_score, groups=groups, sample_weight=sample_weight
        )
    data = _inputs.binary_problem(y_true, y_score, pos_label, sample_weight)
    _inputs.refuse_non_finite(data.scores, "y_score")
    keys = _keys(groups)
    _inputs.require_same_rows(data.labels, keys, "y_true", "groups")
    if (keys[1:] >= keys[:-1]).all():
        edges = np.r_[0, np.flatnonzero(keys[1:] != keys[:-1]) + 1, len(keys)]
        return GroupScores(keys[edges[:-1]], *stretch_areas(data, edges), np.diff(edges))

    # The sort for scores serves for groups too: its distinct thresholds are the groups.
    codes = _inputs.positions(keys, _inputs.distinct(keys)) if keys.dtype.kind not in "iubf" else keys
    by_group = _inputs.scored(data.labels, data.pos_label, codes, None, "groups")
    order, rows = sort(by_group, np.arange(len(keys), dtype=np.int64))
    _, tp, fp = SortedScores(order, None).counts
    edges = (tp + fp).astype(np.int64)
    areas = stretch_areas(data._replace(labels=order.is_positive(), pos_label=True), edges, rows)
    return GroupScores(*(column[::-1].copy() for column in (keys[rows[edges[:-1]]], *areas, np.diff(edges))))


def _keys(groups: Input) -> Array:
    keys = _inputs.require_vector(_inputs.per_row(groups, "groups"), "groups")
    # Python's dates, and pandas' times in a zone, arrive as objects.
    are_dates = keys.dtype.kind == "O" and isinstance(keys[0], date)
    if are_dates and all(type(key) is type(keys[0]) and not is_missing(key) for key in keys):
        return keys
    return as_labels(keys, "groups")


def stretch_areas(data: Scored, edges: Array, rows: Array | None = None) -> tuple[Floats, Floats]:
    """Both areas between each two edges. ``rows`` puts the finite scores and weights in the labels' order."""
    roc_auc, average_precision = np.empty(len(edges) - 1), np.empty(len(edges) - 1)

    def measure(part: slice) -> None:
        own = edges[part.start : part.stop + 1]
        span = slice(own[0], own[-1])
        chosen = span if rows is None else rows[span]
        scores = np.require(data.scores[chosen], np.float64, ["C", "A"])
        weight = None if data.weight is None else _near_one(data.weight[chosen], own - own[0])
        core.group_areas(
            scores, data.flags(span), weight, own - own[0], roc_auc[part], average_precision[part]
        )
        if data.weight is not None and weight is not None and weight.min() < 1e-100:
            _refuse_lost_class(data.weight[chosen], data.flags(span), own - own[0], roc_auc[part])

    parallel_map(measure, task_ranges(edges, 1 << 16))
    return roc_auc, average_precision


def _refuse_lost_class(weight: Floats, flags: Array, edges: Array, roc_auc: Floats) -> None:
    """NaN must mean that a group lacks a class, and not that the weight of its pairs has underflowed."""
    sides = (np.logical_or.reduceat((weight > 0) & (flags == side), edges[:-1]) for side in (0, 1))
    if (np.isnan(roc_auc) & np.logical_and(*sides)).any():
        raise ValueError(
            "sample_weight gives one class so much less weight than the other that float64 cannot weigh "
            "their pairs. Set negligible weights to 0, or rescale one class."
        )


def _near_one(weight: Floats, edges: Array) -> Floats:
    """Rescale each group by a power of two, so that the weights of its pairs neither overflow nor vanish."""
    return np.ldexp(weight, -np.frexp(np.maximum.reduceat(weight, edges[:-1]))[1].repeat(np.diff(edges)))
