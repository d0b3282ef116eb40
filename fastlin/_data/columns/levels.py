"""Levels that the fit did not see: those that were only respelt, and a column that has little else."""

from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Any
from unicodedata import normalize

from fastlin._data.columns.numerals import NUMERAL
from fastlin._runtime.warn import warn

# Longer values are never kept as levels, which bounds the memory.
LONGEST_LEVEL = 1_000
# With fewer rows, all levels may be unseen by chance, so no warning is given.
LEAST_ROWS_TO_REPORT = 10
NEARLY_ALL_UNSEEN = 0.9
# If more of its rows have a level that occurs once, a column holds identifiers, and unseen ones are normal.
MOST_LONE_SHARE = 0.25


def _trimmed(text: str) -> str:
    return " ".join(text.split())


def _meaning(text: str) -> Hashable:
    """A key that is equal for texts which differ only in spaces, case or the form of a number."""
    text = _trimmed(text)
    return Decimal(text) if NUMERAL.fullmatch(text) else normalize("NFC", text).casefold()


class Spellings:
    """Finds the known level that differs from a text only in spaces, case or the form of a number."""

    def __init__(self, levels: Iterable[str]) -> None:
        self._indexes: dict[Any, dict[Hashable, str | None]] = {_trimmed: {}, _meaning: {}}
        for level in levels:
            for key_of, index in self._indexes.items():
                key = key_of(level)
                index[key] = None if key in index else level

    def known(self, text: str) -> str:
        """The one known level that matches, or else the text itself."""
        for key_of, index in self._indexes.items():
            if (key := key_of(text)) in index:
                level = index[key]
                return text if level is None else level
        return text


def report_unseen(column: Any) -> None:
    """Warn of unseen levels. The message has no count, so the batches of one file give one warning."""
    warn(
        f"Nearly all values in column {column!r} are unseen: the fit had none like them, so the model can "
        "make no use of the column. Write them as they were at the fit, or fit on rows that have them."
    )
