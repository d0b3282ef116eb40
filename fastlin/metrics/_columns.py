"""Matches the classes in y_true to the columns of a matrix of scores."""

from typing import NamedTuple

import numpy as np

from fastlin._data.errors import RowError
from fastlin._data.vectors import as_labels
from fastlin._runtime.warn import warn
from fastlin._types import Array, Input
from fastlin.metrics import _inputs


class FoundClasses(NamedTuple):
    """Stands for ``labels=None`` in a part of y_true: the sorted classes of all of it."""

    classes: Array


def true_columns(y_true: Array, labels: Input, scores: Array, name: str, unsorted: str = "raise") -> Array:
    """Each row's class as a position among the sorted classes. A vector of scores stands for two columns.

    ``unsorted`` says what to do about ``labels`` out of order: "raise", "warn" or "sort".
    """
    _inputs.require_same_rows(_inputs.require_vector(y_true, "y_true"), scores, "y_true", name)
    width = 2 if scores.ndim == 1 else scores.shape[1]
    y_true = as_labels(y_true, "y_true")
    if labels is None:
        classes = _inputs.distinct(y_true)
    elif isinstance(labels, FoundClasses):
        classes, labels = labels.classes, None
    else:
        listed = _inputs.listed_labels(labels, y_true)
        classes = _inputs.distinct(listed)
        if unsorted != "sort" and not np.array_equal(listed, classes):
            problem = (
                f"labels must be unique and ordered, since the columns of {name} are read in sorted order. "
                f"Pass labels={classes.tolist()}, with the columns to match."
            )
            if unsorted == "raise":
                raise ValueError(problem)
            warn(problem)
    if len(classes) != width:
        source = "y_true" if labels is None else "labels"
        raise ValueError(
            f"The number of classes in {source} is {len(classes)}, but {name} has shape {scores.shape}, "
            f"which stands for {width}. Give a column per class, and list in labels any that y_true lacks."
        )
    columns = _inputs.positions(y_true, classes)
    if columns.min() < 0:
        row = int(columns.argmin())
        raise RowError(f"y_true holds {y_true.item(row)!r} (", row, "), which is not in labels. Add it.")
    return columns
