"""What one pass learns about each column, as plain dicts that merge in any order.

Every entry is a sum, a union, an extreme or a moment, and no decision is taken here. That is why the split
into batches does not matter. Nothing is changed in place, so that encoders may share their entries.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastlin._data.columns import Column
from fastlin._data.schema import BOOLEAN, DATETIME, MIXED, NUMBER, STRING, TIME, ZONED, Schema
from fastlin._data.times import DAY, zone_name
from fastlin._ext.tables import count_words, hash_values, hash_words
from fastlin._tables.clock import wall_clock
from fastlin._types import Array, Floats

Statistic = dict[str, Any]

SETTINGS = ("override", "max_categories", "n_buckets")
# Longer values are never kept as levels, which bounds the memory.
LONGEST_LEVEL = 1_000
_STRINGS_AT_ONCE = 4_096


@dataclass
class TableStatistics:
    """``names`` lists every column, and ``columns`` has those that are not dropped."""

    names: list[str]
    is_named: bool
    n_rows: int
    columns: dict[str, Statistic]
    schema: Schema = Schema()

    def merge(self, other: Self) -> None:
        if not self.n_rows and (other.n_rows or not self.names):
            vars(self).update(vars(other))
        elif other.n_rows:
            if odd := sorted(self.columns.keys() ^ other.columns.keys()):
                raise ValueError(
                    f"Column {odd[0]!r} is in some batches and not in others. Give all the same columns, or "
                    f"pass drop=[{odd[0]!r}]."
                )
            self.columns = {
                name: merged(name, own, other.columns[name]) for name, own in self.columns.items()
            }
            self.n_rows += other.n_rows
            self.schema = self.schema.merged(other.schema)


def measure(column: Column, override: str | None, max_categories: int, n_buckets: int) -> Statistic:
    found: Statistic = {
        "override": override,
        "max_categories": max_categories,
        "n_buckets": n_buckets,
        "type": column.type,
        "is_float32": column.values.dtype == np.float32,
        "count": 0,
    }
    if column.type is None:
        return found
    is_label = column.type in (STRING, MIXED) or (column.is_categorical and column.type == NUMBER)
    if override in ("category", "text") or (override is None and is_label):
        return found | _of_labels(*column.labels(), found)
    if override == "date":
        column = column.parsed_moments() if column.type == STRING else column
        if column.type not in (DATETIME, ZONED, TIME, None):
            raise ValueError(
                f"Column {column.name!r} holds {column.type} values, which cannot be of kind 'date'. Convert "
                "them to dates or to ISO 8601 strings."
            )
    values = column.numbers()
    found |= _moments(column, values)
    if found["count"] and column.type in (DATETIME, ZONED, TIME) and override != "number":
        found |= _clock(column, values)
    return found


def _clock(column: Column, values: Floats) -> Statistic:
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
def _moments(column: Column, values: Floats) -> Statistic:
    """The mean is ``mean + remainder``, so that a large offset costs no digits in a merge."""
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
    middle = low + unit * float(scaled.mean())
    scaled = np.subtract(present, middle, out=scaled)
    scaled /= unit
    rest = float(scaled.mean())
    variance = max(float(np.square(scaled, out=scaled).mean()) - rest * rest, 0.0)
    moments = {"count": len(present), "min": low, "max": high, "std": unit * math.sqrt(variance)}
    return moments | _split_mean(middle, unit * rest)


def _split_mean(base: float, offset: float) -> Statistic:
    mean = base + offset
    return {"mean": mean, "remainder": offset - (mean - base)}


def _too_wide(name: str) -> ValueError:
    return ValueError(
        f"The range of column {name!r} is too large for float64. Divide the column by a constant."
    )


def _of_labels(labels: list[str], codes: Array, settings: Statistic) -> Statistic:
    counts = np.bincount(np.add(codes, 1, dtype=np.intp), minlength=len(labels) + 1)[1:]
    found = {"count": int(counts.sum()), "words": int((count_words(labels) * counts).sum()) / 2}
    # In a mixed column, 1 and "1" have one label.
    if settings["type"] == STRING and len(labels) > settings["max_categories"]:
        return found | _hashed(labels, counts, settings)
    levels: Counter[str] = Counter()
    for level, count in zip(labels, counts.tolist(), strict=True):
        levels[level] += count
    return found | _bounded(levels, settings)


def _bounded(levels: dict[str, int], settings: Statistic) -> Statistic:
    if len(levels) <= settings["max_categories"] and max(map(len, levels)) <= LONGEST_LEVEL:
        return {"levels": dict(sorted(levels.items()))}
    return as_hashed(settings | {"levels": levels})


def as_hashed(statistic: Statistic) -> Statistic:
    """Its buckets of whole values and of tokens, whether or not it has outgrown its levels."""
    if "levels" not in statistic:
        return statistic
    levels = statistic["levels"]
    return _hashed(list(levels), np.array(list(levels.values())), statistic)


def _hashed(labels: list[str], counts: Array, settings: Statistic) -> Statistic:
    n_buckets = settings["n_buckets"]
    is_used = np.zeros(n_buckets, bool)
    if settings["override"] != "category":
        for start in range(0, len(labels), _STRINGS_AT_ONCE):
            is_used[hash_words(labels[start : start + _STRINGS_AT_ONCE], n_buckets)[0]] = True
    return _totals(hash_values(labels, n_buckets), counts) | {
        "tokens": np.flatnonzero(is_used).astype(np.int32)
    }


def _totals(buckets: Array, counts: Array) -> Statistic:
    totals = np.bincount(buckets, counts)
    used = np.flatnonzero(totals)
    return {"buckets": used.astype(np.int32), "bucket_counts": totals[used].astype(np.int64)}


def merged(name: str, a: Statistic, b: Statistic) -> Statistic:
    for key in SETTINGS:
        if a[key] != b[key]:
            parameter = "kinds" if key == "override" else key
            raise ValueError(
                f"Column {name!r} was fitted under two values of {parameter}, {a[key]!r} and {b[key]!r}. "
                "Use the same for all rows, or call fit to start again."
            )
    if not (a["count"] and b["count"]):
        return (
            a if a["count"] else b if b["count"] else a | {"is_float32": a["is_float32"] or b["is_float32"]}
        )
    total = {key: a[key] for key in SETTINGS} | {
        "type": _common_type(name, a, b),
        "is_float32": a["is_float32"] and b["is_float32"],
        "count": a["count"] + b["count"],
    }
    if "mean" in a:
        return total | _merged_moments(name, a, b)
    total["words"] = a["words"] + b["words"]
    if "levels" in a and "levels" in b:
        return total | _bounded(Counter(a["levels"]) + Counter(b["levels"]), total)
    a, b = as_hashed(a), as_hashed(b)
    buckets, counts, tokens = (
        np.concatenate([a[key], b[key]]) for key in ("buckets", "bucket_counts", "tokens")
    )
    return total | _totals(buckets, counts) | {"tokens": np.flatnonzero(np.bincount(tokens)).astype(np.int32)}


def _common_type(name: str, a: Statistic, b: Statistic) -> str:
    types = {a["type"], b["type"]}
    if ("mean" in a) == ("mean" in b) and a.get("clock") == b.get("clock"):
        if len(types) == 1:
            return a["type"]
        if "clock" in a:  # Some were parsed.
            return STRING
        if types <= {NUMBER, BOOLEAN, STRING, MIXED}:
            return NUMBER if types == {NUMBER, BOOLEAN} else MIXED
    first, second = (
        "categorical " * ("words" in s and s["type"] == NUMBER) + str(s.get("clock", s["type"]))
        for s in (a, b)
    )
    raise ValueError(
        f"Column {name!r} holds {first} values in some rows and {second} values in others. Give it one type; "
        f"for numbers among strings, pass kinds={{{name!r}: 'category'}}."
    )


def _merged_moments(name: str, a: Statistic, b: Statistic) -> Statistic:
    low, high = min(a["min"], b["min"]), max(a["max"], b["max"])
    if not math.isfinite(high - low):
        raise _too_wide(name)
    p, q = (side["count"] / (a["count"] + b["count"]) for side in (a, b))
    gap = (b["mean"] - a["mean"]) + (b["remainder"] - a["remainder"])
    std = math.hypot(math.sqrt(p) * a["std"], math.sqrt(q) * b["std"], math.sqrt(p * q) * gap)
    total: Statistic = {"min": low, "max": high, "std": std}
    total |= _split_mean(a["mean"], a["remainder"] + q * gap)
    if "clock" in a:
        total |= {"clock": a["clock"], "zones": sorted({*a["zones"], *b["zones"]})}
        total["has_hours"] = a["has_hours"] or b["has_hours"]
    return total
