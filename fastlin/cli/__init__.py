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

__all__ = ["main"]

# As a shell reports a death by SIGINT, SIGPIPE and SIGTERM.
_INTERRUPTED, _PIPE_CLOSED, _TERMINATED = 130, 141, 143


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status.

    Parameters
    ----------
    argv : list of str, optional
        The arguments after the program's name; by default, the process's own.
    """
    try:
        with _orderly_termination(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                args = parse_arguments(argv)
                import_module(f"{__name__}._{args.command}").run(args)
            finally:
                sys.stdout.flush()
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _drop_unwritten_output()
        return _PIPE_CLOSED
    except Exception as error:
        if os.environ.get("FASTLIN_TRACEBACK"):
            raise
        note(f"fastlin: error: {_explain(error)}")
        _drop_unwritten_output()
        return 1
    return 0


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}"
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
