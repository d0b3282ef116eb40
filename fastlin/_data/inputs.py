"""From whatever the user passed as X to a checked table."""

import os
from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from fastlin._data.columns.frames import read_frame
from fastlin._data.dask.parts import is_dask
from fastlin._data.encoded import with_origin
from fastlin._data.memory.frame_tables import frame_table
from fastlin._data.memory.sparse import SparseTable
from fastlin._data.memory.table import DenseTable, Table
from fastlin._data.streams.parts import is_parts
from fastlin._data.vectors import as_array, as_floats
from fastlin._types import Input


def is_stream(X: Input) -> bool:
    """Whether X is `Parts` or a Dask collection."""
    return is_parts(X) or is_dask(X)


def require_resident(
    X: Input,
    what: str = "This call",
    alternative: str = "A model's fit, predict and score take it as it is",
) -> None:
    if is_stream(X):
        raise ValueError(needs_memory(what, alternative))


def needs_memory(what: str, alternative: str) -> str:
    return f"{what} needs all rows in memory, so it cannot run on a Dataset or on Dask. {alternative}."


def as_table(X: Input) -> Table:
    if isinstance(X, Table):
        return X
    table = _new_table(X)
    table.schema = with_origin(table.schema, X)
    return table


def _new_table(X: Input) -> Table:
    if type(X) is not np.ndarray:
        if sp.issparse(X):
            check_shape(X.shape)
            return SparseTable(X)
        require_resident(X)
    if (type(X) is not np.ndarray or X.ndim == 1) and (frame := read_frame(X)):
        check_shape((frame.n_rows, len(frame.labels)))
        return frame_table(frame)
    X = as_array(X, "X")
    if X.ndim < 2 and X.size:
        _refuse_unencoded(X.flat[0], X.ndim)
    check_shape(X.shape)
    if X.dtype.kind in "mM":
        raise ValueError(f"X has dtype {X.dtype}, but this model needs numbers. Convert the times first.")
    return DenseTable(X if X.dtype.kind in "biuf" else as_floats(X, "X"))


def _refuse_unencoded(first: object, ndim: int) -> None:
    """Raise for text, records or a path, for which the usual advice to reshape X would not help."""
    if ndim == 0 and isinstance(first, str | os.PathLike):
        raise ValueError(
            "Expected 2D array, but X is one string or path. Read a file with "
            "fastlin.scan(path, target=...), and encode text with fastlin.TableEncoder."
        )
    if isinstance(first, str | Mapping):
        raise ValueError(
            f"Expected 2D array, but X holds {'texts' if isinstance(first, str) else 'records'}. Put "
            "fastlin.TableEncoder, or another vectoriser, before this model in a Pipeline."
        )


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected 2D array, but X has shape {shape}. Reshape your data: X.reshape(-1, 1) if it is one "
            "column, X.reshape(1, -1) if it is one row."
        )
    if 0 in shape:
        missing = "sample" if shape[0] == 0 else "feature"
        raise ValueError(
            f"X is empty: found 0 {missing}(s) (shape={shape}) while a minimum of 1 is required. "
            "Check the step that selected it."
        )
