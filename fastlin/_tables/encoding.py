"""Applying the plans to a table."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from fastlin._ext.tables import Rows, hash_values, hash_words
from fastlin._tables.clock import cycle_values, wall_clock
from fastlin._tables.columns import BOOLEAN, MIXED, NUMBER, STRING, TIME, Column
from fastlin._tables.plans import Plan, output_names, width
from fastlin._tables.reading import Frame
from fastlin._tables.statistics import require_no_infinity
from fastlin._threads import parallel_map
from fastlin._types import Array, Floats

Result = TypeVar("Result")

_ROWS_PER_TASK = 1 << 14
# What a column may hold, beside its type at the fit. A CSV file can give bools and times only as text.
_ALSO_TAKES = {
    NUMBER: (BOOLEAN,),
    BOOLEAN: (NUMBER, STRING),
    TIME: (STRING,),
    STRING: (MIXED,),
    MIXED: (NUMBER, BOOLEAN, STRING),
}


class Piece(NamedTuple):
    """Some output columns, as ``Rows`` takes them."""

    first: int
    values: Floats | None = None
    codes: Array | None = None
    starts: Array | None = None
    places: Array | None = None


def map_columns(frame: Frame, names: list[str], task: Callable[[Column], Result]) -> list[Result]:
    def run(item: tuple[str, Any]) -> Result:
        return task(frame.read(*item))

    items = [(name, frame.native(name)) for name in names]
    return parallel_map(run, items) if frame.n_rows > _ROWS_PER_TASK else list(map(run, items))


class Encoding:
    """The plans of all columns, with the look-up tables that follow from them."""

    def __init__(self, plans: dict[str, Plan]) -> None:
        self.plans, self.width = plans, 0
        self._coders = {}
        for name, plan in plans.items():
            self._coders[name] = _Coder(plan, self.width)
            self.width += width(plan)

    def names(self, aliases: dict[str, str] | None = None) -> list[str]:
        """Unique, even if the table has both a column "a=b" and a column "a" with the level "b"."""
        names: dict[str, None] = {}
        for column, plan in self.plans.items():
            for name in output_names(aliases[column] if aliases else column, plan):
                while name in names:
                    name += "'"
                names[name] = None
        return list(names)

    def apply(self, frame: Frame, is_sparse: bool, dtype: str) -> Any:
        found = map_columns(frame, list(self.plans), lambda column: self._coders[column.name].pieces(column))
        n = frame.n_rows
        rows = Rows([piece for pieces in found for piece in pieces], n)
        spans = [(start, min(start + _ROWS_PER_TASK, n)) for start in range(0, n, _ROWS_PER_TASK)]
        if not is_sparse:
            out = np.zeros((n, self.width), dtype)
            parallel_map(lambda span: rows.fill_dense(out, *span), spans)
            return out
        starts = rows.row_starts()
        index = np.int32 if max(starts[-1], self.width) < 2**31 else np.int64
        data, indices = np.empty(starts[-1], dtype), np.empty(starts[-1], index)
        parallel_map(lambda span: rows.fill_sparse(data, indices, starts[span[0]], *span), spans)
        return sp.csr_array((data, indices, starts.astype(index)), shape=(n, self.width))


class _Coder:
    """One column's plan. Every place that it gives lies within ``width(plan)``, which ``Rows`` relies on."""

    def __init__(self, plan: Plan, first: int) -> None:
        self.plan, self.first = plan, first
        self.flag = width(plan) - 1 if plan["flags_missing"] else -1
        self.pool = width(plan) - 1 - bool(plan["flags_missing"]) if plan.get("pools") else -1
        if plan["method"] == "one-hot":
            self.places = {plan["reference"]: -1} | {level: j for j, level in enumerate(plan["levels"])}
        elif plan["method"] in ("hash", "tokens"):
            self.lookup = np.full(plan["n_buckets"], self.pool, np.int32)
            self.lookup[plan["buckets"]] = np.arange(len(plan["buckets"]))

    def pieces(self, column: Column) -> list[Piece]:
        method, fitted = self.plan["method"], self.plan["type"]
        if method == "ignore":
            return []
        is_expected = column.type in (fitted, None, self.plan.get("clock"))
        if not (is_expected or (column.type in _ALSO_TAKES.get(fitted, ()) and self._converts(column))):
            raise self._changed(column)
        if method == "scale":
            return self._scaled(column)
        labels, codes = column.labels()
        if method == "tokens":
            return self._tokens(labels, codes)
        if method == "hash":
            places = self.lookup[hash_values(labels, len(self.lookup))]
        else:
            places = [self.places.get(label, self.pool) for label in labels]
        lookup = np.empty(len(labels) + 1, np.int32)
        lookup[:-1], lookup[-1] = places, self.flag if self.flag >= 0 else self.pool
        return [Piece(self.first, None, lookup[codes])]

    def _converts(self, column: Column) -> bool:
        """As labels, True and 1 differ, so that all of one would be unseen levels of the other."""
        return self.plan["method"] == "scale" or MIXED in (column.type, self.plan["type"])

    def _changed(self, column: Column) -> ValueError:
        fitted = self.plan.get("clock") or self.plan["type"]
        return ValueError(
            f"Column {column.name!r} holds {column.type} values, but held {fitted} values when TableEncoder "
            "was fitted. Convert it to that type."
        )

    @np.errstate(over="ignore", under="ignore")
    def _scaled(self, column: Column) -> list[Piece]:
        plan = self.plan
        if plan["clock"] and column.type in (STRING, MIXED):
            column = column.parsed_moments() if column.type == STRING else column
            if column.type not in (plan["clock"], None):
                raise self._changed(column)
        values = column.flags() if plan["type"] == BOOLEAN else column.numbers()
        scaled = values - plan["shift"]
        scaled /= plan["scale"]
        gaps = None
        if not np.isfinite(scaled).all():
            require_no_infinity(column, values)
            if (rows := np.isinf(scaled)).any():
                raise column.unfit(float(values[rows.argmax()]), rows, "within float64 once it is scaled")
            gaps = np.isnan(values)
            scaled[gaps] = (plan["fill"] - plan["shift"]) / plan["scale"]
        outputs = [np.maximum(scaled, 0, out=scaled) if plan["non_negative"] else scaled]
        local = wall_clock(values, plan["zone"]) if plan["cycles"] else values
        for cycle in plan["cycles"]:
            for j, wave in enumerate(cycle_values(cycle, local)):
                if gaps is not None:
                    wave[gaps] = 0
                outputs.append((wave + 1) / 2 if plan["non_negative"] and j < 2 else wave)
        return [Piece(j, output) for j, output in enumerate(outputs, self.first)] + self._flagged(gaps)

    def _tokens(self, labels: list[str], codes: Array) -> list[Piece]:
        buckets, starts = hash_words(labels, len(self.lookup))
        # One sort of (string, place) pairs orders each row and brings its repeats together.
        edges = np.arange(len(labels) + 1, dtype=np.int64) << 32
        places = self.lookup[buckets]
        pairs = (np.repeat(edges[:-1], starts[1:] - starts[:-1]) + places)[places >= 0]
        pairs.sort()
        is_new = np.ones(len(pairs), bool)
        is_new[1:] = pairs[1:] != pairs[:-1]
        pairs = pairs[is_new]
        starts = pairs.searchsorted(edges).astype(np.int64)
        words = Piece(self.first, None, np.ascontiguousarray(codes, np.int32), starts, pairs.astype(np.int32))
        return [words, *self._flagged(codes < 0)]

    def _flagged(self, gaps: Array | None) -> list[Piece]:
        if gaps is None or self.flag < 0:
            return []
        return [Piece(self.first + self.flag, None, np.subtract(gaps, 1, dtype=np.int32))]
