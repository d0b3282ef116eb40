"""Strings that spell numbers, and whether a column of them holds amounts or codes."""

import math
import re

import numpy as np

from fastlin._types import Floats

NUMERAL = re.compile(r"\s*[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?\s*", re.ASCII)
PADDED = re.compile(r"\s*[+-]?0\d", re.ASCII)
# Any other letters before a number make it a code, as in "INV 1001".
CURRENCY_CODES = ("USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD")
_QUANTITY = (
    rf"\s*([+-]?)([$£¥€₹]?|{'|'.join(CURRENCY_CODES)}) ?"
    r"(\d+|[1-9]\d{0,2}(?:<THOUSANDS>\d{3})+)(?:<DECIMAL>(\d+))?\s?([$£¥€₹%]|°?[^\W\d_]{1,8})?\s*"
)
# By the decimal mark: "$1,234.50", "45 %" or "USD 12"; and "1.234,50 €" or "12,5kg".
_QUANTITIES = {
    decimal: re.compile(_QUANTITY.replace("<THOUSANDS>", thousands).replace("<DECIMAL>", re.escape(decimal)))
    for decimal, thousands in ((".", ","), (",", r"\."))
}
_NO_MARKS = str.maketrans("", "", ".,")
# Fewer distinct values than this are well served by a level each.
MANY_VALUES = 10
# Beyond it a square would overflow, and the text is more likely a hexadecimal code.
GREATEST = 1e140
_MOST_STRAYS = 10
_NEARLY_ALL = 0.8


def numerals(texts: list[str]) -> Floats:
    """NaN for a text that is no plain number."""
    values = np.array([float(text) if NUMERAL.fullmatch(text) else math.nan for text in texts])
    values[abs(values) > GREATEST] = np.nan
    return values


def quantities(texts: list[str], decimal: str) -> tuple[Floats, list[str]]:
    """The same for numbers with thousands marks or a unit, and the units that they have."""
    found = list(map(_QUANTITIES[decimal].fullmatch, texts))
    plain = ["" if m is None else f"{m[1]}{m[3].translate(_NO_MARKS)}.{m[4] or ''}" for m in found]
    return numerals(plain), sorted({m[2] + (m[5] or "") for m in found if m})


def require_unit(column: object, unit: str, later: list[str]) -> None:
    if others := [other for other in later if other not in (unit, "")]:
        raise ValueError(
            f"Column {column!r} has a value in {others[0]!r}, but its unit in the rows of the fit was "
            f"{unit or None!r}. Convert it to one unit."
        )


def least_common_count(n_rows: float) -> int:
    """A level that occurs less often is rare: one for every 50 rows, and at most 5."""
    return min(math.ceil(n_rows / 50), 5)


def are_amounts(n_numerals: int, n_strays: int, is_padded: bool, rare_share: float) -> bool:
    """Whether a column of strings holds measurements rather than category codes.

    It does if only a few non-numeric strings (strays) kept it from being read as numbers, or if nearly all
    its rows have a rare value. ``n_numerals`` and ``n_strays`` count distinct values.
    """
    if n_numerals < MANY_VALUES or n_numerals <= n_strays:
        return False
    has_few_strays = 0 < n_strays <= min(_MOST_STRAYS, n_numerals / MANY_VALUES)
    return (has_few_strays and not is_padded) or rare_share > _NEARLY_ALL
