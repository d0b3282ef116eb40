"""Pictures of two-class scores."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlin._types import Floats, Input
from fastlin.metrics import Ranking, wilson_interval
from fastlin.metrics._calibration import calibration_bins
from fastlin.plot._axes import GUIDE, axes, by_name, legend
from fastlin.plot._thinning import thin

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNIT = (-0.02, 1.02)
_RATES: dict[str, tuple[str, Callable[[Any], Floats]]] = {
    "precision": ("Precision", lambda at: at.precision),
    "recall": ("Recall", lambda at: at.recall),
    "f1": ("F1", lambda at: at.fbeta()),
    "accuracy": ("Accuracy", lambda at: (at.tp + at.tn) / (at.tp + at.fp + at.fn + at.tn)),
    "false_positive_rate": ("False positive rate", lambda at: at.false_positive_rate),
    "flagged": ("Share predicted positive", lambda at: (at.tp + at.fp) / (at.tp + at.fp + at.fn + at.tn)),
}


def precision_recall(
    y_true: Input,
    y_score: Input,
    *,
    sample_weight: Input = None,
    pos_label: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw precision against recall, with a dot at each model's break-even point.

    The curve is the staircase whose area is the average precision.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
    y_score : array-like of shape (n_samples,), or a dict of them by model name
    sample_weight : array-like of shape (n_samples,), optional
    pos_label : label, optional
        Needed unless the labels are 0 and 1, or -1 and 1.
    ax : matplotlib.axes.Axes, optional
    """
    curves = []
    for name, score in by_name(y_score, "y_score").items():
        ranking = _ranking(y_true, score, sample_weight, pos_label)
        precision, recall, _ = ranking.precision_recall_curve()
        precision[-1] = precision[-2]  # The point (0, 1) is a convention: no threshold gives it.
        even = ranking.break_even_point()
        figures = f"AP {ranking.average_precision():.3f}, break-even {even:.3f}"
        curves.append((thin(recall[::-1], precision[::-1]), even, _caption(name, figures)))
    ax = _unit_square(ax, "Recall", "Precision")
    for points, even, caption in curves:
        (line,) = ax.plot(*points, drawstyle="steps-pre", label=caption)
        ax.plot(even, even, "o", color=line.get_color(), markeredgecolor="white", markersize=8, zorder=3)
    legend(ax)
    return ax


def roc(
    y_true: Input,
    y_score: Input,
    *,
    sample_weight: Input = None,
    pos_label: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the true against the false positive rate.

    Parameters
    ----------
    y_true, y_score, sample_weight, pos_label, ax
        As in `precision_recall`.
    """
    curves = []
    for name, score in by_name(y_score, "y_score").items():
        ranking = _ranking(y_true, score, sample_weight, pos_label)
        curves.append((thin(*ranking.roc_curve()[:2]), _caption(name, f"AUC {ranking.roc_auc():.3f}")))
    ax = _unit_square(ax, "False positive rate", "True positive rate")
    for points, caption in curves:
        ax.plot(*points, label=caption)
    legend(ax, "lower right")
    return ax


def thresholds(
    y_true: Input,
    y_score: Input,
    *,
    metrics: str | Sequence[str] = ("precision", "recall", "f1"),
    sample_weight: Input = None,
    pos_label: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw metrics against the threshold, where ``y_score >= threshold`` is predicted positive.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n_samples,)
    metrics : str or sequence of str
        Any of "precision", "recall", "f1", "accuracy", "false_positive_rate" and "flagged", the share
        predicted positive. With "f1", its best threshold is marked.
    sample_weight : array-like of shape (n_samples,), optional
    pos_label : label, optional
    ax : matplotlib.axes.Axes, optional
    """
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    if not names or not all(name in _RATES for name in names):
        raise ValueError(f"metrics must be one or more of {list(_RATES)}; got {metrics!r}.")
    ranking = _ranking(y_true, y_score, sample_weight, pos_label)
    points = ranking.counts_at(ranking.precision_recall_curve()[2])
    ax = axes(ax)
    for name in names:
        caption, rate = _RATES[name]
        marker = "o" if len(points.threshold) == 1 else ""
        ax.plot(*thin(points.threshold, rate(points)), drawstyle="steps-pre", marker=marker, label=caption)
    if "f1" in names:
        best = ranking.best_fbeta()
        ax.axvline(best.threshold, **GUIDE)
        caption = f"Best F1, {best.fbeta():.3f} at {best.threshold:.4g}"
        ax.plot(best.threshold, best.fbeta(), "o", color="0.15", markeredgecolor="white", label=caption)
    ax.set(xlabel="Threshold", ylim=_UNIT)
    legend(ax)
    return ax


def calibration(
    y_true: Input,
    y_prob: Input,
    *,
    n_bins: int = 10,
    strategy: str = "uniform",
    pos_label: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the share of positives against the predicted probability, with 95% Wilson limits for each bin.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
    y_prob : array-like of shape (n_samples,), or a dict of them by model name
    n_bins : int, default=10
    strategy : {"uniform", "quantile"}
        Bins of equal width, or with equal numbers of samples.
    pos_label : label, optional
    ax : matplotlib.axes.Axes, optional
    """
    curves = []
    for name, proba in by_name(y_prob, "y_prob").items():
        sizes, positives, expected = calibration_bins(y_true, proba, pos_label, n_bins, strategy)
        share, low, high = wilson_interval(positives, sizes)
        curves.append((expected / sizes, share, np.abs([share - low, high - share]), name))
    ax = _unit_square(ax, "Predicted probability", "Share of positives")
    for mean, share, reach, name in curves:
        ax.errorbar(mean, share, reach, marker="o", markersize=4, elinewidth=0.8, label=name)
    legend(ax)
    return ax


def _ranking(y_true: Input, y_score: Input, sample_weight: Input, pos_label: Any) -> Ranking:
    ranking = Ranking(y_true, y_score, sample_weight, pos_label=pos_label)
    if not (ranking.positives and ranking.negatives):
        missing = "negative" if ranking.positives else "positive"
        raise ValueError(f"y_true has no {missing} row, so there is no curve to draw. Include both classes.")
    return ranking


def _caption(name: str, figures: str) -> str:
    return f"{name}: {figures}" if name else figures


def _unit_square(ax: "Axes | None", xlabel: str, ylabel: str) -> "Axes":
    square = axes(ax)
    square.plot([0, 1], [0, 1], **GUIDE)
    square.set(xlabel=xlabel, ylabel=ylabel, xlim=_UNIT, ylim=_UNIT, box_aspect=1)
    return square
