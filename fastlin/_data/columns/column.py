"""One column's values, in a form that does not depend on the library that held them."""

import datetime as dt
import math
import numbers
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.columns.times import cell_seconds, parse_moment, seconds
from fastlin._data.errors import RowError
from fastlin._data.schema import BOOLEAN, DATETIME, DURATION, MIXED, NUMBER, OBJECT, STRING, TIME, ZONED
from fastlin._data.vectors import is_missing
from fastlin._types import Array, Floats

# Python's types, in the order in which they are tried. Intervals, periods and UUIDs are read as their text.
_CELL_TYPES: tuple[tuple[Any, str], ...] = (
    (str | bytes, STRING),
    (bool | np.bool_, BOOLEAN),
    (dt.date | np.datetime64, DATETIME),
    (dt.time, TIME),
    (dt.timedelta | np.timedelta64, DURATION),
    (numbers.Real | Decimal, NUMBER),
)
_ARRAY_TYPES = {"b": BOOLEAN, "i": NUMBER, "u": NUMBER, "f": NUMBER, "m": DURATION, "M": DATETIME}
_TEXT_LIKE = ("Interval", "Period", "UUID")
_FLAGS = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}


class Column(NamedTuple):
    """Numbers (seconds, for times) with NaN for a gap; or positions among ``levels`` with -1 for a gap."""

    name: Any
    type: str | None
    values: Array
    levels: list[Any] | None = None
    zones: Sequence[str | dt.tzinfo] = ()
    is_categorical: bool = False
    # The distinct Python objects as they were given, and each row's position among them.
    cells: tuple[list[Any], Array] | None = None
    # For the type OBJECT, a description of the unreadable cells, for error messages.
    bad_content: str = ""

    def numbers(self, parse: Callable[[str], float] = float, expected: str = "a number") -> Floats:
        """The column as float64. The result may be the caller's own array, so do not write to it."""
        if self.levels is None:
            is_direct = self.values.flags.aligned
            return np.ascontiguousarray(self.values, np.float64) if is_direct else self.values.astype(float)
        lookup = np.full(len(self.levels) + 1, np.nan)
        for code, level in enumerate(self.levels):
            try:
                if not isinstance(level, str):
                    lookup[code] = float(level)
                elif level.strip():
                    lookup[code] = parse(level)
            except (ValueError, OverflowError, KeyError):
                raise self.unfit(level, self.values == code, expected) from None
        return lookup[self.values]

    def flags(self) -> Floats:
        return self.numbers(lambda text: _FLAGS[text.strip().lower()], "true or false")

    def labels(self) -> tuple[list[str], Array]:
        """The distinct values as strings, and each row's position among them."""
        if self.levels is not None:
            return self.levels if self.type == STRING else list(map(label, self.levels)), self.values
        levels, codes = factorised(self.values)
        if self.type in (DATETIME, ZONED):
            moments = np.rint(np.array(levels) * 1e6).astype("M8[us]")
            return [
                text.removesuffix("T00:00") for text in np.datetime_as_string(moments, "auto").tolist()
            ], codes
        return list(map(label, levels)), codes

    def with_gaps_for(self, markers: frozenset[str]) -> "Column":
        """The very same column, if it has none of these levels."""
        if not markers or markers.isdisjoint(levels := self.levels or []):
            return self
        kept, codes = _only(np.array([level not in markers for level in levels]), levels, self.values)
        return self._replace(values=codes, levels=kept, cells=None) if kept else blank(self.name, len(codes))

    def parsed_moments(self) -> "Column":
        """ISO 8601 strings as dates or times."""
        cells = []
        for code, level in enumerate(self.levels or []):
            try:
                cells.append(parse_moment(level))
            except ValueError:
                raise self.unfit(level, self.values == code, "an ISO 8601 date or time") from None
        if (parsed := from_levels(self.name, cells, self.values)).type == OBJECT:
            raise ValueError(f"Column {self.name!r} of X has {parsed.bad_content}. Give it one type.")
        return parsed

    def unfit(self, value: Any, rows: Array, expected: str) -> ValueError:
        return RowError(
            f"X has {value!r:.80} in column {self.name!r} (first ",
            rows.argmax(),
            f" of this table or batch), which is not {expected}. Correct it, or make it a missing value.",
        )


def label(value: Any) -> str:
    """3 and 3.0 are one level, since a gap turns a pandas column of integers into floats."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer) or (math.isfinite(value) and value == int(value)):
        return str(int(value))
    return repr(float(value))


def factorised(values: Array) -> tuple[list[Any], Array]:
    levels, codes = np.unique(values, return_inverse=True)
    if len(levels) and levels[-1] != levels[-1]:
        levels, codes = levels[:-1], np.where(codes == len(levels) - 1, -1, codes)
    return levels.tolist(), codes


def code_counts(codes: Array, n_levels: int) -> Array:
    """How many rows have each level. A gap, whose code is -1, is not counted."""
    return np.bincount(np.add(codes, 1, dtype=np.intp), minlength=n_levels + 1)[1:]


def blank(name: Any, n_rows: int) -> Column:
    return Column(name, None, np.full(n_rows, -1, np.int32), [])


def unreadable(name: Any, n_rows: int, bad_content: str) -> Column:
    return blank(name, n_rows)._replace(type=OBJECT, bad_content=bad_content)


def from_array(name: Any, values: Array, zone: str | dt.tzinfo | None = None) -> Column:
    kind = values.dtype.kind
    if kind in "OUST":
        return from_cells(name, values.tolist())
    if kind == "c":
        raise ValueError(
            f"Complex data not supported: X has dtype {values.dtype} in column {name!r}. Use real numbers."
        )
    if kind not in _ARRAY_TYPES:
        return unreadable(name, len(values), f"dtype {values.dtype}")
    if kind in "mM":
        values = seconds(values)
    if not len(values) or (math.isnan(values.item(0)) and np.isnan(values).all()):
        return Column(name, None, values)
    if zone is not None:
        return Column(name, ZONED, values, zones=[zone])
    return Column(name, _ARRAY_TYPES[kind], values)


def from_cells(name: Any, cells: list[Any]) -> Column:
    try:
        position = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    except TypeError as error:
        return unreadable(name, len(cells), f"a cell of {error}")
    codes = np.fromiter(map(position.__getitem__, cells), np.int32, len(cells))
    return from_levels(name, list(position), codes)


def from_levels(name: Any, levels: list[Any], codes: Array, is_categorical: bool = False) -> Column:
    """``levels`` are any Python objects, and those of a categorical need not all occur."""
    keep = None
    if is_categorical:
        keep = code_counts(codes, len(levels)) > 0
    is_plain = set(map(type, levels)) == {str}
    if not is_plain:
        is_present = np.array([not is_missing(level) for level in levels], bool)
        keep = is_present if keep is None else keep & is_present
    if keep is not None and not keep.all():
        levels, codes = _only(keep, levels, codes)
    if not levels:
        return blank(name, len(codes))
    if is_plain:
        return Column(name, STRING, codes, levels, (), is_categorical)
    return _from_objects(name, levels, codes)._replace(is_categorical=is_categorical, cells=(levels, codes))


def _only(keep: Array, levels: list[Any], codes: Array) -> tuple[list[Any], Array]:
    """The levels to keep, and the rows' positions among those. Any other row becomes a gap."""
    kept = [levels[code] for code in np.flatnonzero(keep).tolist()]
    return kept, np.append(np.where(keep, keep.cumsum() - 1, -1), -1)[codes]


def _from_objects(name: Any, levels: list[Any], codes: Array) -> Column:
    by_class = {cls: _type_of(cls) for cls in set(map(type, levels))}
    types = set(by_class.values())
    if OBJECT in types:
        odd = min(cls.__name__ for cls, found in by_class.items() if found == OBJECT)
        return unreadable(name, len(codes), f"a cell of type {odd}")
    if types <= {NUMBER, BOOLEAN}:
        return Column(name, NUMBER if NUMBER in types else BOOLEAN, codes, levels)
    levels = list(map(_plain, levels))
    if types <= {NUMBER, BOOLEAN, STRING}:
        return Column(name, STRING if types == {STRING} else MIXED, codes, levels)
    zones = [getattr(level, "tzinfo", None) for level in levels if isinstance(level, dt.date)]
    types = types - {DATETIME} | {DATETIME if zone is None else ZONED for zone in zones}
    if len(types) > 1:
        return unreadable(name, len(codes), f"a mix of {' and '.join(sorted(types))} values")
    values = np.array([*map(cell_seconds, levels), np.nan])[codes]
    # dateutil's zones cannot be hashed.
    distinct = {repr(zone): zone for zone in {id(z): z for z in zones if z is not None}.values()}
    return Column(name, types.pop(), values, zones=list(distinct.values()))


@lru_cache(64)
def _type_of(cls: type) -> str:
    otherwise = STRING if cls.__name__ in _TEXT_LIKE else OBJECT
    return next((found for classes, found in _CELL_TYPES if issubclass(cls, classes)), otherwise)


def _plain(cell: Any) -> Any:
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    if isinstance(cell, str):
        return str.__str__(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return str(cell) if type(cell).__name__ in _TEXT_LIKE else cell
