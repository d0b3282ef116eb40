"""Dual coordinate ascent: each row in turn sets its own dual variables to their best values.

The weights are always ``sum_i weight_i * dual_i * x_i / penalty`` (signed by the label if there is one
score), and ``rates`` holds one over the penalties on the weights and on the biases. Each kernel writes each
row's weighted duality gap as it met it to ``gaps``, and returns a lower limit on the sum of their losses.
"""

import numpy as np

from fastlin._kernels.elementary import exp_nonpositive
from fastlin._kernels.jit import by_storage, inline, kernel
from fastlin._kernels.losses import HINGE, LOGISTIC, SQUARED, SQUARED_HINGE
from fastlin._kernels.prefetch import prefetch
from fastlin._kernels.rows import (
    Rows,
    place_prefetch,
    prefetch_span,
    row_axpy,
    row_dot,
    row_outer,
    row_prefetch,
    row_scores,
)
from fastlin._types import Array, Floats, Integers

_AHEAD = 2
_MOST_NEWTON_STEPS = 30
# After a Newton step this short the error is its square, and the next epoch starts nearer still.
_SHORT_STEP = 0.1


@inline
def _fetch_ahead(X: Rows, y: Array, weight: Floats, rows: Integers, step: int) -> None:
    far = rows[min(step + 3 * _AHEAD, len(rows) - 1)]
    place_prefetch(X, far)
    prefetch(y, far)
    prefetch(weight, far)


def _sparse_update(X: Rows, rows: Integers, step: int, a: float, w: Floats) -> None:
    # A sparse step is mostly waiting. The row's own weights are in the cache by now, so requests for the next
    # row's weights, and for the entries of the row after, are spread between its writes.
    i, soon, later = rows[step], rows[min(step + 1, len(rows) - 1)], rows[min(step + 2, len(rows) - 1)]
    p, end = np.int64(X.indptr[i]), np.int64(X.indptr[i + 1])
    q, soon_end = np.int64(X.indptr[soon]), np.int64(X.indptr[soon + 1])
    r, later_end = np.int64(X.indptr[later]), np.int64(X.indptr[later + 1])
    while p + 8 <= end:
        if r < later_end:
            prefetch(X.data, r)
            prefetch(X.indices, r)
        for k in range(8):
            w[X.indices[np.uint64(p + k)]] += a * X.data[np.uint64(p + k)]
        if q + 8 <= soon_end:
            for k in range(8):
                prefetch(w, np.int64(X.indices[np.uint64(q + k)]))
        p, q, r = p + 8, q + 8, r + 8
    for rest in range(p, end):
        w[X.indices[rest]] += a * X.data[rest]
    if r < later_end:
        prefetch_span(X.data, r, later_end)
        prefetch_span(X.indices, r, later_end)


@by_storage(sparse=_sparse_update)
def _update(X: Rows, rows: Integers, step: int, a: float, w: Floats) -> None:
    """w += a * (the row of this step), while fetching those of the next."""
    row_prefetch(X, rows[min(step + _AHEAD, len(rows) - 1)])
    row_axpy(X, rows[step], a, w)


@inline
def _wrong_side(margin: float) -> float:
    """The logistic probability of the other class."""
    e = exp_nonpositive(-abs(margin))
    return (e if margin > 0 else 1.0) / (1.0 + e)


@inline
def _logistic_dual(margin: float, wrong: float, dual: float, gain: float) -> float:
    """Solve a = wrong_side(margin + gain * (a - dual)), by Newton's method on the new margin."""
    guess = margin
    for _ in range(_MOST_NEWTON_STEPS):
        slope = wrong * (1.0 - wrong)
        step = (margin - guess + gain * (wrong - dual)) / (1.0 + gain * slope)
        if not abs(step) > _SHORT_STEP:
            return wrong - slope * step
        # The curve bends the other way past 0, from where Newton's method cannot overshoot.
        guess = 0.0 if guess * (guess + step) < 0 else guess + step
        wrong = _wrong_side(guess)
    return wrong


@inline
def binary_step(loss: int, margin: float, dual: float, gain: float) -> tuple[float, float, float]:
    """A row's best dual, a lower limit on its loss, and its gap. ``gain`` is its margin for each dual."""
    shortfall = 1.0 - margin
    excess = max(shortfall, 0.0)
    if loss == LOGISTIC:
        wrong = _wrong_side(margin)
        new = _logistic_dual(margin, wrong, dual, gain)
        row_loss, row_gap = (
            wrong,
            2 * (wrong - dual) ** 2 / ((wrong + dual) * (2 - wrong - dual) + 1e-300),
        )
    elif loss == SQUARED_HINGE:
        new = max(dual + (shortfall - 0.5 * dual) / (gain + 0.5), 0.0)
        row_loss, row_gap = excess * excess, (excess - 0.5 * dual) ** 2 + dual * (excess - shortfall)
    elif loss == SQUARED:
        new = dual + (shortfall - 0.5 * dual) / (gain + 0.5)
        row_loss, row_gap = shortfall * shortfall, (shortfall - 0.5 * dual) ** 2
    elif loss == HINGE:
        new = min(max(dual + shortfall / (gain + 1e-300), 0.0), 1.0)
        row_loss, row_gap = excess, excess - dual * shortfall
    else:
        raise ValueError("The loss with this code has no dual step.")
    return new, row_loss, row_gap


@kernel
def binary_epoch(
    X: Rows,
    y: Array,
    weight: Floats,
    rows: Integers,
    numbers: Integers,
    loss: int,
    rates: tuple[float, float],
    norms: Floats,
    duals: Floats,
    gaps: Floats,
    w: Floats,
    b: Floats,
) -> float:
    least_loss = 0.0
    for step in range(len(rows)):
        _fetch_ahead(X, y, weight, rows, step)
        prefetch(norms, numbers[min(step + _AHEAD, len(rows) - 1)])
        prefetch(duals, numbers[min(step + _AHEAD, len(rows) - 1)])
        i, number = rows[step], numbers[step]
        sign, dual = 2.0 * y[i] - 1.0, duals[number]
        margin = sign * (row_dot(X, i, w) + b[0])
        gain = weight[i] * (rates[0] * norms[number] + rates[1])
        new, row_loss, row_gap = binary_step(loss, margin, dual, gain)
        gaps[number] = weight[i] * row_gap
        least_loss += weight[i] * row_loss
        if new != dual:
            change = sign * weight[i] * (new - dual)
            duals[number] = new
            _update(X, rows, step, rates[0] * change, w)
            b[0] += rates[1] * change
        else:
            row_prefetch(X, rows[min(step + _AHEAD, len(rows) - 1)])
    return least_loss


@inline
def _normalise(logits: Floats, p: Floats) -> None:
    greatest, total = logits[0], 0.0
    for k in range(len(p)):
        greatest = logits[k] if logits[k] > greatest else greatest
    for k in range(len(p)):
        logits[k] -= greatest
        p[k] = exp_nonpositive(logits[k])
        total += p[k]
    for k in range(len(p)):
        p[k] /= total


@inline
def _softmax_dual(z: Floats, logits: Floats, p: Floats, old: Floats, gain: float, step: Floats) -> None:
    """Solve p = softmax(z - gain * (p - old)), by damped Newton steps on the logits."""
    K = len(p)
    for _ in range(_MOST_NEWTON_STEPS):
        mean = total = 0.0
        for k in range(K):
            step[k] = z[k] - logits[k] - gain * (p[k] - old[k])
            share = p[k] / (1.0 + gain * p[k])
            mean += share * step[k]
            total += share
        mean /= total
        long_steps = 0
        for k in range(K):
            step[k] = (step[k] - mean) / (1.0 + gain * p[k])
            long_steps += abs(step[k]) > _SHORT_STEP
        if long_steps == 0:
            for k in range(K):
                p[k] += p[k] * step[k]
            return
        for k in range(K):
            # The step assumes that p is linear in it, which a long one must not take on trust.
            logits[k] += step[k] / np.sqrt(1.0 + 0.25 * step[k] * step[k])
        _normalise(logits, p)


@kernel
def softmax_epoch(
    X: Rows,
    y: Array,
    weight: Floats,
    rows: Integers,
    numbers: Integers,
    rates: tuple[float, float],
    norms: Floats,
    duals: Floats,
    gaps: Floats,
    W: Floats,
    b: Floats,
) -> float:
    """``duals[i]`` is a distribution, and enters the weights as (one-hot label - ``duals[i]``)."""
    K = len(b)
    z, logits, p, scratch = np.empty(K), np.empty(K), np.empty(K), np.empty(K)
    least_loss = 0.0
    for step in range(len(rows)):
        _fetch_ahead(X, y, weight, rows, step)
        row_prefetch(X, rows[min(step + _AHEAD, len(rows) - 1)])
        row_prefetch(duals, numbers[min(step + _AHEAD, len(rows) - 1)])
        i, old = rows[step], duals[numbers[step]]
        for k in range(K):
            z[k] = b[k]
        row_scores(X, i, W, z)
        for k in range(K):
            logits[k] = z[k]
        _normalise(logits, p)
        gap = 0.0
        for k in range(K):
            gap += (p[k] - old[k]) ** 2 / (p[k] + old[k] + 1e-300)
        gaps[numbers[step]] = weight[i] * gap
        least_loss += weight[i] * (1.0 - p[y[i]])
        _softmax_dual(z, logits, p, old, weight[i] * (rates[0] * norms[numbers[step]] + rates[1]), scratch)
        for k in range(K):
            change = weight[i] * (old[k] - p[k])
            old[k], scratch[k] = p[k], rates[0] * change
            b[k] += rates[1] * change
        row_outer(X, i, scratch, W)
    return least_loss
