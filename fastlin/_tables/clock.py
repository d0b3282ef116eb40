"""Local time, and the calendar's cycles."""

import datetime as dt
import math
from collections.abc import Sequence
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from fastlin._data.columns.times import DAY, EPOCH
from fastlin._types import Floats

YEAR = 365.2425 * DAY
# The output columns of each cycle.
CYCLES = {
    "year": ("year_sin", "year_cos"),
    "week": ("week_sin", "week_cos", "weekend"),
    "day": ("day_sin", "day_cos"),
}
DATE_PARTS = ("date", "month", "day", "weekday", "hour")

# Python's dates end at the years 1 and 9999.
_EARLIEST, _LATEST = -6.2e10, 2.5e11
# From Monday, with a last entry for a missing day.
_ANGLES = 2 * np.pi * np.arange(7) / 7
_WEEKDAYS = [np.append(column, np.nan) for column in (np.sin(_ANGLES), np.cos(_ANGLES), np.arange(7) >= 5)]
_WEEKDAY_ROWS = np.column_stack(_WEEKDAYS).tolist()


def wall_clock(moments: Floats, zone: str | None) -> Floats:
    """What the clocks of the zone showed, as seconds from their own 1970."""
    if zone is None or zone == "UTC":
        return moments
    if zone[0] in "+-":
        return moments + _fixed_offset(zone)
    try:
        rules = ZoneInfo(zone)
    except ZoneInfoNotFoundError:
        raise ValueError(
            f"The time zone {zone!r} is not known here. Install tzdata, or fit on times in UTC."
        ) from None

    def offsets(times: Floats) -> Floats:
        local = [(EPOCH + dt.timedelta(seconds=time)).astimezone(rules) for time in times.tolist()]
        return np.array([(moment.utcoffset() or dt.timedelta()).total_seconds() for moment in local])

    # The rules are asked twice for each distinct day, and more often only on a day when the clocks change.
    known = np.nan_to_num(moments).clip(_EARLIEST, _LATEST)
    days, day = np.unique(np.floor(known / DAY) * DAY, return_inverse=True)
    opening = offsets(days)
    shift, is_changing = opening[day], (opening != offsets(days + DAY))[day]
    minutes, minute = np.unique(np.floor(known[is_changing] / 60) * 60, return_inverse=True)
    shift[is_changing] = offsets(minutes)[minute]
    return moments + shift


def _fixed_offset(zone: str) -> int:
    offset = sum(int(part) * unit for part, unit in zip(zone[1:].split(":"), (3600, 60, 1), strict=False))
    return offset if zone[0] == "+" else -offset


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


def date_part(part: str, local: Floats) -> Floats:
    """One of ``DATE_PARTS``, NaN where the time is. A date is days from 1970, and Monday is weekday 0."""
    days = np.floor(local / DAY)
    if part == "hour":
        return np.floor((local - days * DAY) / 3600)
    if part in ("date", "weekday"):
        return days if part == "date" else (days + 3) % 7
    dates = np.nan_to_num(days).astype(np.int64).astype("M8[D]")
    months = dates.astype("M8[M]")
    counted = months.astype(np.int64) % 12 if part == "month" else (dates - months).astype(np.int64)
    return np.where(np.isnan(days), np.nan, counted + 1)


# The same for one moment, in plain Python.


def one_wall_clock(moment: float, zone: str | None) -> float:
    if zone is None or zone == "UTC" or moment != moment:
        return moment
    if zone[0] in "+-":
        return moment + _fixed_offset(zone)
    offset = (EPOCH + dt.timedelta(seconds=moment)).astimezone(ZoneInfo(zone)).utcoffset()
    return moment + (offset or dt.timedelta()).total_seconds()


def one_cycle(cycle: str, local: float) -> Sequence[float]:
    if local != local:
        return [0.0] * len(CYCLES[cycle])
    if cycle == "week":
        return _WEEKDAY_ROWS[(math.floor(local / DAY) + 3) % 7]
    turns = local / (YEAR if cycle == "year" else DAY)
    angle = 2 * math.pi * (turns - math.floor(turns))
    return math.sin(angle), math.cos(angle)


def one_date_part(part: str, local: float) -> int:
    days = math.floor(local / DAY)
    if part == "hour":
        return math.floor((local - days * DAY) / 3600)
    if part in ("date", "weekday"):
        return days if part == "date" else (days + 3) % 7
    date = EPOCH + dt.timedelta(days)
    return date.month if part == "month" else date.day
