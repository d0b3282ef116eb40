"""What is measured beside time: passes over X, peak memory, and the least time that a call could take."""

import ctypes
import gc
import re
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import scipy.sparse as sp

import fastlin

_MOST_ROUNDS = 100_000


def rounds(call, seconds):
    """The duration of each call, until they add up to ``seconds``."""
    for _ in range(_MOST_ROUNDS):
        if seconds <= 0:
            return
        start = time.perf_counter()
        call()
        duration = time.perf_counter() - start
        seconds -= duration
        yield duration


def best_time(call, seconds):
    call()
    return min(rounds(call, seconds))


def count_passes(call, n_rows):
    """``call()``, and how many times it visited a source that holds all the rows."""
    from fastlin._data.memory.resident import ResidentSource

    visits = []

    def counting(method):
        def visit(source, *arguments, **options):
            visits.append(source.n_rows)
            return method(source, *arguments, **options)

        return visit

    with ExitStack() as patches:
        for name in ("reduce", "walk", "map"):
            method = counting(getattr(ResidentSource, name))
            patches.enter_context(mock.patch.object(ResidentSource, name, method))
        return call(), visits.count(n_rows)


def extra_memory(call):
    """``call()``, and the most bytes that it held at once beyond the arrays it returns.

    tracemalloc sees NumPy's and Numba's arrays on any system. On Linux the peak resident size also sees
    ``malloc`` in Cython and BLAS. The larger counts.
    """
    gc.collect()
    before = _restart_resident_peak()
    tracemalloc.start()
    try:
        result = call()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    if before is not None:
        peak = max(peak, _resident_peak() - before)
    returned = result if isinstance(result, tuple) else (result,)
    return result, max(0, peak - sum(part.nbytes for part in returned if isinstance(part, np.ndarray)))


def n_bytes(X):
    return sum(buffer.nbytes for buffer in _buffers(X))


def read_of_x(arrays, seconds):
    return read_of_all(arrays[:1], seconds)


def read_of_all(arrays, seconds):
    """The time that fastlin's number of threads takes to read the arrays once."""
    threads = fastlin.get_num_threads()
    # NumPy's maximum of int32 is vectorised, releases the GIL, and does next to no arithmetic.
    words = [buffer.ravel("K").view(np.int32) for array in arrays for buffer in _buffers(array)]
    parts = [part for buffer in words for part in np.array_split(buffer, threads)]
    with ThreadPoolExecutor(threads) as pool:
        return best_time(lambda: list(pool.map(np.max, parts)), seconds)


def sort_of_scores(arrays, seconds):
    return best_time(lambda: np.sort(arrays[1]), seconds)


def _buffers(X):
    return (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,)


def _restart_resident_peak():
    """The resident size in bytes, now also the peak; None where the system cannot reset that."""
    # Freed pages that malloc keeps would hide new allocations.
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return _resident_peak()


def _resident_peak():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
