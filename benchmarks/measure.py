"""What is measured beside time: passes over X, peak memory, and the least time that a call could take."""

import ctypes
import gc
import re
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

import fastlin

_MOST_ROUNDS = 100_000
# A call that takes less processor time than this for each second ran on one thread.
_ONE_CORE = 1.05


class Timing(NamedTuple):
    durations: list[float]
    answer: Any
    threads: int

    @property
    def seconds(self):
        return min(self.durations)


def on_each_thread_count(call_on, seconds, counts=None, *, spawns=False):
    """The timings of ``call_on(threads)`` on all threads and on one, the faster first.

    Each is repeated for ``seconds``. A call that keeps to one core of its own accord is timed only so, unless
    it ``spawns`` processes, whose work cannot be seen from here.
    """
    timings = []
    for threads in counts or dict.fromkeys([fastlin.get_num_threads(), 1]):
        call = call_on(threads)
        with threadpool_limits(threads):
            processor, start = time.process_time(), time.perf_counter()
            answer = call()
            first = time.perf_counter() - start
            durations = [first, *rounds(call, seconds - first)]
            is_serial = not spawns and time.process_time() - processor < _ONE_CORE * sum(durations)
        timings.append(Timing(durations, answer, threads))
        if is_serial:
            break
    return sorted(timings, key=lambda timing: timing.seconds)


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


def product_of_x(arrays, seconds):
    """The time that BLAS, on fastlin's number of threads, takes to score every class once in float32."""
    X, y = arrays
    X = np.asarray(X, np.float32)
    W = np.random.default_rng(0).standard_normal((X.shape[1], y.max() + 1), np.float32)
    with threadpool_limits(fastlin.get_num_threads()):
        return min(best_time(lambda: X @ W, seconds / 2), best_time(lambda: W.T @ X.T, seconds / 2))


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
