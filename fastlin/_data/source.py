"""What a model knows of its data: the shape, and how to pass over the rows."""

from collections.abc import Callable
from typing import Protocol

from fastlin._data.blocks import S
from fastlin._data.memory.resident import ResidentSource
from fastlin._runtime.threads import Merged
from fastlin._types import Array, Floats


class Source(Protocol):
    """Rows that can be passed over. ``ResidentSource`` adds what needs random access or a result per row."""

    n_rows: int
    n_columns: int
    n_values: int  # stored entries
    n_scores: int  # the scores that a pass holds for each row, which limit the size of a block
    is_sparse: bool

    @property
    def names(self) -> Array | None: ...

    @property
    def offset(self) -> Floats | None: ...

    @property
    def origin(self) -> Floats:
        """A point near the rows, subtracted before squaring to keep their digits; 0 if they are sparse."""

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

    def over_parts(self, summarise: Callable[[ResidentSource, int], Merged]) -> Merged:
        """Merge the summaries of the parts that are resident at one time, each given with its number."""

    def require_finite(self) -> None:
        """Raise a ValueError that names the first NaN or infinity, if there is one.

        This takes a pass. Call it when a result is not finite, which any such value brings about.
        """

    def refuse(self, unfit: Callable[[Array], Array], complaint: str) -> None:
        """Raise a ValueError if ``unfit`` marks a stored value; ``complaint`` takes {value} and {place}."""
