"""The decorators that own every compile option."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import ffi
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload

from fastlin._kernels.cache import KernelCache
from fastlin._kernels.interpreter import Interpreter, may_interpret
from fastlin._runtime.forks import fork_locks
from fastlin._runtime.interrupts import interruptibly

Function = TypeVar("Function", bound=Callable[..., Any])

# Reassociation lets sums vectorise. The other fast-math flags would delete our checks for NaN.
_FAST = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
# Without its runtime Numba counts no references. The counts are atomic: they cost more than a short row's
# arithmetic, and far more when threads share the array.
_INLINE = _FAST | {"forceinline": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and keep its machine code on disk."""
    return _cached(function, _FAST)


def strict_kernel(function: Function) -> Function:
    """A kernel whose arithmetic runs exactly as written, for when the order of rounding matters."""
    return _cached(function, _FAST | {"fastmath": False})


def inline(function: Function) -> Function:
    """Compile a small function into each kernel that calls it. It cannot allocate or return an array."""
    return cast(Function, numba.njit(**_INLINE)(function))


def ordered_inline(function: Function) -> Function:
    """An inline function whose sums are not reassociated, whatever its caller allows."""
    return cast(Function, numba.njit(**_INLINE | {"fastmath": {"contract"}})(function))


def compiled_as(body: Callable[..., Any]) -> Callable[[Function], Function]:
    """Kernels inline ``body``, which can call an intrinsic. The decorated function is its plain Python."""

    def register(function: Function) -> Function:
        body.__qualname__ = function.__qualname__  # Machine code is linked by name.
        overload(function, jit_options=_INLINE | {"fastmath": False}, strict=False)(lambda *_: body)
        return function

    return register


def by_storage(sparse: Function) -> Callable[[Function], Function]:
    """Make one primitive of two bodies: the decorated one for a dense first argument, ``sparse`` for CSR.

    The two must have the same parameters, annotations included.
    """

    def combine(dense: Function) -> Function:
        def primitive(X: Any, *arguments: Any) -> Any:  # Runs only with the JIT off.
            return (sparse if isinstance(X, tuple) else dense)(X, *arguments)

        def choose(X: Any, *arguments: Any) -> Function:
            return dense if isinstance(X, numba.types.Array) else sparse

        choose.__wrapped__ = dense  # type: ignore[attr-defined]  # Numba compares the signatures.
        overload(primitive, jit_options=_INLINE)(choose)
        primitive.storage_bodies = sparse, dense  # type: ignore[attr-defined]  # For the interpreter.
        return cast(Function, primitive)

    return combine


def _cached(function: Function, options: dict[str, Any]) -> Function:
    dispatcher = numba.njit(nogil=True, **options)(function)
    if dispatcher is not function:  # With the JIT off, njit returns the function itself.
        dispatcher._cache = KernelCache(function)
        dispatcher._compile_for_args = partial(_choose_route, dispatcher, dispatcher._compile_for_args, {})
        dispatcher.compile = partial(_compile_off_main_thread, dispatcher.compile)
    return cast(Function, dispatcher)


def _choose_route(dispatcher: Any, compile_for: Any, interpreters: dict, *arguments: Any) -> Any:
    """What Numba calls when it has no machine code for these arguments; it then calls what this returns."""
    if may_interpret(arguments):
        signature = tuple(map(dispatcher.typeof_pyval, arguments))
        interpreter = interpreters.setdefault(signature, Interpreter(dispatcher.py_func))
        if interpreter.steps_left > 0 and not dispatcher._cache.holds(
            signature, dispatcher.targetctx.codegen()
        ):
            return partial(interpreter.run, lambda *_: compile_for(*arguments)(*arguments))
    return compile_for(*arguments)


def _compile_off_main_thread(compile_for: Callable[[Any], Any], signature: Any) -> Any:
    """Compile where Ctrl-C cannot arrive: it would be lost in LLVM, or leave Numba's tables half filled."""
    # This thread holds the lock: it is compiling a caller of the kernel.
    if global_compiler_lock.is_locked():
        return compile_for(signature)
    return interruptibly(partial(compile_for, signature))


# Numba saves and restores the warning filters while it compiles, and two threads that do so at once leave the
# wrong ones behind. So this is also the lock for any other call of ours that is known to do that.
filters_lock = global_compiler_lock

# The garbage collector takes LLVM's lock without the compiler's.
fork_locks.extend([global_compiler_lock._lock, ffi.lib._lock._lock])
