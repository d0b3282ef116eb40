"""The one reader of columns: those of a pandas, Polars or Arrow table, of a dict, or of an array.

Each library is read through its own methods, so that none needs another and one row costs little.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fastlin._data.columns.column import Column, blank, from_array, from_cells, from_levels, unreadable
from fastlin._data.columns.embeddings import as_matrix
from fastlin._data.schema import STRING, Schema
from fastlin._runtime.extras import import_extra
from fastlin._types import Array, Input

# Up to this many strings, a dict finds the distinct ones faster than the frame's library does.
_FEW_ROWS = 64
_PLAIN = (np.ndarray, list, dict)


def is_frame(X: Input) -> bool:
    found = nw.dependencies
    return found.is_pandas_dataframe(X) or found.is_polars_dataframe(X) or found.is_pyarrow_table(X)


def eager(X: Input) -> Input:
    """A lazy frame, or another library's, as a pandas, Polars or Arrow table. Anything else is unchanged."""
    if isinstance(X, _PLAIN):
        return X
    if hasattr(type(X), "to_native"):  # Unwrap a Narwhals object.
        return eager(X.to_native())
    if is_frame(X):
        return X
    if nw.dependencies.is_polars_lazyframe(X):
        return _collected(X)
    if hasattr(type(X), "__arrow_c_stream__") and not (hasattr(X, "dtype") or hasattr(X, "type")):
        import_extra("pyarrow", "files", f"Reading a {type(X).__name__}")
        return nw.dependencies.get_pyarrow().table(X)
    return X


def _collected(lazy: Any) -> Any:
    # Labels and predictions meet their rows by position, which a join or a group_by does not keep.
    if not (frame := lazy.collect()).equals(lazy.collect()):
        raise ValueError(
            "X is a LazyFrame whose rows, or their order, differ from one run to the next, so they cannot be "
            "paired with labels or predictions. Call collect() once, and take X and y from its result."
        )
    return frame


@dataclass
class Frame:
    """``native(j)`` is column j as its library holds it, and ``read(name, native)`` makes a `Column` of that.

    Reading is safe on several threads, which picking a column out of a pandas frame is not.
    """

    labels: list[Any]
    n_rows: int
    native: Callable[[int], Any]
    read: Callable[[Any, Any], Column]
    source: Any = None

    def __post_init__(self) -> None:
        is_textual = {issubclass(cls, str) for cls in set(map(type, self.labels))}
        if len(is_textual) > 1:
            raise TypeError(
                "Feature names are only supported if all input features have string names, but X mixes "
                "strings with other types. Convert them with X.columns = X.columns.astype(str)."
            )
        self.is_named = True in is_textual

    @classmethod
    def of_columns(cls, columns: Mapping[Any, Any]) -> "Frame":
        natives = list(columns.values())
        return cls(list(columns), len(natives[0]), natives.__getitem__, _any_column)

    @classmethod
    def of_array(cls, array: Array) -> "Frame":
        return cls(list(range(array.shape[1])), len(array), lambda j: array[:, j], from_array)

    @property
    def schema(self) -> Schema:
        names = np.array(self.labels, dtype=object) if self.is_named else None
        is_arrow = nw.dependencies.is_pyarrow_table(self.source)
        return Schema.of_arrow(names, self.source.schema) if is_arrow else Schema(names)

    def natives(self) -> Iterable[Any]:
        if nw.dependencies.is_pandas_dataframe(self.source):
            return (column for _, column in self.source.items())
        return map(self.native, range(len(self.labels)))

    def spread(self, whole: Collection[int] = ()) -> "Frame":
        """With a column of vectors "e" as the columns "e[0]", "e[1]", ..., unless it is in ``whole``."""
        if self.read is from_array:
            return self
        labels, natives, read = [], [], self.read
        for j, (label, native) in enumerate(zip(self.labels, self.natives(), strict=True)):
            if j in whole or (matrix := as_matrix(native)) is None:
                labels.append(label)
                natives.append(native)
            else:
                labels += [f"{label}[{i}]" if self.is_named else label for i in range(matrix.shape[1])]
                natives += list(matrix.T)
                read = _any_column
        source = self.source if nw.dependencies.is_pyarrow_table(self.source) else None
        return replace(self, labels=labels, native=natives.__getitem__, read=read, source=source)


def read_frame(X: Input) -> Frame | None:
    """None unless X is a data frame of some library, or an array with named fields."""
    if isinstance(X, list | dict):
        return None
    X, found = eager(X), nw.dependencies
    if found.is_pandas_dataframe(X):
        labels = X.columns.tolist()
        is_by_name = X.columns.is_unique and set(map(type, labels)) == {str}

        def native(j: int) -> Any:
            return X[labels[j]] if is_by_name else X.iloc[:, j]

        return Frame(labels, len(X), native, _pandas_column, X)
    if found.is_polars_dataframe(X):
        return Frame(X.columns, len(X), X.to_series, _polars_column, X)
    if found.is_pyarrow_table(X):
        return Frame(X.schema.names, len(X), X.column, _arrow_column, X)
    if isinstance(X, np.ndarray):
        is_records = X.ndim == 1 and X.dtype.names
        return Frame.of_columns({name: X[name] for name in X.dtype.names or ()}) if is_records else None
    if hasattr(type(X), "__array__") and hasattr(X, "columns") and (array := np.asarray(X)).ndim == 2:
        return replace(Frame.of_array(array), labels=list(X.columns))
    return None


def _any_column(name: Any, column: Any) -> Column:
    found = nw.dependencies
    if isinstance(column, list | tuple | range):
        return from_cells(name, list(column))
    if found.is_pandas_series(column):
        return _pandas_column(name, column)
    if found.is_polars_series(column):
        return _polars_column(name, column)
    if (arrow := found.get_pyarrow()) and isinstance(column, arrow.Array | arrow.ChunkedArray):
        return _arrow_column(name, column)
    return from_array(name, unmasked(column, np.asarray(column)))


def unmasked(X: Input, array: Any) -> Any:
    if np.ma.is_masked(X):
        return np.where(X.mask, np.nan if array.dtype.kind == "f" else None, array)
    return array


def _pandas_column(name: Any, column: Any) -> Column:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(name, column.to_numpy())
    if hasattr(dtype, "pyarrow_dtype"):
        return _arrow_column(name, column.array.__arrow_array__())
    if hasattr(dtype, "fill_value"):  # A pandas sparse column.
        return from_array(name, np.asarray(column))
    if dtype.name == "category":
        values = column.array
        if len(values) + _FEW_ROWS < len(dtype.categories):
            values = values.remove_unused_categories()
        return from_levels(name, values.categories.tolist(), values.codes, is_categorical=True)
    if dtype.kind == "M":
        return from_array(name, column.to_numpy(f"M8[{dtype.unit}]"), dtype.tz)
    if dtype.name.startswith("period"):
        codes, periods = column.factorize()
        return from_array(name, column.dt.start_time.to_numpy())._replace(cells=(periods.tolist(), codes))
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


def _polars_column(name: Any, column: Any) -> Column:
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
        return unreadable(name, len(column), f"dtype {dtype}")
    if len(column) <= _FEW_ROWS or dtype not in (pl.String, pl.Categorical, pl.Enum):
        return from_cells(name, column.to_list())
    column = column.cast(pl.String)
    levels = column.unique().drop_nulls()
    codes = column.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return Column(name, STRING, codes.to_numpy(), levels.to_list())


def _arrow_column(name: Any, column: Any) -> Column:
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
        return unreadable(name, len(column), f"dtype {dtype}")
    is_categorical = types.is_dictionary(dtype)
    if not is_categorical and len(column) <= _FEW_ROWS:
        return from_cells(name, column.to_pylist())
    try:
        coded = column if is_categorical else column.dictionary_encode()
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # A rare type, or dictionaries that hold nulls.
        found = from_cells(name, column.to_pylist())
        return found._replace(is_categorical=is_categorical)
    codes = coded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    return from_levels(name, coded.dictionary.to_pylist(), codes, is_categorical)


def _integers_with_gaps(name: Any, floats: Any, cells: Any) -> Column:
    """Read integers exactly. With nulls they would arrive as floats, which merge long identifiers."""
    return from_cells(name, cells()) if (abs(floats) >= 2**53).any() else from_array(name, floats)
