"""Sharing a process with its owner: threads, BLAS, Ctrl-C and forks."""
