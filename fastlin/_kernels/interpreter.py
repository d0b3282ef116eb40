"""Runs a kernel as plain Python while that is quicker than compiling it.

Compiling takes a second or more, and a first fit on a few hundred rows takes far less to interpret. So each
kernel that is not in the cache may spend about what its compilation would cost, counted in loop steps rather
than by a clock. If it runs out, or fails in any way, nothing has changed and the compiled kernel takes over.
"""

import os
import threading
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from fastlin._kernels.vectorised import VECTORISED
from fastlin._runtime.forks import fork_locks
from fastlin._types import Array

# In each of a call's arrays, and in any table that the process has read.
MOST_VALUES = 1 << 16
_MOST_STEPS, _CALL_STEPS = 4_000_000, 8_000


class _GiveUp(Exception):
    pass


_is_on = os.environ.get("FASTLIN_INTERPRET") != "0"
_running = threading.local()
_lock = threading.RLock()
fork_locks.append(_lock)
_namespaces: dict[str, dict[str, Any]] = {}


def compile_from_now_on() -> None:
    """For a process with large work to do, where even a small kernel is called often."""
    global _is_on
    _is_on = False


def may_interpret(arguments: tuple) -> bool:
    return _is_on and all(array.size <= MOST_VALUES for array in _arrays(arguments))


class Interpreter:
    """Of one kernel, for one set of argument types."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.steps_left = function, _MOST_STEPS

    def run(self, compiled: Callable[..., Any], *arguments: Any) -> Any:
        """On copies of the arrays, of which only the changes go back: other threads may share them."""
        arrays: dict[tuple, tuple[Array, Array, Array]] = {}  # each with a copy to compare and one to work on

        def private(value: Any) -> Any:
            if isinstance(value, tuple):
                return getattr(value, "_make", tuple)(map(private, value))
            if not isinstance(value, np.ndarray):
                return value
            # NumPy would sum in float32 where compiled code sums in float64.
            copy = value.astype(np.float64 if value.dtype == np.float32 else value.dtype)
            place = value.ctypes.data, value.shape, value.strides, value.dtype, value.flags.writeable
            return arrays.setdefault(place, (value, copy.copy("K"), copy))[2]

        copies, self.steps_left = private(arguments), self.steps_left - _CALL_STEPS
        _running.interpreter = self
        try:
            with _lock:
                function = _interpreted(self._function)
            with np.errstate(all="ignore"):
                result = function(*copies)
            changed = [entry for entry in arrays.values() if entry[1].tobytes() != entry[2].tobytes()]
            for value, *_ in changed:
                if any(
                    other is not value and np.shares_memory(value, other) for other, *_ in arrays.values()
                ):
                    raise _GiveUp  # The other's copy did not see the change.
        except Exception:  # Python raises where machine code gives NaN, so only that can tell a real error.
            self.steps_left = 0
            return compiled(*arguments)
        with np.errstate(all="ignore"):
            for value, before, after in changed:
                np.copyto(value, after, where=after != before)
        return result.item() if isinstance(result, np.generic) else result


def _arrays(arguments: tuple) -> Iterator[Array]:
    for value in arguments:
        if isinstance(value, tuple):
            yield from _arrays(value)
        elif isinstance(value, np.ndarray):
            yield value


def _counted_range(*limits: Any) -> range:
    steps, interpreter = range(*limits), _running.interpreter
    interpreter.steps_left -= 1 + len(steps)
    if interpreter.steps_left < 0:
        raise _GiveUp
    return steps


def _interpreted(value: Any) -> Any:
    """For a compiled function, its Python with the same done to all that it calls; anything else as it is."""
    if bodies := getattr(value, "storage_bodies", None):
        sparse, dense = map(_interpreted, bodies)
        return lambda X, *arguments: (sparse if isinstance(X, tuple) else dense)(X, *arguments)
    function = getattr(value, "py_func", value)
    if not isinstance(function, FunctionType) or not function.__module__.startswith(__package__):
        return value
    if vectorised := VECTORISED.get(f"{function.__module__.rpartition('.')[2]}.{function.__name__}"):
        return vectorised
    if function.__module__ not in _namespaces:
        namespace = _namespaces[function.__module__] = {"range": _counted_range}
        namespace.update({name: _interpreted(other) for name, other in function.__globals__.items()})
    namespace = _namespaces[function.__module__]
    return FunctionType(function.__code__, namespace, None, function.__defaults__, function.__closure__)
