"""Some rows of X: as a view for fastlin's models, and as a copy for code that needs a real array."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import scipy.sparse as sp

from fastlin._data.columns.amounts import Notation
from fastlin._data.columns.frames import is_frame
from fastlin._data.memory.mixed import MixedTable
from fastlin._data.memory.table import Selection, Table
from fastlin._data.rows import stored_values
from fastlin._data.vectors import as_array
from fastlin._kernels.rows import Rows
from fastlin._types import Input, Integers

_MOST_SPAN = 1.5


class _RowView(Selection):
    """A selection that reads consecutive rows where they lie, as most rows of an unshuffled fold are."""

    def _convert(self, rows: slice | Integers) -> Rows:
        chosen = self._rows[rows]
        if chosen[-1] - chosen[0] == len(chosen) - 1 and (chosen[1:] > chosen[:-1]).all():
            return self._table.rows(int(chosen[0]), int(chosen[-1]) + 1)
        return self._table.take(chosen)


class _MixedRowView(_RowView, MixedTable):
    """The same for columns of several kinds, which each model encodes by the levels that it knows."""

    _table: MixedTable

    def __init__(self, table: MixedTable, rows: Integers) -> None:
        super().__init__(table, rows)
        self.kinds, self.levels = table.kinds, table.levels

    def encoded(
        self,
        kinds: Sequence[str | None],
        known: Sequence[list[Any]] | None = None,
        notations: Mapping[int, Notation] | None = None,
    ) -> MixedTable:
        return _MixedRowView(self._table.encoded(kinds, known, notations), self._rows)


class _RowRange(Table):
    """Consecutive rows of a table that kernels can read where it lies."""

    def __init__(self, table: Table, start: int, stop: int) -> None:
        self._table, self._start, self.whole = table, start, table.rows(start, stop)
        self.shape, self.is_sparse, self.schema = self.whole.shape, table.is_sparse, table.schema

    @property
    def n_values(self) -> int:
        return stored_values(self.whole).size

    def original_row(self, row: int) -> int:
        return self._table.original_row(self._start + row)


def covering_run(table: Table, rows: Integers) -> tuple[Table, Integers | slice]:
    """A table to score in place of these rows, and where they are in it.

    Scoring a few rows too many is cheaper than gathering those around the gaps.
    """
    start, stop = int(rows.min()), int(rows.max()) + 1
    if table.whole is None or isinstance(table, MixedTable) or stop - start > _MOST_SPAN * len(rows):
        return view_rows(table, rows), slice(None)
    return _RowRange(table, start, stop), rows - start


def view_rows(table: Table, rows: Integers) -> Table:
    return _MixedRowView(table, rows) if isinstance(table, MixedTable) else _RowView(table, rows)


def copy_rows(X: Input, rows: Integers) -> Any:
    """A copy of these rows, of the same type as X."""
    if sp.issparse(X):
        return X.tocsr()[rows]
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if is_frame(X) or nw.dependencies.is_into_series(X):
        return nw.from_native(X, eager_only=True, allow_series=True)[rows].to_native()
    return [X[i] for i in rows.tolist()] if isinstance(X, list | tuple) else as_array(X, "X")[rows]
