"""The confusion matrix as a picture."""

from typing import TYPE_CHECKING

import numpy as np

from fastlin import metrics
from fastlin._data.vectors import as_labels
from fastlin._types import Input
from fastlin.plot._axes import axes, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_WRITTEN = 20
_MOST_TICKS = 40
# About this many characters of ordinary size fit side by side in an inch.
_CHARACTERS_PER_INCH = 10


def confusion_matrix(
    y_true: Input,
    y_pred: Input,
    *,
    labels: Input = None,
    sample_weight: Input = None,
    normalize: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw true classes as rows and predicted classes as columns.

    Up to 20 classes, each cell shows its figure; beyond that there is a colour bar.

    Parameters
    ----------
    y_true, y_pred, labels, sample_weight, normalize
        As in `fastlin.metrics.confusion_matrix`.
    ax : matplotlib.axes.Axes, optional
    """
    matrix = metrics.confusion_matrix(
        y_true, y_pred, labels=labels, sample_weight=sample_weight, normalize=normalize
    )
    if labels is None:
        labels = np.union1d(np.unique(as_labels(y_true, "y_true")), np.unique(as_labels(y_pred, "y_pred")))
    names, K = [plain(label) for label in as_labels(labels, "labels").ravel().tolist()], len(matrix)
    ax = axes(ax)
    image = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=matrix.max() or 1, interpolation="nearest")
    room = _CHARACTERS_PER_INCH * min(ax.bbox.width, ax.bbox.height) / ax.figure.dpi / K
    if K > _MOST_WRITTEN:
        ax.figure.colorbar(image, ax=ax)
    else:
        share = ".1%" if room > 6 else ".0%"
        style = share if normalize else ",.0f" if np.all((matrix % 1 == 0) | (matrix >= 100)) else ".3g"
        texts = [format(value, style) if value else "0" for value in matrix.ravel().tolist()]
        size = 10 * min(1, room / max(map(len, texts)))
        for ((row, column), value), text in zip(np.ndenumerate(matrix), texts, strict=True):
            colour = "white" if value > 0.55 * matrix.max() else "black" if value else "0.65"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
    step = -(-K // _MOST_TICKS)
    size = 10 * min(1, 0.6 * room * step)
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if max(map(len, names)) > room else {}
    ax.set_xticks(range(0, K, step), names[::step], fontsize=size, **slant)
    ax.set_yticks(range(0, K, step), names[::step], fontsize=size)
    ax.set(xlabel="Predicted class", ylabel="True class")
    ax.grid(False)
    return ax
