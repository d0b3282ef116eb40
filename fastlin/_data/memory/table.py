"""X as the user holds it, read a few rows at a time so that it is never copied whole."""

import numpy as np

from fastlin._data.rows import slice_rows, stored_values, take_rows
from fastlin._data.schema import Schema
from fastlin._data.vectors import as_floats, frozen, packed
from fastlin._kernels.rows import Csr, Rows
from fastlin._kernels.transpose import copy_by_columns, widen_halves
from fastlin._types import Array, Integers

KERNEL_TYPES = (np.dtype(np.float64), np.dtype(np.float32))
_WORTH_A_KERNEL = 1 << 16


class Table:
    shape: tuple[int, int]
    is_sparse = False
    schema: Schema | None = None
    # All rows, if kernels can read them where they lie.
    whole: Rows | None = None

    @property
    def names(self) -> Array | None:
        return None if self.schema is None else self.schema.names

    @property
    def n_values(self) -> int:
        return self.shape[0] * self.shape[1]

    def rows(self, start: int, stop: int) -> Rows:
        return (
            self._convert(slice(start, stop)) if self.whole is None else slice_rows(self.whole, start, stop)
        )

    def take(self, rows: Integers) -> Rows:
        return self._convert(rows) if self.whole is None else take_rows(self.whole, rows)

    def original_row(self, row: int) -> int:
        """The number by which the user knows a row."""
        return row

    def _convert(self, rows: slice | Integers) -> Rows:
        """A copy of some rows, in a form that kernels read."""
        raise NotImplementedError


def kernel_values(values: Array) -> Array:
    """The same numbers as an aligned, C-ordered float array; float32 stays float32."""
    if values.dtype.kind not in "biuf":
        values = as_floats(values, "X")
    is_by_columns = values.ndim == 2 and values.strides[0] == values.itemsize < values.strides[1]
    if (
        is_by_columns
        and values.size >= _WORTH_A_KERNEL
        and values.dtype in KERNEL_TYPES
        and values.flags.aligned
    ):
        out = np.empty(values.shape, values.dtype)
        copy_by_columns(frozen(values), out)
        return frozen(out)
    if values.dtype == np.float16 and values.size >= _WORTH_A_KERNEL:
        out = np.empty(values.shape, np.float32)
        widen_halves(packed(values, np.float16).view(np.uint16).reshape(-1), out.reshape(-1))
        return frozen(out)
    dtype = np.float32 if values.dtype.kind == "f" and values.itemsize <= 4 else np.float64
    return packed(values, dtype)


def is_kernel_ready(values: Array) -> bool:
    return values.dtype in KERNEL_TYPES and values.flags.c_contiguous and values.flags.aligned


class DenseTable(Table):
    def __init__(self, X: Array, schema: Schema | None = None) -> None:
        self._X, self.shape, self.schema = X, X.shape, schema
        if is_kernel_ready(X):
            self.whole = frozen(X)

    def _convert(self, rows: slice | Integers) -> Rows:
        return kernel_values(self._X[rows])


class Selection(Table):
    """Some rows of another table."""

    def __init__(self, table: Table, rows: Integers) -> None:
        self._table, self._rows = table, rows
        self.shape, self.is_sparse, self.schema = (len(rows), table.shape[1]), table.is_sparse, table.schema

    @property
    def n_values(self) -> int:
        return self._table.n_values * self.shape[0] // self._table.shape[0]

    def original_row(self, row: int) -> int:
        return self._table.original_row(int(self._rows[row]))

    def _convert(self, rows: slice | Integers) -> Rows:
        return self._table.take(self._rows[rows])


class ReadyTable(Table):
    """Rows that are in a kernel's form already."""

    def __init__(self, X: Rows) -> None:
        self.whole, self.shape, self.is_sparse = X, X.shape, isinstance(X, Csr)

    @property
    def n_values(self) -> int:
        return stored_values(self.whole).size
