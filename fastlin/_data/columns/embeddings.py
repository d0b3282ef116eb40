"""Columns in which every cell is a vector of numbers of one length, such as an embedding."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fastlin._types import Array


def as_matrix(column: Any) -> Array | None:
    """A row for each cell, with NaN for a missing one; None for any other kind of column."""
    found = nw.dependencies
    if found.is_polars_series(column):
        return _polars_matrix(column) if isinstance(column.dtype, found.get_polars().Array) else None
    if found.is_pandas_series(column) and hasattr(column.dtype, "pyarrow_dtype"):
        column = column.array.__arrow_array__()
    if (arrow := found.get_pyarrow()) and isinstance(column, arrow.Array | arrow.ChunkedArray):
        is_fixed = arrow.types.is_fixed_size_list(getattr(column.type, "storage_type", column.type))
        return _arrow_matrix(arrow, column) if is_fixed else None
    return None


def _polars_matrix(column: Any) -> Array | None:
    pl, inner, width = nw.dependencies.get_polars(), column.dtype, 1
    while isinstance(inner, pl.Array):
        inner, width = inner.inner, width * inner.size
    if not (width and (inner.is_numeric() or inner == pl.Boolean)):
        return None
    if (values := column.to_numpy()).dtype.kind not in "biuf":  # Decimals, and bools with gaps.
        values = column.cast(pl.Array(pl.Float64, column.dtype.shape)).to_numpy()
    return _with_gaps(values.reshape(len(column), width), column.is_null().to_numpy())


def _arrow_matrix(arrow: Any, column: Any) -> Array | None:
    lists = column
    if isinstance(lists, arrow.ChunkedArray):
        lists = lists.chunk(0) if lists.num_chunks == 1 else lists.combine_chunks()
    lists = getattr(lists, "storage", lists)
    size, types = lists.type.list_size, arrow.types
    values = lists.values.slice(lists.offset * size, len(lists) * size)
    if types.is_fixed_size_list(values.type):
        flat = _arrow_matrix(arrow, values)
    elif types.is_floating(values.type):
        flat = values.to_numpy(zero_copy_only=False)[:, None]
    elif types.is_integer(values.type) or types.is_boolean(values.type):
        flat = (values.cast(arrow.float64(), False) if values.null_count else values).to_numpy(False)[:, None]
    else:
        flat = None
    if flat is None or not size:
        return None
    return _with_gaps(flat.reshape(len(lists), size * flat.shape[1]), lists.is_null().to_numpy(False))


def _with_gaps(matrix: Array, is_missing: Array) -> Array:
    return np.where(is_missing[:, None], np.nan, matrix) if is_missing.any() else matrix
