"""Work done on other threads for a caller who may stop waiting, as at Ctrl-C.

Python raises ``KeyboardInterrupt`` only in the main thread, and only between calls of compiled code. So what
is long, or must not be cut short, runs elsewhere while the main thread waits. The waiting uses bare locks: an
interrupt inside a ``Condition``, and so inside a ``Future`` or an ``Event``, can leave it locked for good.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
from collections.abc import Callable
from contextvars import Context, ContextVar, copy_context
from functools import partial, wraps
from typing import Any, TypeVar, cast

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

# Windows, and an interrupt that reaches another thread first, do not wake a waiting thread.
POLL_SECONDS = 0.05
# The factorisations of a matrix with fewer entries take a small part of a second.
_LARGE_MATRIX = 1 << 18

# What each of our own threads calls before it takes on work.
thread_setups: list[Callable[[], None]] = []

_current_work: ContextVar[tuple[CancellableWork, ...]] = ContextVar("fastlin_work", default=())
_under_way: dict[threading.Lock, CancellableWork] = {}


class Cancelled(BaseException):
    """Unwinds a helper whose caller has gone."""


class CancellableWork:
    """One caller's work, as far as other threads do it. They must write to nothing that the user holds."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self._helpers: list[threading.Lock] = []

    def run_on_helper(self, work: Callable[[], object]) -> None:
        """Run ``work`` on a helper, in a copy of the caller's context."""
        busy = threading.Lock()
        with busy:
            self._helpers.append(busy)
            _under_way[busy] = self
            try:
                _current_work.set((*_current_work.get(), self))
                for setup in thread_setups:
                    setup()
                work()
            finally:
                _under_way.pop(busy, None)

    def join(self) -> None:
        """Wait for the helpers that have begun."""
        for busy in self._helpers:
            _wait_for(busy)


def _wait_for(lock: threading.Lock) -> None:
    while not lock.acquire(timeout=POLL_SECONDS):
        stop_if_cancelled()
    lock.release()


def is_helper() -> bool:
    return bool(_current_work.get())


def stop_if_cancelled() -> None:
    """Call this between short steps of anything that a helper may run."""
    for cancellable in _current_work.get():
        if cancellable.is_cancelled:
            raise Cancelled


def interruptibly(call: Callable[[], Result]) -> Result:
    """``call()``. Ctrl-C ends the wait for it at once, and never reaches into it."""
    if threading.current_thread() is not threading.main_thread():
        return call()
    cancellable, finished = CancellableWork(), threading.Lock()
    results: list[Result] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            cancellable.run_on_helper(lambda: results.append(call()))
        except BaseException as error:
            errors.append(error)
        finished.release()

    finished.acquire()
    try:
        is_started = start_thread(partial(copy_context().run, run))
        if is_started:
            _wait_for(finished)
    except BaseException:
        cancellable.is_cancelled = True
        raise
    if errors:
        raise errors.pop()
    return results.pop() if is_started else call()


def interruptible_if_large(function: Function) -> Function:
    """For a function that factorises its array arguments, in calls to LAPACK that cannot be divided."""

    @wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        for argument in arguments:
            if getattr(argument, "size", 0) >= _LARGE_MATRIX:
                stop_if_cancelled()
                return interruptibly(partial(function, *arguments, **keywords))
        return function(*arguments, **keywords)

    return cast(Function, wrapper)


def start_thread(target: Callable[[], object]) -> bool:
    """False where there are no more threads to be had: at exit, or at a container's limit."""
    if sys.is_finalizing():
        return False
    try:
        # Free-threaded Python copies the context to the thread, which would keep this call's data alive.
        Context().run(threading.Thread(target=target, name="fastlin", daemon=True).start)
    except RuntimeError:
        return False
    return True


@atexit.register
def _wait_for_cancelled_work() -> None:
    """LLVM and BLAS free their memory at exit, which would crash a thread that is still inside them."""
    # After an uncaught interrupt Python kills itself with the signal, and no library frees anything.
    if getattr(sys, "last_type", None) is KeyboardInterrupt and not hasattr(sys, "ps1"):
        return
    for busy, cancellable in _under_way.copy().items():
        if cancellable.is_cancelled:
            _wait_for(busy)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_under_way.clear)
