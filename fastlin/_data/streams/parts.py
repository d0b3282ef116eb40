"""Rows that lie elsewhere, in parts: in files, on a cluster, or in any engine that can visit them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

import numpy as np

from fastlin._data.errors import RowError
from fastlin._data.vectors import as_array
from fastlin._runtime.threads import Merged

State = TypeVar("State")


class Part(NamedTuple):
    """Some consecutive rows, in any form that ``fit`` takes in memory. There may be none.

    Attributes
    ----------
    X : array-like, sparse matrix or data frame
    y : array-like, optional
    weight : array-like, optional
    number : int
        The part's position among the parts, from 0. It seeds the draws from these rows.
    first_row : int, optional
        How many rows come before, if the engine knows. It only serves error messages.
    """

    X: Any
    y: Any = None
    weight: Any = None
    number: int = 0
    first_row: int | None = None


@runtime_checkable
class Parts(Protocol):
    """Rows that an engine holds. ``fit`` takes such an object in place of X, y and the weights.

    Every call must visit the same parts. To reach another process, the functions need cloudpickle.
    """

    def reduce(self, summarise: Callable[[Part], Merged]) -> Merged:
        """Call ``summarise`` on each part, and combine the results with ``earlier.merge(later)``.

        ``merge`` works in place and may take over the arrays of ``later``. Any tree of neighbours will do;
        the same tree gives the same bits.

        Parameters
        ----------
        summarise : callable
            Takes a `Part`, and returns an object with ``merge``.
        """


@runtime_checkable
class OrderedParts(Parts, Protocol):
    """Parts that can also be visited one after another, as the perceptron and SGD need."""

    def fold(self, step: Callable[[State, Part], State], state: State, seed: int | None = None) -> State:
        """Replace ``state`` by ``step(state, part)`` for each part: in order, or shuffled by ``seed``.

        Parameters
        ----------
        step : callable
        state : object
            The first state. The last is returned.
        seed : int, optional
        """


def is_parts(X: Any) -> bool:
    """Whether X is `Parts`. Some arrays have a ``reduce`` of their own."""
    return hasattr(type(X), "reduce") and not hasattr(type(X), "__array__")


def _merged(earlier: Merged, later: Merged) -> Merged:
    earlier.merge(later)
    return earlier


def reduce_parts(
    parts: Parts, summarise: Callable[[Part], Any], combine: Callable[[Any, Any], Any] = _merged
) -> Any:
    """The combined summaries of the parts that have rows; None if there is none. A summary may be None too.

    An error that names a row counts it from the start of all the parts.
    """
    total = parts.reduce(partial(_Total, summarise, combine))
    return total and total.value


class _Total:
    def __init__(
        self, summarise: Callable[[Part], Any], combine: Callable[[Any, Any], Any], part: Part
    ) -> None:
        with rows_located(part):
            self.value, self._combine = summarise(part) if count_rows(part.X) else None, combine

    def merge(self, other: Self) -> None:
        if other.value is not None:
            self.value = other.value if self.value is None else self._combine(self.value, other.value)


def count_rows(X: Any) -> int:
    if len(getattr(X, "shape", ())):
        return int(X.shape[0])
    return len(X if hasattr(X, "__len__") else np.atleast_1d(as_array(X, "X")))


@contextmanager
def rows_located(part: Part) -> Iterator[None]:
    """The checks count rows from the start of what they are given; users count from the start of all."""
    try:
        yield
    except RowError as error:
        error.locate(part.number, part.first_row)
        raise
