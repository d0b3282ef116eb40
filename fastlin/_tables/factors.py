"""Factors: a column, or a part of a date, as integer codes. A cross combines two or three of them."""

from typing import Any, NamedTuple

import numpy as np

from fastlin._data.columns.column import Column, code_counts
from fastlin._data.columns.levels import LONGEST_LEVEL
from fastlin._data.columns.times import DAY
from fastlin._data.schema import BOOLEAN, DATETIME, MIXED, STRING, TIME, ZONED
from fastlin._tables.bases import bin_names, number_text
from fastlin._tables.clock import DATE_PARTS, date_part, wall_clock
from fastlin._tables.histograms import (
    MOST_CELLS,
    as_typed,
    bin_edges,
    cell_starts,
    float32_edges,
    least_shift,
)
from fastlin._tables.moments import ColumnSummary, clock
from fastlin._tables.readings import as_dates
from fastlin._types import Array, Floats

PARTS = (*DATE_PARTS, "bins")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
# A number is crossed by its values, not by bins, if it has this few, or whole ones with this many rows each.
_FEW_VALUES, _ROWS_PER_VALUE = 32, 10
# The most cells for one number, by the count of factors. 120 cubed is within the default bound of a cross.
_CELLS = {2: 512, 3: 120}

FactorPlan = dict[str, Any]


class Factor(NamedTuple):
    column: str
    part: str | None = None

    def __str__(self) -> str:
        return f"{self.column}:{self.part}" if self.part else self.column


class Observed(NamedTuple):
    """A factor's sorted ``levels`` or ``values``, and each row's position among them, with -1 for a gap."""

    found: ColumnSummary
    codes: Array


def observe(column: Column, part: str | None, statistic: ColumnSummary) -> Observed:
    """``statistic`` is the column's, and tells labels from numbers."""
    found: ColumnSummary = {"column": column.name, "part": part}
    if not statistic["count"] or column.type is None:
        return Observed(found, np.full(len(column.values), -1))
    if part in DATE_PARTS:
        dates = _dates(column)
        if dates.type not in (DATETIME, ZONED, None) and (dates.type, part) != (TIME, "hour"):
            raise ValueError(
                f"crosses has '{column.name}:{part}', but the column holds {dates.type} values, which have "
                f"no {part}. Convert them to dates."
            )
        if dates.type is None:
            return Observed(found, np.full(len(column.values), -1))
        found["zone"] = only_zone(column.name, clock(dates, dates.numbers())["zones"])
        numbers = date_part(part, wall_clock(dates.numbers(), found["zone"]))
    elif "clock" in statistic:
        raise ValueError(
            f"crosses has the column {column.name!r}, which holds dates or times. Name a part of them, as in "
            f"'{column.name}:hour'; the parts are {', '.join(DATE_PARTS)}."
        )
    elif "mean" in statistic:
        numbers = column.numbers()
    elif part:
        raise ValueError(
            f"crosses has '{column.name}:bins', but the column holds levels. Name it alone, or pass "
            f"kinds={{{column.name!r}: 'number'}}."
        )
    else:
        labels, codes = column.labels()
        if statistic["override"] == "text" or max(map(len, labels)) > LONGEST_LEVEL:
            raise ValueError(f"crosses has the column {column.name!r}, which holds text. Leave it out.")
        levels = sorted(set(labels))
        return Observed(found | {"levels": levels}, positions(labels, levels)[codes])
    values, codes = _factorised(numbers)
    return Observed(found | {"values": values, "shift": 0}, codes)


def _dates(column: Column) -> Column:
    """Strings that are no dates count as gaps."""
    if column.type not in (STRING, MIXED):
        return column
    labels, codes = column.labels()
    read = as_dates(column.name, labels)
    return Column(column.name, read.type, np.append(read.numbers(), np.nan)[codes], zones=read.zones)


def only_zone(name: str, zones: list[str | None]) -> str | None:
    if len(set(zones)) > 1:
        raise ValueError(
            f"crosses has a part of column {name!r}, whose times are in several zones. Convert them to one."
        )
    return zones[0] if zones else None


def positions(labels: list[str], levels: list[str]) -> Array:
    """That of each label among the levels, and then -1, so that indexing by a gap gives a gap."""
    index = {level: code for code, level in enumerate(levels)}
    return np.array([*map(index.__getitem__, labels), -1])


def _factorised(numbers: Floats) -> tuple[Floats, Array]:
    values = np.unique(numbers) + 0.0
    values = values[values == values]
    codes = value_codes(values, numbers)
    codes[codes == len(values)] = -1
    return values, codes


def value_codes(values: Floats, numbers: Floats) -> Array:
    """Each number's position among the sorted values; their count for NaN, and one more for any other."""
    n = len(values)
    if n and values[-1] - values[0] < len(numbers) and abs(values[0]) < 2**52 and _are_whole(values):
        # Whole numbers in a short range are looked up, which is several times faster than a search.
        low, span = values[0], int(values[-1] - values[0]) + 1
        table = np.zeros(span, np.intp)
        table[(values - low).astype(np.intp)] = np.arange(n)
        codes = table[np.fmin(np.fmax(numbers - low, 0), span - 1).astype(np.intp)]
    else:
        codes = values.searchsorted(numbers)
    if (is_other := np.append(values, np.nan)[codes] != numbers).any():
        codes[is_other] = np.where(np.isnan(numbers[is_other]), n, n + 1)
    return codes


def _are_whole(values: Floats) -> bool:
    return bool((values == np.floor(values)).all())


def in_cells(observed: Observed, n_factors: int) -> Observed:
    """As a cross of so many factors counts it: too many numbers are replaced by the starts of their cells."""
    found, codes = observed
    if "values" not in found:
        return observed
    values, shift = found["values"], found["shift"]
    may_be_codes = not shift and len(values) <= MOST_CELLS and _are_whole(values)
    if not (may_be_codes or found["part"] in DATE_PARTS):
        shift = max(shift, least_shift(values, _CELLS[n_factors]))
    starts, places = np.unique(cell_starts(values, shift), return_inverse=True)
    codes = codes if len(starts) == len(values) else np.append(places, -1)[codes]
    return Observed(found | {"values": starts, "shift": shift}, codes)


def size(factor: FactorPlan) -> int:
    """How many codes a plan or a statistic has, without that of a gap."""
    if "edges" in factor:
        return len(factor["edges"]) + 1
    return len(factor["levels"] if "levels" in factor else factor.get("values", ()))


def plan_factor(found: ColumnSummary, counts: Array, n_bins: int) -> tuple[FactorPlan, Array]:
    """From the counts of its levels or values. Also returns the code of each, and last that of a gap."""
    plan = {key: value for key, value in found.items() if key != "shift"}
    values = found.get("values")
    if values is None:
        return {"levels": []} | plan, np.arange(len(counts) + 1)
    are_few = len(values) <= _FEW_VALUES or (
        _are_whole(values) and counts.sum() >= _ROWS_PER_VALUE * len(values)
    )
    if found["part"] in DATE_PARTS or (are_few and not found["shift"] and not found["part"]):
        return plan, np.arange(len(counts) + 1)
    edges = bin_edges({"values": values, "counts": counts, "ties": counts, "shift": 0}, n_bins)
    del plan["values"]
    return plan | {"edges": edges}, np.append(edges.searchsorted(values, "right"), len(edges) + 1)


def of_float32(plan: FactorPlan) -> FactorPlan:
    """With the same codes, which a value also gets as a decimal. 0.1 equals no float32, so it needs a bin."""
    if "edges" in plan:
        return plan | {"edges": float32_edges(plan["edges"])}
    if "values" not in plan or (as_typed(plan["values"]) == plan["values"]).all():
        return plan
    return {"column": plan["column"], "part": plan["part"], "edges": float32_edges(plan["values"][1:])}


def planned_codes(observed: Observed, n_bins: int) -> tuple[FactorPlan, Array]:
    """A factor's plan and its rows' codes, from 0 to its size, as a cross of two would have them."""
    found, codes = in_cells(observed, 2)
    plan, places = plan_factor(found, code_counts(codes, size(found)), n_bins)
    return plan, places[codes]


def factor_names(name: str, factor: FactorPlan, column_type: str | None) -> list[str]:
    """One for each code, and last that of a gap."""
    part = factor["part"]
    name = f"{name}:{part}" if part in DATE_PARTS else name
    if "edges" in factor:
        return [*bin_names(name, factor["edges"].tolist()), f"{name}:missing"]
    levels = factor["levels"] if "levels" in factor else value_names(factor["values"], part, column_type)
    return [*(f"{name}={level}" for level in levels), f"{name}:missing"]


def value_names(values: Floats, part: str | None, column_type: str | None) -> list[str]:
    if part == "weekday":
        return [_WEEKDAYS[int(day) % 7] for day in values.tolist()]
    if part == "date":
        return list((values * DAY).astype(np.int64).astype("M8[s]").astype("M8[D]").astype(str).tolist())
    if column_type == BOOLEAN:
        return ["true" if value else "false" for value in values.tolist()]
    return list(map(number_text, values.tolist()))


def level_codes(factor: FactorPlan) -> dict[str, int]:
    return {level: code for code, level in enumerate(factor.get("levels", ()))}


def number_codes(factor: FactorPlan, numbers: Floats) -> Array:
    """The codes of a factor that has values or edges: its size for a gap, and one more for a new value."""
    if "edges" in factor:
        return np.where(np.isnan(numbers), size(factor), factor["edges"].searchsorted(numbers, "right"))
    if factor["part"]:
        numbers = date_part(factor["part"], wall_clock(numbers, factor["zone"]))
    return value_codes(factor["values"], numbers)


def factor_numbers(column: Column, factor: FactorPlan, column_type: str | None) -> Floats:
    if factor["part"] in DATE_PARTS:
        return _dates(column).numbers()
    return column.flags() if column_type == BOOLEAN else column.numbers()
