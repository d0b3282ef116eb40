"""Cells of text as numbers and dates."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any
from unicodedata import normalize

import pyarrow as pa
import pyarrow.compute as pc

from fastlin._data.schema import TEXT_MARKERS

# "None" and "-" are ordinary words in a column of text, but cannot be numbers or dates.
NUMBER_MARKERS = TEXT_MARKERS | {
    *("None", "none", "na", "Na", "n.a.", "N.A.", "NAN", "-nan", "Null", "NaT"),
    *("-", "--", "–", "—", ".", ".."),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
}
CURRENCIES = frozenset("$€£¥₹")
BOOLEANS = {"false": "0", "true": "1"}
DATE, ZONED_DATE = pa.timestamp("us"), pa.timestamp("us", "UTC")
_BLANKS = " \u00a0\u202f'’"

_MONTHS = ["january", "february", "march", "april", "may", "june"]
_MONTHS += ["july", "august", "september", "october", "november", "december"]
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT|(?P<sign>[+-])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?)?"
)
_DATES = [
    re.compile(day + _TIME, re.IGNORECASE | re.ASCII)
    for day in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        r"(?P<first>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<year>\d{4})",
        r"(?P<first>\d\d?)/(?P<other>\d\d?)/(?P<year>\d\d)",
        r"(?P<first>\d\d)[-.](?P<other>\d\d)[-.](?P<year>\d\d)",
        r"(?P<day>\d\d?)[ -]?(?P<name>[a-z]{3,9})\.?,?[ -]?(?P<year>\d{4}|\d\d)",
        r"(?P<name>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_ANY_NUMBER = re.compile(
    r"(?i)[-+−(]?[$€£¥]?(?:[.,]?\d[\d.,' \u00a0\u202f]*(?:e[-+]?\d+)?|inf)[-)%€]?|true|false"
)
_AMOUNT = re.compile(
    r"[-+−(]?(?:(?P<before>[$€£¥₹]) ?)?(?P<number>\d(?:[\d.,'\s]{0,40}\d)?)"
    r"\s?(?P<after>[^\d\s.,)-][^\d\s)]{0,7})?[-)]?"
)


class BadCell(Exception):
    """The cell in this row cannot be read as its column's type."""

    def __init__(self, row: int) -> None:
        self.row = row


def require(holds: Any) -> None:
    if (row := pc.index(holds, False).as_py()) >= 0:
        raise BadCell(row)


def split_amount(cell: str) -> tuple[str, str] | None:
    """The digits and the unit, which may be "", of a cell such as "$1,200", "5 kg" or "12.5"."""
    match = _AMOUNT.fullmatch(cell)
    return match and (match["number"], match["before"] or match["after"] or "")


def is_typed(cell: str) -> bool:
    """Whether the cell looks like a number, a date or a truth value, in any convention."""
    return bool(_ANY_NUMBER.fullmatch(cell) or match_date(cell))


def strings(values: Collection[str]) -> Any:
    return pa.array(list(values), pa.string())


def trimmed(cells: Any, markers: Collection[str], keeps_empty: bool = False) -> Any:
    """Without padding, and with nulls for markers and, unless they are kept, for empty cells."""
    cells = pc.utf8_trim_whitespace(cells)
    is_missing = pc.is_in(cells, strings(markers if keeps_empty else ["", *markers]))
    return pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells


def composed(cells: Any) -> Any:
    """With each accent joined to its letter, as macOS does not always save it."""
    is_ascii = pc.all(pc.string_is_ascii(cells)).as_py()
    if (
        is_ascii
        or not pc.any(pc.match_substring_regex(cells, "[\u0300-\u036f\u1160-\u11ff\u3099\u309a]")).as_py()
    ):
        return cells
    levels = pc.unique(cells).drop_null()
    return strings([normalize("NFC", level) for level in levels.to_pylist()]).take(pc.index_in(cells, levels))


def number_pattern(decimal: str, thousands: str | None) -> str:
    """None allows each usual separator of thousands."""
    separators = _BLANKS + ",.".replace(decimal, "") if thousands is None else thousands
    separators = _BLANKS[:3] if separators == " " else separators
    group = rf"[{separators}]\d{{3}}"
    lakhs = r"|,\d\d" if "," in separators else ""  # As in India's 12,34,567.
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}{lakhs})*{group}" if separators else r"\d+"
    return rf"(?i)^[-+]?(?:(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf|infinity|nan)$"


def bare_numbers(cells: Any, unit: str) -> Any:
    """Without the unit, with truth values as digits, and with a plain minus sign in front."""
    if unit:
        cells = pc.utf8_trim_whitespace(pc.replace_substring(cells, unit, "", max_replacements=1))
    if pc.any(pc.match_substring_regex(cells, r"[−)]|-$")).as_py():
        cells = pc.replace_substring_regex(cells, r"^(?:−(.+)|\((.+)\)|([^-]+)-)$", r"-\1\2\3")
    truth = pc.index_in(pc.ascii_lower(cells), strings(BOOLEANS))
    return pc.coalesce(strings(BOOLEANS.values()).take(truth), cells)


def plain_numbers(cells: Any) -> Any:
    """The cells as float64 if Arrow can read them as they stand, or else None."""
    try:
        # A cast that fails is slow, and most fail at once.
        pc.cast(cells[:16], pa.float64())
        return pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:
        return None


def to_numbers(cells: Any, decimal: str = ".", thousands: str | None = "", unit: str = "") -> Any:
    if decimal == "." and not unit and (numbers := plain_numbers(cells)) is not None:
        return numbers
    bare = bare_numbers(cells, unit)
    require(pc.match_substring_regex(bare, number_pattern(decimal, thousands)))
    bare = pc.replace_substring_regex(bare, rf"[^-+0-9a-zA-Z{decimal}]", "")
    numbers = pc.cast(pc.replace_substring(bare, decimal, "."), pa.float64())
    if unit != "%":
        return numbers
    # Among percentages, a bare 5 could be 5% or 500%.
    require(pc.or_(pc.match_substring(cells, "%"), pc.equal(numbers, 0)))
    return pc.divide(numbers, 100.0)


def match_date(cell: str) -> dict[str, Any] | None:
    """The parts of a cell that has the shape of a date. "first" and "other" are a day and a month."""
    parts = next((match.groupdict() for pattern in _DATES if (match := pattern.fullmatch(cell))), None)
    if parts and "name" in parts:
        months = [i + 1 for i, month in enumerate(_MONTHS) if month.startswith(parts["name"].lower())]
        return parts | {"month": months[0]} if months else None
    return parts


def zones_of(cells: Any) -> set[str]:
    """The offsets from UTC with which these dates end, as Arrow names them."""
    time = r"(?::| \d\d?\.)\d\d(?:[.:]\d\d)?(?:[.,]\d+)? ?(?:[AP]M)?"
    zoned = rf"(?i){time} ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)\s*$"
    written = pc.unique(pc.struct_field(pc.extract_regex(cells, zoned), "zone")).drop_null().to_pylist()
    offsets = {f"{zone[:3]}:{zone[3:][-2:] or '00'}" if zone[0] in "+-" else "UTC" for zone in written}
    return {"UTC" if offset[1:] == "00:00" else offset for offset in offsets}


def date_type(zones: Collection[str]) -> Any:
    """Times keep their zone if they have only one, since hours and weekdays follow its clocks."""
    return pa.timestamp("us", min(zones) if len(zones) == 1 else "UTC" if zones else None)


def to_dates(cells: Any, day_first: bool | None) -> Any:
    """Times with a zone are moved to UTC. None for ``day_first`` refuses dates that could be either."""
    for iso in (DATE, ZONED_DATE):
        try:
            pc.cast(cells[:16], iso)
            return pc.cast(cells, iso).cast(DATE)
        except pa.ArrowInvalid:
            continue
    levels, dates = pc.unique(cells).drop_null(), []
    for cell in levels.to_pylist():
        try:
            dates.append(_to_date(cell, day_first))
        except (ValueError, OverflowError):
            raise BadCell(pc.index(cells, cell).as_py()) from None
    return pa.array(dates, DATE).take(pc.index_in(cells, levels))


def _to_date(cell: str, day_first: bool | None) -> datetime:
    parts = match_date(cell)
    if parts is None:
        raise ValueError(cell)
    if "first" in parts:
        first, other = int(parts["first"]), int(parts["other"])
        if day_first is None and first != other:
            raise ValueError(cell)
        parts["day"], parts["month"] = (first, other) if day_first else (other, first)
    year, month, day, hour, minute, second, hours, minutes = (
        int(parts[name] or 0)
        for name in ("year", "month", "day", "hour", "minute", "second", "hours", "minutes")
    )
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # As POSIX has it.
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    moment = datetime(
        year, month, day, hour, minute, second, int((parts["fraction"] or "")[:6].ljust(6, "0"))
    )
    return moment - timedelta(hours=hours, minutes=minutes) * (-1 if parts["sign"] == "-" else 1)
