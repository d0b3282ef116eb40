"""Accuracy, confusion matrices, and the scores that read a whole confusion matrix."""

import math

import numpy as np

from fastlin._runtime.warn import warn
from fastlin._types import Array, Input
from fastlin.metrics._inputs import check_number, check_option, positions, warn_undefined
from fastlin.metrics._pairs import compare, compare_labels
from fastlin.metrics._tallies import Pairs


def accuracy_score(
    y_true: Input, y_pred: Input, *, normalize: bool = True, sample_weight: Input = None
) -> float:
    """The share of samples predicted exactly.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        Labels, or 0/1 indicators, of which a whole row must match.
    normalize : bool
        If False, return the number (or weight) of right samples.
    sample_weight : array-like of shape (n_samples,), optional
    """
    check_option("normalize", normalize, (True, False))
    right, wrong = compare(y_true, y_pred, sample_weight).right_and_wrong()
    return right / (right + wrong) if normalize else right


def zero_one_loss(
    y_true: Input, y_pred: Input, *, normalize: bool = True, sample_weight: Input = None
) -> float:
    """The share, or with ``normalize=False`` the weight, of wrong samples.

    Parameters
    ----------
    y_true, y_pred, normalize, sample_weight
        As in `accuracy_score`.
    """
    check_option("normalize", normalize, (True, False))
    right, wrong = compare(y_true, y_pred, sample_weight).right_and_wrong()
    return wrong / (right + wrong) if normalize else wrong


def error_rate(y_true: Input, y_pred: Input, *, sample_weight: Input = None) -> float:
    """The share of wrong samples: one minus `accuracy_score`.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As in `accuracy_score`.
    """
    return zero_one_loss(y_true, y_pred, sample_weight=sample_weight)


def confusion_matrix(
    y_true: Input,
    y_pred: Input,
    *,
    labels: Input = None,
    sample_weight: Input = None,
    normalize: str | None = None,
) -> Array:
    """The weight of the samples of each true class (row) and predicted class (column).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
    labels : array-like, optional
        The classes to show, in order. By default all that occur, sorted.
    sample_weight : array-like of shape (n_samples,), optional
    normalize : {"true", "pred", "all"}, optional
        Divide by the sum of each row, of each column, or of the matrix.

    Returns
    -------
    ndarray of shape (n_classes, n_classes)
        int64, unless it is normalised or the weights are floats.
    """
    matrix = normalized(
        _with_listed(compare_labels(y_true, y_pred, sample_weight), labels, "y_true").matrix(labels),
        normalize,
    )
    if len(matrix) == 1:
        warn("A single label was found, so the confusion matrix is 1 x 1. Pass every class in labels.")
    return matrix


def normalized(matrix: Array, normalize: str | None) -> Array:
    check_option("normalize", normalize, ("true", "pred", "all", None))
    if normalize is None:
        return matrix
    sums = matrix.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
    return matrix / np.where(sums == 0, 1, sums)


def _with_listed(pairs: Pairs, labels: Input, name: str) -> Pairs:
    if labels is not None and (positions(pairs.classes, pairs.listed(labels))[pairs.true] < 0).all():
        raise ValueError(f"At least one label specified must be in {name}; got labels={labels!r}.")
    return pairs


def multilabel_confusion_matrix(
    y_true: Input,
    y_pred: Input,
    *,
    sample_weight: Input = None,
    labels: Input = None,
    samplewise: bool = False,
) -> Array:
    """One matrix ``[[tn, fp], [fn, tp]]`` for each class against the rest.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
    sample_weight : array-like of shape (n_samples,), optional
    labels : array-like, optional
        The classes, or column numbers, to report, in order.
    samplewise : bool
        For indicator matrices: one matrix for each sample instead.
    """
    check_option("samplewise", samplewise, (True, False))
    targets = compare(y_true, y_pred, sample_weight)
    if not samplewise:
        (hits, predicted, true), total = targets.tallies(labels), targets.total()
    elif isinstance(targets, Pairs):
        raise ValueError("Samplewise metrics need multilabel targets. Give 0/1 indicator matrices.")
    else:
        rows = targets.by_sample()
        weight = 1 if rows.weight is None else rows.weight
        hits, predicted, true = (weight * tally for tally in rows.tallies(labels, samplewise=True))
        total = weight * len(targets.listed(labels))
    rejected = np.maximum(total - predicted - (true - hits), 0)
    return np.stack([rejected, predicted - hits, true - hits, hits], axis=1).reshape(-1, 2, 2)


def balanced_accuracy_score(
    y_true: Input, y_pred: Input, *, sample_weight: Input = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes in ``y_true``.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
    sample_weight : array-like of shape (n_samples,), optional
    adjusted : bool
        Rescale so that guessing scores 0.
    """
    check_option("adjusted", adjusted, (True, False))
    hits, _, true = compare_labels(y_true, y_pred, sample_weight).tallies()
    if not true.all():
        warn("y_pred contains classes not in y_true. They have no recall, and are left out of the mean.")
    recalls = hits[true > 0] / true[true > 0]
    score, chance = float(recalls.mean()), 1 / len(recalls)
    if adjusted and chance == 1:
        warn_undefined("y_true has one class, so adjusted balanced accuracy is undefined.")
        return np.nan if score == 1 else -np.inf
    return (score - chance) / (1 - chance) if adjusted else score


def matthews_corrcoef(y_true: Input, y_pred: Input, *, sample_weight: Input = None) -> float:
    """The correlation between the true and predicted classes' indicators; 0 if either is constant.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
    sample_weight : array-like of shape (n_samples,), optional
    """
    tallies = compare_labels(y_true, y_pred, sample_weight).tallies()
    # A power of two rescales without rounding, and keeps the products in range.
    hits, predicted, true = np.ldexp(np.array(tallies, float), -math.frexp(tallies.true.sum())[1])
    spread = (true * (true.sum() - true)).sum() * (predicted * (predicted.sum() - predicted)).sum()
    covariance = (hits * true.sum() - true * predicted).sum()
    return float(np.clip(covariance / math.sqrt(spread), -1, 1)) if spread else 0.0


def cohen_kappa_score(
    y1: Input,
    y2: Input,
    *,
    labels: Input = None,
    weights: str | None = None,
    sample_weight: Input = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """One minus the ratio of observed disagreement to the disagreement of independent labellings.

    Parameters
    ----------
    y1, y2 : array-like of shape (n_samples,)
    labels : array-like, optional
        The classes to count, in order.
    weights : {"linear", "quadratic"}, optional
        Weigh a disagreement by the distance between the classes' positions, or by its square.
    sample_weight : array-like of shape (n_samples,), optional
    replace_undefined_by : float
        The result, with a warning, where no disagreement is possible.
    """
    check_option("weights", weights, ("linear", "quadratic", None))
    if replace_undefined_by == replace_undefined_by:
        check_number("replace_undefined_by", replace_undefined_by, -1, 1)
    pairs = _with_listed(compare_labels(y1, y2, sample_weight, ("y1", "y2")), labels, "y1").among(labels)
    observed, power = pairs.weight / (pairs.total() or 1), (None, "linear", "quadratic").index(weights)
    distance = np.abs(pairs.true - pairs.predicted).astype(np.float64)
    cost = distance**power if power else distance > 0
    first, second = (
        np.bincount(side, observed, len(pairs.classes)) for side in (pairs.true, pairs.predicted)
    )
    by_chance = _cost_below(first, second, power) + _cost_below(second, first, power)
    if by_chance == 0:
        warn_undefined(
            "Cohen's kappa is undefined, since y1 and y2 share at most one of the labels and use no other. "
            f"Returning replace_undefined_by={replace_undefined_by}."
        )
        return replace_undefined_by
    return float(1 - (cost * observed).sum() / by_chance)


def _cost_below(first: Array, second: Array, power: int) -> float:
    """The sum over i > j of first[i] second[j] (i - j)^power, with no table and no subtraction."""
    reach = np.cumsum(second)
    for _ in range(power):
        reach = np.cumsum(reach)
    if power == 2:  # m^2 is the sum of two successive triangular numbers.
        reach[1:] = reach[1:] + reach[:-1]
    return float(first[1:] @ reach[:-1])
