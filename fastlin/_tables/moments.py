"""The statistic of a column of numbers or of times."""

import math
from typing import Any

import numpy as np

from fastlin._data.columns.column import Column
from fastlin._data.columns.times import DAY, zone_name
from fastlin._tables.clock import wall_clock
from fastlin._types import Array, Floats

ColumnSummary = dict[str, Any]


def clock(column: Column, values: Floats) -> ColumnSummary:
    zones = set()
    for zone in column.zones:
        if (name := zone_name(zone)) is None:
            raise ValueError(
                f"Column {column.name!r} is in the time zone {zone!r}, whose rules have no name to be "
                "stored under. Convert it to a named zone, such as 'Europe/Oslo', or to a fixed offset."
            )
        zones.add(name)
    days = wall_clock(values, min(zones, default=None)) / DAY
    return {"clock": column.type, "zones": sorted(zones), "has_hours": bool((days > np.floor(days)).any())}


def require_no_infinity(column: Column, values: Floats) -> None:
    if (rows := np.isinf(values)).any():
        raise column.unfit(float(values[rows.argmax()]), rows, "a finite number (infinity has no scale)")


@np.errstate(over="ignore", invalid="ignore", under="ignore")
def moments(column: Column, values: Floats, counts: Array | None = None) -> ColumnSummary:
    """The mean is ``mean + remainder``, so that a large offset costs no digits in a merge.

    With ``counts``, each value stands for so many rows, and none is NaN.
    """
    low = float(values.min())
    present = values[values == values] if math.isnan(low) else values
    if not len(present):
        return {"type": None}
    low, high = float(present.min()) if math.isnan(low) else low, float(present.max())
    if not math.isfinite(high - low):
        require_no_infinity(column, values)
        raise _too_wide(column.name)
    # Within [0, 1], neither sums nor squares can overflow.
    unit = math.ldexp(1.0, math.frexp(high - low)[1] - 1)
    scaled = present - low
    scaled /= unit
    middle = low + unit * float(np.average(scaled, weights=counts))
    scaled = np.subtract(present, middle, out=scaled)
    scaled /= unit
    rest = float(np.average(scaled, weights=counts))
    variance = max(float(np.average(np.square(scaled, out=scaled), weights=counts)) - rest * rest, 0.0)
    count = len(present) if counts is None else int(counts.sum())
    found = {"count": count, "min": low, "max": high, "std": unit * math.sqrt(variance)}
    return found | _split_mean(middle, unit * rest)


def _split_mean(base: float, offset: float) -> ColumnSummary:
    mean = base + offset
    return {"mean": mean, "remainder": offset - (mean - base)}


def _too_wide(name: str) -> ValueError:
    return ValueError(
        f"The range of column {name!r} is too large for float64. Divide the column by a constant."
    )


def merged_moments(name: str, a: ColumnSummary, b: ColumnSummary) -> ColumnSummary:
    low, high = min(a["min"], b["min"]), max(a["max"], b["max"])
    if not math.isfinite(high - low):
        raise _too_wide(name)
    p, q = (side["count"] / (a["count"] + b["count"]) for side in (a, b))
    gap = (b["mean"] - a["mean"]) + (b["remainder"] - a["remainder"])
    std = math.hypot(math.sqrt(p) * a["std"], math.sqrt(q) * b["std"], math.sqrt(p * q) * gap)
    total: ColumnSummary = {"min": low, "max": high, "std": std}
    total |= _split_mean(a["mean"], a["remainder"] + q * gap)
    if "clock" in a:
        total |= {"clock": a["clock"], "zones": sorted({*a["zones"], *b["zones"]})}
        total["has_hours"] = a["has_hours"] or b["has_hours"]
    return total
