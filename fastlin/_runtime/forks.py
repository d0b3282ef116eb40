"""Makes a fork wait until no other thread is importing or compiling for fastlin.

A child has only the thread that forked, so it would wait for ever for a lock that another thread held.
"""

import os
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from types import FrameType

# Reentrant locks that a fork holds, in the order in which other code takes them.
fork_locks: "list[threading.RLock]" = []

# The import may itself be waiting for the thread that forks.
_LONGEST_WAIT = 30.0
_held: "dict[int, list[threading.RLock]]" = {}


def _others_are_importing() -> bool:
    me = threading.get_ident()
    if getattr(sys, "_is_gil_enabled", lambda: True)():
        return any(_is_importing_for_us(top) for thread, top in sys._current_frames().items() if thread != me)
    # Reading a running thread's frames could crash. The locks show the imports of our own modules, at least.
    locks = sys.modules["_frozen_importlib"]._module_locks.copy()
    ours = (lock() for name, lock in locks.items() if name.partition(".")[0] == "fastlin")
    return any(lock is not None and lock.owner not in (None, me) for lock in ours)


def _is_importing_for_us(frame: FrameType | None) -> bool:
    is_importing = is_ours = False
    while frame is not None:
        name = str(frame.f_globals.get("__name__"))
        is_ours = is_ours or (
            name.partition(".")[0] == "fastlin" and (is_importing or frame.f_code.co_name == "<module>")
        )
        is_importing = is_importing or name in ("importlib._bootstrap", "_frozen_importlib")
        frame = frame.f_back
    return is_importing and is_ours


def _before() -> None:
    deadline = time.monotonic() + _LONGEST_WAIT
    held = _held[threading.get_ident()] = []
    while True:
        for lock in fork_locks:
            lock.acquire()
            held.append(lock)
        is_quiet = not _others_are_importing() and len(held) == len(fork_locks)
        if is_quiet or time.monotonic() > deadline:
            return
        _release(held)  # The import may need them.
        time.sleep(0.01)


def _after() -> None:
    _release(_held.pop(threading.get_ident(), []))


def _release(held: "list[threading.RLock]") -> None:
    while held:
        held.pop().release()


if hasattr(os, "register_at_fork"):
    # Python runs the newest handler first. This module's, and logging's, take locks that an import may need.
    with suppress(RuntimeError):  # It cannot be imported once the main thread has ended.
        import_module("concurrent.futures.thread")
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after)
