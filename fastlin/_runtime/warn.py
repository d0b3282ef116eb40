"""Warnings that point at the caller's line, however deep inside fastlin they arise."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# The modules of the decorators that stand between our own frames.
_DECORATORS = ("contextlib", "numpy._core._ufunc_config")

Held = list[tuple[str, type[Warning]]]
_held: ContextVar[Held | None] = ContextVar("fastlin_warnings", default=None)


@contextmanager
def held_warnings() -> Iterator[Held]:
    """Collect this thread's warnings instead of issuing them: a worker's would never reach the user."""
    held: Held = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    if (held := _held.get()) is not None:
        held.append((message, category))
        return
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and (
        frame.f_code.co_filename.startswith(_PACKAGE) or frame.f_globals.get("__name__") in _DECORATORS
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
