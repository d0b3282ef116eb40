"""The ``fastlin`` command. Nothing heavy is imported until the arguments have been read."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from fastlin.cli._arguments import in_flags, parse_arguments
from fastlin.cli._output import note
from fastlin.io._errors import ColumnTypeError

# As a shell reports a death by SIGINT, SIGPIPE and SIGTERM.
_INTERRUPTED, _PIPE_CLOSED, _TERMINATED = 130, 141, 143


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status.

    Parameters
    ----------
    argv : list of str, optional
        The arguments after the program's name; by default, the process's own.
    """
    command = None
    try:
        with _orderly_termination(), warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)  # No setting may hide that rows were skipped.
            warnings.showwarning = _show_warning
            try:
                args = parse_arguments(argv)
                command = args.command
                import_module(f"{__name__}._{command}").run(args)
            finally:
                sys.stdout.flush()
    except BaseException as error:
        _drop_unwritten_output()
        if (status := _quiet_status(error)) is not None:
            return status
        if os.environ.get("FASTLIN_TRACEBACK"):
            raise
        note(f"fastlin: error: {_explain(error, command)}")
        return 1
    return 0


def _quiet_status(error: BaseException | None) -> int | None:
    """The status of a stop that needs no message. A signal can cause further errors as the stack unwinds."""
    if isinstance(error, SystemExit):
        return int(error.code or 0)
    if isinstance(error, KeyboardInterrupt):
        return _INTERRUPTED
    if isinstance(error, BrokenPipeError):
        return _PIPE_CLOSED
    return None if error is None else _quiet_status(error.__context__)


def _explain(error: BaseException, command: str | None) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}"
    if isinstance(error, ColumnTypeError) and command != "fit":  # The model has fixed the columns' types.
        return in_flags(error.without_retyping)
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return in_flags(str(error))
    return f"{type(error).__name__}: {error} (FASTLIN_TRACEBACK=1 shows where)"


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    note(f"fastlin: warning: {in_flags(str(message))}")


def _drop_unwritten_output() -> None:
    """Python would try again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


@contextmanager
def _orderly_termination() -> Iterator[None]:
    """Let SIGTERM unwind the stack, which removes the cache and any unfinished output."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
