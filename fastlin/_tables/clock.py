"""Dates and times as seconds, and the calendar's cycles."""

import datetime as dt
import re
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from fastlin._types import Array, Floats

DAY = 86_400.0
YEAR = 365.2425 * DAY
# The output columns of each cycle.
CYCLES = {
    "year": ("year_sin", "year_cos"),
    "week": ("week_sin", "week_cos", "weekend"),
    "day": ("day_sin", "day_cos"),
}

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_TICKS = {"ms": 10**3, "us": 10**6, "ns": 10**9}
# Python's dates end at the years 1 and 9999.
_EARLIEST, _LATEST = -6.2e10, 2.5e11
# From Monday, with a last entry for a missing day.
_ANGLES = 2 * np.pi * np.arange(7) / 7
_WEEKDAYS = [np.append(column, np.nan) for column in (np.sin(_ANGLES), np.cos(_ANGLES), np.arange(7) >= 5)]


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
        cell = (cell if cell.tzinfo else cell.replace(tzinfo=dt.UTC)) - _EPOCH
    elif isinstance(cell, dt.date):
        cell = cell - _EPOCH.date()
    return cell.days * DAY + cell.seconds + cell.microseconds / 1e6


def parse_moment(text: str) -> dt.datetime | dt.time | None:
    text = text.strip()
    if text[2:3] == ":":
        return dt.time.fromisoformat(text)
    moment = dt.datetime.fromisoformat(text) if text else None
    return moment.astimezone(dt.UTC) if moment and moment.tzinfo else moment


def zone_name(zone: str) -> str:
    """One spelling for what pandas, Polars and Arrow call the zone."""
    if match := re.fullmatch(r"(?:UTC)?([+-]\d\d):?(\d\d)", zone):
        return "UTC" if match[1][1:] == match[2] == "00" else f"{match[1]}:{match[2]}"
    if match := re.fullmatch(r"Etc/GMT([+-][1-9]\d?)", zone):
        return f"{-int(match[1]):+03d}:00"
    if match := re.search(r"zoneinfo/([\w/+-]+)", zone):  # From dateutil.
        return match[1]
    return zone if re.fullmatch(r"[\w/+-]+", zone) and zone != "Etc/UTC" else "UTC"


def wall_clock(moments: Floats, zone: str | None) -> Floats:
    """What the clocks of the zone showed, as seconds from their own 1970."""
    if zone is None or zone == "UTC":
        return moments
    if zone[0] in "+-":
        return moments + int(f"{zone[0]}1") * (3600 * int(zone[1:3]) + 60 * int(zone[4:]))
    try:
        rules = ZoneInfo(zone)
    except ZoneInfoNotFoundError:
        raise ValueError(
            f"The time zone {zone!r} is not known here. Install tzdata, or fit on times in UTC."
        ) from None

    def offsets(times: Floats) -> Floats:
        local = [(_EPOCH + dt.timedelta(seconds=time)).astimezone(rules) for time in times.tolist()]
        return np.array([(moment.utcoffset() or dt.timedelta()).total_seconds() for moment in local])

    # The rules are asked twice for each distinct day, and more often only on a day when the clocks change.
    known = np.nan_to_num(moments).clip(_EARLIEST, _LATEST)
    days, day = np.unique(np.floor(known / DAY) * DAY, return_inverse=True)
    opening = offsets(days)
    shift, is_changing = opening[day], (opening != offsets(days + DAY))[day]
    minutes, minute = np.unique(np.floor(known[is_changing] / 60) * 60, return_inverse=True)
    shift[is_changing] = offsets(minutes)[minute]
    return moments + shift


def cycle_values(cycle: str, local: Floats) -> list[Floats]:
    """The columns of ``CYCLES[cycle]``, NaN where the time is."""
    if cycle == "week":
        # 1970 began on a Thursday.
        days = np.floor(local / DAY) + 3
        weekday = np.fmin(days - 7 * np.floor(days / 7), 7).astype(np.intp)
        return [column.take(weekday, mode="clip") for column in _WEEKDAYS]
    turns = local / (YEAR if cycle == "year" else DAY)
    angle = 2 * np.pi * (turns - np.floor(turns))
    return [np.sin(angle), np.cos(angle)]
