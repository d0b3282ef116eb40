"""Applying the plans to a table."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from fastlin._data.columns.column import Column
from fastlin._data.columns.levels import report_unseen
from fastlin._data.encoded import EncodedColumns, new_origin
from fastlin._ext.ngrams import Counts
from fastlin._ext.tables import Rows
from fastlin._runtime.cached import cached_property
from fastlin._runtime.memory import require_room_for_table
from fastlin._runtime.threads import parallel_map
from fastlin._tables.coders import Coded, Coder, CrossCoder, Piece
from fastlin._tables.crosses import CrossPlan
from fastlin._tables.factors import FactorPlan, level_codes
from fastlin._tables.layout import digest, source_names, unique_names, width
from fastlin._tables.matching import NamedColumns
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.ngrams import CountedColumn
from fastlin._tables.plans import ColumnPlan
from fastlin._tables.records import RecordCoder
from fastlin._types import Array

Result = TypeVar("Result")

_ROWS_PER_TASK = 1 << 14


def map_tasks(task: Callable[[Any], Result], items: list[Any], n_rows: int) -> list[Result]:
    """On all threads, if each task has enough rows to pay for them."""
    return parallel_map(task, items) if n_rows > _ROWS_PER_TASK else list(map(task, items))


def map_columns(frame: NamedColumns, names: list[str], task: Callable[[Column], Result]) -> list[Result]:
    read, items = frame.frame.read, list(zip(names, frame.natives(names), strict=True))
    return map_tasks(lambda item: task(read(*item)), items, frame.n_rows)


class Encoding:
    """The plans of all columns and crosses, with the look-up tables that follow from them.

    ``terms`` has both kinds of plan, and ``slices`` the output columns of each.
    """

    def __init__(
        self,
        plans: dict[str, ColumnPlan],
        statistics: dict[str, ColumnSummary],
        crosses: dict[str, CrossPlan],
        dtype: str,
        gap_markers: Sequence[str],
    ) -> None:
        self.plans, self.terms, self.width, self._dtype = plans, plans | crosses, 0, dtype
        columns = EncodedColumns(partial(unique_names, self.terms), partial(source_names, self.terms))
        self.origin, self.slices = new_origin(digest(self.terms), columns), {}
        for name, plan in self.terms.items():
            self.slices[name] = slice(self.width, self.width + width(plan))
            self.width += width(plan)
        self._coders = {
            name: Coder(plans[name], statistics[name], self.slices[name].start, dtype, gap_markers)
            for name in plans
        }
        self._crosses = [CrossCoder(plan, self.slices[name].start) for name, plan in crosses.items()]
        # By column. Crosses that code a factor alike share its codes.
        self._factors: dict[str, dict[str, tuple[FactorPlan, dict[str, int]]]] = {name: {} for name in plans}
        self._keys = [[self._share(factor) for factor in cross.factors] for cross in self._crosses]

    def _share(self, factor: FactorPlan) -> str:
        key = digest({"": factor})
        self._factors[factor["column"]][key] = factor, level_codes(factor)
        return key

    @cached_property
    def records(self) -> RecordCoder:
        return RecordCoder(self._coders, self._crosses)

    @cached_property
    def _empty_row(self) -> sp.csr_array:
        return sp.csr_array((1, self.width))

    def apply_to_record(self, record: dict[str, Any], is_sparse: bool) -> Any:
        """None if the record needs ``apply``."""
        if (entries := self.records.entries(record)) is None:
            return None
        columns, values = entries
        if not is_sparse:
            dense = np.zeros((1, self.width), self._dtype)
            dense.put(columns, values)
            return dense
        # SciPy's constructor would check the indices, for longer than the encoding takes.
        row = object.__new__(sp.csr_array)
        vars(row).update(vars(self._empty_row))
        row.data, row.indices = np.array(values, self._dtype), np.array(columns, np.int32)
        row.indptr = np.array((0, len(columns)), np.int32)
        return row

    def coder(self, name: str) -> Coder:
        return self._coders[name]

    def _coded(self, column: Column, counted: list[Counts] | None = None) -> tuple[Coded, dict[str, Array]]:
        coder, factors = self._coders[column.name], self._factors[column.name]
        unmarked = column.with_gaps_for(coder.gap_labels)
        # The kept counts belong to the column's own list of levels.
        coded = coder.coded(unmarked, counted if unmarked is column else None)
        return coded, {key: coder.factor_codes(unmarked, *own) for key, own in factors.items()}

    def _pieces(self, frame: NamedColumns, kept: dict[str, CountedColumn]) -> list[Piece]:
        pieces: list[Piece] = []
        codes: dict[str, Array] = {}
        # One column's n-grams are work for all threads, so such columns go one at a time.
        others = [name for name, plan in self.plans.items() if plan["method"] != "ngrams"]
        found = dict(zip(others, map_columns(frame, others, self._coded), strict=True))
        for name in self.plans:
            if name not in found and name in kept:
                found[name] = self._coded(*kept[name])
            elif name not in found:
                (found[name],) = map_columns(frame, [name], self._coded)
            (own, is_mostly_unseen), of_factors = found[name]
            if is_mostly_unseen:
                report_unseen(name)
            pieces += own
            codes |= of_factors
        crosses = list(zip(self._crosses, self._keys, strict=True))
        return pieces + map_tasks(
            lambda it: it[0].coded([codes[key] for key in it[1]]), crosses, frame.n_rows
        )

    def apply(self, frame: NamedColumns, is_sparse: bool, kept: dict[str, CountedColumn]) -> Any:
        """``kept`` is empty, unless it comes from a fit on these very rows."""
        return assembled(self._pieces(frame, kept), (frame.n_rows, self.width), is_sparse, self._dtype)


def assembled(pieces: list[Piece], shape: tuple[int, int], is_sparse: bool, dtype: str) -> Any:
    """The matrix that has these pieces side by side."""
    n, n_columns = shape
    spans = [slice(start, min(start + _ROWS_PER_TASK, n)) for start in range(0, n, _ROWS_PER_TASK)]

    def rows(span: slice) -> Rows:
        return Rows([own for piece in pieces for own in piece.of_rows(span)], span.stop - span.start)

    if not is_sparse:
        advice = "Ask for sparse output, or take fewer rows at a time"
        require_room_for_table(shape, np.dtype(dtype).itemsize / 8, "Dense output", advice)
        out = np.zeros(shape, dtype)
        parallel_map(lambda span: rows(span).fill_dense(out[span], 0, span.stop - span.start), spans)
        return out
    starts = np.zeros(n + 1, np.int64)
    for span, own in zip(spans, parallel_map(lambda span: rows(span).row_starts(), spans), strict=True):
        starts[span.start : span.stop + 1] = starts[span.start] + own
    index = np.int32 if max(starts[-1], n_columns) < 2**31 else np.int64
    data, indices = np.empty(starts[-1], dtype), np.empty(starts[-1], index)

    def fill(span: slice) -> None:
        rows(span).fill_sparse(data, indices, starts[span.start], 0, span.stop - span.start)

    parallel_map(fill, spans)
    return sp.csr_array((data, indices, starts.astype(index)), shape=shape)
