"""Applying the plans to a table."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from fastlin._data.columns.column import Column
from fastlin._data.columns.levels import report_unseen
from fastlin._data.encoded import EncodedColumns, new_origin
from fastlin._ext.tables import Rows
from fastlin._runtime.memory import require_room_for_table
from fastlin._runtime.threads import parallel_map
from fastlin._tables.coders import Coder
from fastlin._tables.matching import NamedColumns
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.plans import ColumnPlan, digest, source_names, unique_names, width

Result = TypeVar("Result")

_ROWS_PER_TASK = 1 << 14


def map_columns(frame: NamedColumns, names: list[str], task: Callable[[Column], Result]) -> list[Result]:
    def run(item: tuple[str, Any]) -> Result:
        return task(read(*item))

    read, items = frame.frame.read, list(zip(names, frame.natives(names), strict=True))
    return parallel_map(run, items) if frame.n_rows > _ROWS_PER_TASK else list(map(run, items))


class Encoding:
    """The plans of all columns, with the look-up tables that follow from them."""

    def __init__(self, plans: dict[str, ColumnPlan], statistics: dict[str, ColumnSummary]) -> None:
        self.plans, self.width = plans, 0
        columns = EncodedColumns(partial(unique_names, plans), partial(source_names, plans))
        self.origin, self._coders = new_origin(digest(plans), columns), {}
        for name, plan in plans.items():
            self._coders[name] = Coder(plan, statistics[name], self.width)
            self.width += width(plan)

    def apply(self, frame: NamedColumns, is_sparse: bool, dtype: str) -> Any:
        found = map_columns(frame, list(self.plans), lambda column: self._coders[column.name].coded(column))
        for name, (_, is_strange) in zip(self.plans, found, strict=True):
            if is_strange:
                report_unseen(name)
        n = frame.n_rows
        rows = Rows([piece for pieces, _ in found for piece in pieces], n)
        spans = [(start, min(start + _ROWS_PER_TASK, n)) for start in range(0, n, _ROWS_PER_TASK)]
        if not is_sparse:
            advice = "Ask for sparse output, or take fewer rows at a time"
            require_room_for_table((n, self.width), np.dtype(dtype).itemsize / 8, "Dense output", advice)
            out = np.zeros((n, self.width), dtype)
            parallel_map(lambda span: rows.fill_dense(out, *span), spans)
            return out
        starts = rows.row_starts()
        index = np.int32 if max(starts[-1], self.width) < 2**31 else np.int64
        data, indices = np.empty(starts[-1], dtype), np.empty(starts[-1], index)
        parallel_map(lambda span: rows.fill_sparse(data, indices, starts[span[0]], *span), spans)
        return sp.csr_array((data, indices, starts.astype(index)), shape=(n, self.width))
