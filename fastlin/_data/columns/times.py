"""Dates and times as seconds, and the names of their zones."""

import datetime as dt
import re
from contextlib import suppress
from typing import Any

import numpy as np

from fastlin._types import Array, Floats

DAY = 86_400.0
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
ISO = re.compile(r"\s*(\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?|\d\d:\d\d(:\d\d(\.\d+)?)?)\s*", re.ASCII)
_TICKS = {"ms": 10**3, "us": 10**6, "ns": 10**9}


def seconds(values: Array) -> Floats:
    """From datetime64 or timedelta64. The same moment gives the same bits in any unit."""
    unit, step = np.datetime_data(values.dtype)
    ticks = _TICKS.get(unit) if step == 1 else None
    result: Array
    if ticks is None:
        result = values.astype(f"{values.dtype.kind}8[s]").view(np.int64).astype(np.float64)
    else:
        whole = values.view(np.int64) // ticks
        result = whole.astype(np.float64) + np.divide(values.view(np.int64) - whole * ticks, float(ticks))
    result[np.isnat(values)] = np.nan
    return result


def cell_seconds(cell: Any) -> float:
    if isinstance(cell, dt.time):
        return 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
    if isinstance(cell, dt.datetime):
        cell = (cell if cell.tzinfo else cell.replace(tzinfo=dt.UTC)) - EPOCH
    elif isinstance(cell, dt.date):
        cell = cell - EPOCH.date()
    return cell.days * DAY + cell.seconds + cell.microseconds / 1e6


def parse_moment(text: str) -> dt.datetime | dt.time | None:
    text = text.strip()
    if text[2:3] == ":":
        return dt.time.fromisoformat(text)
    return dt.datetime.fromisoformat(text) if text else None


def spelt_moment(text: str) -> dt.datetime | dt.time | None:
    """None unless it is plainly a date or a time in ISO 8601, as 20240101 is not."""
    if ISO.fullmatch(text):
        with suppress(ValueError):
            return parse_moment(text)
    return None


def zone_name(zone: str | dt.tzinfo) -> str | None:
    """One spelling for every library's zone: an IANA name or an offset. None if its rules have no name."""
    name = zone if isinstance(zone, str) else getattr(zone, "key", None) or getattr(zone, "zone", None)
    if name is None and isinstance(zone, dt.tzinfo):
        offset = zone.utcoffset(None)
        name = repr(zone) if offset is None else str(dt.timezone(offset))
    name = str(name)
    if found := re.fullmatch(r"(?:UTC)?([+-]\d\d):?(\d\d)(:\d\d)?", name):
        name = f"{found[1]}:{found[2]}{found[3] or ''}"
    elif found := re.search(r"(?:zoneinfo/|^tzfile\(')(\w[\w/+-]*)", name):  # From dateutil.
        name = found[1]
    elif not re.fullmatch(r"[\w/+-]+", name):
        return None
    if found := re.fullmatch(r"Etc/GMT([+-][1-9]\d?)", name):
        return f"{-int(found[1]):+03d}:00"
    return "UTC" if name in ("Etc/UTC", "+00:00", "-00:00") else name
