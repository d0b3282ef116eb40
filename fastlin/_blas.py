"""A guard that keeps BLAS on one thread, so that results repeat and our own pool has the cores."""

import os
import threading
from contextlib import ContextDecorator
from typing import Any

# SciPy's BLAS must be loaded before the controller looks for libraries.
import scipy.linalg  # noqa: F401
from threadpoolctl import ThreadpoolController


class _SerialBlas(ContextDecorator):
    """Counts its users: overlapping save-and-restore pairs would leave the process on one thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._libraries: list[Any] | None = None
        self._saved: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit()
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            # A child that was forked inside the guard has been reset already.
            self._users = max(self._users - 1, 0)
            if self._users == 0:
                self._restore()

    def _limit(self) -> None:
        if self._libraries is None:  # Finding them takes milliseconds.
            self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        for library in self._libraries:
            if (count := library.get_num_threads()) != 1:
                self._saved.append((library, count))
                library.set_num_threads(1)

    def _restore(self) -> None:
        while self._saved:
            library, count = self._saved.pop()
            library.set_num_threads(count)

    def reset_in_child(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._restore()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.reset_in_child)
