"""What a model knows of its data: blocks of rows, and how to pass over them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, TypeVar

from fastlin._data.streams.parts import Summary
from fastlin._kernels.rows import Rows
from fastlin._types import Array, Floats, Integers

if TYPE_CHECKING:
    from fastlin._data.memory.resident import ResidentSource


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
    """Rows that can be passed over. ``ResidentSource`` adds what needs random access or a result per row."""

    n_rows: int
    n_columns: int
    n_values: int  # stored entries
    n_scores: int  # that a pass may hold for each row of a block
    is_sparse: bool

    @property
    def names(self) -> Array | None: ...

    @property
    def offset(self) -> Floats | None: ...

    @property
    def origin(self) -> Floats:
        """A point near the rows, about which their squares keep their digits; 0 if they are sparse."""

    @property
    def is_weighted(self) -> bool: ...

    @property
    def least_weight(self) -> float:
        """The least weight above 0."""

    @property
    def read_cost(self) -> float:
        """Rough nanoseconds to bring all rows into memory, which each pass pays."""

    def reduce(self, new: Callable[[], S], *, size: int = 0, cost: float = 1.0) -> S:
        """The statistic of all rows, with the same bits on any number of threads.

        ``size`` is how many numbers a statistic holds, and ``cost`` its work for each stored entry,
        relative to reading it. They decide how finely the rows are split.
        """

    def over_parts(self, summarise: "Callable[[ResidentSource, int], Summary]") -> Summary:
        """Merge the summaries of the parts that are resident at one time, each given with its number."""

    def require_finite(self) -> None:
        """Raise a ValueError that names the first NaN or infinity, if there is one.

        This takes a pass. Call it when a result is not finite, which any such value brings about.
        """

    def refuse(self, unfit: Callable[[Array], Array], complaint: str) -> None:
        """Raise a ValueError if ``unfit`` marks a stored value; ``complaint`` takes {value} and {place}."""
