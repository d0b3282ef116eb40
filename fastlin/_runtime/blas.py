"""A guard that keeps BLAS on one thread, so that our own pool has the cores and the last bits repeat.

It does nothing to a library that threadpoolctl cannot limit, such as Apple's Accelerate. So no code may need
it in order to be right or to finish.
"""

import ctypes
import os
import threading
from contextlib import ContextDecorator, suppress
from contextvars import ContextVar
from itertools import product
from queue import SimpleQueue
from typing import Any

# SciPy's BLAS must be loaded before the controller looks for libraries.
import scipy.linalg  # noqa: F401
from threadpoolctl import ThreadpoolController

from fastlin._runtime.interrupts import is_helper, start_thread, thread_setups

# A helper thread takes no limit of its own, so one that outlives Ctrl-C does not keep BLAS limited.
_is_guarded = ContextVar("fastlin_blas", default=False)


class _OpenBlas:
    """OpenBLAS's own two functions, for its process-wide pool.

    From 3.8, threadpoolctl gives that pool to the first thread that sets its size, and ignores the others.
    These calls also keep the GIL, so no fork can catch one of them holding a lock of OpenBLAS.
    """

    def __init__(self, library: ctypes.CDLL, name: str) -> None:
        self.get_num_threads = ctypes.PYFUNCTYPE(ctypes.c_int)((name.format("get"), library))
        self.set_num_threads = ctypes.PYFUNCTYPE(None, ctypes.c_int)((name.format("set"), library))


def _for_any_thread(controller: Any) -> Any:
    if controller.internal_api == "openblas" and controller.threading_layer != "openmp":
        for prefix, suffix in product(("", "scipy_"), ("", "64_", "_64")):
            with suppress(AttributeError):
                return _OpenBlas(controller.dynlib, f"{prefix}openblas_{{}}_num_threads{suffix}")
    return controller


class _Limit:
    """Counts its users: overlapping save-and-restore pairs would leave a library on one thread."""

    def __init__(self) -> None:
        self.users = 0
        self.saved: list[tuple[Any, int]] = []

    def enter(self, libraries: list[Any]) -> None:
        if self.users == 0:
            for library in libraries:
                if (count := library.get_num_threads()) != 1:
                    self.saved.append((library, count))
                    library.set_num_threads(1)

    def restore_if_unused(self) -> None:
        """Safe to repeat, if Ctrl-C cuts it short."""
        while self.saved and self.users == 0:
            library, count = self.saved[-1]
            if library.get_num_threads() == 1:  # Any other number was chosen by the user meanwhile.
                library.set_num_threads(count)
            self.saved.pop()


class _ThreadLimit(_Limit, threading.local):
    """For the libraries that keep a count for each thread, as MKL and those on OpenMP do."""


class _SerialBlas(ContextDecorator):
    def __init__(self, libraries: list[Any] | None = None) -> None:
        self._lock = threading.Lock()
        self._unsorted = libraries
        self._of_process: list[Any] = []
        self._of_thread: list[Any] = []
        self._process, self._thread = _Limit(), _ThreadLimit()

    def __enter__(self) -> None:
        is_caller = not is_helper()
        if not is_caller and _is_guarded.get():
            return
        is_counted = False
        try:
            with self._lock:
                if self._unsorted is None or self._unsorted:
                    self._sort_libraries()
                self._process.enter(self._of_process)
                self._thread.enter(self._of_thread)
                _is_guarded.set(is_caller)
                self._process.users += 1
                self._thread.users += 1
                is_counted = True
        except BaseException:  # Ctrl-C can also arrive as the lock is released.
            with self._lock:
                self._process.users -= is_counted
                self._thread.users -= is_counted
                self._restore()
            raise

    def __exit__(self, *exception: object) -> None:
        if _is_guarded.get() and is_helper():
            return
        with self._lock:
            # A child that was forked inside the guard has been reset already.
            self._process.users -= self._process.users > 0
            self._thread.users -= self._thread.users > 0
            try:
                self._restore()
            except BaseException:
                self._restore()
                raise

    def _restore(self) -> None:
        if self._thread.users == 0 and not is_helper():
            _is_guarded.set(False)
        self._process.restore_if_unused()
        self._thread.restore_if_unused()

    def _sort_libraries(self) -> None:
        """Learn each library's scope when it first has threads, by whether another thread sees a change."""
        if self._unsorted is None:  # Finding them takes milliseconds.
            controllers = ThreadpoolController().select(user_api="blas").lib_controllers
            self._unsorted = list(map(_for_any_thread, controllers))
        for library in self._unsorted.copy():
            if (count := library.get_num_threads()) != 1:
                self._process.saved.append((library, count))
                library.set_num_threads(1)
                if _count_elsewhere(library) == 1:
                    self._of_process.append(library)
                else:
                    self._thread.saved.append(self._process.saved.pop())
                    self._of_thread.append(library)
                self._unsorted.remove(library)

    def limit_own_thread(self) -> None:
        """Our helpers run nothing else, so they stay on one thread."""
        for library in self._of_thread:
            library.set_num_threads(1)

    def reset_in_child(self) -> None:
        self._lock = threading.Lock()
        self._process.users = self._thread.users = 0
        self._restore()


def _count_elsewhere(library: Any) -> int:
    counts: SimpleQueue[int] = SimpleQueue()
    return counts.get() if start_thread(lambda: counts.put(library.get_num_threads())) else 1


serial_blas = _SerialBlas()
thread_setups.append(serial_blas.limit_own_thread)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.reset_in_child)
