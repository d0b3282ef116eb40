"""Stochastic gradient steps, one row at a time, for the perceptron and every other margin loss.

Each binary problem holds its weights as w = scale * v, and the sum of its iterates as mass * v + u. Shrinking
and averaging then change two numbers, so that a step costs only the row's stored entries.
"""

from typing import NamedTuple

import numpy as np

from fastlin._kernels.jit import by_storage, inline, kernel
from fastlin._kernels.losses import PERCEPTRON, margin_loss
from fastlin._kernels.prefetch import prefetch
from fastlin._kernels.rows import Rows, entries, place_prefetch, row_axpy, row_dot, row_prefetch, row_square
from fastlin._types import Floats, Integers

CONSTANT, OPTIMAL, INVERSE_POWER, AGGRESSIVE_1, AGGRESSIVE_2 = range(5)

# The columns of ``state``, which has one row for each binary problem.
POSITIVE, POSITIVE_FACTOR, NEGATIVE_FACTOR = range(3)  # its class, and the class weight of each side
RATE, SCALE, BIAS, OWED = range(3, 7)  # OWED: all the L1 penalty that a weight could have received
MASS, BIAS_SUM, AVERAGED = range(7, 10)
LOSS, MISTAKES = range(10, 12)
STATE_WIDTH = 24  # More than is used, so that no two threads write to one cache line.

# Below this scale, mass * v + u would lose too many digits.
_LEAST_SCALE = 1e-5
# Prefetches run a tile ahead: enough to hide the memory's delay, too little to flood the cache.
_MOST_TILE_ROWS = 12
_TILE_BYTES = 1 << 15
_SIGNS = np.array([-1.0, 1.0])


class Rule(NamedTuple):
    """How to take a step. Every field but the first three is a float, so that one signature serves."""

    loss: int
    schedule: int
    fit_intercept: bool
    epsilon: float
    alpha: float
    power: float
    l1: float
    l2: float
    average_from: float  # the first step that is averaged; infinity for none


def _sparse_tile_rows(X: Rows) -> int:
    return _MOST_TILE_ROWS


@by_storage(sparse=_sparse_tile_rows)
def _tile_rows(X: Rows) -> int:
    return min(1 + _TILE_BYTES // (X.shape[1] * X.itemsize), _MOST_TILE_ROWS)


@inline
def _truncated(v: float, paid: float, owed: float, inverse_scale: float) -> float:
    """v, moved towards 0 by the L1 penalty that it still owes, but not past 0 (Tsuruoka et al., 2009)."""
    above, below = v - (owed + paid) * inverse_scale, v + (owed - paid) * inverse_scale
    return above if (v > 0) & (above > 0) else below if (v < 0) & (below < 0) else 0.0


def _sparse_truncate(X: Rows, i: int, k: int, V: Floats, U: Floats, paid: Floats, state: Floats) -> None:
    scale, owed, mass = state[k, SCALE], state[k, OWED], state[k, MASS]
    for p in entries(X, i):
        j = X.indices[p]
        v = V[k, j]
        new = _truncated(v, paid[k, j], owed, 1.0 / scale) if X.data[p] != 0 else v
        V[k, j] = new
        paid[k, j] += scale * (new - v)
        if mass != 0:
            U[k, j] -= mass * (new - v)


@by_storage(sparse=_sparse_truncate)
def _truncate(X: Rows, i: int, k: int, V: Floats, U: Floats, paid: Floats, state: Floats) -> None:
    """Charge the L1 penalty to the columns where row i is not 0, stored or not."""
    scale, owed, mass = state[k, SCALE], state[k, OWED], state[k, MASS]
    for j in range(X.shape[1]):
        v = V[k, j]
        new = _truncated(v, paid[k, j], owed, 1.0 / scale) if X[i, j] != 0 else v
        V[k, j] = new
        paid[k, j] += scale * (new - v)
        if mass != 0:
            U[k, j] -= mass * (new - v)


@inline
def _settle(k: int, V: Floats, U: Floats, state: Floats) -> None:
    scale, mass = state[k, SCALE], state[k, MASS]
    if mass != 0:
        for j in range(V.shape[1]):
            U[k, j] += mass * V[k, j]
    if scale != 1:
        for j in range(V.shape[1]):
            V[k, j] *= scale
    state[k, SCALE], state[k, MASS] = 1.0, 0.0


@kernel
def settle(V: Floats, U: Floats, state: Floats) -> None:
    """Make V the weights and U the sum of iterates themselves."""
    for k in range(len(V)):
        _settle(k, V, U, state)


@inline
def _learn(
    X: Rows,
    i: int,
    k: int,
    sign: float,
    margin: float,
    importance: float,
    t: float,
    rule: Rule,
    V: Floats,
    U: Floats,
    paid: Floats,
    state: Floats,
) -> None:
    """Step t of problem k: shrink, follow the loss's gradient, truncate, and add to the average."""
    loss, pull = margin_loss(rule.loss, margin, rule.epsilon)
    state[k, LOSS] += importance * loss
    state[k, MISTAKES] += (margin <= 0) & (importance > 0)

    rate = state[k, RATE]
    if rule.schedule == OPTIMAL:
        rate = 1.0 / (1.0 / rate + rule.alpha * (t - 1.0))
    elif rule.schedule == INVERSE_POWER:
        rate /= t**rule.power
    if rule.schedule < AGGRESSIVE_1:
        size = rate * pull
    elif loss == 0:
        size = 0.0
    elif rule.schedule == AGGRESSIVE_1:
        square = row_square(X, i)
        size = min(rate, loss / square) if square > 0 else 0.0
    else:
        size = loss / (row_square(X, i) + 0.5 / rate)
    step = sign * size * importance

    if rule.l2 != 0:
        state[k, SCALE] *= max(1.0 - rate * rule.l2, 0.0)
        if state[k, SCALE] < _LEAST_SCALE:
            _settle(k, V, U, state)
    if step != 0:
        along = step if rule.l2 == 0 else step / state[k, SCALE]
        row_axpy(X, i, along, V[k])
        if t >= rule.average_from:
            row_axpy(X, i, -state[k, MASS] * along, U[k])
        state[k, BIAS] += step if rule.fit_intercept else 0.0
    if rule.l1 != 0:
        state[k, OWED] += rate * rule.l1
        _truncate(X, i, k, V, U, paid, state)
    if t >= rule.average_from:
        state[k, MASS] += state[k, SCALE]
        state[k, BIAS_SUM] += state[k, BIAS]
        state[k, AVERAGED] += 1.0


@inline
def _sweep(
    X: Rows,
    y: Integers,
    weight: Floats,
    rows: Integers,
    first_step: float,
    rule: Rule,
    problems: Integers,
    V: Floats,
    U: Floats,
    paid: Floats,
    state: Floats,
    idle_above: float,
) -> bool:
    # The problems take a tile of rows in turn, and share the fetching of the next.
    tile, last = _tile_rows(X), len(rows) - 1
    for start in range(0, len(rows), tile):
        for member in range(len(problems)):
            k, to_fetch = problems[member], start + member
            v, positive = V[k], np.int64(state[k, POSITIVE])
            for position in range(start, min(start + tile, len(rows))):
                if position == to_fetch and tile > 1:
                    coming = rows[np.uint64(min(position + tile, last))]
                    row_prefetch(X, coming)
                    place_prefetch(X, rows[np.uint64(min(position + 2 * tile, last))])
                    prefetch(y, coming)
                    prefetch(weight, coming if len(weight) else 0)
                    to_fetch += len(problems)
                i = rows[np.uint64(position)]
                is_positive = np.int64(y[np.uint64(i)] == positive)
                # A table, since the compiler would otherwise branch on the label, and guess wrong.
                sign = _SIGNS[np.uint64(is_positive)]
                margin = sign * (state[k, SCALE] * row_dot(X, i, v) + state[k, BIAS])
                if not abs(margin) < np.inf:
                    return False
                if margin <= idle_above:
                    importance = state[k, np.uint64(NEGATIVE_FACTOR - is_positive)]
                    importance *= weight[np.uint64(i)] if len(weight) else 1.0
                    t = first_step + position
                    _learn(X, i, k, sign, margin, importance, t, rule, V, U, paid, state)
    return True


@kernel
def take_steps(
    X: Rows,
    y: Integers,
    weight: Floats,
    rows: Integers,
    first_step: float,
    rule: Rule,
    problems: Integers,
    V: Floats,
    U: Floats,
    paid: Floats,
    state: Floats,
) -> bool:
    """Step on each of ``rows`` in turn, in each of ``problems``; return False at a score that is not finite.

    An empty ``weight`` means 1 for every row. U is touched only to average, and ``paid`` only for L1.
    """
    is_bare = rule.schedule == CONSTANT and rule.l1 == 0 and rule.l2 == 0 and rule.average_from == np.inf
    if is_bare and rule.loss == PERCEPTRON:
        # With the rule in constants, the compiler drops all that the plain perceptron does not need.
        plain = Rule(PERCEPTRON, CONSTANT, rule.fit_intercept, 0.0, 0.0, 0.0, 0.0, 0.0, np.inf)
        return _sweep(X, y, weight, rows, first_step, plain, problems, V, U, paid, state, 0.0)
    return _sweep(X, y, weight, rows, first_step, rule, problems, V, U, paid, state, np.inf)
