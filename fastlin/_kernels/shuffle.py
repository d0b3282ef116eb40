"""Seeded random orders."""

import numpy as np

from fastlin._kernels.jit import kernel
from fastlin._types import Integers

_GOLDEN, _MIX_1, _MIX_2 = (np.uint64(c) for c in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


@kernel
def fill_permutation(order: Integers, seed: int) -> None:
    """A uniformly random order of 0 .. n - 1: inside-out Fisher-Yates, driven by SplitMix64."""
    state = np.uint64(seed)
    for i in range(len(order)):
        state += _GOLDEN
        bits = (state ^ (state >> np.uint64(30))) * _MIX_1
        bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
        j = int(np.int64(bits >> np.uint64(11)) * 2.0**-53 * (i + 1))
        order[i] = order[j]
        order[j] = i
