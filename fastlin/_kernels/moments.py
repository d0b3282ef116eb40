"""Weighted means and centred sums of squares and products, for each group of rows.

Each kernel adds its rows to running totals. Values are centred before they are squared.
"""

import numpy as np

from fastlin._kernels.jit import inline, kernel
from fastlin._kernels.rows import Csr, entries, prefetch_span, row_prefetch
from fastlin._types import Array, Floats, Integers


@kernel
def dense_column_moments(
    X: Array, group: Integers, weight: Floats, total: Floats, mean: Floats, squares: Floats
) -> None:
    """Welford's update of each group's total weight, column means and sums of squared deviations."""
    for i in range(X.shape[0]):
        row_prefetch(X, i + 8)
        g, x = group[i], X[i]
        before = total[g]
        total[g] += weight[i]
        # A row of no weight is still multiplied in, so that its NaN shows in the result.
        share = weight[i] / total[g] if weight[i] > 0 else 0.0
        spread = share * before
        m, s = mean[g], squares[g]
        for j in range(len(x)):
            deviation = x[j] - m[j]
            m[j] += share * deviation
            s[j] += spread * deviation * deviation


@kernel
def stored_column_moments(
    X: Csr, group: Integers, weight: Floats, stored: Floats, mean: Floats, squares: Floats
) -> None:
    """The same over the stored entries alone, whose total weight is ``stored[group, column]``."""
    for i in range(X.shape[0]):
        g = group[i]
        for p in entries(X, i):
            j = X.indices[p]
            before = stored[g, j]
            stored[g, j] += weight[i]
            share = weight[i] / stored[g, j] if weight[i] > 0 else 0.0
            deviation = X.data[p] - mean[g, j]
            mean[g, j] += share * deviation
            squares[g, j] += share * before * deviation * deviation


@kernel
def centre_by_group(
    X: Array, group: Integers, weight: Floats, total: Floats, mean: Floats, out: Array, ends: Integers
) -> None:
    """Update ``total`` and ``mean``, and write rows B such that B'B is what the scatter gains.

    Group g fills ``out[ends[g - 1] : ends[g]]``: its centred rows, and one for the move of its mean.
    """
    n, d = X.shape
    G = len(total)
    origin, shift, added = np.empty((G, d)), np.zeros((G, d)), np.zeros(G)
    counts = np.zeros(G, np.int64)
    for i in range(n):
        g, x, w = group[i], X[i], weight[i]
        counts[g] += 1
        o, s = origin[g], shift[g]
        if added[g] == 0:  # Measuring from one of its rows makes a constant column's mean exact.
            for j in range(d):
                o[j] = x[j]
        added[g] += w
        for j in range(d):
            s[j] += w * (x[j] - o[j])
    filled = 0
    for g in range(G):
        if counts[g]:
            share = added[g] / (total[g] + added[g]) if added[g] > 0 else 0.0
            spread = np.sqrt(share * total[g])
            divisor = added[g] if added[g] > 0 else 1.0  # The inverse of a subnormal weight is infinite.
            total[g] += added[g]
            for j in range(d):
                origin[g, j] += shift[g, j] / divisor
            for j in range(d):
                move = origin[g, j] - mean[g, j]
                mean[g, j] += share * move
                out[filled, j] = spread * move
            filled += 1
        ends[g] = filled
        filled += counts[g]
    for i in range(n):
        g, x, root = group[i], X[i], np.sqrt(weight[i])
        row, o = np.uint64(ends[g]), origin[g]
        ends[g] += 1
        for j in range(d):
            out[row, j] = root * (x[j] - o[j])


@inline
def _add_lower_products(B: Floats, first: int, last: int, out: Floats, coming: Array, position: int) -> int:
    """out += C C' on and below the diagonal, where C = B[:, first:last]. B and out have three spare rows.

    This keeps the processor busy and the memory idle, so meanwhile it fetches ``coming`` from ``position``.
    """
    d = len(B) - 3
    share = 24 * (last - first) // (d + 5) + 1
    for a in range(0, d, 4):
        a0, a1, a2, a3 = B[a, first:last], B[a + 1, first:last], B[a + 2, first:last], B[a + 3, first:last]
        for c in range(0, min(a + 4, d), 3):
            prefetch_span(coming, position, position + share)
            position += share
            c0, c1, c2 = B[c, first:last], B[c + 1, first:last], B[c + 2, first:last]
            # Twelve sums, and the values that feed them, just fill sixteen vector registers.
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = u0 = u1 = u2 = u3 = 0.0
            for i in range(last - first):
                x, y, z = c0[i], c1[i], c2[i]
                s0, t0, u0 = s0 + a0[i] * x, t0 + a0[i] * y, u0 + a0[i] * z
                s1, t1, u1 = s1 + a1[i] * x, t1 + a1[i] * y, u1 + a1[i] * z
                s2, t2, u2 = s2 + a2[i] * x, t2 + a2[i] * y, u2 + a2[i] * z
                s3, t3, u3 = s3 + a3[i] * x, t3 + a3[i] * y, u3 + a3[i] * z
            for row, (s, t, u) in enumerate(((s0, t0, u0), (s1, t1, u1), (s2, t2, u2), (s3, t3, u3))):
                out[a + row, c] += s
                out[a + row, c + 1] += t
                out[a + row, c + 2] += u
    return position


@kernel
def narrow_scatter(
    X: Array, group: Integers, weight: Floats, tile: int, total: Floats, mean: Floats, scatter: Floats
) -> None:
    """Add to each group's moments, or to one pooled scatter. On few columns this is twice as fast as BLAS."""
    n, d = X.shape
    # An odd number of cache lines to a row, so that the rows do not evict each other.
    B = np.zeros((d + 3, (min(tile, n) + len(total) + 7) // 16 * 16 + 8))
    lower, ends = np.zeros((len(scatter), d + 3, d + 3)), np.empty(len(total), np.intp)
    for start in range(0, n, tile):
        stop = min(start + tile, n)
        centre_by_group(X[start:stop], group[start:stop], weight[start:stop], total, mean, B.T, ends)
        first, fetched = int(np.intp(0)), stop * d  # A literal 0 would compile the products twice.
        for g in range(len(scatter)):
            last = ends[len(ends) - len(scatter) + g]
            if last > first:
                fetched = _add_lower_products(B, first, last, lower[g], X, fetched)
            first = last
    for g in range(len(scatter)):
        for a in range(d):
            for c in range(d):
                scatter[g, a, c] += lower[g, max(a, c), min(a, c)]


@kernel
def sparse_products(X: Csr, rows: Integers, weight: Floats, sums: Floats, products: Floats) -> None:
    """Over ``rows``, set ``sums`` to their weighted mean and add to ``products`` half their scatter.

    The scatter gains ``products + products'``. No column may repeat within a row.
    """
    d = X.shape[1]
    # Only a column that every row stores can have a mean far larger than its spread, and only such a
    # column can be shifted without filling it in.
    origin, counts = np.zeros(d), np.zeros(d, np.int64)
    # The origin comes from the heaviest row, since one of little weight may be an outlier.
    heaviest = rows[0]
    for i in rows:
        heaviest = i if weight[i] > weight[heaviest] else heaviest
        for p in entries(X, i):
            counts[X.indices[p]] += 1
    for p in entries(X, heaviest):
        origin[X.indices[p]] = X.data[p]
    for j in range(d):
        origin[j] = origin[j] if counts[j] == len(rows) else 0.0
        sums[j] = 0.0
    total = 0.0
    values = np.empty(d)
    for i in rows:
        columns = X.indices[X.indptr[i] : X.indptr[i + 1]]
        stored = X.data[X.indptr[i] : X.indptr[i + 1]]
        total += weight[i]
        for a in range(len(columns)):
            values[a] = stored[a] - origin[columns[a]]
            weighted = weight[i] * values[a]
            sums[columns[a]] += weighted
            line = products[columns[a]]
            for c in range(a):
                line[columns[c]] += weighted * values[c]
            line[columns[a]] += 0.5 * weighted * values[a]
    divisor = total if total > 0 else 1.0
    for j in range(d):
        half_mean = 0.5 * sums[j] / divisor
        for c in range(d):
            products[j, c] -= half_mean * sums[c]
    for j in range(d):
        sums[j] = origin[j] + sums[j] / divisor
