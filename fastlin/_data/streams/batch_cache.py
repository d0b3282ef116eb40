"""Keep what one pass has read and worked out, for the passes that follow."""

import pickle
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

from fastlin._data.streams.read_ahead import read_ahead
from fastlin._data.streams.spool import Packed, Spool
from fastlin._runtime.warn import warn

# Basis functions can multiply the size of a batch. They are then worked out again on each pass.
_MOST_GROWTH = 8
_UNPICKLABLE = pickle.PicklingError, TypeError, AttributeError


class BatchCache:
    """``finish(batch)`` for each of ``read()``: from a temporary file, once a whole pass has filled that."""

    def __init__(
        self, read: Callable[[], Iterable[Any]], finish: Callable[[Any], Any], may_grow: bool
    ) -> None:
        self._read, self._finish, self._may_grow = read, finish, may_grow
        self._spool: Spool | None = None
        self._is_wanted = True

    def __call__(self) -> Generator[Any, None, None]:
        if (spool := self._spool) is None:
            yield from self._fill() if self._is_wanted else map(self._finish, self._read())
            return
        for batch, is_finished in read_ahead(spool[position] for position in range(len(spool))):
            yield batch if is_finished else self._finish(batch)

    def _fill(self) -> Iterator[Any]:
        spool = None
        try:
            for batch in self._read():
                raw = _snapshot(batch) if self._is_wanted and self._may_grow else None
                finished = self._finish(batch)
                if self._is_wanted:
                    try:
                        spool = Spool() if spool is None else spool
                        spool.append(_worth_keeping(Packed((finished, True)), raw))
                    except (OSError, *_UNPICKLABLE) as error:
                        self._give_up(spool, error)
                del raw
                yield finished
            if self._is_wanted and self._spool is None:
                self._spool = spool
        finally:
            if spool is not None and spool is not self._spool:
                spool.close()

    def _give_up(self, spool: Spool | None, error: Exception) -> None:
        self._is_wanted = False
        if spool is not None:
            spool.close()
        warn(
            f"The rows cannot be cached in {tempfile.tempdir or 'a temporary folder'} ({error}), so each "
            "pass reads them afresh, which is slower. Set TMPDIR to a folder with more room."
        )

    def close(self) -> None:
        spool, self._spool, self._is_wanted = self._spool, None, False
        if spool is not None:
            spool.close()


def _snapshot(batch: Any) -> Packed | None:
    """The batch as it was read. A transformer may work in place, and must not meet its own changes later."""
    try:
        return Packed((batch, False), copies=True)
    except _UNPICKLABLE:
        return None


def _worth_keeping(finished: Packed, raw: Packed | None) -> Packed:
    return raw if raw is not None and finished.size > _MOST_GROWTH * raw.size else finished
