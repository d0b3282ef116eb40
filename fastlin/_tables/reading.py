"""The columns of a pandas, Polars or Arrow table, of an array, or of plain dicts and texts.

Each library is read through its own methods, so that none needs another and one row costs little.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from fastlin._data.schema import NUMBER, STRING, Schema
from fastlin._data.vectors import is_missing
from fastlin._tables.columns import (
    Column,
    blank,
    from_array,
    from_cells,
    from_levels,
    unsupported,
)
from fastlin._types import Input

# So few strings are told apart sooner by a dict than by a library.
_FEW_ROWS = 64


class Frame:
    """``names`` are "x0", "x1", ... where the columns have none."""

    n_rows: int
    is_named: bool
    # A list of texts, which is one column that needs no name.
    is_texts = False
    _arrow_schema: Any = None
    _read: Callable[[str, Any], Column]

    def __init__(self, X: Input) -> None:
        found = nw.dependencies
        labels: list[Any] = []
        if found.is_narwhals_dataframe(X):
            X = X.to_native()
        if found.is_pandas_dataframe(X):
            labels, self._read = X.columns.tolist(), _pandas_column
            self._get = lambda j: X[labels[j]] if self.is_named else X.iloc[:, j]
        elif found.is_polars_dataframe(X):
            labels, self._read, self._get = X.columns, _polars_column, X.to_series
        elif (arrow := found.get_pyarrow()) and isinstance(X, arrow.Table | arrow.RecordBatch):
            labels, self._read, self._get = X.schema.names, _arrow_column, X.column
            self._arrow_schema = X.schema
        elif columns := _plain_columns(X):
            labels, self._read, self._get = list(columns), _plain_column, list(columns.values()).__getitem__
        else:
            X = _as_array(X)
            self.is_texts = X.ndim == 1
            X = X[:, None] if self.is_texts else X
            self._read, self._get = from_array, lambda j: X[:, j]
        is_plain = self._read is _plain_column
        self.n_rows, n_columns = (len(self._get(0)), len(labels)) if is_plain else X.shape
        self.is_named = any(isinstance(label, str) for label in labels)
        if self.is_named and not all(isinstance(label, str) for label in labels):
            raise TypeError(
                "Feature names are only supported if all input features have string names, but X mixes "
                "strings with other types. Convert them with X.columns = X.columns.astype(str)."
            )
        self.names = list(map(str, labels)) if self.is_named else [f"x{j}" for j in range(n_columns)]
        self._positions = {name: j for j, name in enumerate(self.names)}
        if len(self._positions) < n_columns:
            twice = Counter(self.names).most_common(1)[0][0]
            raise ValueError(f"X has more than one column named {twice!r}. Rename or drop all but one.")

    def match(self, names: list[str], needed: list[str], is_named: bool) -> None:
        """Line the columns up with those of a fit: by name if both have names, or else by position."""
        if is_named and self.is_named:
            if absent := [name for name in needed if name not in self._positions]:
                listed = ", ".join(map(repr, absent[:10])) + ", ..." * (len(absent) > 10)
                raise ValueError(
                    f"X lacks the column{'s' * (len(absent) > 1)} {listed}, which TableEncoder was fitted "
                    "on. Add what is missing, with empty cells if need be, or fit with drop=."
                )
        elif self.is_texts and len(names) > 1:
            raise ValueError(
                f"X is one column of texts, but TableEncoder was fitted on {len(names)} columns. Reshape "
                "your data: one row is a dict from names to values, or a table with one row."
            )
        elif len(self.names) != len(names):
            raise ValueError(
                f"X has {len(self.names)} features, but TableEncoder is expecting {len(names)} features as "
                "input. Give it the columns that it was fitted on."
            )
        else:
            self._positions = {name: j for j, name in enumerate(names)}

    def marks(self) -> Schema:
        return Schema() if self._arrow_schema is None else Schema.of_arrow(None, self._arrow_schema)

    def native(self, name: str) -> Any:
        return self._get(self._positions[name])

    def read(self, name: str, native: Any) -> Column:
        """Safe on several threads, which picking a column out of a pandas frame is not."""
        return self._read(name, native)


def _plain_columns(X: Input) -> Mapping[Any, Any] | None:
    """The columns of one record, of a list of records, or of a dict of columns."""
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        return {name: [row.get(name) for row in X] for name in dict.fromkeys(key for row in X for key in row)}
    if not isinstance(X, Mapping):
        return None
    if not all(map(_is_column, X.values())):
        return {name: [value] for name, value in X.items()}
    if len(lengths := {len(column): name for name, column in X.items()}) > 1:
        listed = " and ".join(f"{name!r} has {length}" for length, name in list(lengths.items())[:2])
        raise ValueError(f"The columns of X differ in length: {listed}. Give each one value for each row.")
    return X


def _is_column(values: Any) -> bool:
    return isinstance(values, list | tuple | range) or (
        hasattr(values, "__len__") and hasattr(values, "__array__") and getattr(values, "ndim", 1) == 1
    )


def _plain_column(name: str, column: Any) -> Column:
    found = nw.dependencies
    if isinstance(column, list | tuple | range):
        return from_cells(name, list(column))
    if found.is_pandas_series(column):
        return _pandas_column(name, column)
    if found.is_polars_series(column):
        return _polars_column(name, column)
    if (arrow := found.get_pyarrow()) and isinstance(column, arrow.Array | arrow.ChunkedArray):
        return _arrow_column(name, column)
    return from_array(name, _unmasked(column, np.asarray(column)))


def _as_array(X: Input) -> Any:
    """Two-dimensional, unless it holds texts alone."""
    if sp.issparse(X):
        raise ValueError("X is sparse, but TableEncoder takes tables. Models take sparse input as it is.")
    if nw.dependencies.is_polars_lazyframe(X):
        raise ValueError("X is a LazyFrame. Pass X.collect(), or wrap its batches with Dataset.from_batches.")
    # NumPy would give a list's cells one type.
    array = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if isinstance(X, str):
        raise ValueError(
            "X is one string. Put a text in a list, as [text], and read a file with fastlin.scan(path)."
        )
    if array.ndim != 2 and not _holds_texts(array):
        raise ValueError(
            f"Expected a table or a 2D array, but X is a {type(X).__name__} of shape {array.shape}. Reshape "
            "your data: table[['name']] or X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
            + " A row may also be a dict, as from row.to_dict()."
            * (array.dtype == object)
        )
    return _unmasked(X, array)


def _holds_texts(array: Any) -> bool:
    is_flat = array.ndim == 1 and array.dtype.kind in "OUT"
    return is_flat and all(isinstance(cell, str) or is_missing(cell) for cell in array.tolist())


def _unmasked(X: Input, array: Any) -> Any:
    if np.ma.is_masked(X):
        return np.where(X.mask, np.nan if array.dtype.kind == "f" else None, array)
    return array


def _pandas_column(name: str, column: Any) -> Column:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(name, column.to_numpy())
    if hasattr(dtype, "pyarrow_dtype"):
        return _arrow_column(name, column.array.__arrow_array__())
    if dtype.name == "category":
        values = column.array
        if len(values) + _FEW_ROWS < len(dtype.categories):
            values = values.remove_unused_categories()
        return from_levels(name, values.categories.tolist(), values.codes, is_categorical=True)
    if dtype.kind == "M":
        return from_array(name, column.to_numpy(f"M8[{dtype.unit}]"), str(dtype.tz))
    if dtype.name.startswith("period"):
        return from_array(name, column.dt.start_time.to_numpy())
    if dtype.kind == "f":
        return from_array(name, column.to_numpy(f"f{np.dtype(dtype.type).itemsize}", na_value=np.nan))
    if dtype.kind in "iub" and not column.hasnans:
        return from_array(name, column.to_numpy(dtype.type))
    if dtype.kind in "iu":
        return _integers_with_gaps(name, column.to_numpy(np.float64, na_value=np.nan), column.tolist)
    # pandas' own table of objects ends a string at its first NUL.
    if len(column) <= _FEW_ROWS or getattr(dtype, "storage", None) != "pyarrow":
        return from_cells(name, column.tolist())
    return _arrow_column(name, column.array.__arrow_array__())


def _polars_column(name: str, column: Any) -> Column:
    pl, dtype = nw.dependencies.get_polars(), column.dtype
    n_gaps = column.null_count()
    if dtype.is_float():
        return from_array(name, column.to_numpy())
    if n_gaps == len(column):
        return blank(name, n_gaps)
    if dtype.is_integer() and dtype != pl.Int128:
        values = column.cast(pl.Float64).to_numpy() if n_gaps else column.to_numpy()
        return _integers_with_gaps(name, values, column.to_list) if n_gaps else from_array(name, values)
    if dtype in (pl.Datetime, pl.Date, pl.Duration) or (dtype == pl.Boolean and not n_gaps):
        return from_array(name, column.to_numpy(), getattr(dtype, "time_zone", None))
    if dtype.is_nested():
        raise TypeError(unsupported(name, f"dtype {dtype}"))
    if len(column) <= _FEW_ROWS or dtype not in (pl.String, pl.Categorical, pl.Enum):
        return from_cells(name, column.to_list())
    column = column.cast(pl.String)
    levels = column.unique().drop_nulls()
    codes = column.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return Column(name, STRING, codes.to_numpy(), levels.to_list())


def _arrow_column(name: str, column: Any) -> Column:
    pa, dtype = nw.dependencies.get_pyarrow(), column.type
    types = pa.types
    if types.is_floating(dtype):
        return from_array(name, column.to_numpy(zero_copy_only=False))
    if column.null_count == len(column):
        return blank(name, len(column))
    if types.is_integer(dtype) and column.null_count:
        return _integers_with_gaps(name, column.to_numpy(zero_copy_only=False), column.to_pylist)
    is_moment = types.is_timestamp(dtype) or types.is_date(dtype) or types.is_duration(dtype)
    if is_moment or types.is_integer(dtype) or (types.is_boolean(dtype) and not column.null_count):
        return from_array(name, column.to_numpy(zero_copy_only=False), getattr(dtype, "tz", None))
    if types.is_nested(dtype):
        raise TypeError(unsupported(name, f"dtype {dtype}"))
    is_categorical = types.is_dictionary(dtype)
    if not is_categorical and len(column) <= _FEW_ROWS:
        return from_cells(name, column.to_pylist())
    try:
        coded = column if is_categorical else column.dictionary_encode()
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # A rare type, or dictionaries that hold nulls.
        found = from_cells(name, column.to_pylist())
        return found._replace(is_categorical=is_categorical and found.type == NUMBER)
    codes = coded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    return from_levels(name, coded.dictionary.to_pylist(), codes, is_categorical)


def _integers_with_gaps(name: str, floats: Any, cells: Any) -> Column:
    """They arrive as floats, in which long identifiers would share a level."""
    return from_cells(name, cells()) if (abs(floats) >= 2**53).any() else from_array(name, floats)
