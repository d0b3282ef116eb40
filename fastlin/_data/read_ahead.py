"""Overlap reading with computing."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from fastlin._threads import get_num_threads

Item = TypeVar("Item")


def read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The same items, none of which is None. Another thread makes the next while the caller uses one."""
    iterator, context = iter(items), copy_context()
    try:
        if get_num_threads() > 1:
            with ThreadPoolExecutor(1, thread_name_prefix="fastlin-reader") as reader:
                item = None
                while True:
                    try:
                        following = reader.submit(lambda: context.run(lambda: next(iterator, None)))
                    except RuntimeError:  # No thread may start while the interpreter exits.
                        break
                    if item is not None:
                        yield item
                    item = None  # Let it go before waiting, so that at most two are held.
                    if (item := following.result()) is None:
                        return
                if item is not None:
                    yield item
        yield from iterator
    finally:
        getattr(iterator, "close", lambda: None)()
