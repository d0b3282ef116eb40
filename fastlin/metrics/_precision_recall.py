"""Precision, recall, F-scores and the Jaccard index, with every way to average them."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from fastlin._runtime.warn import warn
from fastlin._types import Array, Floats, Input
from fastlin.metrics._inputs import check_number, check_option, warn_undefined
from fastlin.metrics._pairs import compare
from fastlin.metrics._tallies import Pairs, Tallies, Targets

MEASURES = ("precision", "recall", "f-score")


class Averager(NamedTuple):
    """Turns ratios of tallies into the score that ``average`` and ``zero_division`` ask for."""

    tallies: Tallies
    average: str | None
    weight: Array | None
    zero_division: Any

    def precision(self, warns: bool = True) -> Any:
        return self.ratio(self.tallies.hits, self.tallies.predicted, warns, "Precision", "no predicted")

    def recall(self, warns: bool = True) -> Any:
        return self.ratio(self.tallies.hits, self.tallies.true, warns, "Recall", "no true")

    def fbeta(self, beta: float, warns: bool = True) -> Any:
        beta = check_number("beta", beta, 0, np.inf)
        if beta in (0, np.inf):
            return self.recall(False) if beta else self.precision(False)
        hits, predicted, true = self.tallies
        return self.ratio(
            (1 + beta**2) * hits, beta**2 * true + predicted, warns, "F-score", "no true or predicted"
        )

    def all_three(self, beta: float, warn_for: Collection[str]) -> tuple[Any, Any, Any]:
        precision, recall, f_score = (measure in warn_for for measure in MEASURES)
        return self.precision(precision), self.recall(recall), self.fbeta(beta, f_score)

    def ratio(self, part: Array, whole: Array, warns: bool, name: str, lack: str) -> Any:
        if whole.all():
            return self._mean(part / whole)
        if self.zero_division == "warn" and warns:
            where = (
                f"a sample with {lack} labels"
                if self.average == "samples"
                else f"a label with {lack} samples"
            )
            warn_undefined(
                f"{name} is ill-defined for {where}, and is set to 0. Choose the value with zero_division."
            )
        fill = 0.0 if self.zero_division == "warn" else float(self.zero_division)
        return self._mean(np.divide(part, whole, out=np.full(len(whole), fill), where=whole != 0))

    def _mean(self, scores: Floats) -> Any:
        if self.average is None:
            return scores
        if len(scores) == 1:
            return scores.item()
        defined = ~np.isnan(scores)
        if not defined.any():
            return np.nan
        weight = None if self.weight is None or not self.weight[defined].any() else self.weight[defined]
        return float(np.average(scores[defined], weights=weight))


def averager(
    targets: Targets, labels: Input, pos_label: Any, average: str | None, zero_division: Any
) -> Averager:
    check_option("average", average, ("binary", "micro", "macro", "weighted", "samples", None))
    if not (isinstance(zero_division, float | np.floating) and np.isnan(zero_division)):
        check_option("zero_division", zero_division, ("warn", 0, 1, np.nan))
    if average == "binary":
        return Averager(_positive_tallies(targets, pos_label), average, None, zero_division)
    if pos_label not in (None, 1):
        warn(f"pos_label={pos_label!r} is ignored when average={average!r}. Pass labels=[pos_label].")
    if average == "samples":
        if isinstance(targets, Pairs):
            raise ValueError(
                "Samplewise metrics need multilabel targets. Choose another average than 'samples'."
            )
        rows = targets.by_sample()
        return Averager(rows.tallies(labels, samplewise=True), average, rows.weight, zero_division)
    tallies = targets.tallies(labels)
    if average == "micro":
        tallies = Tallies(*(tally.sum(keepdims=True) for tally in tallies))
    return Averager(tallies, average, tallies.true if average == "weighted" else None, zero_division)


def _positive_tallies(targets: Targets, pos_label: Any) -> Tallies:
    if not isinstance(targets, Pairs) or len(targets.classes) > 2:
        kind = "multiclass" if isinstance(targets, Pairs) else "multilabel-indicator"
        raise ValueError(
            f"Target is {kind} but average='binary'. Choose average='micro', 'macro', 'weighted' or None."
        )
    classes = targets.classes.tolist()
    if pos_label in classes:
        place = classes.index(pos_label)
        return Tallies(*(tally[place : place + 1] for tally in targets.tallies()))
    if len(classes) == 2:
        raise ValueError(f"pos_label={pos_label!r} is not a valid label. Pass one of {classes}.")
    return Tallies(*np.zeros((3, 1)))


def precision_recall_fscore_support(
    y_true: Input,
    y_pred: Input,
    *,
    beta: float = 1.0,
    labels: Input = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = MEASURES,
    sample_weight: Input = None,
    zero_division: Any = "warn",
) -> tuple[Any, Any, Any, Array | None]:
    """Precision, recall, F-beta and the true weight of each class.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        Labels, or 0/1 indicators, dense or sparse.
    beta : float
        How many times more recall matters than precision.
    labels : array-like, optional
        The classes to score, in order, unless ``average="binary"``. By default all that occur, sorted.
    pos_label : label
        The class to score if ``average="binary"``.
    average : {"binary", "micro", "macro", "weighted", "samples"} or None
        Score one class; pool the counts; take the plain mean over classes; weigh it by support; take the
        mean over multilabel samples; or return each class's score.
    warn_for : collection of str
        The measures that warn when they are undefined.
    sample_weight : array-like of shape (n_samples,), optional
    zero_division : {"warn", 0, 1, nan}
        The value of 0 / 0. "warn" is 0 with a warning; NaN is left out of averages.

    Returns
    -------
    precision, recall, fbeta : float, or ndarray of shape (n_classes,)
    support : ndarray of shape (n_classes,), or None if averaged
    """
    scores = averager(compare(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division)
    return *scores.all_three(beta, warn_for), scores.tallies.true if average is None else None


def precision_score(
    y_true: Input,
    y_pred: Input,
    *,
    labels: Input = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Input = None,
    zero_division: Any = "warn",
) -> Any:
    """tp / (tp + fp): the share of predicted positives that are right.

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
        As in `precision_recall_fscore_support`.
    """
    scores = averager(compare(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division)
    return scores.precision()


def recall_score(
    y_true: Input,
    y_pred: Input,
    *,
    labels: Input = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Input = None,
    zero_division: Any = "warn",
) -> Any:
    """tp / (tp + fn): the share of positives that are found.

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
        As in `precision_recall_fscore_support`.
    """
    scores = averager(compare(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division)
    return scores.recall()


def f1_score(
    y_true: Input,
    y_pred: Input,
    *,
    labels: Input = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Input = None,
    zero_division: Any = "warn",
) -> Any:
    """2 tp / (2 tp + fp + fn): the harmonic mean of precision and recall.

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
        As in `precision_recall_fscore_support`.
    """
    scores = averager(compare(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division)
    return scores.fbeta(1.0)


def fbeta_score(
    y_true: Input,
    y_pred: Input,
    *,
    beta: float,
    labels: Input = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Input = None,
    zero_division: Any = "warn",
) -> Any:
    """The harmonic mean of precision and recall, with weights 1 and ``beta ** 2``.

    Parameters
    ----------
    y_true, y_pred, beta, labels, pos_label, average, sample_weight, zero_division
        As in `precision_recall_fscore_support`.
    """
    scores = averager(compare(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division)
    return scores.fbeta(beta)


def jaccard_score(
    y_true: Input,
    y_pred: Input,
    *,
    labels: Input = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Input = None,
    zero_division: Any = "warn",
) -> Any:
    """tp / (tp + fp + fn): intersection over union.

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
        As in `precision_recall_fscore_support`.
    """
    scores = averager(compare(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division)
    hits, predicted, true = scores.tallies
    return scores.ratio(hits, predicted + true - hits, True, "Jaccard", "no true or predicted")
