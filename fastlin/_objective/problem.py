"""The objective of logistic regression and of support vector machines: a weighted loss plus a penalty."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.source import Source
from fastlin._kernels.losses import loss_gradient, softmax_residuals
from fastlin._kernels.matmul import add_product
from fastlin._kernels.products import TILE_ROWS, scores
from fastlin._objective.layout import Layout
from fastlin._objective.loss import Loss, shortfall
from fastlin._objective.penalty import Penalty
from fastlin._stats.magnitudes import LEAST_SQUARE, refuse_overflow, require_in_range
from fastlin._stats.moments import UngroupedMoments
from fastlin._stats.products import ManyScores, aligned_zeros, has_many_scores, padded_width
from fastlin._types import Floats

# A column's gradient is under this many times its weighted spread, unless an offset swamps that spread.
_GRADIENT_SLACK = 1e10
# With more scores than this to a row, blocks must be shorter.
_FEW_SCORES = 64


class Point(NamedTuple):
    theta: Floats
    value: float
    gradient: Floats  # of the smooth part: all but the L1 terms and the bounds


@dataclass
class Problem:
    """Minimise sum_i weight_i loss(W x_i + b + offset_i, y_i) + penalty(W, b)."""

    source: Source
    class_totals: Floats
    loss: Loss
    penalty: Penalty
    seed: int = 0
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

    def _null_shares(self) -> Floats:
        shares = self.class_totals if self.penalty.has_free_bias else np.ones(len(self.class_totals))
        return np.maximum(shares / shares.sum(), 1e-16)

    def null_model(self) -> Floats:
        """Weights as near to 0 as the bounds allow, and biases that give each class its share."""
        theta = np.zeros(self.layout.size)
        W, b = self.layout.split(theta)
        b[:] = self.loss.null_model(self._null_shares())
        if self.source.offset is not None and self.penalty.has_free_bias:
            level = np.median(self.source.offset, axis=0)
            b -= level - level.mean() * (len(b) > 1)
        if self.penalty.is_bounded:
            self.penalty.project(W)
        return theta

    def null_value(self) -> float:
        """The objective with no weights, if there are no offsets."""
        return float((self.class_totals * self.loss.null_losses(self._null_shares())).sum())

    def negligible_value(self) -> float:
        """A value at which to stop: only an exact fit reaches it, or one that separates the classes."""
        weight = self.source.least_weight
        value = self.loss.negligible_value(weight, self.null_value())
        if value or not self.penalty.spares_a_column:
            return value
        # The loss never reaches 0, so the weights that have no penalty would grow for ever.
        return (1e-4 if self.penalty.is_zero else 1e-12) * weight

    def feasible(self, theta: Floats) -> Floats:
        """A copy of weights from elsewhere that a solver can start from."""
        W, _ = self.layout.split(theta := theta.copy())
        self.penalty.centre_classes(W)
        if self.penalty.is_bounded:
            self.penalty.project(W)
        return theta

    def moved(self, theta: Floats, step: Floats) -> Floats:
        """``theta + step``, where a weight stops at its bound."""
        theta = theta + step
        if self.penalty.is_bounded:
            self.penalty.project(self.layout.split(theta)[0], self.layout.split(step)[0])
        return theta

    def slope(self, point: Point, direction: Floats, *, is_arriving: bool = False) -> float:
        """The objective's derivative along ``direction``, just after the point or else just before it."""
        penalty = self.penalty
        if penalty.is_smooth:
            return float(point.gradient @ direction)
        (W, b), (D, d) = self.layout.split(point.theta), self.layout.split(direction)
        (G, g), side = self.layout.split(point.gradient), -1 if is_arriving else 1
        G = G + penalty.l1 * np.sign(np.where(W != 0, W, side * D))
        g = g + penalty.bias_l1 * np.sign(np.where(b != 0, b, side * d))
        return float(np.sum(G * D, where=~penalty.is_blocked(W, D)) + g @ d)

    def evaluate(self, theta: Floats, *, reads_all: bool = False) -> Point:
        """Unless it ``reads_all``, this skips blocks without weight, such as those of a test fold."""
        W, b = self.layout.split(theta)
        total = self.source.reduce(
            lambda: LossGradient(self, W, b, reads_all), size=len(theta), cost=1 + (len(W) - 1) / 4
        )
        return self.penalised(theta, total.loss, total.gradient)

    def penalised(self, theta: Floats, loss: float, gradient: Floats) -> Point:
        """From the loss alone and its gradient, which is overwritten."""
        (W, b), (G, g), penalty = self.layout.split(theta), self.layout.split(gradient), self.penalty
        G += penalty.l2 * W
        g[:] = g + penalty.bias_l2 * b if penalty.has_bias else 0
        return Point(theta, loss + penalty.value(W, b), gradient)

    def penalty_value(self, theta: Floats) -> float:
        return self.penalty.value(*self.layout.split(theta))

    def evaluate_checked(self, theta: Floats) -> Point:
        """The first evaluation, which is also the check that X is finite."""
        with np.errstate(invalid="ignore", over="ignore"):
            point = self.evaluate(theta, reads_all=True)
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
        if np.all((self.penalty.l2 >= least) | (self.penalty.l1 >= faint)):
            return
        slopes = np.abs(self.layout.split(point.gradient)[0]).max(axis=0)
        # A gradient of 0 is that of a column of zeros, unless small weights have made it underflow.
        if ((slopes < faint) & ((slopes > 0) | (total < 1 / _GRADIENT_SLACK))).any():
            columns = UngroupedMoments.of(self.source, 1)
            # The mean of a centred column may be exactly 0; its gradient shows that it is there.
            sizes = np.vstack([columns.mean, np.where(slopes < faint, slopes / total, 0.0)])
            require_in_range(columns.scatter[0], total, sizes, self.source.names)

    def shortfalls(self, theta: Floats) -> Floats:
        """1 - margin, for each row in memory."""

        def fill(block: Block, out: Floats) -> None:
            out[:, 0] = shortfall(self.block_scores(block, theta), block.y)

        return self.resident.map(fill, 1)[:, 0]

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

    def __init__(self, problem: Problem, W: Floats, b: Floats, reads_all: bool = True) -> None:
        self.loss, self.gradient, self._reads_all = 0.0, np.zeros(problem.layout.size), reads_all
        loss, scratch = (problem.loss.code, None) if len(b) == 1 else (None, np.empty((2, TILE_ROWS)))
        self._arguments = (loss, problem.loss.width, scratch, W, b, *problem.layout.split(self.gradient))
        self._tiled = None if problem.source.is_sparse else self._arguments[3:]

    def update(self, block: Block) -> None:
        if self._reads_all or block.weight[0] or block.weight.any():
            if self._tiled and has_many_scores(len(self._tiled[0]), *block.X.shape):
                self._update_by_tiles(block, *self._tiled)
            else:
                self.loss += loss_gradient(block.X, block.y, block.weight, block.offset, *self._arguments)

    def _update_by_tiles(self, block: Block, W: Floats, b: Floats, G: Floats, g: Floats) -> None:
        K, d = W.shape
        sums = aligned_zeros((K, padded_width(d)), np.float64)
        for rows, tile, Z in ManyScores(W, np.float64).tiles(block.X):
            R = np.empty((K, len(Z)))
            self.loss += softmax_residuals(Z, b, block.y[rows], block.weight[rows], block.offset[rows], R, g)
            add_product(R, tile, sums, False)
        with np.errstate(invalid="ignore", over="ignore"):
            G += sums[:, :d]

    def merge(self, other: Self) -> None:
        self.loss += other.loss
        with np.errstate(invalid="ignore", over="ignore"):
            self.gradient += other.gradient

    def __getstate__(self) -> dict[str, object]:
        """Another process only merges it."""
        return {"loss": self.loss, "gradient": self.gradient}
