"""Epochs of stochastic gradient descent: one binary problem for each class, or one for two classes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from fastlin._data.blocks import Visit
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.rows import take_rows, without_repeats
from fastlin._data.source import Source
from fastlin._data.streams.stream_source import StreamSource
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import frozen
from fastlin._kernels import sgd
from fastlin._kernels.links import SCORES
from fastlin._kernels.prefetch import CACHE_LINE
from fastlin._models.mixing import fair_parts
from fastlin._models.prediction import linear_outputs
from fastlin._runtime.memory import require_room_for_model
from fastlin._runtime.threads import get_num_threads, parallel_map
from fastlin._stats.products import aligned_zeros
from fastlin._types import Array, Floats, Integers

# Less work than this, in products of a value and a weight, does not repay waking a thread.
_LEAST_THREADED_WORK = 1 << 19
_LEAST_ROWS_TO_SHUFFLE_AHEAD = 1 << 16
# The problems that take a row together should have their weights in the cache.
_GROUP_WEIGHTS = 1 << 15
_LINE = CACHE_LINE // 8
_LEAST_ADAPTIVE_RATE = 1e-6
_ADAPTIVE_CUT = 5
_UNWEIGHTED = frozen(np.empty(0))
_UNUSED = np.empty((0, 0))


class Progress(NamedTuple):
    """All that training needs to go on from where it stopped; one row for each binary problem."""

    weights: Floats
    biases: Floats
    step: float = 1.0  # the number of the next step
    # The sums of the averaged weights and biases, and how many each holds.
    sums: tuple[Floats, Floats, Floats] | None = None

    def answer(self) -> tuple[Floats, Floats]:
        """The mean of the iterates where averaging has begun, and elsewhere the last."""
        if self.sums is None:
            return self.weights, self.biases
        weights, biases, counts = self.sums
        return (
            np.divide(weights, counts[:, None], out=self.weights.copy(), where=counts[:, None] > 0),
            np.divide(biases, counts, out=self.biases.copy(), where=counts > 0),
        )


@dataclass
class EpochPlan:
    """Which epochs to run, and when to stop."""

    rule: sgd.Rule
    rate: float
    class_factors: Floats
    seed: int | None  # None keeps the rows' order
    max_epochs: int
    tol: float | None
    patience: int
    cuts_rate: bool  # on a plateau, lower the rate rather than stop
    stops_when_clean: bool
    held_out: Integers | None  # rows that take no step, and whose accuracy decides when to stop
    report: Callable[[str], object] | None


@dataclass
class EpochHistory:
    """Totals over the binary problems that ran in each epoch."""

    mistakes: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    converged: bool = False


def descend(data: TrainingSet, plan: EpochPlan, start: Progress) -> tuple[Progress, EpochHistory]:
    """Train each binary problem until its own stopping test holds. ``start`` is not changed."""
    if plan.seed is None or not isinstance(data.source, StreamSource):
        return _run_epochs(data, plan, start)
    with fair_parts(data.source, len(data.classes)) as source:
        return _run_epochs(replace(data, source=source), plan, start)


def _run_epochs(data: TrainingSet, plan: EpochPlan, start: Progress) -> tuple[Progress, EpochHistory]:
    learner, history = _Learner(data, plan, start), EpochHistory()
    source, n_problems = data.source, len(start.biases)
    best, stalled = np.full(n_problems, np.inf), np.zeros(n_problems, np.intp)
    active = np.arange(n_problems)
    epochs = (
        _StreamEpochs(source, plan) if isinstance(source, StreamSource) else _ResidentEpochs(source, plan)
    )
    for epoch in range(1, plan.max_epochs + 1):
        learner.state[:, sgd.LOSS] = learner.state[:, sgd.MISTAKES] = 0.0
        learner = epochs.run(learner, epoch, active)
        learner.settle(source)

        state = learner.state
        losses = state[:, sgd.LOSS] / learner.total_weights
        history.mistakes.append(int(state[:, sgd.MISTAKES].sum()))
        history.losses.append(float(losses.sum()))
        if plan.report is not None:
            plan.report(f"Epoch {epoch}: {history.mistakes[-1]} mistakes, mean loss {history.losses[-1]:.6g}")

        done = (state[:, sgd.MISTAKES] == 0) & plan.stops_when_clean
        if plan.tol is not None:
            cost = losses + learner.penalties() if plan.held_out is None else learner.held_out_errors()
            stalled = np.where(cost > best - plan.tol, stalled + 1, 0)
            best = np.minimum(best, cost)
            if plan.cuts_rate:
                cut = (stalled >= plan.patience) & (state[:, sgd.RATE] > _LEAST_ADAPTIVE_RATE)
                state[cut, sgd.RATE] /= _ADAPTIVE_CUT
                stalled[cut] = 0
            done |= stalled >= plan.patience
        active = active[~done[active]]
        if not len(active):
            history.converged = True
            break
    return learner.progress(start.step + len(history.losses) * source.n_rows), history


def _epoch_seed(plan: EpochPlan, epoch: int) -> int | None:
    return None if plan.seed is None else plan.seed + (epoch << 31)


class _ResidentEpochs:
    def __init__(self, source: ResidentSource, plan: EpochPlan) -> None:
        self._source, self._plan = source, plan
        self._visits = source.walk(_epoch_seed(plan, 0))

    def run(self, learner: "_Learner", epoch: int, active: Integers) -> "_Learner":
        source, visits = self._source, self._visits
        self._visits = following = source.walk(_epoch_seed(self._plan, epoch))
        if len(active) > 1 or epoch == self._plan.max_epochs or source.n_rows < _LEAST_ROWS_TO_SHUFFLE_AHEAD:
            return learner.take(visits, active)
        # Taking the next epoch's first visit makes it shuffle the rows, so do that on another thread
        # meanwhile.
        jobs: list[Callable[[], Any]] = [lambda: learner.take(visits, active), lambda: next(following)]
        self._visits = chain(parallel_map(lambda job: job(), jobs)[1:], following)
        return learner


class _StreamEpochs:
    def __init__(self, source: StreamSource, plan: EpochPlan) -> None:
        self._source, self._plan = source, plan

    def run(self, learner: "_Learner", epoch: int, active: Integers) -> "_Learner":
        """The learner travels to the parts, so what comes back may be a copy."""
        seed = _epoch_seed(self._plan, epoch - 1)

        def step(learner: _Learner, part: ResidentSource, number: int) -> _Learner:
            return learner.take(
                part.walk(None if seed is None else seed + (number << 40) % (1 << 62)), active
            )

        return self._source.in_turn(step, learner, seed)


class _Learner:
    """The arrays that the kernel updates."""

    def __init__(self, data: TrainingSet, plan: EpochPlan, start: Progress) -> None:
        source = data.source
        self.rule, self.step, self.weighted = plan.rule, start.step, source.is_weighted
        self.is_sparse, self.n_values, self.is_finite = source.is_sparse, source.n_values, True
        n_problems, self.width = start.weights.shape
        self.averages = plan.rule.average_from < np.inf
        require_room_for_model(n_problems, self.width, copies=2 + 3 * self.averages + bool(plan.rule.l1))
        self.V = _aligned_rows(n_problems, self.width)
        self.U = _aligned_rows(n_problems, self.width) if self.averages else _UNUSED
        self.paid = _aligned_rows(n_problems, self.width) if plan.rule.l1 else _UNUSED
        self.weights[:] = start.weights

        self.positives = np.arange(n_problems) + (n_problems == 1)
        self.state = state = np.zeros((n_problems, sgd.STATE_WIDTH))
        state[:, sgd.POSITIVE] = self.positives
        state[:, sgd.POSITIVE_FACTOR] = plan.class_factors[self.positives]
        state[:, sgd.NEGATIVE_FACTOR] = plan.class_factors[0] if n_problems == 1 else 1.0
        state[:, sgd.RATE], state[:, sgd.SCALE], state[:, sgd.BIAS] = plan.rate, 1.0, start.biases
        if self.averages and start.sums is not None:
            self.U[:, : self.width], state[:, sgd.BIAS_SUM], state[:, sgd.AVERAGED] = start.sums

        totals = data.class_totals
        self.is_trained: Array | None = None
        if plan.held_out is not None:
            self.validation = data.select(plan.held_out)
            self.is_trained = np.ones(source.n_rows, bool)
            self.is_trained[plan.held_out] = False
            totals = totals - self.validation.class_totals
            if plan.tol is None:  # No pass would ever read the rows that are held out.
                self.validation.source.require_finite()
        own = totals[self.positives]
        both = own * state[:, sgd.POSITIVE_FACTOR] + (totals.sum() - own) * state[:, sgd.NEGATIVE_FACTOR]
        self.total_weights = np.where(both > 0, both, 1.0)

    @property
    def weights(self) -> Floats:
        return self.V[:, : self.width]

    def take(self, visits: Iterator[Visit], active: Integers) -> Self:
        groups = self._groups(active)
        self.is_finite = self.is_finite and all(self._take_steps(visit, groups) for visit in visits)
        return self

    def settle(self, source: Source) -> None:
        sgd.settle(self.V, self.U, self.state)
        if not (self.is_finite and np.isfinite(self.V).all() and np.isfinite(self.state).all()):
            source.require_finite()
            raise ValueError(
                "Floating-point under-/overflow occurred: the weights grew without bound. Scale the columns "
                "(with StandardScaler, say), or lower the learning rate."
            )

    def _groups(self, active: Integers) -> list[Integers]:
        """The problems of each task. They do not interact, so the grouping cannot change a result."""
        if len(active) == 1 or len(active) * self.n_values < _LEAST_THREADED_WORK:
            return [active]
        threads = get_num_threads()
        rounds = -(-len(active) * self.width // (threads * _GROUP_WEIGHTS))
        return np.array_split(active, min(threads * rounds, len(active)))

    def _take_steps(self, visit: Visit, groups: list[Integers]) -> bool:
        X, y, rows = visit.block.X, visit.block.y, visit.rows
        weight = visit.block.weight if self.weighted else _UNWEIGHTED
        if self.is_trained is not None:
            rows = frozen(rows[self.is_trained[visit.numbers]])
        if self.is_sparse and (self.rule.l1 or self.rule.schedule >= sgd.AGGRESSIVE_1):
            # These rules are not linear in the values, so entries that repeat must be summed first.
            X, y = without_repeats(take_rows(X, rows)), frozen(y[rows])
            weight = frozen(weight[rows]) if self.weighted else weight
            rows = frozen(np.arange(len(rows)))
        arrays = self.V, self.U, self.paid, self.state
        finite = parallel_map(
            lambda group: sgd.take_steps(X, y, weight, rows, self.step, self.rule, group, *arrays), groups
        )
        self.step += len(rows)
        return all(finite)

    def penalties(self) -> Floats:
        total, W = np.zeros(len(self.state)), self.weights
        if self.rule.l2:
            total += 0.5 * self.rule.l2 * np.einsum("kj,kj->k", W, W)
        if self.rule.l1:
            total += self.rule.l1 * np.abs(W).sum(axis=1)
        return total

    def held_out_errors(self) -> Floats:
        source = self.validation.source
        scores = linear_outputs(source, self.weights.copy(), self.state[:, sgd.BIAS].copy(), SCORES)
        wrong = (scores > 0) != (self.validation.codes[:, None] == self.positives)
        return np.average(wrong, axis=0, weights=source.weight)

    def progress(self, step: float) -> Progress:
        biases, bias_sums, counts = (self.state[:, c].copy() for c in (sgd.BIAS, sgd.BIAS_SUM, sgd.AVERAGED))
        sums = (self.U[:, : self.width].copy(), bias_sums, counts) if self.averages else None
        return Progress(self.weights.copy(), biases, step, sums)


def _aligned_rows(n_rows: int, width: int) -> Floats:
    """Zeros, with rows padded to whole cache lines: no load straddles two, and no two threads share one."""
    return aligned_zeros((n_rows, -(-width // _LINE) * _LINE), np.float64)
