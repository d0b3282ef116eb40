"""What a sample of a column's cells says about its type, and about how its file writes numbers and dates."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fastlin.io._readers.cells import (
    BOOLEANS,
    bare_numbers,
    match_date,
    number_pattern,
    plain_numbers,
    split_amount,
    zones_of,
)

_UNIT = re.compile(r"[-+−(]?([$€£¥₹]) ?\d[\d.,' ]*\)?|[-+−]?\d[\d.,'\s]*?(?:\s?([%€£$])|\s([^\d\s]{1,8}))")
# A zero in front, or more digits than float64 holds.
_CODE = r"^(?:0\d+|\d{16,})$"
_THREE_DECIMALS = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
DECIMAL_QUESTION = r"[.,](?:\d\d?|\d{4,})$|^-?0[.,]"
_GROUPED = re.compile(r"(?<=\d)([^\deE])\d{3}(?!\d)")
_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_IP_ADDRESS = rf"^{_OCTET}(?:\.{_OCTET}){{3}}$"
_HOUR_AND_MINUTE = r"^(?:[01]?\d|2[0-4])\.[0-5]\d"
# More different numbers than this are measurements, and no levels.
_MANY = 20


@dataclass
class ColumnProfile:
    """``kind`` is "number", "boolean", "date", "text", "code" (digits kept as text) or "empty"."""

    kind: str
    unit: str = ""
    has_values: bool = True
    # Whether Arrow can read the cells without help.
    is_plain: bool = False
    is_whole: bool = False
    zones: set[str] = field(default_factory=set)
    # The decimal marks, and the values of day_first, that some cell cannot be read without.
    decimals: set[str] = field(default_factory=set)
    day_firsts: set[bool] = field(default_factory=set)
    # The decimal mark that the cells need if they are numbers, where they may as well be versions or times.
    ambiguous_decimal: str | None = None
    # A cell that could be read in two ways, such as 1,234 or 01/02/2024.
    ambiguous: str | None = None
    # The marks that stand before groups of three digits.
    separators: set[str] = field(default_factory=set)


def profile_column(cells: Any, declared: str | None, is_label: bool = False) -> ColumnProfile:
    """``cells`` are trimmed and not missing. ``declared`` is the type that the user gave, if any."""
    if declared == "text":
        return ColumnProfile("text")
    if not len(cells):
        return ColumnProfile(declared or "empty", has_values=False, is_plain=True)
    if declared != "date" and (numbers := plain_numbers(cells)) is not None:
        return _survey_plain(cells, numbers.to_numpy(), declared)
    levels, counts = pc.value_counts(cells).flatten()
    if declared != "date":
        if len(levels) <= 6 and all(level.lower() in BOOLEANS for level in levels.to_pylist()):
            return ColumnProfile("boolean")
        if found := _survey_numbers(levels, counts.to_numpy(), declared, is_label):
            return found
    return (None if is_label else _survey_dates(levels, declared)) or ColumnProfile("text")


def _matches(cells: Any, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def _survey_plain(cells: Any, numbers: np.ndarray, declared: str | None) -> ColumnProfile:
    found = ColumnProfile("number", is_plain=True, is_whole=bool((numbers == np.floor(numbers)).all()))
    dotted = cells.filter(pc.match_substring(cells, "."))
    if not len(dotted):
        return ColumnProfile("code") if declared is None and _matches(cells, _CODE).any() else found
    if re.match(_THREE_DECIMALS, dotted[0].as_py()) and _matches(dotted, _THREE_DECIMALS).all():
        found.ambiguous, found.separators = dotted[0].as_py(), {"."}
    elif declared is None and _are_hours_and_minutes(cells):
        found.ambiguous_decimal = "."
    else:
        found.decimals = {"."}
    return found


def _are_hours_and_minutes(cells: Any) -> bool:
    """No number is written as 08.30."""
    return bool(_matches(cells[:8], _HOUR_AND_MINUTE + "$").all()) and bool(
        _matches(cells, _HOUR_AND_MINUTE + "$").all() and _matches(cells, r"^0\d").any()
    )


def _survey_numbers(
    levels: Any, counts: np.ndarray, declared: str | None, is_label: bool
) -> ColumnProfile | None:
    if declared is None and _matches(levels[:200], _IP_ADDRESS).mean() > 0.9:
        return None
    unit = "" if is_label else _common_unit(levels[:50].to_pylist())
    bare = bare_numbers(levels, unit)
    point, comma = (_matches(bare, number_pattern(decimal, None)) for decimal in ".,")
    if (
        not (is_label or _is_mostly(point | comma, counts))
        and (usual := _unit_of_amounts(levels, counts)) is not None
    ):
        unit, bare = usual, bare_numbers(levels, usual)
        point, comma = (_matches(bare, number_pattern(decimal, None)) for decimal in ".,")
    elif declared is None and not _is_mostly(point | comma, counts):
        return None
    if declared is None and not (point | comma).all() and _matches(levels, r"^0\d+$").any():
        return ColumnProfile("code")
    found = ColumnProfile("number", unit)
    found.is_plain = not unit and bool(_matches(levels, r"^[-+]?\d*,?\d*$").all())
    found.is_whole = not _matches(bare.filter(point | comma), r"[.,]\d*[1-9]").any()
    found.decimals = {mark for mark, sure in ((".", point & ~comma), (",", comma & ~point)) if sure.any()}
    dots = pc.unique(pc.count_substring(levels, ".")).to_pylist()
    if declared is None and len(dots) == 1 and dots[0] > 1 and _matches(levels, r"^[\d.]+$").all():
        found.ambiguous_decimal, found.decimals = ",", set()
    either = levels.filter(point & comma & _matches(bare, "[.,]"))
    found.ambiguous = either[0].as_py() if len(either) else None
    grouped = bare.filter((point | comma) & _matches(bare, r"\d\D\d{3}"))
    found.separators = {mark for cell in grouped[:200].to_pylist() for mark in _GROUPED.findall(cell)}
    return found


def _common_unit(levels: list[str]) -> str:
    units = [match[match.lastindex or 0] for match in map(_UNIT.fullmatch, levels) if match]
    return units[0] if len(set(units)) == 1 and 2 * len(units) > len(levels) else ""


def _unit_of_amounts(levels: Any, counts: np.ndarray) -> str | None:
    """The commonest unit ("" for none) of a column that is mostly amounts; None for any other column.

    Such a column is read as numbers, and a cell with another unit or a word is an error, because as text its
    values would be lost. Plain numbers among text are not: the encoder can still use them.
    """
    step = -(-len(levels) // 500)
    cells, counts = levels[::step].to_pylist(), counts[::step]
    number = re.compile("|".join(number_pattern(decimal, None).removeprefix("(?i)") for decimal in ".,"))
    units, digits = Counter[str](), set()
    for amount, count in zip(map(split_amount, cells), counts.tolist(), strict=True):
        if amount and number.match(amount[0]):
            digits.add(amount[0])
            units[amount[1]] += count
    if len(digits) <= _MANY or units.total() < 0.8 * counts.sum() or len(units.keys() - {""}) > 3:
        return None
    if 2 * units[""] < units.total():
        return next(unit for unit, _ in units.most_common() if unit)
    return None if all(re.fullmatch(r"\d+(\.\d+)?", text) for text in digits) else ""


def _is_mostly(fits: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the levels that do not fit are faults, to be reported, and not a sign that this is text."""
    good, bad = counts[fits].sum(), counts[~fits].sum()
    is_stray = bad <= 0.02 * good or (bad == 1 and good >= 4)
    is_unknown_marker = (~fits).sum() <= 2 and fits.sum() > _MANY
    return bool(is_stray or is_unknown_marker)


def _survey_dates(levels: Any, declared: str | None) -> ColumnProfile | None:
    first = levels[:50].to_pylist()
    if declared is None and sum(bool(match_date(cell)) and not cell.isdigit() for cell in first) < 0.8 * len(
        first
    ):
        return None
    # 13.45.00 is a time of day. A date with dots has a day, and then a month.
    is_date = _matches(levels, r"^(?:0?[1-9]|[12]\d|3[01])\.(?:0?[1-9]|1[0-2])\.")
    if declared is None and not is_date.all() and _matches(levels, _HOUR_AND_MINUTE + r"\.[0-5]\d$").all():
        return None
    found = ColumnProfile("date", zones=zones_of(levels))
    for cell in levels.filter(_matches(levels, r"^\d\d?[-/.]\d")).to_pylist():
        parts = match_date(cell) or {}
        if "first" not in parts:
            continue
        day, month = int(parts["first"]), int(parts["other"])
        # Nobody who writes dates with dots puts the month first.
        if (day > 12 or "." in cell[:3]) and month <= 12:
            found.day_firsts.add(True)
        elif month > 12 >= day:
            found.day_firsts.add(False)
        elif month > 12 and declared is None:
            return None
        elif day != month:
            found.ambiguous = found.ambiguous or cell
    return found


def open_question(found: ColumnProfile, delimiter: str | None, settled: Collection[str]) -> str | None:
    """A pattern for the cells, further down, that would tell what the sample does not."""
    if found.kind == "empty":
        return "."
    if found.kind == "date" and found.ambiguous and "day_first" not in settled:
        return r"^(?:\d\d?[-/])?(?:1[3-9]|[23]\d)[-/]"
    # Beside semicolons, whole numbers often turn out to have decimal commas.
    may_have_commas = delimiter == ";" or (delimiter != "," and found.ambiguous and "," in found.ambiguous)
    if found.kind == "number" and may_have_commas and "decimal" not in settled:
        return DECIMAL_QUESTION
    return None
