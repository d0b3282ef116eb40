"""How one delimited text file was saved."""

from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from fastlin.io._readers.for_model import TrainingFormat
from fastlin.io._readers.opening import open_bytes


class SecondHeader(NamedTuple):
    line: int
    is_sure: bool
    # The categorical columns in which this line has a word that no other row has.
    foreign: list[int]


@dataclass
class TextFile:
    """The settings are `scan`'s options of the same names. None stands for one that is not known yet."""

    path: str
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    comment: str | None = None
    skip_lines: int | None = None
    header: bool | None = None
    skip_footer: int | None = None
    decimal: str | None = None
    thousands: str | None = None
    day_first: bool | None = None

    names: list[str] = field(default_factory=list)
    # The positions of the columns that the header leaves blank.
    unnamed: set[int] = field(default_factory=set)
    # The settings that the user gave.
    given: frozenset[str] = frozenset()
    # The line below the header, if it looks like more of the header.
    second_header: SecondHeader | None = None
    # Whether detection would get the header wrong without the header option.
    needs_header_option: bool = False
    # Whether a line without values is a row. Predictions are matched with their rows by counting.
    keeps_empty_rows: bool = False
    # What a given skip_lines or skip_footer left out. The latter is None until reading reaches the end.
    lines_above: list[bytes] = field(default_factory=list)
    lines_below: list[bytes] | None = None
    # The training file of the model that this file is read for.
    remembered: TrainingFormat = field(default_factory=TrainingFormat)

    @property
    def marks(self) -> tuple[bytes, bytes]:
        """The delimiter and the quote."""
        return (self.delimiter or ",").encode(), (self.quote or "").encode()

    def open(self) -> BinaryIO:
        return open_bytes(self.path)

    def place(self, line: int, column: int | None = None) -> str:
        if column is None:
            return f"{self.path}, line {line}"
        name = repr(self.names[column]) if column < len(self.names) else column
        return f"{self.path}, line {line}, column {name}"


# What a setting is when nothing in the file speaks of it.
SETTINGS = {
    "encoding": "utf-8",
    "delimiter": ",",
    "quote": '"',
    "comment": None,
    "skip_lines": 0,
    "header": True,
    "skip_footer": 0,
    "decimal": ".",
    "thousands": None,
    "day_first": None,
}
