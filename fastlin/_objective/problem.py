"""The objective of logistic regression and of support vector machines: a weighted loss plus a penalty."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.source import Source
from fastlin._kernels.losses import HINGE, LOGISTIC, SQUARED, loss_gradient
from fastlin._kernels.products import TILE_ROWS, scores
from fastlin._objective.hessians import Ridge
from fastlin._objective.layout import Layout
from fastlin._solvers.stopping import Point
from fastlin._stats.magnitudes import LEAST_SQUARE, refuse_overflow, require_in_range
from fastlin._stats.moments import UngroupedMoments
from fastlin._types import Floats

# A column's gradient is under this many times its weighted spread, unless an offset swamps that spread.
_GRADIENT_SLACK = 1e10

# With more scores than this to a row, blocks must be shorter.
_FEW_SCORES = 64


@dataclass
class Problem:
    """Minimise sum_i weight_i loss(W x_i + b + offset_i, y_i) + ridge terms + lasso terms.

    ``evaluate`` gives the smooth part, which is all of it but the lasso.
    """

    source: Source
    class_totals: Floats
    loss: int
    ridge: Ridge
    lasso: tuple[float, float] = (0.0, 0.0)  # on the weights, and on the biases
    width: float = 0.0  # over which the hinge's corner is rounded
    seed: int = 0
    is_staged: bool = False  # one of the steps by which ``at_hard_margin`` lowers the penalty
    layout: Layout = field(init=False)

    def __post_init__(self) -> None:
        n_scores = len(self.class_totals) if len(self.class_totals) > 2 else 1
        self.layout = Layout(n_scores, self.source.n_columns, "F" if self.source.is_sparse else "C")
        if n_scores > _FEW_SCORES and n_scores != self.source.n_scores:
            self.source = replace(self.source, n_scores=n_scores)  # type: ignore[type-var]

    @property
    def is_resident(self) -> bool:
        return isinstance(self.source, ResidentSource)

    @property
    def resident(self) -> ResidentSource:
        """The source, for the solvers that need random access."""
        assert isinstance(self.source, ResidentSource)
        return self.source

    @property
    def has_bias(self) -> bool:
        return self.ridge.bias < math.inf

    @property
    def has_free_bias(self) -> bool:
        return self.ridge.bias == 0 and self.lasso[1] == 0

    @property
    def is_penalised(self) -> bool:
        return self.ridge.weights > 0 or self.lasso[0] > 0

    def _null_probabilities(self) -> Floats:
        shares = self.class_totals if self.has_free_bias else np.ones(len(self.class_totals))
        return np.maximum(shares / shares.sum(), 1e-16)

    def null_model(self) -> Floats:
        """No weights; for the logistic loss, biases that give each class its share."""
        theta = np.zeros(self.layout.size)
        if self.loss == LOGISTIC:
            logs = np.log(self._null_probabilities())
            self.layout.split(theta)[1][:] = logs - logs.mean() if len(logs) > 2 else logs[1] - logs[0]
        return theta

    def null_value(self) -> float:
        """At least the objective at the null model, if there are no offsets."""
        losses = -np.log(self._null_probabilities()) if self.loss == LOGISTIC else 1.0
        return float((self.class_totals * losses).sum())

    def negligible_value(self) -> float:
        """A value at which to stop, since only a model that separates the classes can reach it.

        Without a penalty there is then no optimum. An SVM's is left to ``at_hard_margin``.
        """
        if self.loss == SQUARED:  # An exact fit, to rounding.
            return 1e-20 * self.null_value()
        if not self.is_penalised:
            return 1e-4 * self.source.least_weight
        if self.loss == LOGISTIC or self.width or self.is_staged:
            return 0.0
        return (1e-9 if self.loss == HINGE else 1e-5) * self.source.least_weight

    def evaluate(self, theta: Floats) -> Point:
        W, b = self.layout.split(theta)
        total = self.source.reduce(
            lambda: LossGradient(self, W, b), size=len(theta), cost=1 + (len(W) - 1) / 4
        )
        return self.penalised(theta, total)

    def penalised(self, theta: Floats, total: "LossGradient") -> Point:
        W, b = self.layout.split(theta)
        W_gradient, b_gradient = self.layout.split(total.gradient)
        if self.ridge.weights:
            W_gradient += self.ridge.weights * W
        if self.has_bias:
            b_gradient += self.ridge.bias * b
        else:
            b_gradient[:] = 0
        return Point(theta, total.loss + self.ridge_value(theta), total.gradient)

    def evaluate_checked(self, theta: Floats) -> Point:
        """The first evaluation, which is also the check that X is finite."""
        with np.errstate(invalid="ignore", over="ignore"):
            point = self.evaluate(theta)
            if not math.isfinite(point.value + point.gradient @ point.gradient):
                refuse_overflow(self.source)
        return point

    def require_curvature(self, point: Point) -> None:
        """Raise if a column's squares underflow, and no penalty stands in for them.

        Its weight would stay at 0 unnoticed. Only a tiny gradient, which it brings about, costs a pass.
        """
        total = float(self.class_totals.sum())
        least = LEAST_SQUARE * max(total, 1.0)
        faint = math.sqrt(least) * math.sqrt(total) * _GRADIENT_SLACK
        if self.ridge.weights >= least or self.lasso[0] >= faint:
            return
        slopes = np.abs(self.layout.split(point.gradient)[0]).max(axis=0)
        # A gradient of 0 is that of a column of zeros, unless small weights have made it underflow.
        if ((slopes < faint) & ((slopes > 0) | (total < 1 / _GRADIENT_SLACK))).any():
            columns = UngroupedMoments.of(self.source, 1)
            # The mean of a centred column may be exactly 0; its gradient shows that it is there.
            sizes = np.vstack([columns.mean, np.where(slopes < faint, slopes / total, 0.0)])
            require_in_range(columns.scatter[0], total, sizes, self.source.names)

    def ridge_value(self, theta: Floats) -> float:
        weights, b = theta[: -self.layout.n_scores], theta[-self.layout.n_scores :]
        on_bias = self.ridge.bias * (b @ b) if self.has_bias else 0.0
        return float(self.ridge.weights * (weights @ weights) + on_bias) / 2

    def lasso_value(self, theta: Floats) -> float:
        sizes, K = np.abs(theta), self.layout.n_scores
        return float(self.lasso[0] * sizes[:-K].sum() + self.lasso[1] * sizes[-K:].sum())

    def least_curvature(self, value: float) -> float:
        """The L2 strength that the penalty is worth, at an objective of ``value``.

        No weight can exceed value / lasso, and up to that size the lasso outweighs this much L2.
        """
        return self.ridge.weights + self.lasso[0] * min(self.lasso[0] / value, 1e150)

    def column_penalties(self, n_columns: int) -> tuple[Floats, Floats]:
        """The lasso and the ridge on each of that many columns, and then on the bias."""
        on_bias = (self.lasso[1], self.ridge.bias) if self.has_bias else (1e300, 0.0)
        return (
            np.append(np.full(n_columns, self.lasso[0]), on_bias[0]),
            np.append(np.full(n_columns, self.ridge.weights), on_bias[1]),
        )

    def block_scores(self, block: Block, theta: Floats) -> Floats:
        """The scores with their offsets, with shape (scores, rows)."""
        n = block.X.shape[0]
        Z = np.empty((self.layout.n_scores, n))
        W, b = self.layout.split(theta)
        if W[0, :8].any() or W.any():
            scores(block.X, 0, n, W, b, Z)
        else:  # Most fits start with no weights.
            Z[:] = b[:, None]
        if len(block.offset):
            Z += block.offset.T
        return Z


class LossGradient:
    """The statistic: the weighted loss at given weights, and its gradient."""

    def __init__(self, problem: Problem, W: Floats, b: Floats) -> None:
        self.loss, self.gradient = 0.0, np.zeros(problem.layout.size)
        loss, scratch = (problem.loss, None) if len(b) == 1 else (None, np.empty((2, TILE_ROWS)))
        self._arguments = (loss, problem.width, scratch, W, b, *problem.layout.split(self.gradient))

    def update(self, block: Block) -> None:
        self.loss += loss_gradient(block.X, block.y, block.weight, block.offset, *self._arguments)

    def merge(self, other: Self) -> None:
        self.loss += other.loss
        with np.errstate(invalid="ignore", over="ignore"):
            self.gradient += other.gradient

    def __getstate__(self) -> dict[str, object]:
        """Another process only merges it."""
        return {"loss": self.loss, "gradient": self.gradient}
