"""The path by which ``_kernels/jit.py`` imports this."""

from fastlin._runtime.errands import interruptibly as interruptibly
