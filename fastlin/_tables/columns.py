"""One column's values, in a form that does not depend on the library that held them."""

import datetime as dt
import math
import numbers
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.schema import BOOLEAN, DATETIME, DURATION, MIXED, NUMBER, STRING, TIME, ZONED
from fastlin._tables.clock import cell_seconds, parse_moment, seconds
from fastlin._types import Array, Floats

_FLAGS = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}


class Column(NamedTuple):
    """Numbers (seconds, for times) with NaN for a gap; or positions among ``levels`` with -1 for a gap."""

    name: str
    type: str | None
    values: Array
    levels: list[Any] | None = None
    zone: str | None = None
    is_categorical: bool = False

    def numbers(self, parse: Callable[[str], float] = float, expected: str = "a number") -> Floats:
        """May be the caller's own array."""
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

    def parsed_moments(self) -> "Column":
        """ISO 8601 strings as dates or times."""
        cells = []
        for code, level in enumerate(self.levels or []):
            try:
                cells.append(parse_moment(level))
            except ValueError:
                raise self.unfit(level, self.values == code, "an ISO 8601 date or time") from None
        return from_levels(self.name, cells, self.values)

    def unfit(self, value: Any, rows: Array, expected: str) -> ValueError:
        return ValueError(
            f"X has {value!r:.80} in column {self.name!r} (first at row {rows.argmax()} of this table or "
            f"batch), which is not {expected}. Correct it, or make it a missing value."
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


def blank(name: str, n_rows: int) -> Column:
    return Column(name, None, np.full(n_rows, -1, np.int32), [])


def from_array(name: str, values: Array, zone: str | None = None) -> Column:
    kind = values.dtype.kind
    if kind in "OUST":
        return from_cells(name, values.tolist())
    if kind not in "biufmM":
        problem = "Complex data not supported: " if kind == "c" else ""
        raise ValueError(problem + unsupported(name, f"dtype {values.dtype}"))
    if kind in "mM":
        values = seconds(values)
    if not len(values) or (values[0] != values[0] and np.isnan(values).all()):
        return Column(name, None, values)
    found = {"b": BOOLEAN, "m": DURATION, "M": ZONED if zone else DATETIME}.get(kind, NUMBER)
    return Column(name, found, values, zone=zone)


def from_cells(name: str, cells: list[Any]) -> Column:
    try:
        position = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    except TypeError as error:
        raise TypeError(unsupported(name, f"a cell of {error}")) from None
    codes = np.fromiter(map(position.__getitem__, cells), np.int32, len(cells))
    return from_levels(name, list(position), codes)


def from_levels(name: str, levels: list[Any], codes: Array, is_categorical: bool = False) -> Column:
    """``levels`` are any Python objects, and those of a categorical need not all occur."""
    keep = None
    if is_categorical:
        keep = np.bincount(codes.astype(np.intp) + 1, minlength=len(levels) + 1)[1:] > 0
    is_plain = set(map(type, levels)) == {str}
    if not is_plain:
        is_present = np.array([not _is_missing(level) for level in levels], bool)
        keep = is_present if keep is None else keep & is_present
    if keep is not None and not keep.all():
        codes = np.append(np.where(keep, keep.cumsum() - 1, -1), -1)[codes]
        levels = [levels[code] for code in np.flatnonzero(keep).tolist()]
    if not levels:
        return blank(name, len(codes))
    if is_plain:
        return Column(name, STRING, codes, levels)
    levels = [_plain(name, level) for level in levels]
    types = set(map(_type_of, levels))
    if types <= {NUMBER, BOOLEAN, STRING}:
        found = types.pop() if len(types) == 1 else MIXED if STRING in types else NUMBER
        return Column(name, found, codes, levels, None, is_categorical and found == NUMBER)
    if len(types) > 1:
        raise ValueError(
            f"Column {name!r} of X mixes {' and '.join(sorted(types))} values. Give it one type."
        )
    values = np.array([*map(cell_seconds, levels), np.nan])[codes]
    return Column(name, min(types), values, zone=_zone_of(levels) if ZONED in types else None)


def unsupported(name: str, found: str) -> str:
    return (
        f"X has {found} in column {name!r}, but every argument must be a string, a number, a bool, a date or "
        f"a time. Convert the column, or pass drop=[{name!r}]."
    )


def _is_missing(cell: Any) -> bool:
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # pandas.NA has no truth value.
        return True


def _plain(name: str, cell: Any) -> Any:
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    if isinstance(cell, str):
        return str.__str__(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, numbers.Real | Decimal | np.bool_ | dt.date | dt.time | dt.timedelta):
        return cell
    if type(cell).__name__ in ("Interval", "Period", "UUID"):
        return str(cell)
    raise TypeError(unsupported(name, f"a cell of type {type(cell).__name__}"))


def _type_of(cell: Any) -> str:
    if isinstance(cell, dt.date):
        return DATETIME if getattr(cell, "tzinfo", None) is None else ZONED
    for types, found in (
        (str, STRING),
        (bool | np.bool_, BOOLEAN),
        (dt.time, TIME),
        (dt.timedelta, DURATION),
    ):
        if isinstance(cell, types):
            return found
    return NUMBER


def _zone_of(cells: list[Any]) -> str:
    zones = {str(cell.tzinfo) for cell in cells}
    return zones.pop() if len(zones) == 1 else "UTC"
