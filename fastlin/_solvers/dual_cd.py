"""Minimise a loss with an L2 penalty by dual coordinate descent (Hsieh et al., 2008; Yu et al., 2011).

It is fast with few rows beside the columns, where rows barely interact.
"""

import math
from collections.abc import Iterable

import numpy as np

from fastlin._data.blocks import Block, Visit
from fastlin._kernels.dual import binary_epoch, softmax_epoch
from fastlin._objective.problem import Problem
from fastlin._solvers.dual_strips import StripEpochs
from fastlin._solvers.stopping import ROUNDING, Outcome, Solution, Start, Stopping
from fastlin._stats.magnitudes import refuse_overflow
from fastlin._stats.sums import row_norms, sum_over
from fastlin._types import Floats

# The bias moves as if its column held this share of a typical row's squared length.
_BIAS_SHARE = 0.1
# Its centre follows quickly only if the rows of a class together pull the bias this many times as hard.
_LEAST_PULL = 10
_TRIAL_EPOCHS = 6
# A row lags if its gap is this many times the mean. Such rows get pairs of further visits, up to this share
# of an epoch's rows (more if the epoch gained little), where a call counts as this many rows.
_LAGGING = 2
_REVISIT_BUDGET = 0.25
_STUCK_BUDGET = 2.0
_CALL_ROWS = 20


def dual_cd(problem: Problem, start: Start, stop: Stopping) -> Solution:
    """From duals of 0, whatever the start. It needs rows in memory, and one L2 strength for all columns."""
    solver = _DualDescent(problem)
    solution = solver.solve(stop)
    if solution.outcome is Outcome.CONVERGED:
        return solution
    return solution._replace(
        handover=Start(solver.theta if start.theta is None else start.theta, duals=solver.duals)
    )


class _DualDescent:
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
        self._strips = StripEpochs.of(problem)
        self._norms = self._strips.norms if self._strips else row_norms(source)
        typical = float(self._norms.mean())
        if not math.isfinite(typical):
            refuse_overflow(source)
        penalty, rate = problem.penalty, 1 / float(problem.penalty.l2)
        # The bias is also penalised about a centre that follows it, which leaves no penalty in the limit.
        # Otherwise it would take up much of each row's step.
        own_rate = 0.0 if not penalty.has_bias else 1 / penalty.bias_l2 if penalty.bias_l2 else math.inf
        second, first = np.sort(problem.class_totals)[-2:].tolist()
        bias_rate = min(max(rate * _BIAS_SHARE * typical, _LEAST_PULL / (second or first)), own_rate)
        self._rates = (rate, bias_rate)
        self._centre_share = 1 - bias_rate / own_rate if penalty.has_bias else 0.0
        self._bias_centre = np.zeros(K)

    def solve(self, stop: Stopping) -> Solution:
        """Run until a duality gap proves convergence, or until the pace shows that it would take too long."""
        target, estimates = max(stop.gap, ROUNDING), []
        values: list[float] = []
        for epoch in range(1, stop.max_iter + 1):
            estimates.append(self._epoch(epoch))
            # The rows met their gaps along the way, so the gap now is about that of the next epoch.
            if estimates[-1] ** 2 <= target * max(estimates[-2:]):
                value, gap = self._value_and_gap()
                stop.record(values, value)
                if stop.accepts(gap, value - gap):
                    return Solution(self.theta, Outcome.CONVERGED, epoch, values)
                # The rows do not see a bias that trails.
                estimates[-1] = max(estimates[-1], float(np.divide(gap, value)))
            if epoch >= _TRIAL_EPOCHS and epoch + _epochs_to_go(estimates, target) > stop.max_iter:
                break
        return Solution(self.theta, Outcome.HANDED_OVER, len(estimates), values)

    def _epoch(self, number: int) -> float:
        """Returns an estimate of the relative gap."""
        problem = self._problem
        _, b = problem.layout.split(self.theta)
        b[:], self._bias_centre = b + self._centre_share * (b - self._bias_centre), b.copy()
        least_loss = self._sweep(problem.resident.walk(problem.seed + number), self._strips)
        gap = self._gaps.sum()
        self._revisit(gap / len(self._gaps))
        return float(gap / (least_loss + problem.penalty_value(self.theta)))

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
            strips = self._strips if self._strips and self._strips.keeps_apart(len(lagging)) else None
            self._sweep(self._problem.resident.visit(np.concatenate([lagging, lagging])), strips)
            lagging = lagging[self._gaps[lagging] > mean_gap / 4]

    def _sweep(self, visits: Iterable[Visit], strips: StripEpochs | None) -> float:
        W, b = self._problem.layout.split(self.theta)
        state, least_loss = (self._rates, self._norms, self.duals, self._gaps), 0.0
        for visit in visits:
            (X, y, weight, *_), rows, numbers = visit
            if strips:
                least_loss += strips.sweep(visit, state, W[0], b)
            elif len(b) == 1:
                least_loss += binary_epoch(
                    X, y, weight, rows, numbers, self._problem.loss.code, *state, W[0], b
                )
            else:
                least_loss += softmax_epoch(X, y, weight, rows, numbers, *state, W, b)
        return least_loss

    def _value_and_gap(self) -> tuple[float, float]:
        problem = self._problem

        def sums(block: Block) -> Floats:
            duals = self.duals[block.start : block.start + len(block.y)]
            return (
                problem.loss.loss_and_gap(problem.block_scores(block, self.theta), block.y, duals)
                @ block.weight
            )

        loss, gap = sum_over(problem.resident, sums, cost=1 + problem.layout.n_scores / 4)
        if self._centre_share:
            # The duals miss the bias's equation by this. If the bias is free, that costs its own error too.
            move, bias_l2 = problem.layout.split(self.theta)[1] - self._bias_centre, problem.penalty.bias_l2
            miss = self._centre_share * move / self._rates[1]
            # A limit on that error for each unit missed: the weights give way, and so does a light class.
            totals = problem.class_totals if len(miss) > 1 else problem.class_totals.min()
            # The hinge has no curvature that would set one.
            error = math.inf if problem.loss.width else 10 * np.maximum(self._rates[1], 1 / totals)
            gap += np.sum(miss * miss * np.minimum(error, 0.5 / bias_l2 if bias_l2 else math.inf))
        return float(loss) + problem.penalty_value(self.theta), float(gap)


def _epochs_to_go(estimates: list[float], target: float) -> float:
    span = len(estimates) // 2
    if not 0 < estimates[-1] < estimates[-1 - span]:
        return math.inf
    return span * math.log(estimates[-1] / target) / math.log(estimates[-1 - span] / estimates[-1])
