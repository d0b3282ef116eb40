"""Softmax with many classes, where each row keeps only a few of them for the Hessian.

A pair is a row and one of its classes. Row i has ``counts[i]`` pairs, in the first slots of ``classes[i]``
and ``shares[i]``. With q for those shares, its Hessian is diag(q) - q q' / sum(q).

Rows enter as (x - centre) * scale, so that float32 keeps their digits. Tiles of scores have shape
(classes, rows).
"""

from typing import NamedTuple

import numpy as np

from fastlin._kernels.four_rows import add_to_four, four_dots, four_from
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
    for j in range(len(row)):
        x[j] = (row[j] - centre[j]) * scale[j]


@inline
def _add_row(x: Array, classes: Array, count: int, factors: Array, out: Array) -> None:
    factors[count] = factors[count + 1] = factors[count + 2] = 0
    for slot in range(0, count, 4):
        four = factors[slot], factors[slot + 1], factors[slot + 2], factors[slot + 3]
        add_to_four(out, four_from(classes, slot, count), x, four)


@inline
def _row_product(x: Array, weight: float, pairs: Pairs, i: int, vector: tuple, z: Array, out: tuple) -> None:
    count, classes, q, (V, c) = pairs.counts[i], pairs.classes[i], pairs.shares[i], vector
    for slot in range(0, count, 4):
        z[slot], z[slot + 1], z[slot + 2], z[slot + 3] = four_dots(V, four_from(classes, slot, count), x)
    # About the likeliest class's score, or its own small term would be lost in rounding.
    origin, greatest, total, mean = np.float32(0), np.float32(0), 0.0, 0.0
    for slot in range(count):
        z[slot] += c[np.uint32(classes[slot])]
        origin, greatest = z[slot] if q[slot] > greatest else origin, max(q[slot], greatest)
    for slot in range(count):
        total += q[slot]
        mean += q[slot] * (z[slot] - origin)
    mean /= total
    for slot in range(count):
        z[slot] = factor = weight * q[slot] * ((z[slot] - origin) - mean)
        out[1][np.uint32(classes[slot])] += factor
    _add_row(x, classes, count, z, out[0])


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
    """Add the Hessian of the rows from ``start`` on, times the padded weights V and the biases c."""
    n, d = X.shape
    x, z = np.zeros(V.shape[1], np.float32), np.empty(pairs.classes.shape[1] + 3, np.float32)
    for row in range(n):
        if pairs.counts[start + row] > 1:
            _load(X, row, centre, scale, x)
            if row + 2 < n and pairs.counts[start + row + 2] > 1:
                prefetch_span(X, (row + 2) * d, (row + 3) * d)
            _row_product(x, weight[row], pairs, start + row, (V, c), z, (out, out_b))


@inline
def _row_moments(
    x: Array, weight: float, pairs: Pairs, i: int, own: Array, coupling: Floats, sums: Array
) -> float:
    count, classes, q, total, curvature = pairs.counts[i], pairs.classes[i], pairs.shares[i], 0.0, 0.0
    for slot in range(count):
        total += q[slot]
        own[slot] = 0
    for slot in range(count):
        share, with_others, earlier = weight * q[slot] / total, coupling[np.uint32(classes[slot])], 0.0
        for other in range(slot):
            term = share * q[other]
            with_others[np.uint32(classes[other])] += term
            own[other] += term
            earlier += term
        own[slot] = earlier
        curvature += 2 * earlier
    _add_row(x, classes, count, own, sums)
    return curvature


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
    """Add up q_k q_l once for each two classes, the rows by each class's curvature, and their squares."""
    x, own = np.zeros(sums.shape[1], np.float32), np.empty(pairs.classes.shape[1] + 3, np.float32)
    for row in range(len(X)):
        row_curvature[start + row] = 0.0
        if pairs.counts[start + row] > 1:
            _load(X, row, centre, scale, x)
            row_curvature[start + row] = _row_moments(x, weight[row], pairs, start + row, own, coupling, sums)
            h = np.float32(row_curvature[start + row])
            for j in range(len(squares)):
                squares[j] += h * x[j] * x[j]
