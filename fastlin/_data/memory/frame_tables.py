"""Frames of numbers, as tables for the kernels."""

from bisect import bisect_right
from contextlib import suppress
from itertools import accumulate
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from fastlin._data.columns.frames import Frame
from fastlin._data.errors import RowError
from fastlin._data.memory.sparse import SparseTable
from fastlin._data.memory.table import DenseTable, Table
from fastlin._data.schema import BOOLEAN, MIXED, NUMBER, STRING, Schema
from fastlin._data.vectors import frozen, is_missing
from fastlin._ext.columns import interleave
from fastlin._kernels.rows import Rows
from fastlin._types import Array, Integers

# A frame this small is converted at once, which is cheaper than handling its columns one by one.
_SMALL_FRAME = 1 << 18
# A frame with sparse columns becomes CSR if at most this share of its columns are dense.
_MOST_DENSITY = 1 / 3


def frame_table(frame: Frame) -> Table:
    if nw.dependencies.is_pandas_dataframe(X := frame.source):
        types = set(X.dtypes)
        is_plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in types)
        if is_plain and X.size <= _SMALL_FRAME:
            return DenseTable(np.ascontiguousarray(X.to_numpy(np.result_type(bool, *types))), frame.schema)
        # pandas keeps a frame made from one array as that array, and hands it back without a copy.
        if is_plain and len(types) == 1 and np.may_share_memory(X.iloc[:1].to_numpy(), X.iloc[:, 0]):
            return DenseTable(X.to_numpy(), frame.schema)
        if any(map(_is_sparse, types)) and (table := _sparse_table(frame.spread())):
            return table
    if nw.dependencies.is_pyarrow_table(X) and all(
        map(nw.dependencies.get_pyarrow().types.is_floating, X.schema.types)
    ):
        # A fit from files comes here for each batch of each pass, so floats skip the questions below.
        floats = [[chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks] for column in X.columns]
        return ColumnTable(floats, frame.n_rows, frame.schema)
    frame = frame.spread()
    # Joining a column's chunks would copy it.
    columns = [
        [_numbers(frame, label, chunk) for chunk in _chunks(native)]
        for label, native in zip(frame.labels, frame.natives(), strict=True)
    ]
    return ColumnTable(columns, frame.n_rows, frame.schema)


def _chunks(native: Any) -> list[Any]:
    if nw.dependencies.is_polars_series(native):
        return native.get_chunks() if native.n_chunks() > 1 else [native]
    return native.chunks if nw.dependencies.is_pyarrow_chunked_array(native) else [native]


def _numbers(frame: Frame, label: Any, native: Any) -> Array:
    column = frame.read(label, native)
    if column.type in (NUMBER, BOOLEAN, STRING, MIXED, None):
        with suppress(ValueError):
            return column.values if column.levels is None else column.numbers()
    dtype = native.dtype if hasattr(native, "dtype") else native.type
    raise ValueError(
        f"X has dtype {dtype} in column {label!r}, but this model needs real numbers. Encode that column "
        "(with fastlin.TableEncoder, say), or drop it."
    )


def _is_sparse(dtype: Any) -> bool:
    return hasattr(dtype, "fill_value") and dtype.kind in "biuf"


def _sparse_table(frame: Frame) -> Table | None:
    """None if the frame has too few zeros to gain by it."""
    natives = list(frame.natives())
    has_zeros = [_is_zero_filled(label, native) for label, native in zip(frame.labels, natives, strict=True)]
    if has_zeros.count(False) > _MOST_DENSITY * len(natives):
        return None
    rows, values = [], []
    for label, native, is_sparse in zip(frame.labels, natives, has_zeros, strict=True):
        if is_sparse:
            rows.append(native.array.sp_index.to_int_index().indices)
            values.append(native.array.sp_values)
        else:
            dense = _numbers(frame, label, native)
            rows.append(np.flatnonzero(dense))
            values.append(dense[rows[-1]])
    starts = np.cumsum([0, *map(len, rows)])
    index = np.int32 if max(starts[-1], frame.n_rows) < 2**31 else np.int64
    dtype = np.float32 if all(piece.dtype == np.float32 for piece in values) else np.float64
    parts = np.concatenate(values, dtype=dtype), np.concatenate(rows, dtype=index), starts.astype(index)
    table = SparseTable(sp.csc_array(parts, shape=(frame.n_rows, len(natives))))
    table.schema = frame.schema
    return table


def _is_zero_filled(label: Any, native: Any) -> bool:
    if not _is_sparse(native.dtype):
        return False
    array = native.array
    if array.npoints == len(array):
        return True
    if is_missing(array.fill_value):
        stored = array.sp_index.to_int_index().indices
        first = np.count_nonzero(stored == np.arange(len(stored)))
        raise RowError(
            f"Input X contains NaN in column {label!r} (first ",
            first,
            "): it is sparse, and NaN is its fill value. If those cells mean 0, use X.fillna(0).",
        )
    return bool(array.fill_value == 0)


class ColumnTable(Table):
    """Separate columns, each in one or more pieces."""

    def __init__(self, columns: list[list[Array]], n_rows: int, schema: Schema | None) -> None:
        self.shape, self.schema = (n_rows, len(columns)), schema
        self._columns = [(pieces, [0, *accumulate(map(len, pieces))]) for pieces in columns]
        is_single = all(piece.dtype == np.float32 for pieces in columns for piece in pieces)
        self._dtype = np.float32 if is_single else np.float64
        if self.n_values <= _SMALL_FRAME:
            self.whole = self._convert(slice(0, n_rows))

    def _convert(self, rows: slice | Integers) -> Rows:
        numbers = range(self.shape[0])[rows] if isinstance(rows, slice) else rows
        columns = [
            pieces[0][rows] if len(pieces) == 1 else _gathered(pieces, starts, numbers, self._dtype)
            for pieces, starts in self._columns
        ]
        out = np.empty((len(numbers), self.shape[1]), self._dtype)
        interleave([_contiguous(column, self._dtype) for column in columns], out)
        return frozen(out)


def _contiguous(column: Array, dtype: Any) -> Array:
    return np.ascontiguousarray(column, dtype) if column.flags.aligned else column.astype(dtype)


def _gathered(pieces: list[Array], starts: list[int], rows: range | Integers, dtype: Any) -> Array:
    out = np.empty(len(rows), dtype)
    if isinstance(rows, range):
        _copy_range(pieces, starts, rows, out)
        return out
    owner = np.searchsorted(starts, rows, side="right") - 1
    for piece in np.unique(owner):
        out[owner == piece] = pieces[piece][rows[owner == piece] - starts[piece]]
    return out


def _copy_range(pieces: list[Array], starts: list[int], rows: range, out: Array) -> None:
    piece, filled = bisect_right(starts, rows.start) - 1, 0
    while filled < len(rows):
        first = rows.start + filled - starts[piece]
        part = pieces[piece][first : first + len(rows) - filled]
        out[filled : filled + len(part)] = part
        piece, filled = piece + 1, filled + len(part)
