"""Metrics that judge each row's scores or probabilities on their own."""

from functools import partial
from typing import Any

import numpy as np

from fastlin import _sklearn_spellings as spellings
from fastlin._data.dask.parts import any_dask
from fastlin._data.errors import RowError
from fastlin._runtime.warn import warn
from fastlin._types import Array, Floats, Input
from fastlin.metrics import _inputs, _parts
from fastlin.metrics._columns import FoundClasses, true_columns
from fastlin.metrics._inputs import check_option, finite_numbers, metric_weights, per_row
from fastlin.metrics._shards import overflowed_mean, row_mean


def mean_squared_error(
    y_true: Input, y_pred: Input, *, sample_weight: Input = None, multioutput: Input = "uniform_average"
) -> Any:
    """The mean of ``(y_true - y_pred) ** 2``.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
    sample_weight : array-like of shape (n_samples,), optional
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,)
        Average the outputs' errors, return each, or average them with these weights.
    """
    if any_dask(y_true, y_pred, sample_weight):
        error = partial(mean_squared_error, multioutput=multioutput)
        return _parts.row_average(error, y_true, y_pred, sample_weight, "y_pred")
    true, predicted = _inputs.as_numbers(y_true, "y_true"), _inputs.as_numbers(y_pred, "y_pred")
    _inputs.require_same_rows(true, predicted, "y_true", "y_pred")
    if true.shape != predicted.shape:
        raise ValueError(
            f"y_true has shape {true.shape} and y_pred {predicted.shape}. Give both the same outputs."
        )

    def squares(rows: slice) -> Floats:
        difference = np.subtract(true[rows], predicted[rows], dtype=np.float64)
        return np.square(difference, out=difference)

    weight = metric_weights(sample_weight, len(true))
    errors = np.atleast_1d(row_mean(squares, len(true), weight, width=true[0].size))
    if not np.isfinite(errors).all():
        _inputs.refuse_non_finite(true, "y_true")
        _inputs.refuse_non_finite(predicted, "y_pred")
        errors = np.atleast_1d(overflowed_mean(squares, len(true), weight, true[0].size))
    if isinstance(multioutput, str):
        check_option("multioutput", multioutput, ("uniform_average", "raw_values"))
        return errors if multioutput == "raw_values" else float(errors.mean())
    shares = finite_numbers(multioutput, "multioutput")
    if shares.shape != errors.shape or len(errors) == 1 or shares.min() < 0 or not shares.any():
        raise ValueError(
            f"multioutput needs a weight of 0 or more for each of several outputs, not all zero; the data "
            f"has {len(errors)} and it is {multioutput!r}."
        )
    return float(np.average(errors, weights=shares))


def probabilities(values: Input, name: str) -> Array:
    array = _inputs.as_numbers(values, name)
    if not 0 <= array.min() <= array.max() <= 1:
        _inputs.refuse_non_finite(array, name)
        place = tuple(np.argwhere((array < 0) | (array > 1))[0])
        raise RowError(
            f"{name} has values outside [0, 1] (first ",
            place[0],
            f": {array[place]}). Pass probabilities, such as those of predict_proba.",
        )
    array = array if array.dtype.kind == "f" else array.astype(np.float64)
    if array.ndim == 2 and not rows_sum_to_one(array, np.finfo(array.dtype).eps ** 0.5):
        warn(f"The rows of {name} do not sum to one. Pass a probability for every class.")
    return array


def rows_sum_to_one(matrix: Array, tolerance: float) -> bool:
    def is_off(rows: slice) -> Array:
        return (
            np.abs(np.einsum("ij->i", matrix[rows], dtype=float, casting="same_kind") - 1) > tolerance + 1e-8
        )

    return not row_mean(is_off, len(matrix), None, width=matrix.shape[1])


def outcomes(y_true: Input, labels: Input, proba: Array) -> Array:
    """Each row's true column, or else the 0/1 matrix that y_true is."""
    true = per_row(y_true, "y_true")
    if (
        true.ndim == 1
        and proba.ndim == 1
        and labels is None
        and _inputs.is_zero_one(true)
        and true.any() != true.all()
    ):
        _inputs.require_same_rows(true, proba, "y_true", "y_proba")
        return true
    if true.ndim == 1:
        return true_columns(true, labels, proba, "y_proba", unsorted="warn")
    if true.shape != (len(proba), 2 if proba.ndim == 1 else proba.shape[1]):
        raise ValueError(
            f"y_true has shape {true.shape} and y_proba {proba.shape}. Give both one column per class."
        )
    if labels is not None and not np.array_equal(labels, np.arange(true.shape[1])):
        raise ValueError("labels cannot rename the columns of an indicator matrix y_true. Leave it out.")
    return _inputs.as_indicators(true, "y_true")


def _all_columns(proba: Array) -> Floats:
    proba = proba.astype(np.float64)
    return np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba


def _own(matrix: Array, columns: Array) -> tuple[Array, Array]:
    return np.arange(len(matrix)), columns


def log_loss(
    y_true: Input,
    y_proba: Input = None,
    *,
    normalize: bool = True,
    sample_weight: Input = None,
    labels: Input = None,
    y_pred: Input = spellings.UNSET,
) -> float:
    """Cross-entropy: the mean of minus the log of the probability given to the true class.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,), or a 0/1 matrix of shape (n_samples, n_classes)
    y_proba : array-like of shape (n_samples, n_classes) or (n_samples,)
        Columns follow the sorted classes; a vector belongs to the greater of two. Values are kept one
        machine epsilon of their dtype away from 0 and 1.
    normalize : bool
        If False, return the sum.
    sample_weight : array-like of shape (n_samples,), optional
    labels : array-like, optional
        Every class, sorted; needed if ``y_true`` lacks one.
    y_pred : array-like
        The deprecated name of ``y_proba``.
    """
    check_option("normalize", normalize, (True, False))
    y_proba = spellings.y_proba_or_y_pred(y_proba, y_pred)
    if any_dask(y_true, y_proba, sample_weight):
        loss = partial(log_loss, normalize=False, labels=_parts.shared_labels(y_true, labels))
        return float(_parts.row_sum(loss, y_true, y_proba, sample_weight, "y_proba", normalize))
    proba = probabilities(y_proba, "y_proba")
    true, eps = outcomes(y_true, labels, proba), float(np.finfo(proba.dtype).eps)

    def log_likelihoods(rows: slice) -> Floats:
        if true.ndim == 2:
            return (true[rows] * np.log(_all_columns(proba[rows]).clip(eps, 1 - eps))).sum(axis=1)
        if proba.ndim == 1:
            given = np.abs(np.subtract(proba[rows], true[rows] == 0, dtype=np.float64))
        else:
            given = proba[rows][_own(proba[rows], true[rows])].astype(np.float64)
        return np.log(given.clip(eps, 1 - eps, out=given), out=given)

    return -float(row_mean(log_likelihoods, len(true), metric_weights(sample_weight, len(true)), normalize))


def two_classes(y_true: Input) -> tuple[Array, list[Any] | None]:
    labels, classes = _inputs.labels_and_classes(_inputs.require_vector(per_row(y_true, "y_true"), "y_true"))
    if classes is not None and len(classes) > 2:
        raise ValueError(
            f"y_true has {len(classes)} classes, but one probability per sample serves only binary targets. "
            "Compare y_true with one class first."
        )
    return labels, classes


def judged_class(y_true: Input, pos_label: Any) -> tuple[Array, Any]:
    """The checked labels, and the positive class."""
    true, classes = two_classes(y_true)
    if pos_label is None and classes and not _inputs.is_text(true) and classes != [-1]:
        pos_label = classes[-1]
    return true, _inputs.positive_class(classes, pos_label)


def brier_score_loss(
    y_true: Input,
    y_proba: Input,
    *,
    sample_weight: Input = None,
    pos_label: Any = None,
    labels: Input = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared distance between the probabilities and the true class's indicator.

    Parameters
    ----------
    y_true, y_proba, sample_weight, labels
        As in `log_loss`.
    pos_label : label, optional
        The class that a vector ``y_proba`` belongs to. By default 1, or the greater of two other numbers.
    scale_by_half : bool or "auto"
        Halve the sum over classes, so that it lies in [0, 1]. "auto" does so for two classes.
    """
    check_option("scale_by_half", scale_by_half, ("auto", True, False))
    if any_dask(y_true, y_proba, sample_weight):
        if _parts.is_vector(y_proba):
            pos_label = judged_class(_parts.all_classes(y_true), pos_label)[1]
        else:
            labels = _parts.shared_labels(y_true, labels)
        loss = partial(brier_score_loss, pos_label=pos_label, labels=labels, scale_by_half=scale_by_half)
        return _parts.row_average(loss, y_true, y_proba, sample_weight, "y_proba")
    proba = probabilities(y_proba, "y_proba")
    if proba.ndim == 1:
        true, pos_label = judged_class(y_true, pos_label)
        data = _inputs.scored(true, pos_label, proba, sample_weight, "y_proba")
        half = row_mean(
            lambda rows: (proba[rows].astype(float) - data.flags(rows)) ** 2, len(true), data.weight
        )
        return float(half if scale_by_half else 2 * half)
    true, width = outcomes(y_true, labels, proba), proba.shape[1]

    def distances(rows: slice) -> Floats:
        errors = _all_columns(proba[rows])
        errors[true[rows] if true.ndim == 2 else _own(errors, true[rows])] -= 1
        return np.einsum("ij,ij->i", errors, errors)

    score = float(row_mean(distances, len(true), metric_weights(sample_weight, len(true)), width=width))
    return score / 2 if (width == 2 if scale_by_half == "auto" else scale_by_half) else score


def hinge_loss(
    y_true: Input, pred_decision: Input, *, labels: Input = None, sample_weight: Input = None
) -> float:
    """The mean of ``max(0, 1 - margin)``; with more classes, the margin is over the best wrong class.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
    pred_decision : array-like of shape (n_samples,) or (n_samples, n_classes)
        The result of ``decision_function``.
    labels : array-like, optional
        Every class; needed if ``y_true`` lacks one.
    sample_weight : array-like of shape (n_samples,), optional
    """
    if any_dask(y_true, pred_decision, sample_weight):
        labels = _parts.shared_labels(y_true, labels)
        if isinstance(labels, FoundClasses) and len(labels.classes) == 1:
            labels = None  # With one class in all of y_true, each partition finds that class by itself.
        loss = partial(hinge_loss, labels=labels)
        return _parts.row_average(loss, y_true, pred_decision, sample_weight, "pred_decision")
    true, scores = (
        _inputs.require_vector(per_row(y_true, "y_true"), "y_true"),
        finite_numbers(pred_decision, "pred_decision"),
    )
    if scores.ndim == 1 and labels is None and (true == true[0]).all():
        # A lone class counts as the negative one, as in scikit-learn.
        _inputs.require_same_rows(_inputs.labels_and_classes(true)[0], scores, "y_true", "pred_decision")
        columns = np.zeros(len(true), np.intp)
    else:
        columns = true_columns(true, labels, scores, "pred_decision", unsorted="sort")

    def losses(rows: slice) -> Floats:
        values = scores[rows].astype(np.float64)
        if values.ndim == 1:
            return np.maximum(1 - (2 * columns[rows] - 1) * values, 0)
        own = values[place := _own(values, columns[rows])]
        values[place] = -np.inf
        return np.maximum(1 - (own - values.max(axis=1)), 0)

    weight, width = metric_weights(sample_weight, len(true)), scores[0].size
    mean = float(row_mean(losses, len(true), weight, width=width))
    return mean if mean < np.inf else float(overflowed_mean(losses, len(true), weight, width))


def top_k_accuracy_score(
    y_true: Input,
    y_score: Input,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: Input = None,
    labels: Input = None,
) -> float:
    """The share of samples whose true class is among the ``k`` highest scores. A tie favours the later class.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
    y_score : array-like of shape (n_samples, n_classes) or (n_samples,)
        A vector belongs to the greater of two classes, and is cut at 0.5 if it lies in [0, 1], else at 0.
    k : int
    normalize, sample_weight, labels
        As in `log_loss`.
    """
    k = _inputs.check_count("k", k, 1)
    check_option("normalize", normalize, (True, False))
    if not any_dask(y_true, y_score, sample_weight):
        return _top_k(y_true, y_score, sample_weight, k, labels, normalize)
    labels, cut = _parts.shared_labels(y_true, labels), None
    if _parts.is_vector(y_score):
        cut = _parts.column_summary(
            y_score, "y_score", lambda part: _cut(finite_numbers(part, "y_score")), min
        )
    hits = partial(_top_k, k=k, labels=labels, normalize=False, cut=cut)
    return float(_parts.row_sum(hits, y_true, y_score, sample_weight, "y_score", normalize))


def _cut(scores: Array) -> float:
    return 0.5 if scores.ndim == 1 and scores.min() >= 0 and scores.max() <= 1 else 0


def _top_k(
    y_true: Input,
    y_score: Input,
    sample_weight: Input,
    k: int,
    labels: Input,
    normalize: bool,
    cut: float | None = None,
) -> float:
    scores = finite_numbers(y_score, "y_score")
    columns = true_columns(per_row(y_true, "y_true"), labels, scores, "y_score")
    width = 2 if scores.ndim == 1 else scores.shape[1]
    if k >= width:
        _inputs.warn_undefined(
            f"k={k} covers all {width} classes, so the score is perfect. Choose a smaller k."
        )
    cut = _cut(scores) if cut is None else cut

    def hits(rows: slice) -> Array:
        values, true = scores[rows], columns[rows]
        if values.ndim == 1:
            return ((values > cut) == true) | (k > 1)
        own = values[_own(values, true)][:, None]
        ahead = (values > own) | ((values == own) & (np.arange(width) > true[:, None]))
        return ahead.sum(axis=1) < k

    return float(row_mean(hits, len(columns), metric_weights(sample_weight, len(columns)), normalize, width))
