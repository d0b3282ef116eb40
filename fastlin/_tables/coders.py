"""Applying one column's plan. Every place given lies within ``width(plan)``, which ``Rows`` relies on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastlin._data.columns.column import Column, from_cells
from fastlin._data.columns.levels import LEAST_ROWS_TO_REPORT
from fastlin._data.columns.numerals import require_unit
from fastlin._data.schema import BOOLEAN, MIXED, NUMBER, OBJECT, STRING
from fastlin._ext.ngrams import Counts
from fastlin._ext.tables import hash_values, hash_words, survey
from fastlin._tables.bases import Basis, curves
from fastlin._tables.clock import CYCLES, cycle_values, wall_clock
from fastlin._tables.crosses import CombinationIndex, CrossPlan
from fastlin._tables.factors import FactorPlan, factor_numbers, number_codes, size
from fastlin._tables.layout import width
from fastlin._tables.matching import require_readable
from fastlin._tables.moments import ColumnSummary, require_no_infinity
from fastlin._tables.ngrams import NgramCoder
from fastlin._tables.plans import ColumnPlan
from fastlin._tables.readings import as_dates, as_numerals, as_quantities
from fastlin._tables.stems import stems_of
from fastlin._tables.vocabulary import Vocabulary, is_nearly_all
from fastlin._types import Array, Floats

# Scalings, as (shift, scale, fill, floor): none, and from [-1, 1] to [0, 1].
_UNSCALED, _TO_UNIT_INTERVAL = (0.0, 1.0, 0.0, -math.inf), (-1.0, 2.0, 0.0, 0.0)


class OutputColumns(NamedTuple):
    """Some output columns, as ``Rows`` takes them."""

    first: int
    values: Floats | None = None
    codes: Array | None = None
    starts: Array | None = None
    places: Array | None = None
    scaling: tuple[float, float, float, float] = _UNSCALED

    def of_rows(self, rows: slice) -> list["OutputColumns"]:
        if self.codes is not None:
            return [OutputColumns(self.first, self.values, self.codes[rows], *self[3:])]
        assert self.values is not None
        return [OutputColumns(self.first, self.values[rows], *self[2:])]


class Curves(NamedTuple):
    """Ramps or splines, which are evaluated for a few rows at a time: all would take much memory."""

    first: int
    basis: Basis
    values: Floats

    def of_rows(self, rows: slice) -> list[OutputColumns]:
        return [OutputColumns(*own) for own in enumerate(curves(self.basis, self.values[rows]), self.first)]


Piece = OutputColumns | Curves
# A column's pieces, and whether nearly all its values are unseen.
Coded = tuple[list[Piece], bool]


class Coder:
    def __init__(
        self, plan: ColumnPlan, found: ColumnSummary, first: int, dtype: str, gap_markers: Sequence[str] = ()
    ) -> None:
        self.dtype, self.greatest = dtype, float(np.finfo(dtype).max)
        self.plan, self.first, self.types = plan, first, _accepted_types(plan)
        self.flag = width(plan) - 1 if plan["flags_missing"] else -1
        self.pool = width(plan) - 1 - bool(plan["flags_missing"]) if plan.get("pools") else -1
        self.vocabulary = Vocabulary(found, plan["method"] in ("tokens", "ngrams"))
        self.gap_labels = _gap_labels(plan, found, gap_markers)
        if "labels" in plan:
            before = width(plan) - plan["flags_missing"] - width(plan["labels"])
            self.of_labels = Coder(plan["labels"], found, first + before, dtype)
        elif plan["method"] == "one-hot":
            self.places = {plan["reference"]: -1} | {level: j for j, level in enumerate(plan["levels"])}
        elif plan["method"] in ("hash", "tokens"):
            self.lookup = np.full(plan["n_buckets"], self.pool, np.int32)
            self.lookup[plan["buckets"]] = np.arange(len(plan["buckets"]))
        elif plan["method"] == "ngrams":
            self.text = NgramCoder(plan)

    def coded(self, column: Column, counted: list[Counts] | None = None) -> Coded:
        """``counted`` has the n-grams of this very column, if the fit kept them."""
        method = self.plan["method"]
        if method == "ignore":
            return [], False
        if column.type not in self.types:
            require_readable(column)
            raise self._changed(column)
        if "labels" in self.plan:
            return self._parsed(column)
        if method == "scale":
            pieces, gaps = self._scaled(column)
            return pieces if gaps is None else pieces + self._flagged(gaps), False
        if method == "ngrams":
            return self._ngrams(*self._as_fitted(column).labels(), counted)
        labels, codes = self.labels(column)
        if "by_stem" in self.plan:
            labels = stems_of(labels)
        if method == "tokens":
            return self._tokens(labels, codes)
        places = self.places_of(labels, self.flag if self.flag >= 0 else self.pool)
        is_mostly_unseen = (
            "by_stem" not in self.plan
            and len(codes) >= LEAST_ROWS_TO_REPORT
            and self.vocabulary.is_mostly_unseen(labels, codes, places[:-1] != self.pool)
        )
        return [OutputColumns(self.first, None, places[codes])], is_mostly_unseen

    def _as_fitted(self, column: Column) -> Column:
        if self.plan["type"] == BOOLEAN and column.type in (STRING, NUMBER):
            flags = column.flags()
            if (odd := (flags != 0) & (flags != 1) & (flags == flags)).any():
                raise column.unfit(float(flags[odd.argmax()]), odd, "true or false")
            return from_cells(column.name, [flag if flag != flag else flag == 1 for flag in flags])
        return column

    def labels(self, column: Column) -> tuple[list[str], Array]:
        labels, codes = self._as_fitted(column).labels()
        return self.vocabulary.respelt(labels), codes

    def factor_codes(self, column: Column, factor: FactorPlan, index: dict[str, int]) -> Array:
        """The codes of a factor of this column. ``index`` is from `level_codes`."""
        gap = size(factor)
        if not gap:  # The fit saw no value, so it ignores whatever comes later.
            return np.zeros(len(column.values), np.intp)
        if "levels" not in factor:
            return number_codes(factor, factor_numbers(column, factor, self.plan["type"]))
        labels, codes = self.labels(column)
        return np.array([*(index.get(label, gap + 1) for label in labels), gap])[codes]

    def places_of(self, labels: list[str], of_gap: int) -> Array:
        """The output column of each label, followed by that of a missing value."""
        places = np.empty(len(labels) + 1, np.int32)
        if self.plan["method"] == "hash":
            places[:-1] = self.lookup[hash_values(labels, len(self.lookup))]
        else:
            places[:-1] = [self.places.get(label, self.pool) for label in labels]
        places[-1] = of_gap
        return places

    def _parsed(self, column: Column) -> Coded:
        """Encode strings that spell numbers or dates. Other strings get the mean, and levels of their own."""
        plan, inner = self.plan, self.of_labels
        if column.type not in (STRING, MIXED) and plan["kind"] != "category":
            pieces, gaps = self._scaled(column)
            return pieces if gaps is None else pieces + self._flagged(gaps), False
        labels, codes = column.labels()
        read = self.read(column.name, labels)
        values = read.numbers()
        pieces, _ = self._scaled(Column(column.name, read.type, np.append(values, np.nan)[codes]))
        is_stray = np.isnan(values)
        (named,) = np.nonzero(is_stray | (plan["kind"] == "category"))
        places = np.full(len(labels) + 1, -1, np.int32)
        places[named] = inner.places_of(self.vocabulary.respelt([labels[j] for j in named.tolist()]), -1)[:-1]
        pieces += [OutputColumns(inner.first, None, places[codes]), *self._flagged(codes < 0)]
        return pieces, is_nearly_all(is_stray & (places[:-1] == inner.pool), codes)

    def read(self, name: str, labels: list[str]) -> Column:
        if "unit" in self.plan:
            read, units = as_quantities(name, labels, self.plan.get("decimal", "."))
            require_unit(name, self.plan["unit"], units)
            return read
        if (read := (as_dates if self.plan["clock"] else as_numerals)(name, labels)).type == OBJECT:
            raise ValueError(f"Column {name!r} of X has {read.bad_content}. Give it one type.")
        return read

    def _changed(self, column: Column) -> ValueError:
        fitted = self.plan.get("clock") or self.plan["type"]
        return ValueError(
            f"Column {column.name!r} holds {column.type} values, but held {fitted} values when TableEncoder "
            "was fitted. Convert it to that type."
        )

    def _scaled(self, column: Column) -> tuple[list[Piece], Array | None]:
        """With the rows that have a gap, if any has."""
        plan = self.plan
        if plan["clock"] and column.type == STRING:
            column = column.parsed_moments()
        if plan["clock"] and column.type not in (plan["clock"], None):
            raise self._changed(column)
        values = column.flags() if plan["type"] == BOOLEAN else column.numbers()
        has_gaps, overflowing_row = survey(values, plan["shift"], plan["scale"])
        if overflowing_row >= 0:
            require_no_infinity(column, values)
            raise self._overflow(column, values, float(values[overflowing_row]))
        if self.dtype == "float32" and len(values):
            for extreme in float(np.fmin.reduce(values)), float(np.fmax.reduce(values)):
                if abs(extreme - plan["shift"]) / plan["scale"] > self.greatest:
                    raise self._overflow(column, values, extreme)
        scaling = plan["shift"], plan["scale"], plan["fill"], 0.0 if plan["non_negative"] else -math.inf
        pieces: list[Piece] = [OutputColumns(self.first, values, scaling=scaling)]
        local = wall_clock(values, plan["zone"]) if plan["cycles"] else values
        for cycle in plan["cycles"]:
            for part, wave in zip(CYCLES[cycle], cycle_values(cycle, local), strict=True):
                is_lifted = plan["non_negative"] and part != "weekend"
                pieces.append(
                    OutputColumns(
                        self.first + len(pieces), wave, scaling=_TO_UNIT_INTERVAL if is_lifted else _UNSCALED
                    )
                )
        if "basis" in plan:
            pieces += self._basis(
                np.where(np.isnan(values), plan["basis"]["fill"], values) if has_gaps else values
            )
        return pieces, np.isnan(values) if has_gaps else None

    def _overflow(self, column: Column, values: Floats, value: float) -> ValueError:
        return column.unfit(value, values == value, f"finite once it is scaled, in the output's {self.dtype}")

    def _basis(self, values: Floats) -> list[Piece]:
        basis, first = self.plan["basis"], self.first + 1
        if basis["shape"] in ("ramps", "splines"):
            return [Curves(first, basis, values)]
        codes = basis["points"].searchsorted(values, "right").astype(np.int32)
        if basis["shape"] == "bins":
            return [OutputColumns(first, None, codes)]
        # A row in bin j has the first j steps.
        n = len(basis["points"])
        starts = np.append(0, np.arange(n + 1, dtype=np.int64).cumsum())
        return [OutputColumns(first, None, codes, starts, np.tril_indices(n)[1].astype(np.int32))]

    def _tokens(self, labels: list[str], codes: Array) -> Coded:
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
        words = OutputColumns(
            self.first, None, np.ascontiguousarray(codes, np.int32), starts, pairs.astype(np.int32)
        )
        is_mostly_unseen = self.vocabulary.is_mostly_unseen(labels, codes, starts[1:] > starts[:-1])
        return [words, *self._flagged(codes < 0)], is_mostly_unseen

    def _ngrams(self, labels: list[str], codes: Array, counted: list[Counts] | None) -> Coded:
        positions, starts, places, values = self.text.rows(labels, counted)
        rows = np.append(positions, np.int32(-1))[codes]
        has_output = starts[positions + 1] > starts[positions]
        pieces = [
            OutputColumns(self.first, values, rows, starts, places),
            *self._flagged(codes < 0),
        ]
        return pieces, self.vocabulary.is_mostly_unseen(labels, codes, has_output)

    def _flagged(self, gaps: Array) -> list[Piece]:
        if self.flag < 0:
            return []
        return [OutputColumns(self.first + self.flag, None, np.subtract(gaps, 1, dtype=np.int32))]


class CrossCoder:
    def __init__(self, plan: CrossPlan, first: int) -> None:
        self.plan, self.first, self.factors = plan, first, plan["factors"]
        self._index = CombinationIndex(plan)

    def coded(self, codes: list[Array]) -> OutputColumns:
        return OutputColumns(self.first, None, self._index.places(codes))


def _gap_labels(plan: ColumnPlan, found: ColumnSummary, markers: Sequence[str]) -> frozenset[str]:
    """The strings that the fit's file reader made gaps of, which a frame of the same rows still has."""
    if not (markers and plan["flags_missing"]):
        return frozenset()
    # One that other rows of the fit had as a level stays so. A stem may be "" or "NA" in any case.
    levels = [] if "by_stem" in plan else [plan.get("reference"), *plan.get("levels", ())]
    after_comma = [" " + marker for marker in markers]
    return frozenset([*markers, *after_comma]).difference(found.get("levels", levels))


def _accepted_types(plan: ColumnPlan) -> set[str | None]:
    """The type of the fit, and any other whose values mean the same."""
    fitted, scales = plan["type"], plan["method"] == "scale"
    types = {None, fitted, plan.get("clock")}
    # JSON and CSV can give bools, dates and times only as text.
    if fitted == MIXED or (scales and fitted in (BOOLEAN, STRING)):
        return types | {NUMBER, BOOLEAN, STRING, MIXED}
    if fitted == STRING:
        # Dask turns a column of bools with gaps into strings.
        were_bools = all(level.lower() in ("true", "false") for level in plan.get("levels") or [""])
        return types | ({MIXED, BOOLEAN} if were_bools else {MIXED})
    if fitted == BOOLEAN:
        return types | {STRING, NUMBER}
    if plan.get("clock"):
        return types | {STRING}
    return types | {BOOLEAN} if scales and fitted == NUMBER else types
