"""Numeric pandas, Polars and Arrow tables."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fastlin._data.schema import Schema
from fastlin._data.table import DenseTable, Table, kernel_values
from fastlin._data.vectors import as_floats
from fastlin._kernels.rows import Rows
from fastlin._types import Array, Input, Integers

# A frame this small is converted at once, which is cheaper than handling its columns one by one.
_SMALL_FRAME = 1 << 18


def is_frame(X: Input) -> bool:
    found = nw.dependencies
    return found.is_pandas_dataframe(X) or found.is_polars_dataframe(X) or found.is_pyarrow_table(X)


def column_labels(frame: Any) -> list[Any]:
    return list(frame.column_names if nw.dependencies.is_pyarrow_table(frame) else frame.columns)


def feature_names(frame: Any) -> Array | None:
    """The column names, if they are all strings."""
    labels = column_labels(frame)
    textual = sum(isinstance(label, str) for label in labels)
    if 0 < textual < len(labels):
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X mixes strings "
            "with other types. Convert them with X.columns = X.columns.astype(str)."
        )
    return np.array(labels, dtype=object) if textual else None


def frame_schema(frame: Any) -> Schema | None:
    names = feature_names(frame)
    if nw.dependencies.is_pyarrow_table(frame):
        return Schema.of_arrow(names, frame.schema)
    return None if names is None else Schema(names)


def frame_table(frame: Any) -> Table:
    schema = frame_schema(frame)
    if nw.dependencies.is_pandas_dataframe(frame):
        types = set(frame.dtypes)
        is_plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in types)
        if is_plain and frame.size <= _SMALL_FRAME:
            return DenseTable(np.ascontiguousarray(frame.to_numpy(np.result_type(bool, *types))), schema)
        # pandas keeps a frame made from one array as that array, and hands it back without a copy.
        if is_plain and len(types) == 1 and np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0]):
            return DenseTable(frame.to_numpy(), schema)
        columns = [_pandas_pieces(column, label) for label, column in frame.items()]
    else:
        columns = [_arrow_pieces(column) for column in nw.from_native(frame, eager_only=True).iter_columns()]
    return ColumnTable(columns, frame.shape[0], schema)


def _pandas_pieces(column: Any, label: Any) -> list[Array]:
    if column.dtype.kind in "mM":
        raise _not_numeric(label, column.dtype)
    if column.dtype.kind in "biuf" and not isinstance(column.dtype, np.dtype) and column.hasnans:
        return [column.to_numpy(np.float64, na_value=np.nan)]
    return [_numbers(np.asarray(column), label, column.dtype)]


def _arrow_pieces(column: Any) -> list[Array]:
    """One array for each chunk, since joining them would copy the column."""
    if not (column.dtype.is_numeric() or column.dtype == nw.Boolean):
        raise _not_numeric(column.name, column.dtype)
    native = column.to_native()
    chunks = native.chunks if hasattr(native, "chunks") else native.get_chunks()
    return [_numbers(np.asarray(chunk), column.name, column.dtype) for chunk in chunks]


def _numbers(values: Array, label: Any, dtype: Any) -> Array:
    try:
        return values if values.dtype.kind in "biuf" else as_floats(values, f"column {label!r} of X")
    except ValueError as error:
        raise _not_numeric(label, dtype) from error


def _not_numeric(label: Any, dtype: Any) -> ValueError:
    return ValueError(
        f"X has dtype {dtype} in column {label!r}, but this model needs real numbers. Encode that column "
        "(with fastlin.TableEncoder, say), or drop it."
    )


class ColumnTable(Table):
    """Separate columns, each in one or more pieces."""

    def __init__(self, columns: list[list[Array]], n_rows: int, schema: Schema | None) -> None:
        self.shape, self.schema = (n_rows, len(columns)), schema
        self._columns = [(pieces, np.cumsum([0, *map(len, pieces)])) for pieces in columns]
        is_single = all(piece.dtype == np.float32 for pieces in columns for piece in pieces)
        self._dtype = np.float32 if is_single else np.float64
        if self.n_values <= _SMALL_FRAME:
            self.whole = self._convert(slice(0, n_rows))

    def _convert(self, rows: slice | Integers) -> Rows:
        numbers = range(self.shape[0])[rows] if isinstance(rows, slice) else rows
        by_column = np.empty((self.shape[1], len(numbers)), self._dtype)
        for out, (pieces, starts) in zip(by_column, self._columns, strict=True):
            if len(pieces) == 1:
                out[:] = pieces[0][rows]
            elif isinstance(numbers, range):
                _copy_range(pieces, starts, numbers, out)
            else:
                owner = starts.searchsorted(numbers, side="right") - 1
                for piece in np.unique(owner):
                    out[owner == piece] = pieces[piece][numbers[owner == piece] - starts[piece]]
        return kernel_values(by_column.T)


def _copy_range(pieces: list[Array], starts: Array, rows: range, out: Array) -> None:
    piece, filled = int(starts.searchsorted(rows.start, side="right")) - 1, 0
    while filled < len(rows):
        first = rows.start + filled - starts[piece]
        part = pieces[piece][first : first + len(rows) - filled]
        out[filled : filled + len(part)] = part
        piece, filled = piece + 1, filled + len(part)
