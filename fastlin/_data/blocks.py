"""What a statistic is given: blocks of rows."""

from typing import NamedTuple, Protocol, Self, TypeVar

from fastlin._kernels.rows import Rows
from fastlin._types import Array, Floats, Integers


class Block(NamedTuple):
    """Consecutive rows, read-only. Their values are not yet known to be finite."""

    X: Rows
    y: Array  # int32 class codes, or float64 shares of successes; empty for prediction
    weight: Floats
    offset: Floats  # added to the scores, with shape (rows, scores); empty if there is none
    start: int  # the number of the first row within its source


class Visit(NamedTuple):
    """Rows to take one by one: ``rows`` indexes the block, and ``numbers`` the same rows in the source."""

    block: Block
    rows: Integers
    numbers: Integers


class Statistic(Protocol):
    """A summary of rows. Merging the summaries of two sets of rows gives that of their union."""

    def update(self, block: Block) -> None: ...

    def merge(self, other: Self) -> None: ...


S = TypeVar("S", bound=Statistic)
