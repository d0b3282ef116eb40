"""Dual coordinate ascent, for an L2 penalty and few rows beside the columns, where rows barely interact."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.special import entr, log_softmax

from fastlin._data.blocks import Block, Visit
from fastlin._kernels.dual import binary_epoch, softmax_epoch
from fastlin._kernels.losses import LOGISTIC, SQUARED, SQUARED_HINGE
from fastlin._objective.problem import Problem
from fastlin._runtime.memory import has_room
from fastlin._solvers.stopping import Outcome, Solution, gap_target
from fastlin._stats.magnitudes import refuse_overflow
from fastlin._stats.sums import row_norms, sum_over
from fastlin._types import Floats

_MOST_ROWS_PER_COLUMN = 2
# A free bias moves as if its column held this share of a typical row's squared length.
_BIAS_SHARE = 0.1
_TRIAL_EPOCHS = 6
# A row lags if its gap is this many times the mean. Such rows get pairs of further visits, up to this share
# of an epoch's rows (more if the epoch gained little), where a call counts as this many rows.
_LAGGING = 2
_REVISIT_BUDGET = 0.25
_STUCK_BUDGET = 2.0
_CALL_ROWS = 20


class DualAscent:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        source, K = problem.resident, problem.layout.n_scores
        problem.layout.require_room(copies=2)
        self.theta = np.zeros(problem.layout.size)
        self.duals = np.zeros(source.n_rows if K == 1 else (source.n_rows, K))
        if K > 1:
            self.duals[np.arange(source.n_rows), source.y] = 1
        self._gaps, self._lag = np.zeros(source.n_rows), np.zeros(source.n_rows)
        self._mean_gap, self._random = math.inf, np.random.default_rng(problem.seed)
        self._norms = row_norms(source)
        typical = float(self._norms.mean())
        if not math.isfinite(typical):
            refuse_overflow(source)
        rate = 1 / problem.ridge.weights
        bias_rate = rate * _BIAS_SHARE * typical if problem.has_free_bias else 1 / problem.ridge.bias
        self._rates = (rate, bias_rate)
        # A free bias is penalised about a centre that follows it, which leaves no penalty in the limit.
        self._bias_centre = np.zeros(K)

    @staticmethod
    def suits(problem: Problem) -> bool:
        source = problem.resident
        has_classes = source.y is not None and source.y.dtype.kind == "i"
        is_wide = source.n_rows <= _MOST_ROWS_PER_COLUMN * source.n_columns
        is_plain = problem.ridge.weights > 0 and has_classes and source.offset is None
        return (
            is_plain
            and is_wide
            and has_room(source.n_rows * problem.layout.n_scores + 2 * problem.layout.size)
        )

    def solve(self, *, tol: float, max_epochs: int) -> Solution:
        """Run until a duality gap proves convergence, or until the pace shows that it would take too long."""
        target, estimates, values = max(gap_target(tol), 1e-14), [], []
        for epoch in range(1, max_epochs + 1):
            estimates.append(self._epoch(epoch))
            # The rows met their gaps along the way, so the gap now is about that of the next epoch.
            if estimates[-1] ** 2 <= target * max(estimates[-2:]):
                value, gap = self._value_and_gap()
                values.append(value)
                if gap <= target * (value - gap):
                    return Solution(self.theta, Outcome.CONVERGED, epoch, values)
            if epoch >= _TRIAL_EPOCHS and epoch + _epochs_to_go(estimates, target) > max_epochs:
                break
        return Solution(self.theta, Outcome.EXHAUSTED, len(estimates), values)

    def _epoch(self, number: int) -> float:
        """Returns an estimate of the relative gap."""
        problem = self._problem
        _, b = problem.layout.split(self.theta)
        if problem.has_free_bias:
            b[:], self._bias_centre = 2 * b - self._bias_centre, b.copy()
        least_loss = self._sweep(problem.resident.walk(problem.seed + number))
        gap = self._gaps.sum()
        self._revisit(gap / len(self._gaps))
        return float(gap / (least_loss + problem.ridge_value(self.theta)))

    def _revisit(self, mean_gap: float) -> None:
        """Often a few rows hold most of the gap: near copies, which pass it back and forth in tiny steps."""
        if not mean_gap > 0:
            return
        # A row shows no gap if it had the last word, so its earlier lag is remembered for a while.
        self._lag = np.maximum(self._gaps / mean_gap, self._lag / 4)
        lagging = self._random.permutation(np.flatnonzero(self._lag > _LAGGING))
        budget = len(self._gaps) * (_STUCK_BUDGET if mean_gap > 0.7 * self._mean_gap else _REVISIT_BUDGET)
        self._mean_gap = mean_gap
        while len(lagging) and (budget := budget - len(lagging) - _CALL_ROWS) >= 0:
            self._sweep(self._problem.resident.visit(np.concatenate([lagging, lagging])))
            lagging = lagging[self._gaps[lagging] > mean_gap / 4]

    def _sweep(self, visits: Iterable[Visit]) -> float:
        W, b = self._problem.layout.split(self.theta)
        state, least_loss = (self._rates, self._norms, self.duals, self._gaps), 0.0
        for (X, y, weight, *_), rows, numbers in visits:
            if len(b) == 1:
                least_loss += binary_epoch(X, y, weight, rows, numbers, self._problem.loss, *state, W[0], b)
            else:
                least_loss += softmax_epoch(X, y, weight, rows, numbers, *state, W, b)
        return least_loss

    def _value_and_gap(self) -> tuple[float, float]:
        problem = self._problem

        def sums(block: Block) -> Floats:
            duals = self.duals[block.start : block.start + len(block.y)]
            return (
                _losses_and_gaps(problem, block, problem.block_scores(block, self.theta), duals)
                @ block.weight
            )

        loss, gap = sum_over(problem.resident, sums, cost=1 + problem.layout.n_scores / 4)
        if problem.has_free_bias and self._rates[1] > 0:
            # The duals miss their constraint by move / rate, which costs that times the bias's own error.
            move = problem.layout.split(self.theta)[1] - self._bias_centre
            gap += 10 * (move @ move) / self._rates[1]
        elif problem.has_free_bias:
            gap = math.inf
        return float(loss) + problem.ridge_value(self.theta), float(gap)


def _losses_and_gaps(problem: Problem, block: Block, Z: Floats, duals: Floats) -> Floats:
    """Each row's loss, and by how much its dual variables fall short of it (the Fenchel-Young gap)."""
    if problem.loss != LOGISTIC:
        shortfall = 1 - (2 * block.y - 1) * Z[0]
        excess = shortfall if problem.loss == SQUARED else np.maximum(shortfall, 0)
        if problem.loss in (SQUARED, SQUARED_HINGE):
            return np.array([excess**2, (excess - duals / 2) ** 2 + duals * (excess - shortfall)])
        return np.array([excess, excess - duals * shortfall])
    if len(Z) == 1:  # The row's own class first, and the other second.
        Z, own = np.array([(2 * block.y - 1) * Z[0], np.zeros(len(duals))]), np.zeros_like(block.y)
        duals = np.column_stack([1 - duals, duals])
    else:
        own = block.y
    # In logarithms, since a probability that underflows would hide how far off its row is.
    logs = log_softmax(Z, axis=0)
    divergence = np.exp(logs) - duals.T - duals.T * logs - entr(duals.T)
    return np.array([-logs[own, np.arange(len(own))], divergence.sum(axis=0)])


def _epochs_to_go(estimates: list[float], target: float) -> float:
    span = len(estimates) // 2
    if not 0 < estimates[-1] < estimates[-1 - span]:
        return math.inf
    return span * math.log(estimates[-1] / target) / math.log(estimates[-1 - span] / estimates[-1])
