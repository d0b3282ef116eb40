"""A row's cells as a person would state them: "age = 31", "job = diver (unseen)", "income is missing"."""

import datetime as dt
import math
from itertools import pairwise

import numpy as np

from fastlin._data.columns.column import Column
from fastlin._data.schema import BOOLEAN, DATETIME, DURATION, MIXED, STRING, TIME, ZONED
from fastlin._tables.bases import lower_bound
from fastlin._tables.clock import DATE_PARTS, date_part, wall_clock
from fastlin._tables.coders import Coder
from fastlin._tables.crosses import CombinationIndex, CrossPlan
from fastlin._tables.encoding import Encoding
from fastlin._tables.factors import FactorPlan, factor_numbers, level_codes, size, value_names
from fastlin._tables.frequencies import label_counts
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.stems import stems_of
from fastlin._types import Array, Floats

# A number that was typed with no more digits than the second is shown as it is; others get the first.
_DIGITS, _TYPED_DIGITS = 5, 9
_LONGEST_LEVEL = 60


def readable(x: float, spread: float = math.inf) -> str:
    """With few digits, but enough to show a difference of ``spread``."""
    if not math.isfinite(x) or not x:
        return f"{x + 0.0:g}"
    magnitude = math.floor(math.log10(abs(x)))
    if float(f"{x:.{_TYPED_DIGITS}g}") != x or abs(x) >= 1e15:
        digits = _DIGITS if abs(x) >= 1e15 else max(_DIGITS, magnitude + 1)
        if 0 < spread < abs(x):
            digits = max(digits, magnitude - math.floor(math.log10(spread)) + 3)
        x = float(f"{x:.{min(digits, 17)}g}")
    # A year has no comma.
    return format(x, "," if abs(x) >= 10_000 else "").removesuffix(".0")


def shown(level: str) -> str:
    """On one line, and in quotes if it would not be seen whole without."""
    level = level if len(level) <= _LONGEST_LEVEL else level[: _LONGEST_LEVEL - 3] + "..."
    return level if level and level.isprintable() and level == level.strip() else repr(level)


def bin_phrases(name: str, edges: Floats, of_type: str | None = None) -> list[str]:
    if not len(edges):
        return [f"any {name}"]
    ends = _ends(edges, of_type)
    below = [f"{name} {'<=' if is_open else '<'} {bound}" for bound, is_open in ends]
    between = [
        f"{name} = {low}" if low == high else f"{low} {'<' if is_open else '<='} {until}"
        for ((low, is_open), (high, _)), until in zip(pairwise(ends), below[1:], strict=True)
    ]
    return [below[0], *between, f"{name} {'>' if ends[-1][1] else '>='} {ends[-1][0]}"]


def _bin_notes(edges: Floats, of_type: str | None) -> list[str]:
    """What follows a value to give its bin, unless it has that to itself."""
    ends = _ends(edges, of_type)
    lows = ["", *(f"{'over' if is_open else 'from'} {bound}" for bound, is_open in ends)]
    highs = [*(f"{'up to' if is_open else 'under'} {bound}" for bound, is_open in ends), ""]
    is_alone = [False, *(low == high for (low, _), (high, _) in pairwise(ends)), False]
    notes = (", ".join(filter(None, own)) for own in zip(lows, highs, strict=True))
    return [
        f" (bin {note})" if note and not alone else "" for note, alone in zip(notes, is_alone, strict=False)
    ]


def _ends(edges: Floats, of_type: str | None) -> list[tuple[str, bool]]:
    """Each edge with enough digits to differ from the others, and whether the bin above leaves it out."""
    bounds = list(map(lower_bound, edges.tolist()))
    spread = min((b - a for (a, _), (b, _) in pairwise(bounds) if b > a), default=math.inf)
    texts = _values(np.array([bound for bound, _ in bounds]), None, of_type, spread)
    return [(text, is_open) for text, (_, is_open) in zip(texts, bounds, strict=True)]


def factor_title(factor: FactorPlan) -> str:
    name = shown(factor["column"])
    return f"{factor['part']} of {name}" if factor["part"] in DATE_PARTS else name


def factor_values(factor: FactorPlan, column_type: str | None) -> list[str]:
    """One for each code, and last that of a gap."""
    if "edges" in factor:
        return [*bin_phrases(factor_title(factor), factor["edges"], column_type), "missing"]
    if "levels" in factor:
        return [*(shown(level + "#" * factor.get("by_stem", False)) for level in factor["levels"]), "missing"]
    return [*_values(factor["values"], factor["part"], column_type), "missing"]


def _values(values: Floats, part: str | None, of_type: str | None, spread: float = math.inf) -> list[str]:
    """None of them is a gap."""
    if part in DATE_PARTS or of_type == BOOLEAN:
        return value_names(values, part, of_type)
    if of_type == DURATION:
        return ["-" * (x < 0) + str(dt.timedelta(seconds=round(abs(x), 3))) for x in values.tolist()]
    if of_type not in (DATETIME, ZONED, TIME):
        return [readable(x, spread) for x in values.tolist()]
    texts = np.datetime_as_string(np.floor(values).astype(np.int64).astype("M8[s]")).tolist()
    if of_type == TIME:
        return [text[-8:].removesuffix(":00") for text in texts]
    return [text.removesuffix(":00").removesuffix("T00:00").replace("T", " ") for text in texts]


def some_rows(column: Column, rows: Array) -> Column:
    """With only the levels that those rows have."""
    values = column.values[rows]
    if column.levels is None:
        return column._replace(values=values, cells=None)
    used, codes = np.unique(np.append(values, -1), return_inverse=True)
    levels = [column.levels[code] for code in used[1:].tolist()]
    return column._replace(values=codes[:-1] - 1, levels=levels, cells=None)


class Phrases:
    """For the terms of one table."""

    def __init__(
        self, encoding: Encoding, statistics: dict[str, ColumnSummary], columns: dict[str, Column]
    ) -> None:
        self._encoding, self._statistics, self._columns = encoding, statistics, columns

    def of(self, term: str, rows: Array) -> list[str]:
        plan = self._encoding.terms[term]
        if plan["method"] == "cross":
            return self._of_cross(plan, rows)
        column, name = some_rows(self._columns[term], rows), shown(term)
        if plan["method"] == "ignore":
            return [f"{name} (empty at the fit)"] * len(rows)
        coder = self._encoding.coder(term)
        is_parsed = "labels" in plan and (column.type in (STRING, MIXED) or plan["kind"] == "category")
        if plan["method"] == "scale" and not is_parsed:
            return _of_numbers(name, column, coder)
        labels, codes = column.labels()
        notes = [""] * len(labels) if plan["kind"] == "text" else self._notes(column, coder, labels)
        phrases = [f"{name} = {shown(label)}{note}" for label, note in zip(labels, notes, strict=True)]
        return _picked([*phrases, f"{name} is missing"], codes)

    def _notes(self, column: Column, coder: Coder, labels: list[str]) -> list[str]:
        """Which labels have no output column of their own."""
        plan, are_stems = coder.plan, "by_stem" in coder.plan
        known = coder.vocabulary.respelt(labels) if "labels" in plan else coder.labels(column)[0]
        known = stems_of(known) if are_stems else known
        inner = coder.of_labels if "labels" in plan else coder
        is_pooled = inner.places_of(known, -1)[:-1] == inner.pool
        is_pooled &= np.array([label != inner.plan.get("reference") for label in known], bool)
        if "labels" in plan:
            is_pooled &= np.isnan(coder.read(column.name, labels).numbers())
        counts = label_counts(self._statistics[column.name], known, are_stems)
        return list(np.where(is_pooled, np.where(counts > 0, " (rare)", " (unseen)"), "").tolist())

    def _of_cross(self, plan: CrossPlan, rows: Array) -> list[str]:
        phrases, codes = zip(*(self._of_factor(factor, rows) for factor in plan["factors"]), strict=True)
        is_known = (CombinationIndex(plan).places(codes) >= 0).tolist()
        return [
            " & ".join(own) + ("" if known else " (rare or unseen together)")
            for known, *own in zip(is_known, *phrases, strict=True)
        ]

    def _of_factor(self, factor: FactorPlan, rows: Array) -> tuple[list[str], Array]:
        column, coder = (
            some_rows(self._columns[factor["column"]], rows),
            self._encoding.coder(factor["column"]),
        )
        codes, title = coder.factor_codes(column, factor, level_codes(factor)), factor_title(factor)
        gap = f"{shown(column.name)} is missing"
        if not size(factor):
            return [f"{title} (empty at the fit)"] * len(rows), codes
        if "edges" in factor:
            return _picked([*bin_phrases(title, factor["edges"], coder.plan["type"]), gap], codes), codes
        if "levels" in factor:
            labels, places = column.labels()
            return _picked([*(f"{title} = {shown(label)}" for label in labels), gap], places), codes
        numbers = factor_numbers(column, factor, coder.plan["type"])
        if factor["part"]:
            numbers = date_part(factor["part"], wall_clock(numbers, factor["zone"]))
        values, places = _distinct(numbers)
        names = _values(values, factor["part"], coder.plan["type"])
        return _picked([*(f"{title} = {name}" for name in names), gap], places), codes


def _of_numbers(name: str, column: Column, coder: Coder) -> list[str]:
    plan = coder.plan
    column = column.parsed_moments() if plan["clock"] and column.type == STRING else column
    values, places = _distinct(column.flags() if plan["type"] == BOOLEAN else column.numbers())
    texts = _values(wall_clock(values, plan["zone"]), None, plan["clock"] or plan["type"], plan["scale"])
    if "basis" in plan and plan["basis"]["shape"] in ("bins", "steps"):
        edges = plan["basis"]["points"]
        texts = list(
            map(
                str.__add__,
                texts,
                _picked(_bin_notes(edges, plan["type"]), edges.searchsorted(values, "right")),
            )
        )
    return _picked([*(f"{name} = {text}" for text in texts), f"{name} is missing"], places)


def _distinct(numbers: Floats) -> tuple[Floats, Array]:
    """A gap's place is after the last value."""
    values = np.unique(numbers[numbers == numbers])
    return values, values.searchsorted(numbers)


def _picked(phrases: list[str], codes: Array) -> list[str]:
    return [phrases[code] for code in codes.tolist()]
