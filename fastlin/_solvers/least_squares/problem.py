"""What every ridge solver is given, and what it returns."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from fastlin._data.source import Source
from fastlin._runtime.cached import cached_property
from fastlin._stats.magnitudes import require_in_range
from fastlin._stats.means import grand_mean
from fastlin._stats.moments import UngroupedMoments
from fastlin._types import Array, Floats, Integers


@dataclass(eq=False)
class LeastSquares:
    """For each k, minimise sum_i weight_i (targets[y_i, k] - w_k . x_i - b_k)^2 + alpha_k |w_k|^2.

    Rows share their targets, so that classes and sets of labels are the same problem.
    """

    source: Source
    targets: Floats
    totals: Floats  # the weight of the rows that have each row of ``targets``
    alphas: Floats  # a row for each fit, and in it a penalty for each target
    fit_intercept: bool = True
    positive: bool = False  # whether w must be 0 or more
    target_means: Floats = field(init=False)
    level: Floats = field(init=False)  # the intercepts at W = 0

    def __post_init__(self) -> None:
        self.target_means = grand_mean(self.totals, self.targets)
        self.level = self.target_means if self.fit_intercept else np.zeros(self.n_targets)

    @property
    def n_targets(self) -> int:
        return self.targets.shape[1]

    @cached_property
    def centre(self) -> Floats:
        """Measuring the rows from here, and the targets from ``level``, eliminates the intercepts."""
        return self._columns.mean[0] if self.fit_intercept else np.zeros(self.source.n_columns)

    @cached_property
    def squares(self) -> Floats:
        """Each column's weighted sum of squares about the centre."""
        columns = self._columns
        return columns.scatter[0] + columns.weight[0] * (columns.mean[0] - self.centre) ** 2

    @cached_property
    def _columns(self) -> UngroupedMoments:
        found = UngroupedMoments.of(self.source, 1)
        require_in_range(found.scatter[0], found.weight[0], found.mean, self.source.names, self.alphas.min())
        return found

    def intercepts(self, W: Floats) -> Floats:
        return self.level - W @ self.centre


class RidgeFit(NamedTuple):
    W: Floats
    b: Floats
    solver: str
    iterations: Integers  # for each target; 0 for a direct solve
    is_solved: Array  # for each target

    @classmethod
    def direct(cls, W: Floats, b: Floats, solver: str = "cholesky", *, is_solved: bool = True) -> Self:
        return cls(W, b, solver, np.zeros(len(W), np.int32), np.full(len(W), is_solved))
