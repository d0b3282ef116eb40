"""Overlap reading with computing."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from fastlin._runtime.interrupts import POLL_SECONDS, CancellableWork, start_thread, stop_if_cancelled
from fastlin._runtime.threads import get_num_threads

Item = TypeVar("Item")


def read_ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """The same items, none of which is None. Another thread makes the next while the caller uses one."""
    reader = _Prefetcher(iter(items))
    try:
        if get_num_threads() == 1 or not start_thread(
            partial(copy_context().run, reader.run_on_helper, reader.read)
        ):
            yield from items
            return
        while (item := reader.take()) is not None:
            yield item
            del item  # So that at most two are held.
    except KeyboardInterrupt:
        reader.stop()
        raise
    finally:
        if not reader.is_cancelled:
            reader.stop()
            reader.join()


class _Prefetcher(CancellableWork):
    """Only its own thread touches the iterator, even to close it."""

    def __init__(self, iterator: Iterator[Any]) -> None:
        super().__init__()
        self._iterator = iterator
        self._wanted: SimpleQueue[bool] = SimpleQueue()
        self._made: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()

    def read(self) -> None:
        try:
            while True:
                self._made.put((next(self._iterator, None), None))
                if not self._wanted.get():
                    break
        except BaseException as error:
            self._made.put((None, error))
        finally:
            getattr(self._iterator, "close", lambda: None)()

    def take(self) -> Any:
        while True:
            with suppress(Empty):
                item, error = self._made.get(timeout=POLL_SECONDS)
                break
            stop_if_cancelled()
        if error is not None:
            raise error
        self._wanted.put(item is not None)
        return item

    def stop(self) -> None:
        self.is_cancelled = True
        self._wanted.put(False)
