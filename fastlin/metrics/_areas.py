"""ROC AUC and average precision, for two classes, many classes and many labels."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from fastlin._data.dask.parts import any_dask, gathered
from fastlin._ext import ranking as core
from fastlin._runtime.threads import parallel_map
from fastlin._runtime.warn import warn
from fastlin._types import Array, Floats, Input
from fastlin.metrics import _inputs
from fastlin.metrics._columns import true_columns
from fastlin.metrics._curves import partial_roc_auc
from fastlin.metrics._groups import stretch_areas
from fastlin.metrics._inputs import Scored, check_option
from fastlin.metrics._losses import rows_sum_to_one
from fastlin.metrics._sorted import SERIAL_ROWS, SortedScores

_AVERAGES = ("macro", "micro", "weighted", "samples", None)


def _area(data: Scored, roc: bool, max_fpr: float = 1.0) -> float:
    """ROC AUC or else average precision; NaN, without a warning, where it is undefined."""
    if len(data.scores) <= SERIAL_ROWS and max_fpr == 1:
        scores = np.ascontiguousarray(data.scores, np.float64)
        value = core.area(scores if scores.flags.aligned else scores.copy(), data.flags(), data.weight, roc)
        if value is not None and value == value:  # The general path names bad scores, and rescales weights.
            return value
    ranked = SortedScores.of(data)
    return roc_area(ranked, max_fpr) if roc else ranked.average_precision()


def roc_area(ranked: SortedScores, max_fpr: float) -> float:
    whole = ranked.roc_auc()
    return whole if max_fpr == 1 or whole != whole else partial_roc_auc(ranked.counts, max_fpr)


def defined(areas: Any, roc: bool) -> Any:
    """Warn about NaN. An average precision without positives becomes 0."""
    if not (areas != areas if isinstance(areas, float) else np.isnan(areas).any()):
        return areas
    if roc:
        _inputs.warn_undefined(
            "Only one class is present in y_true, so ROC AUC is NaN. Include both classes."
        )
        return areas
    warn("No positive class found in y_true, so average precision is set to 0. Check pos_label.")
    return 0.0 if isinstance(areas, float) else np.nan_to_num(areas)


def checked_max_fpr(max_fpr: float | None) -> float:
    return 1.0 if max_fpr is None else _inputs.check_number("max_fpr", max_fpr, 0, 1, "(]")


def roc_auc_score(
    y_true: Input,
    y_score: Input,
    *,
    average: str | None = "macro",
    sample_weight: Input = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Input = None,
) -> Any:
    """The chance that a positive outscores a negative, a tie counting half: the area under the ROC curve.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,), or a 0/1 matrix of shape (n_samples, n_labels)
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        For two classes, the scores of the greater. For more, probabilities in the sorted classes' order.
    average : {"macro", "micro", "weighted", "samples"} or None
        For a matrix of scores: the plain mean over classes; one area of all cells; the mean weighted by
        support; the mean over multilabel samples; or each class's area.
    sample_weight : array-like of shape (n_samples,), optional
    max_fpr : float, optional
        The area up to this false positive rate, rescaled so that chance is 0.5. Not for multiclass.
    multi_class : {"raise", "ovr", "ovo"}
        Each class against the rest, or each pair of classes (Hand and Till).
    labels : array-like, optional
        For multiclass: every class, sorted; needed if ``y_true`` lacks one.

    Returns
    -------
    float, or ndarray if ``average=None``
        NaN, with a warning, where only one class is present.
    """
    check_option("average", average, _AVERAGES)
    check_option("multi_class", multi_class, ("raise", "ovr", "ovo"))
    max_fpr = checked_max_fpr(max_fpr)
    if any_dask(y_true, y_score, sample_weight):
        y_true, y_score, sample_weight = gathered(y_true=y_true, y_score=y_score, sample_weight=sample_weight)
    true, scores = _inputs.per_row(y_true, "y_true"), _inputs.as_numbers(y_score, "y_score")
    if true.ndim == 2:
        return _per_label(
            _inputs.as_indicators(true, "y_true"), scores, sample_weight, average, True, max_fpr
        )
    true, classes = _inputs.labels_and_classes(true)
    if (classes is None or len(classes) <= 2) and (scores.ndim == 1 or scores.shape[1] == 2):
        data = _inputs.scored(true, 1 if classes is None else classes[-1], scores, sample_weight)
        return defined(_area(data, True, max_fpr), True)

    if multi_class == "raise":
        raise ValueError("With more than two classes, multi_class must be in ('ovo', 'ovr'). Choose one.")
    if max_fpr != 1:
        raise ValueError("Partial AUC is not available for more than two classes. Leave max_fpr out.")
    columns = true_columns(true, labels, scores, "y_score")
    _inputs.refuse_non_finite(scores, "y_score")
    if not rows_sum_to_one(scores, 1e-5):
        raise ValueError("For multiclass ROC AUC, each row of y_score must sum to 1. Pass probabilities.")
    if multi_class == "ovo":
        return _one_vs_one(columns, scores, sample_weight, average)
    check_option("For multiclass targets, average", average, ("macro", "micro", "weighted", None))
    return _per_label(columns[:, None] == np.arange(scores.shape[1]), scores, sample_weight, average, True)


def average_precision_score(
    y_true: Input,
    y_score: Input,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: Input = None,
) -> Any:
    """The mean, over the positives, of the precision at their score. It does not interpolate.

    Parameters
    ----------
    y_true, y_score, average, sample_weight
        As in `roc_auc_score`. More than two classes are scored one against the rest.
    pos_label : label
        For two classes, the one that ``y_score`` belongs to.

    Returns
    -------
    float, or ndarray if ``average=None``
        0, with a warning, where there is no positive.
    """
    check_option("average", average, _AVERAGES)
    if any_dask(y_true, y_score, sample_weight):
        y_true, y_score, sample_weight = gathered(y_true=y_true, y_score=y_score, sample_weight=sample_weight)
    true = _inputs.per_row(y_true, "y_true")
    if true.ndim == 1:
        true, classes = _inputs.labels_and_classes(true)
        if classes is None or len(classes) <= 2:
            data = _inputs.scored(true, pos_label, y_score, sample_weight)
            if pos_label not in (classes or (0, 1)) and (true != true[0]).any():
                raise ValueError(
                    f"pos_label={pos_label!r} is not a valid label. Pass one of {classes or [0, 1]}."
                )
            return defined(_area(data, False), False)
    if pos_label != 1:
        raise ValueError("pos_label is fixed to 1 for multiclass and multilabel y_true. Leave it out.")
    scores = _inputs.as_numbers(y_score, "y_score")
    if true.ndim == 1:
        true = true_columns(true, None, scores, "y_score")[:, None] == np.arange(scores.shape[1])
    return _per_label(_inputs.as_indicators(true, "y_true"), scores, sample_weight, average, False)


def _each(task: Callable[[Any], float], items: Any, n_rows: int) -> Floats:
    """``task`` of each item. Short sorts run side by side; a long one uses all threads by itself."""
    return np.array(parallel_map(task, items) if 1024 < n_rows <= SERIAL_ROWS else list(map(task, items)))


def _per_label(
    true: Array, scores: Array, sample_weight: Input, average: str | None, roc: bool, max_fpr: float = 1.0
) -> Any:
    if true.shape != scores.shape:
        raise ValueError(
            f"y_true has shape {true.shape} and y_score {scores.shape}. Give one score for each cell."
        )
    _inputs.refuse_non_finite(scores, "y_score")
    (n, width), weight = true.shape, _inputs.metric_weights(sample_weight, len(true))
    area = partial(_area, roc=roc, max_fpr=max_fpr)
    if average == "micro":
        cells = Scored(true.ravel(), True, scores.ravel(), None if weight is None else weight.repeat(width))
        return defined(area(cells), roc)
    shares = None
    if average == "samples":
        shares = weight
        if max_fpr == 1:
            areas = stretch_areas(Scored(true.ravel(), True, scores.ravel()), np.arange(n + 1) * width)[
                not roc
            ]
        else:
            areas = _each(lambda i: area(Scored(true[i], True, scores[i])), range(n), width)
    else:
        if average == "weighted":
            shares = true.sum(axis=0) if weight is None else np.einsum("i,ij->j", weight, true)
            if not shares.any():
                return 0.0
        areas = _each(
            lambda j: area(Scored(true[:, j], True, np.ascontiguousarray(scores[:, j]), weight)),
            range(width),
            n,
        )
    areas = defined(areas, roc)
    if average is None:
        return areas
    return float(
        areas.mean() if shares is None else np.average(areas[shares > 0], weights=shares[shares > 0])
    )


def _one_vs_one(columns: Array, scores: Array, sample_weight: Input, average: str | None) -> float:
    if average is None:
        raise NotImplementedError("average=None is not implemented for multi_class='ovo'. Use 'ovr'.")
    check_option("For multi_class='ovo', average", average, ("macro", "weighted"))
    if sample_weight is not None:
        raise ValueError("sample_weight is not supported for multi_class='ovo'. Use 'ovr'.")
    by_class = {c: np.ascontiguousarray(scores[columns == c].T) for c in _inputs.distinct(columns)}
    pairs = list(combinations(by_class, 2))
    if not pairs:
        return defined(np.nan, True)

    def against(a: int, b: int) -> float:
        both = np.concatenate([by_class[a][a], by_class[b][a]])
        return _area(Scored(np.arange(len(both)) < by_class[a].shape[1], True, both), True)

    sizes = [by_class[a].shape[1] + by_class[b].shape[1] for a, b in pairs]
    areas = _each(lambda pair: (against(*pair) + against(*pair[::-1])) / 2, pairs, max(sizes))
    return float(np.average(areas, weights=sizes if average == "weighted" else None))
