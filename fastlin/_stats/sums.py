"""The simplest statistic: any function of a block, added up."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.rows import take_rows, without_repeats
from fastlin._data.source import Source
from fastlin._kernels.rows import squared_norms
from fastlin._types import Array, Floats


class _Sum:
    def __init__(self, term: Callable[[Block], Any]) -> None:
        self._term = term
        self.total: Any = None

    def update(self, block: Block) -> None:
        self._add(self._term(block))

    def merge(self, other: Self) -> None:
        self._add(other.total)

    def __getstate__(self) -> dict[str, object]:
        """Another process only merges it."""
        return {"total": self.total}

    def _add(self, value: Any) -> None:
        if self.total is None:
            self.total = value
        else:
            self.total += value


def sum_over(source: Source, term: Callable[[Block], Any], *, size: int = 0, cost: float = 1.0) -> Any:
    """The sum of ``term(block)``, which is a number, a new array, or a list to be joined."""
    return source.reduce(lambda: _Sum(term), size=size, cost=cost).total


class _InPlaceSum:
    def __init__(self, arrays: list[Array], add: Callable[..., None]) -> None:
        self.arrays, self._add = arrays, add

    def update(self, block: Block) -> None:
        self._add(block, *self.arrays)

    def merge(self, other: Self) -> None:
        for array, part in zip(self.arrays, other.arrays, strict=True):
            array += part

    def __getstate__(self) -> dict[str, object]:
        """Another process only merges it."""
        return {"arrays": self.arrays}


def sum_into(
    source: Source, zeros: Callable[[], list[Array]], add: Callable[..., None], *, size: int, cost: float
) -> list[Array]:
    """For sums too large to make anew for each block: ``add(block, *arrays)`` adds its terms in place."""
    return source.reduce(lambda: _InPlaceSum(zeros(), add), size=size, cost=cost).arrays


def gather_blocks(source: Source) -> list[Block]:
    """All rows at once, for a solver that has found them to be few."""
    if isinstance(source, ResidentSource):
        return [visit.block for visit in source.walk()]
    # A copy, since a reader may reuse its buffer.
    return sum_over(
        source,
        lambda block: [
            block._replace(X=take_rows(block.X, np.arange(len(block.y))), weight=block.weight.copy())
        ],
    )


def row_norms(source: ResidentSource) -> Floats:
    """Each row's squared length."""
    return source.map(lambda block, out: squared_norms(without_repeats(block.X), out.reshape(-1)), 1)[:, 0]
