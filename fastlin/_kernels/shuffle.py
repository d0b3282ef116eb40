"""Seeded random orders."""

import numpy as np

from fastlin._kernels.jit import inline, kernel
from fastlin._types import Integers

_GOLDEN, _MIX_1, _MIX_2 = (np.uint64(c) for c in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


# A window has enough runs to be a fair sample even of sorted rows, and few enough for its pages to stay in
# the TLB.
RUN_ROWS = 16
WINDOW_ROWS = 1 << 14


@inline
def random_bits(seed: int, draw: int) -> np.uint64:
    """The given draw of the seed's SplitMix64 stream. Only its high bits are well mixed."""
    state = np.uint64(seed) + np.uint64(draw + 1) * _GOLDEN
    bits = (state ^ (state >> np.uint64(30))) * _MIX_1
    return (bits ^ (bits >> np.uint64(27))) * _MIX_2


@inline
def _below(limit: int, seed: int, draw: int) -> int:
    """The given draw from 0 .. limit - 1."""
    return int(np.int64(random_bits(seed, draw) >> np.uint64(11)) * 2.0**-53 * limit)


@kernel
def fill_permutation(order: Integers, seed: int) -> None:
    """A uniformly random order of 0 .. n - 1, by inside-out Fisher-Yates."""
    for i in range(len(order)):
        j = _below(i + 1, seed, i)
        order[i] = order[j]
        order[j] = i


@kernel
def fill_walk(order: Integers, seed: int) -> None:
    """A random order of 0 .. n - 1 that memory serves about twice as fast as a uniform one.

    Runs of neighbouring rows are dealt at random into windows, and each window is shuffled row by row.
    Up to one window of rows, the order is uniform.
    """
    n = len(order)
    runs = np.empty((n + RUN_ROWS - 1) // RUN_ROWS, np.intp)
    fill_permutation(runs, seed)
    # Windows of equal size: a short last one would be a poor sample, and SGD remembers it best.
    n_windows = (n + WINDOW_ROWS - 1) // WINDOW_ROWS
    i = 0
    for window in range(n_windows):
        first = i
        for r in range(len(runs) * window // n_windows, len(runs) * (window + 1) // n_windows):
            for row in range(runs[r] * RUN_ROWS, min((runs[r] + 1) * RUN_ROWS, n)):
                j = first + _below(i - first + 1, seed, n + i)
                order[i] = order[j]
                order[j] = row
                i += 1
