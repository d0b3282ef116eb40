"""Tables that mix numbers, flags and text and may have gaps, encoded as numbers for the kernels."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from fastlin._data.classes import encode
from fastlin._data.frames import ColumnTable, frame_schema, is_frame
from fastlin._data.inputs import check_shape, require_resident
from fastlin._data.schema import Schema
from fastlin._data.table import DenseTable, Table
from fastlin._data.vectors import as_array, is_missing
from fastlin._kernels.rows import Rows
from fastlin._types import Array, Input, Integers

KINDS = GAUSSIAN, BERNOULLI, CATEGORICAL = "gaussian", "bernoulli", "categorical"


class Column(NamedTuple):
    """Numbers with NaN for a gap; or, if it has ``levels``, positions among those with -1 for a gap."""

    values: Array
    levels: list[Any] | None = None
    is_declared_categorical: bool = False

    def inferred_kind(self) -> str | None:
        """None if every value is missing."""
        if self.levels is None:
            if self.values.dtype.kind == "f" and np.isnan(self.values[0]) and np.isnan(self.values).all():
                return None
            return BERNOULLI if self.values.dtype.kind == "b" else GAUSSIAN
        types = set(map(type, self.levels))
        if not types:
            return None
        if self.is_declared_categorical or not all(issubclass(t, numbers.Number | np.bool_) for t in types):
            return CATEGORICAL
        return BERNOULLI if types <= {bool, np.bool_} else GAUSSIAN

    def coded(self) -> tuple[list[Any], Array]:
        if self.levels is not None:
            return self.levels, self.values
        if self.values.dtype.kind == "b":
            return [False, True], self.values.astype(np.int8)
        is_whole = self.values.dtype.kind in "iu"
        levels, codes = encode(self.values) if is_whole else np.unique(self.values, return_inverse=True)
        if np.isnan(levels[-1]):
            levels, codes = levels[:-1], np.where(codes == len(levels) - 1, -1, codes)
        return levels.tolist(), codes


class MixedTable(Table):
    """Columns as the user gave them. Its rows can be read once ``encoded`` has given each column a kind."""

    kinds: Sequence[str | None]
    # Level l of a column is encoded as l + 1, and a gap as 0. A Gaussian column has none, and keeps its NaN.
    levels: list[list[Any]]
    _numbers: Table

    def __init__(self, columns: list[Column], schema: Schema | None, array: Array | None = None) -> None:
        self.columns, self.schema, self._array = columns, schema, array
        self.shape = (len(columns[0].values), len(columns))

    def encoded(self, kinds: Sequence[str | None], known: Sequence[list[Any]] | None = None) -> "MixedTable":
        """A kind of None is inferred. The ``known`` levels of a column come first, and any others after."""
        table = MixedTable(self.columns, self.schema, self._array)
        table.kinds = [
            kind or column.inferred_kind() for kind, column in zip(kinds, self.columns, strict=True)
        ]
        table.levels, parts = [], []
        for j, kind in enumerate(table.kinds):
            first = [False, True] if kind == BERNOULLI else known[j] if known else []
            levels, values = ([], self._as_numbers(j)) if kind == GAUSSIAN else self._as_codes(j, first)
            if kind == BERNOULLI and len(levels) > 2:
                raise self._unfit(j, levels[2], values == 3, "Bernoulli column takes only 0, 1 and bools")
            table.levels.append(levels)
            parts.append([values])
        if self._array is not None and set(table.kinds) == {GAUSSIAN}:
            table._numbers = DenseTable(self._array)
        else:
            table._numbers = ColumnTable(parts, self.shape[0], None)
        table.whole = table._numbers.whole
        return table

    def _convert(self, rows: slice | Integers) -> Rows:
        return self._numbers._convert(rows)

    def _as_numbers(self, j: int) -> Array:
        values, levels, _ = self.columns[j]
        if levels is None:
            return values
        lookup = np.full(len(levels) + 1, np.nan)
        for code, level in enumerate(levels):
            try:
                lookup[code] = float(level)
            except (TypeError, ValueError, OverflowError):
                raise self._unfit(
                    j, level, values == code, "Gaussian column takes only real numbers"
                ) from None
        return lookup[values]

    def _as_codes(self, j: int, first: list[Any]) -> tuple[list[Any], Array]:
        levels, codes = self.columns[j].coded()
        position = {level: code for code, level in enumerate(first, 1)}
        lookup = [position.setdefault(level, len(position) + 1) for level in levels]
        return list(position), np.array([*lookup, 0], np.min_scalar_type(len(position)))[codes]

    def _unfit(self, j: int, value: Any, rows: Array, rule: str) -> ValueError:
        label = j if self.names is None else self.names[j]
        return ValueError(
            f"X has {value!r} in column {label!r} (first at row {rows.argmax()}), but a {rule}. "
            f"Correct it, or fit with kinds={{{label!r}: 'categorical'}}."
        )


def as_mixed_table(X: Input) -> MixedTable:
    if isinstance(X, MixedTable):
        return X
    require_resident(X)
    if sp.issparse(X):
        raise ValueError(
            "X is sparse, but a mixed table must be dense. Use X.toarray(), or a model for one kind of "
            "column, such as MultinomialNB."
        )
    if is_frame(X):
        check_shape(X.shape)
        if nw.dependencies.is_pandas_dataframe(X):
            columns = [_pandas_column(column, label) for label, column in X.items()]
        else:
            columns = [_arrow_column(column) for column in nw.from_native(X, eager_only=True).iter_columns()]
        return MixedTable(columns, frame_schema(X))
    # NumPy would give a list's cells one type.
    array = np.array(X, dtype=object) if isinstance(X, list | tuple) else as_array(X, "X")
    if array.ndim == 1 and array.dtype == object:
        as_array(X, "X")  # Explains rows of different lengths.
    check_shape(array.shape)
    columns = [_array_column(column, j) for j, column in enumerate(array.T)]
    return MixedTable(columns, None, array if array.dtype.kind in "biuf" else None)


def _array_column(values: Array, label: Any) -> Column:
    if values.dtype.kind in "biuf":
        return Column(values)
    if values.dtype.kind not in "OUST":
        raise _unsupported(label, f"dtype {values.dtype}")
    cells = values.tolist()
    try:
        position = dict.fromkeys(cells, -1)
    except TypeError as error:
        raise _unsupported(label, f"a cell of {error}") from None
    levels = [level for level in position if not is_missing(level)]
    position.update(zip(levels, range(len(levels)), strict=True))
    return Column(np.fromiter(map(position.__getitem__, cells), np.intp, len(cells)), levels)


def _pandas_column(column: Any, label: Any) -> Column:
    dtype = column.dtype
    if dtype.kind in "iuf" and not isinstance(dtype, np.dtype) and column.hasnans:
        values = column.to_numpy(np.float64, na_value=np.nan)
        return _array_column(values if dtype.kind == "f" else _exact_integers(values, column), label)
    if dtype.kind in "mMc" or (isinstance(dtype, np.dtype) and dtype.kind == "b") or dtype.kind in "iuf":
        return _array_column(column.to_numpy(None if dtype.kind != "M" else "M8[s]"), label)
    try:
        codes, levels = column.factorize()
    except TypeError as error:
        raise _unsupported(label, f"a cell of {error}") from None
    return Column(codes, levels.tolist(), dtype.name.startswith(("category", "dictionary")))


def _arrow_column(column: Any) -> Column:
    dtype, native = column.dtype, column.to_native()
    if dtype.is_integer() and column.null_count():
        return _array_column(_exact_integers(np.asarray(native), column), column.name)
    if dtype.is_numeric() or dtype == nw.Boolean:
        return _array_column(np.asarray(native), column.name)
    if column.null_count() == len(column):
        return Column(np.full(len(column), np.nan))
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        raise _unsupported(column.name, f"dtype {dtype}")
    if dtype != nw.String:
        is_arrow = nw.dependencies.is_pyarrow_chunked_array(native)
        plain = native.cast(native.type.value_type) if is_arrow else column.cast(nw.String)
        column = nw.from_native(plain, series_only=True)
    levels = column.drop_nulls().unique(maintain_order=True).to_list()
    codes = column.replace_strict(levels, list(range(len(levels))), return_dtype=nw.Int32)
    return Column(codes.fill_null(-1).to_numpy(), levels, True)


def _exact_integers(floats: Array, column: Any) -> Array:
    """Integers with gaps arrive as floats, in which long identifiers would share a level."""
    return np.array(column.to_list(), dtype=object) if (abs(floats) >= 2**53).any() else floats


def _unsupported(label: Any, found: str) -> ValueError:
    problem = "Complex data not supported: " if "complex" in found else ""
    return ValueError(
        f"{problem}X has {found} in column {label!r}. Convert that column to real numbers, bools or strings."
    )
