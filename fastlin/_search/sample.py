"""A bounded sample of a table's raw rows, from memory or from parts.

Each row's position is hashed to a priority, and the lowest are kept, in their own order.
"""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from fastlin._data.classes import label_column
from fastlin._data.streams.part_rows import require_labels
from fastlin._data.streams.parts import Part
from fastlin._data.vectors import as_weights
from fastlin._tables.matching import NamedColumns
from fastlin._types import Array, Floats, Input

MOST_ROWS, _MOST_BYTES = 400_000, 1 << 27
_PREVIEW_ROWS = 2_000


class RawRows(NamedTuple):
    """Each column is as its library holds it."""

    columns: dict[str, Any]
    y: Array
    weight: Array
    priority: Array

    def take(self, is_kept: Array) -> "RawRows":
        if is_kept.all():
            return self
        rows = np.flatnonzero(is_kept)
        columns = {name: _take(column, rows) for name, column in self.columns.items()}
        return RawRows(columns, self.y[rows], self.weight[rows], self.priority[rows])

    def preview(self) -> dict[str, Any]:
        """The columns of a few of the rows."""
        return self.take(self.priority <= np.sort(self.priority)[:_PREVIEW_ROWS][-1]).columns


@dataclass
class Sample:
    """``n_rows`` and ``n_bytes`` count all rows. Those of weight 0 are never kept."""

    pieces: list[RawRows]
    n_rows: int
    n_bytes: int
    is_weighted: bool

    @classmethod
    def of(cls, frame: NamedColumns, y: Input, weight: Floats | None, first_row: int = 0) -> Self:
        n, columns = frame.n_rows, dict(zip(frame.names, frame.natives(frame.names), strict=True))
        is_weighted = weight is not None and bool((weight != 1).any())
        weight = np.ones(n) if weight is None else weight
        rows = RawRows(columns, label_column(y, n), weight, _hashed(first_row + np.arange(n)))
        sample = cls([rows.take(weight > 0)], n, sum(map(_n_bytes, columns.values())), is_weighted)
        sample._trim(2)
        return sample

    @classmethod
    def of_part(cls, part: Part) -> Self:
        require_labels(part)
        frame = NamedColumns(part.X)
        weight = as_weights(part.weight, frame.n_rows, may_be_all_zero=True)
        return cls.of(frame, part.y, weight, part.number << 40 if part.first_row is None else part.first_row)

    @property
    def n_kept(self) -> int:
        return sum(len(piece.y) for piece in self.pieces)

    def merge(self, other: Self) -> None:
        if odd := sorted(self.pieces[0].columns.keys() ^ other.pieces[0].columns.keys()):
            raise ValueError(f"Column {odd[0]!r} is in some batches and not in others. Give all the same.")
        self.pieces += other.pieces
        self.n_rows += other.n_rows
        self.n_bytes += other.n_bytes
        self.is_weighted |= other.is_weighted
        if self.n_kept > 3 * self._room:
            self._trim(2)

    @property
    def _room(self) -> int:
        return max(min(MOST_ROWS, _MOST_BYTES * self.n_rows // max(self.n_bytes, 1)), 1)

    def _trim(self, slack: int) -> None:
        """Later rows may be shorter and leave room for more, so there is slack until all are in."""
        priorities, room = np.concatenate([piece.priority for piece in self.pieces]), slack * self._room
        if len(priorities) > room:
            limit = np.partition(priorities, room)[room]
            pieces = (piece.take(piece.priority < limit) for piece in self.pieces)
            self.pieces = [piece for piece in pieces if len(piece.y)]

    def rows(self) -> RawRows:
        self._trim(1)
        pieces = [piece for piece in self.pieces if len(piece.y)] or self.pieces
        if len(pieces) == 1:
            return pieces[0]
        columns = {name: _joined([piece.columns[name] for piece in pieces]) for name in pieces[0].columns}
        return RawRows(columns, *map(np.concatenate, zip(*(piece[1:] for piece in pieces), strict=True)))


def _hashed(positions: Array) -> Array:
    """SplitMix64's two multiplications, which give distinct numbers distinct hashes."""
    bits = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


def _n_bytes(column: Any) -> int:
    if hasattr(column, "estimated_size"):
        return int(column.estimated_size())
    if hasattr(column, "nbytes") and str(getattr(column, "dtype", "")) != "object":
        return int(column.nbytes)
    some = _cells(_take(column, np.arange(0, len(column), len(column) // 100 + 1)))
    return sum(map(sys.getsizeof, some)) * len(column) // max(len(some), 1)


def _take(column: Any, rows: Array) -> Any:
    if hasattr(column, "gather"):
        return column.gather(rows)
    if isinstance(column, np.ndarray):
        return column.take(rows, 0)
    return column.take(rows) if hasattr(column, "take") else [column[row] for row in rows.tolist()]


def _cells(column: Any) -> list[Any]:
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


def _joined(columns: list[Any]) -> Any:
    first, found = columns[0], nw.dependencies
    types = {(type(column), str(getattr(column, "dtype", getattr(column, "type", "")))) for column in columns}
    if len(types) == 1:
        if isinstance(first, np.ndarray):
            return np.concatenate(columns)
        if found.is_pandas_series(first):
            return found.get_pandas().concat(columns, ignore_index=True)
        if found.is_polars_series(first):
            return found.get_polars().concat(columns)
        if found.is_pyarrow_chunked_array(first):
            return found.get_pyarrow().chunked_array([chunk for own in columns for chunk in own.chunks])
    return [cell for column in columns for cell in _cells(column)]
