"""What a sample of a column's cells says about its type, and about how its file writes numbers and dates."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fastlin.io._readers.cells import (
    BOOLEANS,
    bare_numbers,
    has_zone,
    match_date,
    number_pattern,
    plain_numbers,
)

_UNIT = re.compile(r"[-+−(]?([$€£¥₹]) ?\d[\d.,' ]*\)?|[-+−]?\d[\d.,'\s]*?(?:\s?([%€£$])|\s([^\d\s]{1,8}))")
# A zero in front, or more digits than float64 holds.
_CODE = r"^(?:0\d+|\d{16,})$"
_THREE_DECIMALS = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
DECIMAL_QUESTION = r"[.,](?:\d\d?|\d{4,})$|^-?0[.,]"
_GROUPED = re.compile(r"(?<=\d)([^\deE])\d{3}(?!\d)")


@dataclass
class Survey:
    """``kind`` is "number", "boolean", "date", "text", "code" (digits kept as text) or "empty"."""

    kind: str
    unit: str = ""
    # Whether Arrow can read the cells without help.
    is_plain: bool = False
    is_whole: bool = False
    is_zoned: bool = False
    # The decimal marks, and the values of day_first, that some cell cannot be read without.
    decimals: set[str] = field(default_factory=set)
    day_firsts: set[bool] = field(default_factory=set)
    # A cell that could be read in two ways, such as 1,234 or 01/02/2024.
    ambiguous: str | None = None
    # The marks that stand before groups of three digits.
    separators: set[str] = field(default_factory=set)


def survey(cells: Any, declared: str | None, is_label: bool = False) -> Survey:
    """``cells`` are trimmed and not missing. ``declared`` is the type that the user gave, if any."""
    if declared == "text":
        return Survey("text")
    if not len(cells):
        return Survey(declared or "empty", is_plain=True)
    if declared != "date" and (numbers := plain_numbers(cells)) is not None:
        return _survey_plain(cells, numbers.to_numpy(), declared)
    levels, counts = pc.value_counts(cells).flatten()
    if declared != "date":
        if len(levels) <= 6 and all(level.lower() in BOOLEANS for level in levels.to_pylist()):
            return Survey("boolean")
        if found := _survey_numbers(levels, counts.to_numpy(), declared, is_label):
            return found
    return (None if is_label else _survey_dates(levels, declared)) or Survey("text")


def _matches(cells: Any, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def _survey_plain(cells: Any, numbers: np.ndarray, declared: str | None) -> Survey:
    found = Survey("number", is_plain=True, is_whole=bool((numbers == np.floor(numbers)).all()))
    dotted = cells.filter(pc.match_substring(cells, "."))
    if not len(dotted):
        return Survey("code") if declared is None and _matches(cells, _CODE).any() else found
    if re.match(_THREE_DECIMALS, dotted[0].as_py()) and _matches(dotted, _THREE_DECIMALS).all():
        found.ambiguous, found.separators = dotted[0].as_py(), {"."}
    else:
        found.decimals = {"."}
    return found


def _survey_numbers(levels: Any, counts: np.ndarray, declared: str | None, is_label: bool) -> Survey | None:
    unit = "" if is_label else _common_unit(levels[:50].to_pylist())
    bare = bare_numbers(levels, unit)
    point, comma = (_matches(bare, number_pattern(decimal, None)) for decimal in ".,")
    if declared is None and not _is_mostly(point | comma, counts):
        return None
    if declared is None and not (point | comma).all() and _matches(levels, r"^0\d+$").any():
        return Survey("code")
    found = Survey("number", unit)
    found.is_plain = not unit and bool(_matches(levels, r"^[-+]?\d*,?\d*$").all())
    found.is_whole = not _matches(bare.filter(point | comma), r"[.,]\d*[1-9]").any()
    found.decimals = {mark for mark, sure in ((".", point & ~comma), (",", comma & ~point)) if sure.any()}
    either = levels.filter(point & comma & _matches(bare, "[.,]"))
    found.ambiguous = either[0].as_py() if len(either) else None
    grouped = bare.filter((point | comma) & _matches(bare, r"\d\D\d{3}"))
    found.separators = {mark for cell in grouped[:200].to_pylist() for mark in _GROUPED.findall(cell)}
    return found


def _common_unit(levels: list[str]) -> str:
    units = [match[match.lastindex or 0] for match in map(_UNIT.fullmatch, levels) if match]
    return units[0] if len(set(units)) == 1 and 2 * len(units) > len(levels) else ""


def _is_mostly(fits: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the levels that do not fit are faults, to be reported, and not a sign that this is text."""
    good, bad = counts[fits].sum(), counts[~fits].sum()
    is_stray = bad <= 0.02 * good or (bad == 1 and good >= 4)
    is_unknown_marker = (~fits).sum() <= 2 and fits.sum() > 20
    return bool(is_stray or is_unknown_marker)


def _survey_dates(levels: Any, declared: str | None) -> Survey | None:
    first = levels[:50].to_pylist()
    if declared is None and sum(bool(match_date(cell)) and not cell.isdigit() for cell in first) < 0.8 * len(
        first
    ):
        return None
    found = Survey("date", is_zoned=has_zone(levels))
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


def open_question(found: Survey, delimiter: str | None, settled: Collection[str]) -> str | None:
    """A pattern for the cells, further down, that would tell what the sample does not."""
    if found.kind == "empty":
        return "."
    if found.kind == "date" and found.ambiguous and "day_first" not in settled:
        return r"^(?:\d\d?[-/])?(?:1[3-9]|[23]\d)[-/]"
    # Beside semicolons, whole numbers often turn out to have decimal commas.
    is_doubtful = delimiter == ";" or (delimiter != "," and found.ambiguous and "," in found.ambiguous)
    if found.kind == "number" and is_doubtful and "decimal" not in settled:
        return DECIMAL_QUESTION
    return None
