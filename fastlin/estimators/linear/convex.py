"""What logistic regression and the SVM share: a start, a seed, and a report on how the solver ended."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastlin._data.streams.stream_set import StreamSet
from fastlin._data.training_set import TrainingSet
from fastlin._models.penalty_range import l1_range, l1_threshold, l2_range
from fastlin._runtime.warn import warn
from fastlin._solvers.stopping import Outcome, Solution, Stopping
from fastlin._types import Floats, Input
from fastlin.estimators._base import Fitted
from fastlin.estimators._linear import SparseCoefficients
from fastlin.estimators._parameters import check_flags, check_number, draw_seed
from fastlin.estimators.linear.column_penalties import (
    ColumnPenalties,
    check_against_stream,
    check_column_penalties,
    column_penalties,
)
from fastlin.estimators.linear.problems import Problems


class ConvexClassifier(SparseCoefficients):
    bounds: Any
    fit_intercept: bool
    max_iter: int
    penalty_factor: Any
    random_state: Any
    tol: float
    verbose: int
    warm_start: bool

    def _check_parameters(self) -> None:
        check_number(self, "tol", at_least=0)
        check_number(self, "max_iter", at_least=0, integer=True)
        check_number(self, "intercept_scaling", above=0)
        check_number(self, "verbose", at_least=0, integer=True)
        check_flags(self, "fit_intercept", "warm_start")
        check_column_penalties(self)

    @contextmanager
    def _stream_set(self, X: Input, y: Input, sample_weight: Input) -> Iterator[StreamSet]:
        check_against_stream(self, X)
        with super()._stream_set(X, y, sample_weight) as data:
            yield data

    def _column_penalties(self, data: TrainingSet) -> ColumnPenalties:
        return column_penalties(self, data.source.n_columns, data.source.schema)

    def _seed(self) -> int:
        """Randomness changes only the route to the optimum, so by default it is fixed and fits repeat."""
        return 0 if self.random_state is None else draw_seed(self.random_state)

    def _warm_hyperplanes(self, data: TrainingSet) -> tuple[Floats, Floats] | None:
        """The present weights and biases, if they were asked for and fit the new data."""
        if not (self.warm_start and hasattr(self, "coef_") and hasattr(self, "intercept_")):
            return None
        W, b = self._hyperplanes()
        n_scores = len(data.classes) if len(data.classes) > 2 else 1
        return (W, b * self.fit_intercept) if W.shape == (n_scores, data.source.n_columns) else None

    def _stopping(self, label: str = "") -> Stopping:
        """``label`` tells the fit's log from those of others beside it."""
        if not self.verbose:
            return Stopping(self.tol, self.max_iter)
        name = type(self).__name__ + label
        return Stopping(self.tol, self.max_iter, log=lambda line: sys.stderr.write(f"{name}: {line}\n"))

    def _report(self, solution: Solution) -> None:
        model = type(self).__name__
        if not np.isfinite(solution.theta).all():
            raise ValueError(f"{model} overflowed: C, X or the weights are too large or small. Rescale them.")
        if solution.outcome is Outcome.EXHAUSTED:
            advice = f"Raise max_iter (now {self.max_iter}), or lower C."
        elif solution.outcome is Outcome.STALLED:
            advice = (
                "Centre any column whose mean dwarfs its spread, subtract columns that are nearly equal, "
                "look for a huge value or weight, or lower C."
            )
        else:
            return
        warn(f"{model} failed to converge: {solution.outcome.value}. {advice}", ConvergenceWarning)


class PathClassifier(ConvexClassifier):
    """A model with one ``C``. A subclass supplies ``_problems`` and ``_fitted``, and gains a path."""

    C: float

    def _problems(self, data: TrainingSet) -> Problems:
        raise NotImplementedError

    def _fitted(self, problems: Problems, C: float, solutions: Sequence[Solution], is_first: bool) -> Fitted:
        """The attributes, after any warning. Only the first point need look for what no C can change."""
        raise NotImplementedError

    def _with_C(self, C: float) -> Self:
        twin = copy(self)
        twin.C = C
        return twin

    def _range_of_C(self, data: TrainingSet) -> tuple[float, float]:
        problems = self._problems(data)
        problems.data.require_two_classes()
        source, totals = problems.data.source, problems.data.class_totals
        if problems.l1_ratio:
            threshold = min(problems.each(lambda k: l1_threshold(problems.at(1.0, k))))
            return l1_range(source, threshold, problems.l1_ratio)
        shares = totals / totals.sum()
        # The hinge has no curvature of its own, and takes that of its square.
        curvature = 2.0 if problems.loss.has_margin else float(np.mean(shares * (1 - shares)))
        return l2_range(source, curvature, problems.columns.factor, self.fit_intercept)

    def _learn_path(self, data: TrainingSet, Cs: Floats) -> Iterator[Fitted]:
        """The attributes at each C, on demand."""
        problems = self._problems(data)
        problems.data.require_two_classes()
        for step, solutions in enumerate(problems.walk(Cs, self._stopping)):
            yield self._fitted(problems, Cs[step], solutions, step == 0)


def solvers_of(solutions: Iterable[Solution]) -> str:
    """The ``solver_`` of several fits: each solver that ran in any, in the order of first use."""
    return "+".join(dict.fromkeys(name for found in solutions for name in found.solver.split("+") if name))
