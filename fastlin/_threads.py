"""The thread pool that runs serial ``nogil`` kernels side by side."""

import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from typing import Generic, Protocol, Self, TypeVar

from fastlin._cpus import usable_cpus


class Mergeable(Protocol):
    def merge(self, other: Self) -> None: ...


Part = TypeVar("Part", bound=Mergeable)
Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 1024

_process_count: int | None = None
_scoped_count: ContextVar[int | None] = ContextVar("fastlin_threads", default=None)
_pool: ThreadPoolExecutor


def get_num_threads() -> int:
    """Return the number of threads that fastlin uses here and now."""
    global _process_count
    if _process_count is None:
        _process_count = usable_cpus()
    return _scoped_count.get() or _process_count


def set_num_threads(n: int | None) -> None:
    """Set the number of threads for the whole process.

    Parameters
    ----------
    n : int or None
        ``None`` restores the default: the least of the CPU affinity, the container's quota and
        ``OMP_NUM_THREADS``.
    """
    global _process_count
    _process_count = None if n is None else _checked_count(n)


@contextmanager
def num_threads(n: int) -> Iterator[None]:
    """Use ``n`` threads inside a ``with`` block. Other Python threads keep their own setting."""
    token = _scoped_count.set(_checked_count(n))
    try:
        yield
    finally:
        _scoped_count.reset(token)


def _checked_count(n: int) -> int:
    if isinstance(n, bool) or not hasattr(n, "__index__") or n < 1:
        raise ValueError(f"The number of threads must be an integer of 1 or more; got {n!r}.")
    return operator.index(n)


def parallel_map(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``[task(item) for item in items]``, on the pool."""
    results: list[Result] = []
    parallel_fold(task, items, results.append)
    return results


def parallel_merge(task: Callable[[Item], Part], items: Sequence[Item]) -> Part:
    """The first item's result, with those of the others merged into it in order."""
    merged: list[Part] = []
    parallel_fold(task, items, lambda part: merged[0].merge(part) if merged else merged.append(part))
    return merged[0]


def parallel_fold(
    task: Callable[[Item], Result], items: Sequence[Item], absorb: Callable[[Result], object]
) -> None:
    """Run ``task`` on each item, and hand the results to ``absorb`` one at a time, in the items' order.

    If tasks fail, the error of the earliest item is raised, as on one thread.
    """
    helpers = min(get_num_threads(), len(items)) - 1 if len(items) > 1 else 0
    if helpers == 0:
        for item in items:
            absorb(task(item))
        return
    job = _Job(task, items, absorb)
    started: list[Future[None]] = []
    try:
        with suppress(RuntimeError):  # The pool refuses work while the interpreter exits.
            started.extend(_pool.submit(copy_context().run, job.work) for _ in range(helpers))
        job.work()
    finally:
        job.stopped = True
        for future in started:
            if not future.cancel():
                future.result()
    if job.errors:
        raise job.errors[min(job.errors)]


class _Job(Generic[Item, Result]):
    """A queue of items that the caller and its helpers empty together."""

    def __init__(
        self, task: Callable[[Item], Result], items: Sequence[Item], absorb: Callable[[Result], object]
    ) -> None:
        self.task, self.items, self.absorb = task, items, absorb
        self.errors: dict[int, Exception] = {}
        self.stopped = False
        self._positions = iter(range(len(items)))
        self._finished: dict[int, Result] = {}
        self._absorbed = 0
        self._lock = threading.Lock()

    def work(self) -> None:
        # Nested calls run inline: a worker that waited for other workers could starve the pool.
        with num_threads(1):
            while not self.stopped and (position := next(self._positions, None)) is not None:
                try:
                    self._hand_in(position, self.task(self.items[position]))
                except Exception as error:
                    self.errors[position] = error
                    self.stopped = True

    def _hand_in(self, position: int, result: Result) -> None:
        with self._lock:
            self._finished[position] = result
            while self._absorbed in self._finished:
                self.absorb(self._finished.pop(self._absorbed))
                self._absorbed += 1


def _new_pool() -> None:
    """Threads start on demand. A forked child needs its own, since it inherits none."""
    global _pool
    _pool = ThreadPoolExecutor(_MOST_WORKERS, thread_name_prefix="fastlin")


_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)
