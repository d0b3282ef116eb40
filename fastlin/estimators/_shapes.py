"""What each kind of prediction returns for no rows: its dtype and its trailing shape."""

from typing import Any

import numpy as np

from fastlin._types import Array


def is_multilabel(model: Any) -> bool:
    return getattr(model, "multilabel_", False) or getattr(model, "_label_form_", None) is not None


def labels(model: Any) -> Array:
    return np.empty((0, len(model.classes_)), np.int64) if is_multilabel(model) else model.classes_[:0]


def per_class(model: Any) -> Array:
    return np.empty((0, len(model.classes_)))


def scores(model: Any) -> Array:
    return np.empty(0) if len(model.classes_) == 2 and labels(model).ndim == 1 else per_class(model)


def numbers(model: Any) -> Array:
    return np.empty(0)


def flags(model: Any) -> Array:
    return np.empty(0, bool)
