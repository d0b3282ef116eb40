"""The numbers or dates that a column's strings spell, and the stray words among them, as statistics."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from fastlin._data.columns.column import Column, from_array, from_levels
from fastlin._data.columns.numerals import CURRENCY_CODES, PADDED, numerals, quantities
from fastlin._data.columns.times import spelt_moment
from fastlin._data.schema import OBJECT
from fastlin._tables.moments import ColumnSummary, clock, merged_moments, moments
from fastlin._types import Array

# A stray is a string that does not parse. With more or longer ones, the column is neither numbers nor dates,
# whatever rows follow.
_MOST_STRAYS, _LONGEST_STRAY = 1_000, 1_000
# Just enough labels to hold too many strays. These are tried first.
_PROBED_LABELS = _MOST_STRAYS + _MOST_STRAYS // 10


def as_numerals(name: str, labels: list[str]) -> Column:
    """A row for each label, with NaN for a stray."""
    return from_array(name, numerals(labels))


def as_quantities(name: str, labels: list[str], decimal: str) -> tuple[Column, list[str]]:
    """The same for numbers with thousands marks or a unit, and the units that they have."""
    values, units = quantities(labels, decimal)
    return from_array(name, values), units


def as_dates(name: str, labels: list[str]) -> Column:
    """The same for ISO 8601 dates or times. It has the type OBJECT if they are of several types."""
    return from_levels(name, list(map(spelt_moment, labels)), np.arange(len(labels)))


_DECIMALS = {"quantities": ".", "comma_quantities": ","}
READINGS = ("numerals", *_DECIMALS, "dates")


def readings(labels: list[str], counts: Array, keys: Iterable[str] = READINGS) -> dict[str, ColumnSummary]:
    """The statistics of the labels as numbers or dates, in each notation that parses nearly all of them."""
    found: dict[str, ColumnSummary] = {}
    # Too many labels that begin with a letter rule out every notation at once.
    heads = np.array(labels[: 4 * _MOST_STRAYS], "U3")
    if (np.char.isalpha(heads.astype("U1")) & ~np.isin(heads, CURRENCY_CODES)).sum() > _MOST_STRAYS:
        return found
    for key in keys:
        if key in _DECIMALS and _are_whole(found.get("numerals")):
            found[key] = found["numerals"] | {"unit": ""}
        # The first values often show that a column is nothing of the kind.
        elif len(labels) > 2 * _PROBED_LABELS and not _reading(
            key, labels[:_PROBED_LABELS], counts[:_PROBED_LABELS]
        ):
            continue
        elif read := _reading(key, labels, counts):
            found[key] = read
    return found


def _are_whole(found: ColumnSummary | None) -> bool:
    return bool(found and not found["strays"] and found["is_digits"])


def _reading(key: str, labels: list[str], counts: Array) -> ColumnSummary | None:
    if key in _DECIMALS:
        column, units = as_quantities("", labels, _DECIMALS[key])
    else:
        column, units = (as_dates if key == "dates" else as_numerals)("", labels), []
    if column.type == OBJECT or len(units) > 1:
        return None
    values = column.numbers()
    is_stray = np.isnan(values)
    if is_stray.sum() > _MOST_STRAYS:
        return None
    found: ColumnSummary = {
        "count": 0,
        "strays": {labels[j]: int(counts[j]) for j in np.flatnonzero(is_stray)},
    }
    if not is_stray.all():
        (read,) = np.nonzero(~is_stray)
        found |= moments(column, values[read], counts[read]) | ({"unit": units[0]} if units else {})
        found |= clock(column, values) if key == "dates" else _widths([labels[j] for j in read.tolist()])
    return _bounded(found)


def reading_of_numbers(found: ColumnSummary) -> ColumnSummary:
    """The same statistic for a column that came as numbers, whose spelling is not known."""
    kept = {key: found[key] for key in ("count", "mean", "remainder", "std", "min", "max")}
    return kept | {"strays": {}, "is_digits": False, "shortest": 0, "longest_padded": 0}


def _widths(texts: list[str]) -> ColumnSummary:
    joined = "".join(texts)
    return {
        "is_digits": joined.isdigit(),
        "shortest": min(map(len, texts)),
        "longest_padded": max(map(len, filter(PADDED.match, texts)), default=0),
    }


def _bounded(found: ColumnSummary) -> ColumnSummary | None:
    strays = found["strays"]
    if len(strays) > _MOST_STRAYS or max(map(len, strays), default=0) > _LONGEST_STRAY:
        return None
    return found | {"strays": dict(sorted(strays.items()))}


def merged_reading(name: str, a: ColumnSummary | None, b: ColumnSummary | None) -> ColumnSummary | None:
    if a is None or b is None:
        return None
    total = a if a["count"] else b
    if a["count"] and b["count"]:
        if any(a.get(key) != b.get(key) for key in ("clock", "unit")):
            return None
        total = {"count": a["count"] + b["count"]} | merged_moments(name, a, b)
        if "unit" in a:
            total["unit"] = a["unit"]
        if "is_digits" in a:
            joins = {"is_digits": min, "shortest": min, "longest_padded": max}
            total |= {key: join(a[key], b[key]) for key, join in joins.items()}
    return _bounded(total | {"strays": Counter(a["strays"]) + Counter(b["strays"])})
