"""Strings that spell numbers, and whether a column of them holds amounts or codes."""

import math
import re

import numpy as np

from fastlin._types import Floats

NUMERAL = re.compile(r"\s*[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?\s*", re.ASCII)
PADDED = re.compile(r"\s*[+-]?0\d", re.ASCII)
# Fewer distinct values than this are well served by a level each.
MANY_VALUES = 10
# Beyond it a square would overflow, and the text is more likely a hexadecimal code.
_GREATEST = 1e140
_MOST_STRAYS = 10
_NEARLY_ALL = 0.8


def numerals(texts: list[str]) -> Floats:
    """NaN for a text that is no plain number."""
    values = np.array([float(text) if NUMERAL.fullmatch(text) else math.nan for text in texts])
    values[abs(values) > _GREATEST] = np.nan
    return values


def least_common_count(n_rows: float) -> int:
    """A level that occurs less often is rare: one for every 50 rows, and at most 5."""
    return min(math.ceil(n_rows / 50), 5)


def are_amounts(n_numerals: int, n_strays: int, is_padded: bool, rare_share: float) -> bool:
    """From the counts of distinct values, and the share of the numerals' rows that have a rare one.

    Either only a few stray words kept them from being read as numbers, or as levels they teach nothing.
    """
    if n_numerals < MANY_VALUES or n_numerals <= n_strays:
        return False
    has_few_strays = 0 < n_strays <= min(_MOST_STRAYS, n_numerals / MANY_VALUES)
    return (has_few_strays and not is_padded) or rare_share > _NEARLY_ALL
