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
from fastlin._solvers.lagging_rows import Budget, LaggingRows
from fastlin._solvers.stopping import ROUNDING, Outcome, Solution, Start, Stopping, steps_to_go
from fastlin._stats.magnitudes import refuse_overflow
from fastlin._stats.sums import row_norms, sum_over
from fastlin._types import Floats

# The bias moves as if its column held this share of a typical row's squared length.
_BIAS_SHARE = 0.1
# Its centre follows quickly only if the rows of a class together pull the bias this many times as hard.
_LEAST_PULL = 10
_TRIAL_EPOCHS = 5
# L-BFGS takes about sqrt(C |x|^2) passes, while the dual's pace hardly depends on C or on the rows' lengths.
# An iteration has one epoch for each so many of those passes.
_PASSES_PER_EPOCH = 100
_REVISITS = Budget(usual=0.25, when_stuck=2.0, stuck_ratio=0.7, round_rows=20)


def dual_cd(
    problem: Problem, start: Start, stop: Stopping, most_epochs: int = 1, trial_gap: float = math.inf
) -> Solution:
    """From duals of 0, whatever the start. It needs rows in memory, and one L2 strength for all columns.

    One iteration is an epoch, or on long rows up to ``most_epochs`` of them. It hands over if its first
    few epochs leave a relative gap above ``trial_gap``.
    """
    solver = _DualDescent(problem)
    epochs = max(1, int(min(most_epochs, math.sqrt(solver.gain) / _PASSES_PER_EPOCH)))
    solution = solver.solve(stop, epochs, trial_gap)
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
        self._gaps = np.zeros(source.n_rows)
        # A row's gap measures its squared error, except under the hinge, where a row that has overshot its
        # margin shows next to none. There the measure is how far the row's own step moved its margin.
        self._errors = np.zeros(source.n_rows) if problem.loss.width else self._gaps
        self._lagging = LaggingRows(self._errors, _REVISITS, np.random.default_rng(problem.seed))
        self._strips = StripEpochs.of(problem)
        self._norms = self._strips.norms if self._strips else row_norms(source)
        typical = float(self._norms.mean())
        if not math.isfinite(typical):
            refuse_overflow(source)
        penalty, rate = problem.penalty, 1 / float(problem.penalty.l2)
        self.gain = rate * typical * float(problem.class_totals.sum()) / source.n_rows  # C |x|^2
        # The bias is also penalised about a centre that follows it, which leaves no penalty in the limit.
        # Otherwise it would take up much of each row's step.
        own_rate = 0.0 if not penalty.has_bias else 1 / penalty.bias_l2 if penalty.bias_l2 else math.inf
        second, first = np.sort(problem.class_totals)[-2:].tolist()
        bias_rate = min(max(rate * _BIAS_SHARE * typical, _LEAST_PULL / (second or first)), own_rate)
        self._rates = (rate, bias_rate)
        self._centre_share = 1 - bias_rate / own_rate if penalty.has_bias else 0.0
        self._bias_centre = np.zeros(K)

    def solve(self, stop: Stopping, epochs_per_iteration: int, trial_gap: float) -> Solution:
        """Run until a duality gap proves convergence, or until the pace shows that it would take too long."""
        target, estimates = max(stop.gap, ROUNDING), []
        values: list[float] = []
        least: list[float] = []  # The estimates are noisy, so their running minimum shows the pace.
        last_epoch, iteration = stop.max_iter * epochs_per_iteration, 0
        for epoch in range(1, last_epoch + 1):
            estimates.append(self._epoch(epoch))
            iteration = math.ceil(epoch / epochs_per_iteration)
            # Each row's gap was found before its step, so the estimate is about an epoch out of date.
            if estimates[-1] ** 2 <= target * max(estimates[-2:]):
                value, gap = self._value_and_gap()
                stop.record(values, value)
                if stop.accepts(gap, value - gap):
                    return Solution(self.theta, Outcome.CONVERGED, iteration, values)
                # The rows' gaps leave out the bias's own.
                estimates[-1] = max(estimates[-1], float(np.divide(gap, value)))
            least.append(min([estimates[-1], *least[-1:]]))
            is_slow = least[-1] > trial_gap or epoch + steps_to_go(least, target, epoch // 2) > last_epoch
            if is_slow and epoch >= _TRIAL_EPOCHS + epochs_per_iteration:
                break
        return Solution(self.theta, Outcome.HANDED_OVER, iteration, values)

    def _epoch(self, number: int) -> float:
        """Returns an estimate of the relative gap."""
        problem = self._problem
        _, b = problem.layout.split(self.theta)
        b[:], self._bias_centre = b + self._centre_share * (b - self._bias_centre), b.copy()
        least_loss = self._sweep(problem.resident.walk(problem.seed + number), self._strips)
        gap = self._gaps.sum()
        for rows in self._lagging.rounds():
            strips = self._strips if self._strips and self._strips.keeps_apart(len(rows)) else None
            self._sweep(problem.resident.visit(np.concatenate([rows, rows])), strips)
        # Relative to the dual objective, which is near the optimum long before the primal one is. Over the
        # primal one, the estimate would stay at 1 while the gap fell by many digits.
        penalty = problem.penalty_value(self.theta)
        return float(gap / max(least_loss + penalty - gap, penalty))

    def _sweep(self, visits: Iterable[Visit], strips: StripEpochs | None) -> float:
        W, b = self._problem.layout.split(self.theta)
        state, least_loss = (self._rates, self._norms, self.duals, self._gaps), 0.0
        for visit in visits:
            (X, y, weight, *_), rows, numbers = visit
            before = self.duals[numbers] if self._problem.loss.width else None
            if strips:
                least_loss += strips.sweep(visit, state, W[0], b)
            elif len(b) == 1:
                least_loss += binary_epoch(
                    X, y, weight, rows, numbers, self._problem.loss.code, *state, W[0], b
                )
            else:
                least_loss += softmax_epoch(X, y, weight, rows, numbers, *state, W, b)
            if before is not None:
                gains = weight[rows] * (self._rates[0] * self._norms[numbers] + self._rates[1])
                self._errors[numbers] = np.square(gains * (self.duals[numbers] - before))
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
