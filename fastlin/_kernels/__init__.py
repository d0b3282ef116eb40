"""Every Numba function."""
