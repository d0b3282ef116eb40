"""One row, given as a dict, encoded in plain Python: NumPy's calls would cost more than the arithmetic.

This takes only cells of the fit's own types, and leaves every other, and every error, to the coders.
"""

import datetime as dt
import math
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from fastlin._data.columns.column import label
from fastlin._data.columns.times import cell_seconds, spelt_moment
from fastlin._data.schema import BOOLEAN, DATETIME, DURATION, MIXED, NUMBER, STRING, TIME, ZONED
from fastlin._tables.bases import Basis, padded_knots, spline_values
from fastlin._tables.clock import DATE_PARTS, one_cycle, one_date_part, one_wall_clock
from fastlin._tables.coders import Coder, CrossCoder
from fastlin._tables.factors import FactorPlan, level_codes, size

# Each appends a cell's output columns and their values to two lists.
Writer = Callable[[Any, list[int], list[float]], None]


class NotPlain(Exception):
    """The record needs the general route."""


class RecordCoder:
    def __init__(self, coders: dict[str, Coder], crosses: list[CrossCoder]) -> None:
        self._columns = [(name, _writer(coder)) for name, coder in coders.items()]
        self._gap_labels = [(name, coder.gap_labels) for name, coder in coders.items() if coder.gap_labels]
        self._crosses = [
            (
                [(factor["column"], _code(factor, coders[factor["column"]])) for factor in cross.factors],
                {tuple(codes): j for j, codes in enumerate(cross.plan["combinations"].tolist(), cross.first)},
            )
            for cross in crosses
        ]

    def entries(self, record: dict[str, Any]) -> tuple[list[int], list[float]] | None:
        """The rising output columns that are not 0, and their values; None if the record is not plain."""
        columns: list[int] = []
        values: list[float] = []
        try:
            for name, gap_labels in self._gap_labels:
                if type(cell := record[name]) is str and cell in gap_labels:
                    record = {**record, name: None}
            for name, write in self._columns:
                write(record[name], columns, values)
            for factors, places in self._crosses:
                place = places.get(tuple([code(record[name]) for name, code in factors]))
                if place is not None:
                    columns.append(place)
                    values.append(1.0)
        except (NotPlain, KeyError, OverflowError, ValueError):
            return None
        return columns, values


def _refuse(*_: Any) -> Any:
    raise NotPlain


def _writer(coder: Coder) -> Writer:
    method = coder.plan["method"]
    if method == "ignore":
        return lambda cell, columns, values: None if isinstance(cell, str | float | int | None) else _refuse()
    if method == "scale":
        return _number_writer(coder)
    if method == "ngrams":
        return _ngram_writer(coder)
    return _level_writer(coder) if method == "one-hot" and "by_stem" not in coder.plan else _refuse


def _number_reader(coder: Coder) -> Callable[[Any], float]:
    """A cell as a number or as seconds, and NaN for a gap."""
    plan = coder.plan
    if "labels" in plan and plan["kind"] == "category":
        return _refuse
    fitted = plan["clock"] or plan["type"]
    numbers = {NUMBER: (float, int), BOOLEAN: (bool,), STRING: (float, int)}.get(fitted, ())

    def read(cell: Any) -> float:
        if type(cell) in numbers:
            return float(cell)
        if cell is None or (isinstance(cell, float) and cell != cell):
            return math.nan
        if isinstance(cell, float) and float in numbers:  # NumPy's float64.
            return float(cell)
        if type(cell) is str and plan["clock"]:
            cell = spelt_moment(cell)
        return cell_seconds(cell) if _time_type(cell) == fitted else _refuse()

    return read


def _time_type(cell: Any) -> str | None:
    # pandas' NaT is a datetime that differs from itself.
    if isinstance(cell, dt.date) and cell == cell:
        return DATETIME if getattr(cell, "tzinfo", None) is None else ZONED
    return {dt.time: TIME, dt.timedelta: DURATION}.get(type(cell))


def _number_writer(coder: Coder) -> Writer:
    plan, first, greatest, read = coder.plan, coder.first, coder.greatest, _number_reader(coder)
    shift, scale, fill, cycles, is_lifted = (
        plan[key] for key in ("shift", "scale", "fill", "cycles", "non_negative")
    )
    flag = first + coder.flag if coder.flag >= 0 else None
    write_basis = _basis_writer(plan["basis"], first + 1) if "basis" in plan else None

    def write(cell: Any, columns: list[int], values: list[float]) -> None:
        x = read(cell)
        value = ((x if x == x else fill) - shift) / scale
        if abs(value) > greatest:
            raise NotPlain
        if value > 0 or (value and not is_lifted):
            columns.append(first)
            values.append(value)
        if cycles:
            local, column = one_wall_clock(x, plan["zone"]), first
            for cycle in cycles:
                for j, value in enumerate(one_cycle(cycle, local)):
                    column += 1
                    # A cycle's sine and cosine come first.
                    if value := (value + 1) / 2 if is_lifted and j < 2 else value:
                        columns.append(column)
                        values.append(value)
        if write_basis:
            write_basis(x, columns, values)
        if x != x and flag is not None:
            columns.append(flag)
            values.append(1.0)

    return write


def _basis_writer(basis: Basis, first: int) -> Writer:
    shape, points, fill = basis["shape"], basis["points"].tolist(), basis["fill"]
    inner, padded = points[1:-1], padded_knots(points)

    def write(x: float, columns: list[int], values: list[float]) -> None:
        x = x if x == x else fill
        if shape == "bins":
            start, own = bisect_right(points, x), [1.0]
        elif shape == "steps":
            start, own = 0, [1.0] * bisect_right(points, x)
        else:
            x = min(max(x, points[0]), points[-1])
            j = bisect_right(inner, x)
            if shape == "ramps":
                start, own = 0, [1.0] * j + [(x - points[j]) / (points[j + 1] - points[j])]
            else:
                start, own = j, spline_values(x, j, padded)
        for column, value in enumerate(own, first + start):
            if value:
                columns.append(column)
                values.append(value)

    return write


def _level_reader(coder: Coder, codes: dict[Any, int], of_unseen: int, of_gap: int) -> Callable[[Any], int]:
    plan, respelt = coder.plan, coder.vocabulary.respelt
    plain = {STRING: (str,), NUMBER: (int, float), BOOLEAN: (bool,), MIXED: (str, int, float, bool)}
    types = plain.get(plan["type"], ())

    def read(cell: Any) -> int:
        if cell is None or (type(cell) is float and cell != cell):
            return of_gap
        if type(cell) not in types:
            raise NotPlain
        text = cell if type(cell) is str else label(cell)
        code = codes.get(text)
        return codes.get(respelt([text])[0], of_unseen) if code is None else code

    return read


def _level_writer(coder: Coder) -> Writer:
    first = coder.first
    read = _level_reader(coder, coder.places, coder.pool, coder.flag if coder.flag >= 0 else coder.pool)

    def write(cell: Any, columns: list[int], values: list[float]) -> None:
        if (place := read(cell)) >= 0:
            columns.append(first + place)
            values.append(1.0)

    return write


def _ngram_writer(coder: Coder) -> Writer:
    first, takes_strings = coder.first, coder.plan["type"] in (STRING, MIXED)

    def write(cell: Any, columns: list[int], values: list[float]) -> None:
        if type(cell) is str and takes_strings:
            places, weights = coder.text.row(cell)
            columns += (places + first if first else places).tolist()
            values += weights.tolist()
        elif cell is not None:
            raise NotPlain
        elif coder.flag >= 0:
            columns.append(first + coder.flag)
            values.append(1.0)

    return write


def _code(factor: FactorPlan, coder: Coder) -> Callable[[Any], int]:
    gap, part = size(factor), factor["part"]
    if not gap:
        return lambda cell: 0
    if "levels" in factor:
        return _level_reader(coder, level_codes(factor), -1, gap)
    if coder.plan["method"] != "scale":
        return _refuse
    read = _number_reader(coder)
    if "edges" in factor:
        edges = factor["edges"].tolist()
        return lambda cell: bisect_right(edges, x) if (x := read(cell)) == x else gap
    codes = {value: j for j, value in enumerate(factor["values"].tolist())}

    def code(cell: Any) -> int:
        if (x := read(cell)) != x:
            return gap
        return codes.get(
            one_date_part(part, one_wall_clock(x, factor["zone"])) if part in DATE_PARTS else x, -1
        )

    return code
