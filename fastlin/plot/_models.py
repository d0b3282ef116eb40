"""Pictures of what a fit found, and of how it got there."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastlin._data.classes import encode, label_column
from fastlin._types import Input
from fastlin.plot._axes import (
    axes,
    by_name,
    class_colours,
    legend,
    matplotlib,
    plain,
    sample_rows,
    scatter_classes,
)
from fastlin.plot._thinning import thin

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = {
    "mistakes": ("mistakes_", "Mistakes"),
    "loss": ("loss_curve_", "Loss"),
    "objective": ("objective_curve_", "Objective"),
}
_MOST_MARKED = 60


def fisher_projection(model: Any, X: Input, y: Input, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each class's histogram along Fisher's direction, or with several, the rows on the best two.

    Parameters
    ----------
    model : fitted FisherDiscriminant or LinearDiscriminantAnalysis, or a pipeline that ends in one
        If it has a ``threshold_``, that is marked.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    ax : matplotlib.axes.Axes, optional
    """
    if not hasattr(model, "transform"):
        raise ValueError(f"{type(model).__name__} has no transform. Pass a fitted FisherDiscriminant.")
    projected = np.asarray(model.transform(X))
    if not projected.shape[1]:
        raise ValueError("The model found no direction that separates the classes, so there is none to draw.")
    classes, codes = encode(label_column(y, len(projected)))
    ax = axes(ax)
    if projected.shape[1] > 1:
        rows = sample_rows(codes)
        scatter_classes(ax, projected[rows, :2], codes[rows], classes)
        ax.set(xlabel="First discriminant direction", ylabel="Second discriminant direction")
    else:
        edges = np.histogram_bin_edges(projected, int(np.clip(np.sqrt(len(codes)) * 1.5, 10, 100)))
        for k, colour in enumerate(class_colours(len(classes))):
            counts = np.histogram(projected[codes == k], edges)[0]
            style = {"facecolor": (*colour, 0.4), "edgecolor": colour, "linewidth": 1}
            ax.stairs(counts, edges, fill=True, label=plain(classes[k]), **style)
        if hasattr(model, "threshold_"):
            ax.axvline(model.threshold_, color="0.15", linestyle="--", linewidth=1, label="Threshold")
        ax.set(xlabel="Position along the discriminant direction", ylabel="Rows")
    legend(ax)
    return ax


def training_progress(model: Any, *, measure: str = "auto", ax: "Axes | None" = None) -> "Axes":
    """Draw the course of an iterative fit.

    Parameters
    ----------
    model : fitted estimator, or a dict of them by name
    measure : {"auto", "mistakes", "loss", "objective"}
        Draws ``mistakes_``, ``loss_curve_`` or ``objective_curve_``. "auto" takes the mistakes of
        perceptrons, and otherwise the loss or the objective, whichever all the models have.
    ax : matplotlib.axes.Axes, optional
    """
    if measure not in ("auto", *_MEASURES):
        raise ValueError(f"measure must be 'auto' or one of {list(_MEASURES)}; got {measure!r}.")
    models = by_name(model, "model")
    fitted = models.values()
    wanted = [measure]
    if measure == "auto":
        are_perceptrons = all(getattr(m, "loss", None) == "perceptron" for m in fitted)
        wanted = ["mistakes"] if are_perceptrons else ["loss", "objective"]
    recorded = [_MEASURES[name] for name in wanted if all(hasattr(m, _MEASURES[name][0]) for m in fitted)]
    if not recorded:
        raise ValueError(
            f"Not every model has {' or '.join(_MEASURES[name][0] for name in wanted)}. Pass fitted "
            "models that record it, such as Perceptron or SGDClassifier."
        )
    attribute, caption = recorded[0]
    ax = axes(ax)
    for name, m in models.items():
        values = np.asarray(getattr(m, attribute), np.float64)
        marker = "o" if len(values) <= _MOST_MARKED else ""
        ax.plot(*thin(np.arange(1.0, len(values) + 1), values), marker=marker, markersize=4, label=name)
    ax.set(xlabel="Epoch" if all(hasattr(m, "mistakes_") for m in fitted) else "Step", ylabel=caption)
    for axis in (ax.xaxis, ax.yaxis) if attribute == "mistakes_" else (ax.xaxis,):
        axis.set_major_locator(
            matplotlib("ticker").MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )
    if attribute == "mistakes_":
        ax.update_datalim([(1, 0)])
    legend(ax)
    return ax
