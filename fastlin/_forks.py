"""The path by which ``_kernels/jit.py`` imports this."""

from fastlin._runtime.forks import fork_locks as fork_locks
