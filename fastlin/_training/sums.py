"""The simplest statistic: any function of a block, added up."""

from collections.abc import Callable
from typing import Any, Self

from fastlin._data.rows import without_repeats
from fastlin._data.source import Block, Source
from fastlin._kernels.rows import squared_norms
from fastlin._types import Floats


class _Sum:
    def __init__(self, term: Callable[[Block], Any]) -> None:
        self._term = term
        self.total: Any = None

    def update(self, block: Block) -> None:
        self._add(self._term(block))

    def merge(self, other: Self) -> None:
        self._add(other.total)

    def _add(self, value: Any) -> None:
        if self.total is None:
            self.total = value
        else:
            self.total += value


def sum_over(source: Source, term: Callable[[Block], Any], *, size: int = 0, cost: float = 1.0) -> Any:
    """The sum of ``term(block)``, which is a number, a new array, or a list to be joined."""
    return source.reduce(lambda: _Sum(term), size=size, cost=cost).total


def row_norms(source: Source) -> Floats:
    """Each row's squared length."""
    return source.map(lambda block, out: squared_norms(without_repeats(block.X), out.reshape(-1)), 1)[:, 0]
