"""An epoch of ``dual.binary_epoch`` on sparse rows, which several threads run together.

The columns are cut into strips, and the rows go in small batches. In a round, the thread that claims a strip
adds the last batch's changes to that strip's weights, and then finds the strip's part of the next batch's
scores. Whoever finishes last takes the batch's dual steps, and opens the next round.

Scores are summed as integers, so the cuts between strips change no bit. A thread that waits holds nothing, so
it may leave at any time, or never come.
"""

from typing import Any, NamedTuple

import numpy as np

from fastlin._kernels.atomic import increment, poll, raise_to
from fastlin._kernels.dual import binary_step
from fastlin._kernels.jit import inline, kernel, ordered_inline
from fastlin._kernels.prefetch import prefetch
from fastlin._kernels.rows import Csr, prefetch_span
from fastlin._types import Array, Floats, Integers

# A score's unit. Terms up to 32,768 fit, which is far beyond any margin.
_UNITS = 2.0**48
# The counters lie two cache lines apart: the open round, the strips done, and each strip's rounds claimed.
SPACING = 16
_OPEN, _DONE, _CLAIMS = 0, SPACING, 2 * SPACING
# A longer wait means that the other thread has lost its core.
_MOST_POLLS = 1 << 14
_AHEAD = 3


class Strips(NamedTuple):
    cuts: Array  # (rows, strips - 1): each row's entries before each cut
    counters: Integers
    scores: Integers  # (strips, batch and padding)
    changes: Floats  # of each row of the batch, as a factor on it
    loss: Floats  # one number: the lower limit on the rows' losses
    cosine: float  # between typical rows


@kernel
def find_cuts(X: Csr, edges: Array, cuts: Floats) -> None:
    """For rows with sorted columns."""
    for i in range(X.shape[0]):
        first, last = np.int64(X.indptr[i]), np.int64(X.indptr[i + 1])
        for cut in range(len(edges)):
            low, size = first, last - first
            while size > 0:
                half = size // 2
                is_before = X.indices[low + half] < edges[cut]
                low, size = (low + half + 1, size - half - 1) if is_before else (low, half)
            cuts[i, cut] = low - first


@inline
def _span(X: Csr, cuts: Array, i: int, strip: int) -> tuple[Any, Any]:
    first = np.int64(X.indptr[i])
    return (
        first + cuts[i, strip - 1] if strip > 0 else first,
        first + cuts[i, strip] if strip < cuts.shape[1] else np.int64(X.indptr[i + 1]),
    )


@ordered_inline
def _term(X: Csr, p: int, w: Floats) -> Any:
    return np.int64(X.data[np.uint64(p)] * _UNITS * w[X.indices[np.uint64(p)]])


@ordered_inline
def _score(X: Csr, own: tuple, soon: tuple, later: tuple, w: Floats) -> Any:
    """Of one span of entries. Meanwhile it asks for the weights of a second, and the entries of a third."""
    (p, end), (q, soon_end), (r, later_end), total = own, soon, later, np.int64(0)
    while p + 8 <= end:
        if r < later_end:
            prefetch(X.data, r)
            prefetch(X.indices, r)
        if q + 8 <= soon_end:
            for k in range(8):
                prefetch(w, np.int64(X.indices[np.uint64(q + k)]))
        for k in range(8):
            total += _term(X, p + k, w)
        p, q, r = p + 8, q + 8, r + 8
    while p < end:
        total, p = total + _term(X, p, w), p + 1
    if r < later_end:
        prefetch_span(X.data, r, later_end)
        prefetch_span(X.indices, r, later_end)
    return total


@ordered_inline
def _strip_round(X: Csr, rows: Integers, start: int, strips: Strips, strip: int, w: Floats) -> None:
    batch, last, cuts = len(strips.changes), len(rows) - 1, strips.cuts
    for step in range(start - batch if start else 0, min(start, len(rows))):
        change = strips.changes[step - start + batch]
        if change != 0:
            first, end = _span(X, cuts, rows[step], strip)
            for p in range(np.uint64(first), np.uint64(end)):
                w[X.indices[p]] += change * X.data[p]
    for step in range(start, min(start + batch, len(rows))):
        far = rows[min(step + 3 * _AHEAD, last)]
        prefetch(X.indptr, far)
        prefetch(cuts, far * cuts.shape[1])
        soon = _span(X, cuts, rows[min(step + 1, last)], strip)
        later = _span(X, cuts, rows[min(step + _AHEAD, last)], strip)
        strips.scores[strip, step - start] = _score(X, _span(X, cuts, rows[step], strip), soon, later, w)


@inline
def _batch_steps(rows: Integers, start: int, strips: Strips, labels: tuple, state: tuple, b: Floats) -> None:
    (y, weight, loss), (rates, norms, duals, gaps), batch = labels, state, len(strips.changes)
    # The scores lack the batch's own changes. Most of those lie along the mean row, which is added back.
    drift = 0.0
    for step in range(start, min(start + batch, len(rows))):
        i, later, total = rows[step], rows[min(step + batch, len(rows) - 1)], 0
        for array in (norms, duals, gaps):
            prefetch(array, later)
        prefetch(y, later)
        prefetch(weight, later)
        for strip in range(len(strips.scores)):
            total += strips.scores[strip, step - start]
        sign, length = 2.0 * y[i] - 1.0, np.sqrt(norms[i])
        margin = sign * (total / _UNITS + strips.cosine * length * drift + b[0])
        new, row_loss, row_gap = binary_step(
            loss, margin, duals[i], weight[i] * (rates[0] * norms[i] + rates[1])
        )
        change = sign * weight[i] * (new - duals[i])
        duals[i], gaps[i], strips.changes[step - start] = new, weight[i] * row_gap, rates[0] * change
        strips.loss[0] += weight[i] * row_loss
        b[0] += rates[1] * change
        drift += rates[0] * change * length


@kernel
def join_epoch(
    X: Csr, rows: Integers, labels: tuple, state: tuple, strips: Strips, own: int, w: Floats, b: Floats
) -> None:
    """Work on the rounds until none is left. Each thread claims its ``own`` strip first."""
    counters, n_strips, batch = strips.counters, len(strips.scores), len(strips.changes)
    seen, polls = -1, 0
    while polls < _MOST_POLLS:
        number, polls = poll(counters, _OPEN), polls + 1
        if (number - 1) * batch >= len(rows):
            return
        if number == seen:
            continue
        seen, polls = number, 0
        for turn in range(n_strips):
            strip = (own + turn) % n_strips
            if raise_to(counters, _CLAIMS + SPACING * strip, number + 1) > number:
                continue
            _strip_round(X, rows, number * batch, strips, strip, w)
            if increment(counters, _DONE) + 1 == (number + 1) * n_strips:
                _batch_steps(rows, number * batch, strips, labels, state, b)
                increment(counters, _OPEN)
                break
