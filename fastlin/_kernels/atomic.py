"""Counters that threads share inside a kernel.

Whoever sees a change also sees what its author wrote before.
"""

import threading
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from fastlin._types import Integers

_INLINE = {"forceinline": True, "_nrt": False}
_lock = threading.Lock()  # Only with the JIT off.


def poll(counters: Integers, position: int) -> int:
    """A counter's value, for a loop that waits on it."""
    return int(counters[position])


def raise_to(counters: Integers, position: int, least: int) -> int:
    """Raise a counter to at least this, and return what it was."""
    with _lock:
        old = int(counters[position])
        counters[position] = max(old, least)
    return old


def increment(counters: Integers, position: int) -> int:
    """Add 1 to a counter, and return what it was."""
    with _lock:
        counters[position] += 1
        return int(counters[position]) - 1


def _operation(name: str) -> Any:
    @intrinsic
    def operate(_: Any, counters: Any, position: Any, operand: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(counters)(context, builder, arguments[0]).data
            address = builder.gep(data, [arguments[1]])
            if name != "load":
                return builder.atomic_rmw(name, address, arguments[2], "acq_rel")
            if context.codegen().magic_tuple()[0].startswith("x86_64"):  # It leaves the core to its twin.
                shape = ir.FunctionType(ir.VoidType(), [])
                builder.call(cgutils.get_or_insert_function(builder.module, shape, "llvm.x86.sse2.pause"), [])
            return builder.load_atomic(address, "acquire", 8)

        return types.int64(counters, types.intp, types.int64), emit

    return operate


_load, _max, _add = map(_operation, ("load", "max", "add"))


@overload(poll, jit_options=_INLINE)
def _compiled_poll(counters: Any, position: Any) -> Any:
    def implementation(counters: Any, position: Any) -> Any:
        return _load(counters, position, 0)

    return implementation


@overload(raise_to, jit_options=_INLINE)
def _compiled_raise_to(counters: Any, position: Any, least: Any) -> Any:
    def implementation(counters: Any, position: Any, least: Any) -> Any:
        return _max(counters, position, least)

    return implementation


@overload(increment, jit_options=_INLINE)
def _compiled_increment(counters: Any, position: Any) -> Any:
    def implementation(counters: Any, position: Any) -> Any:
        return _add(counters, position, 1)

    return implementation
