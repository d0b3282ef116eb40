"""Sums of residuals by cell, and what giving each cell a weight would gain on held-out rows.

``slopes`` has a row's residual for each score, and then its curvature for each.
"""

import numpy as np

from fastlin._kernels.jit import kernel
from fastlin._types import Array, Floats, Integers

# Odd numbers of 32 bits, for a multiplicative hash that cannot overflow.
_A, _B, _C = np.int64(0x9E3779B1), np.int64(0x85EBCA6B), np.int64(0xC2B2AE35)


@kernel
def cross_cells(codes: Array, sizes: Integers, factors: Integers, cells: Array) -> int:
    """Number each row's combination of three factors' codes. Returns a bound on the numbers."""
    a, b, c, n = codes[factors[0]], codes[factors[1]], codes[factors[2]], len(cells)
    size_b, size_c = sizes[factors[1]], sizes[factors[2]]
    if sizes[factors[0]] * size_b * size_c <= n:
        for i in range(n):
            cells[i] = (a[i] * size_b + b[i]) * size_c + c[i]
        return sizes[factors[0]] * size_b * size_c
    bits = 1
    while 1 << bits < 2 * n:
        bits += 1
    slots, keys, count = np.full(1 << bits, -1, np.int32), np.empty(n, np.int64), 0
    for i in range(n):
        key = (a[i] * size_b + b[i]) * size_c + c[i]
        slot = ((a[i] * _A + b[i] * _B + c[i] * _C) >> (32 - bits)) & (len(slots) - 1)
        while slots[slot] >= 0 and keys[slots[slot]] != key:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], keys[count] = count, key
            count += 1
        cells[i] = slots[slot]
    return count


@kernel
def add_by_cell(cells: Array, is_held: Array, slopes: Array, sums: Array) -> None:
    """``sums[cell, 0]`` gains the training rows' slopes, and ``sums[cell, 1]`` those of the held-out rows."""
    if slopes.shape[1] == 2:  # A loop of unknown length would take three times as long.
        for i in range(len(cells)):
            cell, side = np.uint32(cells[i]), is_held[i]
            sums[cell, side, 0] += slopes[i, 0]
            sums[cell, side, 1] += slopes[i, 1]
        return
    for i in range(len(cells)):
        cell, side = np.uint32(cells[i]), is_held[i]
        for k in range(slopes.shape[1]):
            sums[cell, side, k] += slopes[i, k]


@kernel
def add_gains(sums: Array, strengths: Floats, gains: Floats) -> None:
    """For each L2 strength, how far one Newton step of every cell would lower the held-out loss."""
    K = sums.shape[2] // 2
    for cell in range(len(sums)):
        for k in range(K):
            if sums[cell, 0, K + k] > 0 and sums[cell, 1, K + k] > 0:
                residual, curvature = sums[cell, 0, k], sums[cell, 0, K + k]
                held_residual, held_curvature = sums[cell, 1, k], sums[cell, 1, K + k]
                for j in range(len(strengths)):
                    step = residual / (curvature + strengths[j])
                    gains[j] += step * (held_residual - step * held_curvature / 2)


@kernel
def cross_gains(
    codes: Array,
    sizes: Integers,
    crosses: Integers,
    is_held: Array,
    slopes: Array,
    strengths: Floats,
    gains: Floats,
) -> None:
    """``add_gains`` for each cross, summed over the splits."""
    cells = np.empty(codes.shape[1], np.int32)
    for j in range(len(crosses)):
        count = cross_cells(codes, sizes, crosses[j], cells)
        for split in range(len(slopes)):
            # Single precision keeps more cells in the cache, and these gains only rank the candidates.
            sums = np.zeros((count, 2, slopes.shape[2]), np.float32)
            add_by_cell(cells, is_held[split], slopes[split], sums)
            add_gains(sums, strengths, gains[j])
