"""A convex model's problems on one training set: solved at one C by ``fit``, and at many by a path."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from fastlin._data.training_set import TrainingSet
from fastlin._kernels.matmul import LANES
from fastlin._objective.loss import Loss
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._runtime.threads import get_num_threads, parallel_map
from fastlin._solvers.path import walk_path
from fastlin._solvers.plan_labels import BatchSolver
from fastlin._solvers.stopping import Outcome, Solution, Stopping
from fastlin._types import Floats
from fastlin.estimators.linear.column_penalties import ColumnPenalties

Result = TypeVar("Result")

# Each class against the rest walks this many values of C in one go. It then keeps only its weights, since a
# solver's state for every class could outgrow X.
_STRETCH = 3


def batches(n_labels: int) -> list[range]:
    """Runs of labels that are solved together. They do not depend on the number of threads."""
    return [range(n_labels)[first : first + LANES] for first in range(0, n_labels, LANES)]


@dataclass(slots=True)
class Problems:
    """One problem, or with ``rest_factors``, one for each class against the rest."""

    data: TrainingSet
    loss: Loss
    columns: ColumnPenalties
    l1_ratio: float
    has_bias: bool
    seed: int
    # The bias is penalised as the weight of a column that holds this number; None leaves it free.
    bias_column: float | None = None
    # The weight of each class in its own problem.
    rest_factors: Floats | None = None

    def __len__(self) -> int:
        return 1 if self.rest_factors is None else len(self.rest_factors)

    def penalty(self, C: float) -> Penalty:
        strength, ratio = 1 / float(C), self.l1_ratio
        l1, l2 = strength * ratio if ratio else 0.0, strength * (1 - ratio) if ratio < 1 else 0.0
        penalty, size = self.columns.penalty(l1, l2, self.has_bias), self.bias_column
        if size is None:
            return penalty
        return penalty._replace(bias_l1=min(l1 / size, 1e300), bias_l2=min(l2 / size / size, 1e300))

    def at(self, C: float, k: int = 0) -> Problem:
        data = self.data
        if self.rest_factors is not None:
            data = data.one_against_rest(k)
            if self.rest_factors[k] != 1:
                data = data.with_class_factors(np.array([1.0, self.rest_factors[k]]))
        return Problem(data.source, data.class_totals, self.loss, self.penalty(C), self.seed)

    def label(self, k: int) -> str:
        """Tells a problem's log from those of the others."""
        return "" if self.rest_factors is None else f", class {self.data.classes[k]}"

    def each(self, task: Callable[[int], Result]) -> list[Result]:
        # Whole problems share the threads best, unless there are too few of them or each reads a stream.
        side_by_side = len(self) >= get_num_threads() and not self.data.source.read_cost
        return parallel_map(task, range(len(self))) if side_by_side else list(map(task, range(len(self))))

    def in_batches(self, C: float, solve: BatchSolver, stop: Stopping) -> list[Solution]:
        """Every problem's solution, from a solver that ``plan_labels`` gave."""
        found = parallel_map(lambda batch: solve([self.at(C, k) for k in batch], stop), batches(len(self)))
        return [solution for solutions in found for solution in solutions]

    def walk(
        self, Cs: Floats, stopping: Callable[[str], Stopping], neighbour: Sequence[Floats] | None = None
    ) -> Iterator[Sequence[Solution]]:
        """For each C, ascending and on demand, the solution of every problem.

        A single problem may have a ``neighbour``: its optima at the same Cs for nearly the same rows.
        """
        if len(self) == 1:
            for solution in self._walk(Cs, stopping, [neighbour], 0):
                yield [solution]
            return
        starts: list[Sequence[Floats] | None] = [None] * len(self)
        for first in range(0, len(Cs), _STRETCH):
            walk = partial(self._walk, Cs[first : first + _STRETCH], stopping, starts)
            walked = self.each(lambda k: list(walk(k)))  # noqa: B023
            yield from zip(*walked, strict=True)
            starts = [[solutions[-1].theta] * _STRETCH for solutions in walked]

    def _walk(
        self,
        Cs: Floats,
        stopping: Callable[[str], Stopping],
        neighbours: Sequence[Sequence[Floats] | None],
        k: int,
    ) -> Iterator[Solution]:
        problem, neighbour = self.at(Cs[0], k), neighbours[k]
        if problem.penalty.has_free_bias and np.count_nonzero(problem.class_totals) < 2:
            # No weights can improve on "always that class".
            return iter([Solution(problem.null_model(), Outcome.CONVERGED, 0, [])] * len(Cs))
        penalties = [self.penalty(C) for C in Cs]
        return walk_path(problem, penalties, stopping(self.label(k)), neighbour and neighbour[: len(Cs)])
