"""Dual coordinate descent for a batch of binary problems that differ only in their labels and row weights.

One read of a row serves the whole batch. Each problem has a duality gap of its own to prove.
"""

from collections.abc import Sequence

import numpy as np

from fastlin._data.vectors import frozen
from fastlin._kernels.batch_dual import batch_epoch, batch_scores, batch_sums
from fastlin._kernels.matmul import LANES
from fastlin._objective.problem import Problem
from fastlin._solvers.lagging_rows import Budget, LaggingRows
from fastlin._solvers.stopping import ROUNDING, Outcome, Solution, Stopping, steps_to_go
from fastlin._stats.products import aligned_zeros
from fastlin._types import Floats, Integers

# The bias moves as if its column held at most this share of a typical row's squared length.
_BIAS_SHARE = 0.1
# Its centre would trail far behind if the pull exceeded this share of the smaller class's weight.
_CURVATURE_SHARE = 0.1
_TRIAL_EPOCHS = 6
# Weights in float32 take half the cache, and their rounding leaves a gap far below this.
_FLOAT32_GAP = 1e-7
_REVISITS = Budget(usual=0.3, when_stuck=1.0, stuck_ratio=0.3, round_rows=30)


def batch_dual_cd(problems: Sequence[Problem], norms: Floats, stop: Stopping) -> list[Solution]:
    """For up to ``LANES`` problems, given the rows' squared lengths. Those that lag are handed over."""
    target = max(stop.gap, ROUNDING)
    batch = _Batch(problems, norms, np.float32 if target >= _FLOAT32_GAP else np.float64)
    estimates: list[Floats] = []
    for epoch in range(1, stop.max_iter + 1):
        estimates.append(batch.epoch(epoch))
        is_last, is_hopeless = epoch == stop.max_iter, ~np.isfinite(estimates[-1])
        # Each row's gap was found before its step, so the estimate is about an epoch out of date.
        is_near = estimates[-1] ** 2 <= target * np.max(estimates[-2:], axis=0)
        if epoch >= _TRIAL_EPOCHS:
            to_go = [steps_to_go(course, target, epoch // 2) for course in np.transpose(estimates).tolist()]
            is_hopeless |= epoch + np.array(to_go) > stop.max_iter
        if is_last or (is_near | is_hopeless).all():
            values, gaps = batch.values_and_gaps()
            is_solved = gaps <= target * (values - gaps)
            # A gap that the rows no longer see, such as one of rounding, would not fall.
            is_hopeless |= estimates[-1] < target / 1e4
            if is_last or (is_solved | is_hopeless).all():
                break
    thetas = np.empty((LANES, len(batch.W) + 1))
    thetas[:, :-1], thetas[:, -1] = batch.W.T, batch.b
    return [
        Solution(
            thetas[k], Outcome.CONVERGED if is_solved[k] else Outcome.HANDED_OVER, epoch, [float(values[k])]
        )
        for k in range(len(problems))
    ]


class _Batch:
    def __init__(self, problems: Sequence[Problem], norms: Floats, precision: type) -> None:
        self._problems, self._norms, self._source = problems, norms, problems[0].resident
        n, penalty = self._source.n_rows, problems[0].penalty
        self.W, self.b = aligned_zeros((self._source.n_columns, LANES), precision), np.zeros(LANES)
        self._signed, self._duals = aligned_zeros((2, n, LANES), np.float64)
        for k, problem in enumerate(problems):
            source = problem.resident
            weight = 1.0 if source.weight is None else source.weight
            self._signed[:, k] = np.where(np.asarray(source.y) > 0, weight, -weight)
        self._l2, self._bias_l2 = float(penalty.l2), penalty.bias_l2
        self._scales, self._errors = np.zeros(LANES), np.zeros(n)
        self._random = np.random.default_rng(problems[0].seed)
        self._lagging = LaggingRows(self._errors, _REVISITS, self._random)
        self._penalties, self._bias_rates, self._pull, self._centre = np.zeros((4, LANES))
        for k, problem in enumerate(problems if penalty.has_bias else ()):
            # A long bias column would couple all rows. So the bias is also pulled to a centre that follows
            # it, which shortens its steps and leaves no trace in the limit.
            pull = min(self._l2 / (_BIAS_SHARE * norms.mean()), _CURVATURE_SHARE * problem.class_totals.min())
            stiffness = max(pull, self._bias_l2)
            self._bias_rates[k], self._pull[k] = 1 / stiffness, 1 - self._bias_l2 / stiffness
            # It starts at the best constant score, where a rare label's negative rows have next to no loss.
            self._centre[k] = problem.null_model()[-1]
        self.b[:] = self._pull * self._centre

    def epoch(self, number: int) -> Floats:
        """Returns an estimate of each problem's relative gap."""
        b = self.b
        if number > 1:
            b[:], self._centre = b + self._pull * (b - self._centre), b.copy()
        gaps, losses = self._sweep(self._random.permutation(len(self._errors)))
        if number > 1:
            for rows in self._lagging.rounds():
                self._sweep(rows)
        if number <= 3:  # It only scales the estimate, and has settled by then.
            self._penalties = self._penalty_values()
        count, values = len(self._problems), losses + self._penalties
        self._scales[:count] = 1 / values[:count]
        return gaps[:count] / values[:count]

    def _sweep(self, order: Integers) -> Floats:
        sums, loss = np.zeros((2, LANES)), self._problems[0].loss.code
        state = self._norms, self._signed, self._duals, self.W, self.b, self._scales, self._errors
        for block, rows, numbers in self._source.visit(order):
            batch_epoch(block.X, rows, numbers, loss, 1 / self._l2, self._bias_rates, *state, sums)
        return sums

    def _penalty_values(self) -> Floats:
        squares = np.einsum("jk,jk->k", self.W, self.W, dtype=np.float64)
        return (self._l2 * squares + self._bias_l2 * self.b**2) / 2

    def values_and_gaps(self) -> tuple[Floats, Floats]:
        """Each objective, and a duality gap that bounds its distance from the optimum."""
        values, gaps, duals = self._penalty_values(), np.zeros(LANES), self._duals
        penalty = self._problems[0].penalty
        if penalty.has_free_bias:
            duals = self._balanced_duals()
        elif penalty.has_bias:
            slope = self._bias_l2 * self.b - np.einsum("ik,ik->k", self._signed, duals)
            gaps = slope * slope / (2 * self._bias_l2)
        # Rounding and balancing leave the weights apart from those that the duals imply.
        miss = aligned_zeros(self.W.shape, np.float64)
        miss[:] = self.W
        for block, rows, _ in self._source.walk():
            part, scores = slice(block.start, block.start + len(rows)), np.tile(self.b, (len(rows), 1))
            batch_scores(block.X, self.W, scores)
            batch_sums(block.X, frozen(self._signed[part] * duals[part] / -self._l2), miss)
            for k, problem in enumerate(self._problems):
                signed, y = self._signed[part, k], np.asarray(problem.resident.y)[part]
                terms = problem.loss.loss_and_gap(scores.T[k : k + 1].copy(), y, duals[part, k].copy())
                loss, gap = terms @ np.abs(signed)
                values[k], gaps[k] = values[k] + loss, gaps[k] + gap
        gaps += self._l2 * np.einsum("jk,jk->k", miss, miss) / 2
        return values[: len(self._problems)], gaps[: len(self._problems)]

    def _balanced_duals(self) -> Floats:
        """A free bias needs equal sums of duals in both classes, so those of one class are shrunk."""
        terms, is_positive = self._signed * self._duals, self._signed > 0
        positive, negative = np.maximum(terms, 0).sum(axis=0), np.maximum(-terms, 0).sum(axis=0)
        least = np.minimum(positive, negative)
        return self._duals * np.where(is_positive, least / positive, least / negative)
