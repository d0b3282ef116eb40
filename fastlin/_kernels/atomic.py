"""Counters that threads share inside a kernel.

Whoever sees a change also sees what its author wrote before.
"""

import threading
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastlin._kernels.jit import compiled_as
from fastlin._types import Integers

_lock = threading.Lock()  # Only with the JIT off.


def _emit_pause(target: str, builder: Any) -> None:
    """Idle for some dozens of cycles. Without that, a wait counted in polls would end far too soon."""
    if target.startswith("x86_64"):
        name, operands = "llvm.x86.sse2.pause", []
    elif target.startswith(("aarch64", "arm64")):  # Its ``yield`` does nothing on most cores.
        name, operands = "llvm.aarch64.isb", [cgutils.int32_t(15)]
    else:
        return
    shape = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
    builder.call(cgutils.get_or_insert_function(builder.module, shape, name), operands)


def _operation(name: str) -> Any:
    @intrinsic
    def operate(_: Any, counters: Any, position: Any, operand: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(counters)(context, builder, arguments[0]).data
            address = builder.gep(data, [arguments[1]])
            if name != "load":
                return builder.atomic_rmw(name, address, arguments[2], "acq_rel")
            _emit_pause(context.codegen().magic_tuple()[0], builder)
            return builder.load_atomic(address, "acquire", 8)

        return types.int64(counters, types.intp, types.int64), emit

    return operate


_load, _max, _add = _operation("load"), _operation("max"), _operation("add")


@compiled_as(lambda counters, position: _load(counters, position, 0))
def poll(counters: Integers, position: int) -> int:
    """A counter's value, for a loop that waits on it."""
    return int(counters[position])


@compiled_as(lambda counters, position, least: _max(counters, position, least))
def raise_to(counters: Integers, position: int, least: int) -> int:
    """Raise a counter to at least this, and return what it was."""
    with _lock:
        old = int(counters[position])
        counters[position] = max(old, least)
    return old


@compiled_as(lambda counters, position: _add(counters, position, 1))
def increment(counters: Integers, position: int) -> int:
    """Add 1 to a counter, and return what it was."""
    with _lock:
        counters[position] += 1
        return int(counters[position]) - 1
