"""What a model knows of its data: blocks of rows, and the three ways to visit them."""

from collections.abc import Callable, Iterator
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


class Source(Protocol):
    n_rows: int
    n_columns: int
    n_values: int  # stored entries
    is_sparse: bool

    def reduce(self, new: Callable[[], S], *, size: int = 0, cost: float = 1.0) -> S:
        """The statistic of all rows, with the same bits on any number of threads.

        ``size`` is how many numbers a statistic holds, and ``cost`` its work for each stored entry,
        relative to reading it. They decide how finely the rows are split.
        """

    def walk(self, seed: int | None = None) -> Iterator[Visit]:
        """Every row once: in order, or shuffled by ``seed``. The order does not depend on the storage."""

    def map(self, fill: Callable[[Block, Floats], object], width: int, *, cost: float = 1.0) -> Floats:
        """An array of shape (rows, width); ``fill(block, out)`` writes the part for one block."""

    def require_finite(self) -> None:
        """Raise a ValueError that names the first NaN or infinity, if there is one.

        This takes a pass. Call it when a result is not finite, which any such value brings about.
        """

    def refuse(self, unfit: Callable[[Array], Array], complaint: str) -> None:
        """Raise a ValueError if ``unfit`` marks a stored value; ``complaint`` takes {value} and {place}."""
