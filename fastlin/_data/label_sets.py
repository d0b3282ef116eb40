"""Multilabel targets: each distinct set of labels becomes one class."""

import numpy as np
import scipy.sparse as sp

from fastlin._data.vectors import as_labels, frozen
from fastlin._runtime.memory import require_room_for_table
from fastlin._types import Array, Input


def as_indicators(y: Input) -> Array | None:
    """y as a matrix of 0 and 1 with a column for each label, or None if it has no second column."""
    if y is None or len(getattr(y, "shape", (0, 0))) != 2:
        return None
    if sp.issparse(y):
        require_room_for_table(y.shape, 2, "A dense copy of y", "Drop its empty columns")
    labels = as_labels(y.toarray() if sp.issparse(y) else y)
    if labels.ndim != 2 or labels.shape[1] < 2:
        return None
    if labels.dtype.kind not in "biuf" or not (
        np.isin(labels, (0, 1)).all() or np.isin(labels, (-1, 1)).all()
    ):
        raise ValueError(
            f"y has shape {labels.shape}, so it must hold 0 or 1 for each label. Multioutput targets are not "
            "supported: fit one model for each column."
        )
    return labels > 0


def encode_sets(indicators: Array) -> tuple[Array, Array]:
    """The distinct rows, and each row's position among them."""
    packed = np.ascontiguousarray(np.packbits(indicators, axis=1))
    _, first, codes = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
    return indicators[first], frozen(codes.astype(np.int32))
