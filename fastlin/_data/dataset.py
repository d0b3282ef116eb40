"""Rows that are read in batches, as often as a model needs them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple, Self

from fastlin._data.parts import Part, State, Summary


class Batch(NamedTuple):
    """Consecutive rows of a `Dataset`."""

    X: Any
    y: Any = None
    weight: Any = None


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


class Dataset:
    """Lazy rows with their labels and weights. Make one with `scan` or `Dataset.from_batches`."""

    _read: Callable[[], Iterable[Batch]]
    _name: str
    _is_binary: bool
    detected: Mapping[str, Any]

    @classmethod
    def _of(
        cls,
        read: Callable[[], Iterable[Batch]],
        *,
        name: str,
        is_binary: bool = False,
        detected: Mapping[str, Any] | None = None,
    ) -> Self:
        """``is_binary`` says that reading again costs about as much as reading a cache would."""
        dataset = object.__new__(cls)
        dataset._read, dataset._name, dataset._is_binary = read, name, is_binary
        dataset.detected = detected or {}
        return dataset

    @classmethod
    def from_batches(cls, batches: Callable[[], Iterable[Any]]) -> Self:
        def read() -> Iterator[Batch]:
            for batch in batches():
                yield Batch(*batch) if isinstance(batch, tuple) else Batch(batch)

        return cls._of(read, name="batches")

    def batches(self) -> Iterator[Batch]:
        yield from self._read()

    def map(self, transformer: Any) -> Self:
        transform = getattr(transformer, "transform", transformer)

        def read() -> Iterator[Batch]:
            for batch in self.batches():
                yield batch._replace(X=transform(batch.X))

        return self._of(read, name=self._name, detected=self.detected)

    def reduce(self, summarise: Callable[[Part], Summary]) -> Summary:
        def add(total: Any, part: Part) -> Any:
            if total is None:
                return summarise(part)
            total.merge(summarise(part))
            return total

        return self.fold(add, None)

    def fold(self, step: Callable[[State, Part], State], state: State, seed: int | None = None) -> State:
        first_row = 0
        with closing(self.batches()) as batches:  # type: ignore[type-var]
            for number, batch in enumerate(batches):
                state = step(state, Part(*batch, number, first_row))
                first_row += count_rows(batch.X)
        return state
