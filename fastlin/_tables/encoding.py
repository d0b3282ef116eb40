"""Applying the plans to a table."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from fastlin._data.columns import Column, from_cells
from fastlin._data.schema import BOOLEAN, MIXED, NUMBER, STRING
from fastlin._ext.tables import Rows, hash_values, hash_words, survey
from fastlin._runtime.memory import require_room_for_table
from fastlin._runtime.threads import parallel_map
from fastlin._tables.clock import CYCLES, cycle_values, wall_clock
from fastlin._tables.matching import NamedColumns
from fastlin._tables.plans import Plan, output_names, width
from fastlin._tables.statistics import require_no_infinity
from fastlin._types import Array, Floats

Result = TypeVar("Result")

_ROWS_PER_TASK = 1 << 14
# Shift, scale, fill and floor.
_AS_IT_IS, _LIFTED = (0.0, 1.0, 0.0, -math.inf), (-1.0, 2.0, 0.0, 0.0)


class Piece(NamedTuple):
    """Some output columns, as ``Rows`` takes them."""

    first: int
    values: Floats | None = None
    codes: Array | None = None
    starts: Array | None = None
    places: Array | None = None
    scaling: tuple[float, float, float, float] = _AS_IT_IS


def map_columns(frame: NamedColumns, names: list[str], task: Callable[[Column], Result]) -> list[Result]:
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

    def apply(self, frame: NamedColumns, is_sparse: bool, dtype: str) -> Any:
        found = map_columns(frame, list(self.plans), lambda column: self._coders[column.name].pieces(column))
        n = frame.n_rows
        rows = Rows([piece for pieces in found for piece in pieces], n)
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


class _Coder:
    """One column's plan. Every place that it gives lies within ``width(plan)``, which ``Rows`` relies on."""

    def __init__(self, plan: Plan, first: int) -> None:
        self.plan, self.first, self.types = plan, first, _accepted_types(plan)
        self.flag = width(plan) - 1 if plan["flags_missing"] else -1
        self.pool = width(plan) - 1 - bool(plan["flags_missing"]) if plan.get("pools") else -1
        if plan["method"] == "one-hot":
            self.places = {plan["reference"]: -1} | {level: j for j, level in enumerate(plan["levels"])}
        elif plan["method"] in ("hash", "tokens"):
            self.lookup = np.full(plan["n_buckets"], self.pool, np.int32)
            self.lookup[plan["buckets"]] = np.arange(len(plan["buckets"]))

    def pieces(self, column: Column) -> list[Piece]:
        method = self.plan["method"]
        if method == "ignore":
            return []
        if column.type not in self.types:
            raise self._changed(column)
        if method == "scale":
            return self._scaled(column)
        if self.plan["type"] == BOOLEAN and column.type == STRING:
            column = from_cells(column.name, [flag if flag != flag else flag == 1 for flag in column.flags()])
        labels, codes = column.labels()
        if method == "tokens":
            return self._tokens(labels, codes)
        places: Array | list[int]
        if method == "hash":
            places = self.lookup[hash_values(labels, len(self.lookup))]
        else:
            places = [self.places.get(label, self.pool) for label in labels]
        lookup = np.empty(len(labels) + 1, np.int32)
        lookup[:-1], lookup[-1] = places, self.flag if self.flag >= 0 else self.pool
        return [Piece(self.first, None, lookup[codes])]

    def _changed(self, column: Column) -> ValueError:
        fitted = self.plan.get("clock") or self.plan["type"]
        return ValueError(
            f"Column {column.name!r} holds {column.type} values, but held {fitted} values when TableEncoder "
            "was fitted. Convert it to that type."
        )

    def _scaled(self, column: Column) -> list[Piece]:
        plan = self.plan
        if plan["clock"] and column.type == STRING:
            column = column.parsed_moments()
        if plan["clock"] and column.type not in (plan["clock"], None):
            raise self._changed(column)
        values = column.flags() if plan["type"] == BOOLEAN else column.numbers()
        has_gaps, wild = survey(values, plan["shift"], plan["scale"])
        if wild >= 0:
            require_no_infinity(column, values)
            raise column.unfit(float(values[wild]), values == values[wild], "finite once it is scaled")
        scaling = plan["shift"], plan["scale"], plan["fill"], 0.0 if plan["non_negative"] else -math.inf
        pieces = [Piece(self.first, values, scaling=scaling)]
        local = wall_clock(values, plan["zone"]) if plan["cycles"] else values
        for cycle in plan["cycles"]:
            for part, wave in zip(CYCLES[cycle], cycle_values(cycle, local), strict=True):
                is_lifted = plan["non_negative"] and part != "weekend"
                pieces.append(
                    Piece(self.first + len(pieces), wave, scaling=_LIFTED if is_lifted else _AS_IT_IS)
                )
        return pieces + self._flagged(np.isnan(values)) if has_gaps else pieces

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

    def _flagged(self, gaps: Array) -> list[Piece]:
        if self.flag < 0:
            return []
        return [Piece(self.first + self.flag, None, np.subtract(gaps, 1, dtype=np.int32))]


def _accepted_types(plan: Plan) -> set[str | None]:
    """The type of the fit, and any other whose values mean the same."""
    fitted, scales = plan["type"], plan["method"] == "scale"
    types = {None, fitted, plan.get("clock")}
    # JSON and CSV can give bools, dates and times only as text.
    if fitted == MIXED or (scales and fitted in (BOOLEAN, STRING)):
        return types | {NUMBER, BOOLEAN, STRING, MIXED}
    if fitted == STRING:
        return types | {MIXED}
    if fitted == BOOLEAN or plan.get("clock"):
        return types | {STRING}
    return types | {BOOLEAN} if scales and fitted == NUMBER else types
