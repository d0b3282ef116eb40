"""Softmax with many classes, where each row keeps only a few of them for the Hessian.

A pair is a row and one of its classes. Row i has ``counts[i]`` pairs, in the first slots of ``classes[i]``
and ``shares[i]``. With q for those shares, its Hessian is diag(q) - q q' / sum(q).

Rows enter as (x - centre) * scale, so that float32 keeps their digits. Tiles of scores have shape
(classes, rows).
"""

from typing import NamedTuple

import numpy as np

from fastlin._kernels.jit import inline, kernel
from fastlin._kernels.rows import prefetch_span
from fastlin._types import Array, Floats, Integers

# Smaller numbers would soon be subnormal in float32, which is slow.
_TINY = 1e-25
_GOLDEN = 0.6180339887498949
_THRESHOLD_ROUNDS = 3


class Pairs(NamedTuple):
    classes: Array  # int32, (rows, slots)
    shares: Array  # float32, (rows, slots)
    counts: Array  # int32


@kernel
def recover_probabilities(R: Array, y: Integers, weight: Floats, floor: float, Q: Array) -> None:
    """From the weighted residuals R, whose tiniest become 0. A row's own class gets at least ``floor``."""
    K, n = R.shape
    inverse = np.empty(n)
    for i in range(n):
        inverse[i] = 1 / weight[i] if weight[i] > 0 else 0.0
    for k in range(K):
        for i in range(n):
            residual = 0.0 if abs(R[k, i]) < _TINY else R[k, i]
            R[k, i], Q[k, i] = residual, residual * inverse[i]
    for i in range(n):
        Q[y[i], i] = max(1 + Q[y[i], i], floor)


@kernel
def choose_pairs(Q: Array, weight: Floats, start: int, threshold: float, pairs: Pairs) -> float:
    """Fill the slots of the rows from ``start`` on, from their probabilities; return their total curvature.

    A class under the threshold is kept by systematic sampling, with a chance of q over the threshold, and
    then with the threshold as its share. The threshold rises for a row that would need too many slots.
    """
    (K, n), slots, zero = Q.shape, pairs.classes.shape[1], np.float32(0)
    work, counts = np.empty((4, n), np.float32), np.zeros(n, np.uint32)
    least, limit, rest, room = work[0], work[1], work[2], work[3]
    for i in range(n):
        least[i] = max(threshold / weight[i], _TINY) if weight[i] > 0 else np.inf
        limit[i] = 2.0 if slots < K else least[i]
    for _ in range(_THRESHOLD_ROUNDS if slots < K else 0):
        for i in range(n):
            rest[i], room[i] = 0, slots - 0.01
        for k in range(K):
            for i in range(n):
                rest[i] += Q[k, i] if Q[k, i] < limit[i] else zero
                room[i] -= np.float32(Q[k, i] >= limit[i])
        for i in range(n):
            limit[i] = max(least[i], min(limit[i], rest[i] / room[i]) if room[i] > 0 else limit[i])
    credit, kept = rest, room
    for i in range(n):
        credit[i] = (start + i) * _GOLDEN % 1.0 * min(limit[i], 1e30)
    classes, shares = pairs.classes[start : start + n], pairs.shares[start : start + n]
    for k in range(K):
        for i in range(n):
            q, is_small = Q[k, i], Q[k, i] < limit[i]
            total = credit[i] + (q if is_small else zero)
            is_drawn = is_small & (total >= limit[i])
            credit[i], kept[i] = (
                total - (limit[i] if is_drawn else zero),
                limit[i] if is_drawn else zero if is_small else q,
            )
        for i in range(n):
            if kept[i] > 0 and counts[i] < slots:
                classes[i, counts[i]], shares[i, counts[i]] = k, kept[i]
                counts[i] += 1
    curvature = 0.0
    for i in range(n):
        pairs.counts[start + i], total, products = counts[i], 0.0, 0.0
        for slot in range(counts[i]):
            products += total * shares[i, slot]
            total += shares[i, slot]
        curvature += 2 * weight[i] * products / total if total > 0 else 0.0
    return curvature


@inline
def _load(X: Array, i: int, centre: Array, scale: Array, x: Array) -> None:
    row = X[i]
    for j in range(len(x)):
        x[j] = (row[j] - centre[j]) * scale[j]


@inline
def _pair_dots(x: Array, V: Array, classes: Array, count: int, z: Floats) -> None:
    """Two at a time, which shares each load of x."""
    for slot in range(0, count, 2):
        other = min(slot + 1, count - 1)
        u, v, s, t = V[classes[slot]], V[classes[other]], np.float32(0), np.float32(0)
        for j in range(len(x)):
            s, t = s + x[j] * u[j], t + x[j] * v[j]
        z[slot], z[other] = s, t


@inline
def _add_row(x: Array, factor: float, out: Array) -> None:
    a = np.float32(factor)
    for j in range(len(x)):
        out[j] += a * x[j]


@kernel
def pair_products(
    X: Array,
    weight: Floats,
    start: int,
    centre: Array,
    scale: Array,
    pairs: Pairs,
    V: Array,
    c: Array,
    out: Array,
    out_b: Floats,
) -> None:
    """Add the Hessian of the rows from ``start`` on, times the weights V and the biases c."""
    n, d = X.shape
    x, z = np.empty(d, np.float32), np.empty(pairs.classes.shape[1])
    for row in range(n):
        i = start + row
        count, classes, q = pairs.counts[i], pairs.classes[i], pairs.shares[i]
        if count < 2:
            continue
        _load(X, row, centre, scale, x)
        if row + 2 < n and pairs.counts[i + 2] > 1:
            prefetch_span(X, (row + 2) * d, (row + 3) * d)
        _pair_dots(x, V, classes, count, z)
        top = 0
        for slot in range(count):
            z[slot] += c[classes[slot]]
            top = slot if q[slot] > q[top] else top
        # About the likeliest class's score, or its own small term would be lost in rounding.
        origin, total, mean = z[top], 0.0, 0.0
        for slot in range(count):
            total += q[slot]
            mean += q[slot] * (z[slot] - origin)
        mean /= total
        for slot in range(count):
            factor = weight[row] * q[slot] * ((z[slot] - origin) - mean)
            out_b[classes[slot]] += factor
            _add_row(x, factor, out[classes[slot]])


@kernel
def pair_moments(
    X: Array,
    weight: Floats,
    start: int,
    centre: Array,
    scale: Array,
    pairs: Pairs,
    coupling: Floats,
    sums: Array,
    squares: Array,
    row_curvature: Floats,
) -> None:
    """Add up q_k q_l for each two classes, the rows by each class's curvature, and their squares by all."""
    x = np.empty(X.shape[1], np.float32)
    for row in range(len(X)):
        i = start + row
        count, classes, q = pairs.counts[i], pairs.classes[i], pairs.shares[i]
        row_curvature[i] = total = 0.0
        if count < 2:
            continue
        _load(X, row, centre, scale, x)
        for slot in range(count):
            total += q[slot]
        for slot in range(count):
            own, share, with_others = 0.0, weight[row] * q[slot] / total, coupling[classes[slot]]
            for other in range(count):
                term = 0.0 if other == slot else share * q[other]
                with_others[classes[other]] += term
                own += term
            row_curvature[i] += own
            _add_row(x, own, sums[classes[slot]])
        h = np.float32(row_curvature[i])
        for j in range(len(x)):
            squares[j] += h * x[j] * x[j]
