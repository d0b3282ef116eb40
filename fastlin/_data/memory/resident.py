"""The source for rows that are in memory, or mapped into it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fastlin._data.blocks import Block, S, Visit
from fastlin._data.errors import RowError
from fastlin._data.memory.table import Selection, Table
from fastlin._data.rows import locate, stored_values, without_repeats
from fastlin._data.schema import Schema
from fastlin._data.vectors import frozen
from fastlin._kernels.interpreter import MOST_VALUES, compile_from_now_on
from fastlin._kernels.shuffle import fill_walk
from fastlin._runtime.cached import cached_property
from fastlin._runtime.interrupts import stop_if_cancelled
from fastlin._runtime.memory import has_room, no_room
from fastlin._runtime.threads import Merged, parallel_map, parallel_merge
from fastlin._types import Array, Floats, Integers

_MOST_SHARDS = 64
# Work is counted in stored entries read; a row costs this many more.
_ROW_WORK = 8
_LEAST_SHARD_WORK = 1 << 18
# Beyond a few shards, each must do more: short tasks spend their time passing the GIL back and forth.
_FEW_SHARDS, _AMPLE_SHARD_WORK = 4, 1 << 20
# A shard must do this much work for each number that it allocates and merges.
_WORK_PER_NUMBER = 16
# Blocks keep calls short and their temporaries small. Converted rows should also stay in the cache.
_BLOCK_ROWS = 1 << 16
_BLOCK_VALUES = 1 << 21
_CONVERTED_BLOCK_VALUES = 1 << 18
_BLOCK_SCORES = 1 << 22

_ONES = frozen(np.ones(_BLOCK_ROWS))
_NO_LABELS = frozen(np.empty(0, np.int32))
_NO_OFFSET = frozen(np.empty((0, 1)))


@dataclass
class ResidentSource:
    """A table with its read-only labels, weights and offsets. See ``Source`` for the methods."""

    table: Table
    y: Array | None = None
    weight: Floats | None = None
    offset: Floats | None = None
    n_scores: int = 1  # the scores that a pass holds for each row, which limit the size of a block
    n_rows: int = field(init=False)
    n_columns: int = field(init=False)
    n_values: int = field(init=False)
    is_sparse: bool = field(init=False)
    read_cost = 0.0

    def __post_init__(self) -> None:
        self.n_rows, self.n_columns = self.table.shape
        self.n_values, self.is_sparse = self.table.n_values, self.table.is_sparse
        if self.n_values > MOST_VALUES:
            compile_from_now_on()

    @property
    def names(self) -> Array | None:
        return self.table.names

    @property
    def schema(self) -> Schema | None:
        return self.table.schema

    @property
    def origin(self) -> Floats:
        if self.is_sparse:
            return np.zeros(self.n_columns)
        # Skip rows of weight 0, whose values may be far from all others.
        first = 0 if self.weight is None or self.weight[0] else int(self.weight.argmax())
        return self.table.rows(first, first + 1)[0].astype(np.float64)

    @property
    def is_weighted(self) -> bool:
        return self.weight is not None

    @property
    def least_weight(self) -> float:
        return 1.0 if self.weight is None else float(self.weight.min(where=self.weight > 0, initial=np.inf))

    def select(self, rows: Integers) -> Self:
        """Some of the rows, without a copy of X."""
        y, weight, offset = (
            None if v is None else frozen(v[rows]) for v in (self.y, self.weight, self.offset)
        )
        return replace(self, table=Selection(self.table, rows), y=y, weight=weight, offset=offset)

    def reduce(self, new: Callable[[], S], *, size: int = 0, cost: float = 1.0) -> S:
        def summarise(shard: range) -> S:
            statistic = new()
            for block in self._blocks(shard):
                statistic.update(block)
            return statistic

        return parallel_merge(summarise, self._shards(size, cost))

    def over_parts(self, summarise: Callable[[Self, int], Merged]) -> Merged:
        return summarise(self, 0)

    def map(self, fill: Callable[[Block, Floats], object], width: int, *, cost: float = 1.0) -> Floats:
        """An array of shape (rows, width); ``fill(block, out)`` writes the part for one block."""
        if not has_room(size := self.n_rows * width):
            what = f"A result of {width:,} numbers for each of {self.n_rows:,} rows"
            raise no_room(size, what, "Take fewer rows at a time")
        out = np.empty((self.n_rows, width))

        def fill_shard(shard: range) -> None:
            for block in self._blocks(shard):
                fill(block, out[block.start : block.start + block.X.shape[0]])

        parallel_map(fill_shard, self._shards(0, cost))
        return out

    def walk(self, seed: int | None = None) -> Iterator[Visit]:
        """Every row once: in order, or shuffled by ``seed``. The order does not depend on the storage."""
        if seed is None:
            for block in self._blocks(range(self.n_rows)):
                rows = np.arange(block.X.shape[0])
                yield Visit(block, frozen(rows), frozen(rows + block.start))
            return
        order = np.empty(self.n_rows, np.intp)
        fill_walk(order, seed)
        yield from self.visit(order)

    def visit(self, order: Integers) -> Iterator[Visit]:
        """The rows with these numbers, in this order."""
        step = self._block_rows()
        whole = None if self.table.whole is None else self.whole_block
        for start in range(0, len(order), step):
            stop_if_cancelled()
            numbers = frozen(order[start : start + step])
            if whole is not None:
                yield Visit(whole, numbers, numbers)
            else:
                gathered = self._block(self.table.take(numbers), numbers, start)
                yield Visit(gathered, frozen(np.arange(len(numbers))), numbers)

    @cached_property
    def whole_block(self) -> Block:
        """All rows at once; a copy, unless kernels can read them where they lie."""
        return self._block(self.table.rows(0, self.n_rows), slice(None), 0)

    def require_finite(self) -> None:
        self.refuse(
            lambda values: ~np.isfinite(values),
            "Input X contains {value} in {place}. Impute it (with fastlin.TableEncoder, say), "
            "use NaiveBayes, which accepts missing values, or drop those rows.",
        )

    def refuse(self, unfit: Callable[[Array], Array], complaint: str) -> None:
        for block in self._blocks(range(self.n_rows)):
            X = without_repeats(block.X)
            marked = unfit(stored_values(X))
            if marked.any():
                position = int(marked.argmax())
                row, column = locate(X, position)
                value = stored_values(X).flat[position]
                spelled = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
                label = column if self.table.names is None else repr(self.table.names[column])
                before, after = (half.format(value=spelled) for half in complaint.split("{place}"))
                row = self.table.original_row(block.start + row)
                raise RowError(f"{before}column {label} (first ", row, f"){after}")

    def _shards(self, size: int, cost: float) -> list[range]:
        """Runs of rows, one to a task. They depend on the shape alone, never on the number of threads."""
        work = cost * (self.n_values + _ROW_WORK * self.n_rows)
        worthwhile = min(work // max(_LEAST_SHARD_WORK, _WORK_PER_NUMBER * size), self.n_rows)
        most = int(min(worthwhile, max(work // _AMPLE_SHARD_WORK, _FEW_SHARDS), _MOST_SHARDS))
        if most < 2:
            return [range(self.n_rows)]
        count = 1 << (most.bit_length() - 1)  # A power of two divides evenly among the usual core counts.
        return [range(self.n_rows * s // count, self.n_rows * (s + 1) // count) for s in range(count)]

    def _block_rows(self) -> int:
        values = _CONVERTED_BLOCK_VALUES if self.table.whole is None else _BLOCK_VALUES
        return max(
            1, min(values * self.n_rows // max(self.n_values, 1), _BLOCK_ROWS, _BLOCK_SCORES // self.n_scores)
        )

    def _blocks(self, rows: range) -> Iterator[Block]:
        step = self._block_rows()
        for start in rows[::step]:
            stop_if_cancelled()
            stop = min(start + step, rows.stop)
            yield self._block(self.table.rows(start, stop), slice(start, stop), start)

    def _block(self, X: Array, rows: slice | Integers, start: int) -> Block:
        def part(values: Array) -> Array:
            return values[rows] if isinstance(rows, slice) else frozen(values[rows])

        n = X.shape[0]
        if self.weight is not None:
            weight = part(self.weight)
        else:
            weight = _ONES[:n] if n <= _BLOCK_ROWS else frozen(np.ones(n))
        y = _NO_LABELS if self.y is None else part(self.y)
        return Block(X, y, weight, _NO_OFFSET if self.offset is None else part(self.offset), start)
