"""A source whose blocks are changed on their way to a statistic, so that no row is copied or kept."""

from collections.abc import Callable
from typing import Any, Self

from fastlin._data.blocks import Block, S
from fastlin._data.source import Source


class EditedSource:
    """Serves ``reduce`` alone. ``edit`` keeps a block's shape, so all else is as for ``source``."""

    def __init__(self, source: Source, edit: Callable[[Block], Block]) -> None:
        self._source, self._edit = source, edit

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "over_parts":
            raise AttributeError(name)
        return getattr(self._source, name)

    def reduce(self, new: Callable[[], S], *, size: int = 0, cost: float = 1.0) -> S:
        edited = self._source.reduce(lambda: _Edited(new(), self._edit), size=size, cost=cost + 1)
        return edited.statistic


class _Edited:
    def __init__(self, statistic: Any, edit: Callable[[Block], Block]) -> None:
        self.statistic, self._edit = statistic, edit

    def update(self, block: Block) -> None:
        self.statistic.update(self._edit(block))

    def merge(self, other: Self) -> None:
        self.statistic.merge(other.statistic)

    def __getstate__(self) -> dict[str, object]:
        """Another process only merges it."""
        return {"statistic": self.statistic}
