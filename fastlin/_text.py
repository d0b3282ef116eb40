"""Lists and tables as text, for messages and reports."""

from collections.abc import Iterable, Iterator, Sequence
from unicodedata import east_asian_width


def some(items: Iterable[str], most: int = 8) -> str:
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The lines of a table, with the first column to the left and the others to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        padded = (" " * (room - _width(cell)) + cell for cell, room in zip(others, widths[1:], strict=True))
        yield "  ".join([first + " " * (widths[0] - _width(first)), *padded])


def _width(cell: str) -> int:
    """A Chinese character takes two places."""
    return sum(1 + (east_asian_width(character) in "WF") for character in cell)
