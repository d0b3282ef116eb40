"""The thread pool that runs serial ``nogil`` kernels side by side."""

import itertools
import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from queue import SimpleQueue
from typing import Generic, Protocol, Self, TypeVar

from fastlin._runtime.interrupts import CancellableWork, start_thread, stop_if_cancelled


class Mergeable(Protocol):
    def merge(self, other: Self) -> None: ...


Merged = TypeVar("Merged", bound=Mergeable)
Item = TypeVar("Item")
Result = TypeVar("Result")

_process_count: int | None = None
_default_count: int | None = None
_scoped_count: ContextVar[int | None] = ContextVar("fastlin_threads", default=None)


def get_num_threads() -> int:
    """Return the number of threads that fastlin uses here and now."""
    return _scoped_count.get() or _count_for_process()


def _count_for_process() -> int:
    global _default_count
    count = _process_count or _default_count
    if count is None:
        count = _default_count = _usable_cpus()
    return count


def _usable_cpus() -> int:
    """joblib's count, which heeds the CPU affinity and a container's quota; at most ``OMP_NUM_THREADS``."""
    try:
        import joblib  # Here, since its import takes longer than a small metric, which needs no threads.
    except RuntimeError:  # Python refuses that import once the main thread has ended.
        return 1
    count: int = joblib.cpu_count()
    # OpenMP allows a list, one number for each level of nesting.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(count, int(requested)) if requested.isdecimal() and int(requested) > 0 else count


def set_num_threads(n: int | None) -> None:
    """Set the number of threads for the whole process.

    Parameters
    ----------
    n : int or None
        ``None`` restores the default: ``joblib.cpu_count()``, or ``OMP_NUM_THREADS`` if that is less.
    """
    global _process_count, _default_count
    _process_count, _default_count = None if n is None else _checked_count(n), None


@contextmanager
def num_threads(n: int) -> Iterator[None]:
    """Use ``n`` threads inside a ``with`` block. Other Python threads keep their own setting.

    Parameters
    ----------
    n : int
        1 or more.
    """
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


def parallel_merge(task: Callable[[Item], Merged], items: Sequence[Item]) -> Merged:
    """The first item's result, with those of the others merged into it in order."""
    merged: list[Merged] = []
    parallel_fold(task, items, lambda part: merged[0].merge(part) if merged else merged.append(part))
    return merged[0]


def parallel_fold(
    task: Callable[[Item], Result], items: Sequence[Item], absorb: Callable[[Result], object]
) -> None:
    """Run ``task`` on each item, and hand the results to ``absorb`` one at a time, in the items' order.

    If tasks fail, the error of the earliest item is raised, as on one thread. After Ctrl-C it returns at
    once, and tasks that have begun run on until they next call ``stop_if_cancelled``.
    """
    threads = get_num_threads() if len(items) > 1 else 1
    if threads == 1:
        for item in items:
            stop_if_cancelled()
            absorb(task(item))
        return
    job = _Job(task, items, absorb)
    try:
        _pool.run(job, min(threads, len(items)) - 1, max(threads, _count_for_process()))
        job.join()
    except BaseException:
        job.is_cancelled = job.stopped = True
        raise
    if job.errors:
        raise job.errors[min(job.errors)]


class _Job(CancellableWork, Generic[Item, Result]):
    """A queue of items that the caller and its helpers empty together."""

    def __init__(
        self, task: Callable[[Item], Result], items: Sequence[Item], absorb: Callable[[Result], object]
    ) -> None:
        super().__init__()
        self.task, self.items, self.absorb = task, items, absorb
        self.errors: dict[int, BaseException] = {}
        self.stopped = False
        self._positions = itertools.count()  # Without the GIL, a range could give two threads one position.
        self._finished: dict[int, Result] = {}
        self._absorbed = 0
        self._lock = threading.Lock()

    def work(self, caught: type[BaseException], is_crowded: Callable[[], bool] = bool) -> None:
        """Call it in a copy of the caller's context."""
        _scoped_count.set(1)  # Nested calls run inline: the threads are all taken.
        while not (self.stopped or is_crowded()) and (position := next(self._positions)) < len(self.items):
            try:
                stop_if_cancelled()
                self._hand_in(position, self.task(self.items[position]))
            except caught as error:
                self.errors[position] = error
                self.stopped = True

    def _hand_in(self, position: int, result: Result) -> None:
        with self._lock:
            self._finished[position] = result
            while self._absorbed in self._finished:
                self.absorb(self._finished.pop(self._absorbed))
                self._absorbed += 1


class _Pool:
    """Helpers that start on demand. All callers share them; they stand back when callers fill the cores."""

    def __init__(self) -> None:
        self._requests: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._size = 0
        self._working: set[int] = set()

    def run(self, job: _Job, helpers: int, cores: int) -> None:
        """Work on the job until all of its items are taken."""
        me = threading.get_ident()
        # A request that waits in the queue must not keep a finished job's data alive.
        offer = [job]
        try:
            self._working.add(me)
            helpers = min(helpers, cores - len(self._working))
            wanted = min(len(self._working) - 1 + helpers, cores - 1) if helpers > 0 else 0
            while self._size < wanted and start_thread(self._take_requests):
                self._size += 1
            for _ in range(min(helpers, self._size)):
                self._requests.put(partial(copy_context().run, self._help, offer, cores))
            copy_context().run(job.work, Exception)
        finally:
            self._working.discard(me)
            offer.clear()

    def _take_requests(self) -> None:
        while True:
            self._requests.get()()

    def _help(self, offer: list[_Job], cores: int) -> None:
        def work(job: _Job) -> None:
            self._working.add(threading.get_ident())
            job.work(BaseException, lambda: len(self._working) > cores)
            self._working.discard(threading.get_ident())

        for job in offer.copy():
            job.run_on_helper(partial(work, job))


def _reset_in_child() -> None:
    """A forked child inherits no threads, and may be given other CPUs before its first call."""
    global _pool, _default_count
    _pool, _default_count = _Pool(), None


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_in_child)
