"""Every row's scores under each split's model, with the residuals and the held-out loss that follow."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastlin._kernels.cells import add_by_cell
from fastlin._objective.loss import probabilities
from fastlin._runtime.cached import cached_property
from fastlin._search.holdout import HoldOut
from fastlin._types import Array, Floats

# The L2 strengths that a new term may have.
STRENGTHS: Array = 3.0 ** np.arange(-2, 8)


@dataclass
class Scores:
    holdout: HoldOut
    y: Array
    weight: Floats
    values: Floats  # with shape (splits, rows, scores); two classes have one score

    def moved(self, cells: Array, steps: Floats) -> Self:
        """With a step for each split, cell and score."""
        return replace(self, values=self.values + steps.take(cells, axis=1))

    def of_no_model(self) -> Self:
        """Those that give each class its share."""
        logarithms = np.log(np.bincount(self.y, self.weight))
        biases = np.diff(logarithms) if len(logarithms) == 2 else logarithms
        return replace(self, values=np.broadcast_to(biases, self.values.shape))

    @cached_property
    def losses(self) -> Floats:
        """Each row's weighted log loss in the split that holds it out, or else 0."""
        return self._losses(values[rows] for values, rows in zip(self.values, self.holdout.held, strict=True))

    def gains(self, cells: Array, steps: Floats) -> Floats:
        """How far ``moved`` would lower each row's loss."""
        splits = zip(self.values, self.holdout.held, steps, strict=True)
        return self.losses - self._losses(
            z.take(rows, 0) + own.take(cells[rows], 0) for z, rows, own in splits
        )

    def _losses(self, held_values: Iterable[Floats]) -> Floats:
        """The solvers' kernels give only a sum over the rows, and SciPy's ``log_expit`` is twice as slow."""
        losses = np.zeros(len(self.y))
        for z, rows in zip(held_values, self.holdout.held, strict=True):
            y = self.y[rows]
            if z.shape[1] == 1:
                against = z[:, 0] * (1 - 2 * y)
                losses[rows] = np.maximum(against, 0) + np.log1p(np.exp(-abs(against)))
            else:
                z -= z.max(axis=1, keepdims=True)
                losses[rows] = np.log(np.exp(z).sum(axis=1)) - z[np.arange(len(z)), y]
        return losses * self.weight

    @cached_property
    def loss(self) -> float:
        return float(self.losses.sum())

    @cached_property
    def derivatives(self) -> Array:
        """For each split and row, the weighted residual of each score, and then the curvature of each."""
        z, K = self.values, self.values.shape[2]
        if K == 1:
            p = (1 + np.tanh(z / 2)) / 2
            residual, curvature = self.y[:, None] - p, p * (1 - p)
        else:
            p = probabilities(z.transpose(2, 0, 1).copy()).transpose(1, 2, 0)
            # Classes step at once and toward each other, so the Hessian's own diagonal would overshoot.
            residual, curvature = (self.y[:, None] == np.arange(K)) - p, p * np.minimum(1, 2 - 2 * p)
        # Single precision halves the memory that each candidate's pass must read and scatter to.
        derivatives = np.empty((*z.shape[:2], 2 * K), np.float32)
        np.multiply(residual, self.weight[:, None], out=derivatives[..., :K])
        np.multiply(curvature, self.weight[:, None], out=derivatives[..., K:])
        return derivatives

    def sums(self, cells: Array, count: int) -> Floats:
        """The derivatives by split and cell: of the training rows, and then of the held-out ones."""
        sums = np.zeros((len(self.values), count, 2, self.derivatives.shape[2]))
        for is_held, derivatives, own in zip(self.holdout.is_held, self.derivatives, sums, strict=True):
            add_by_cell(cells, is_held, derivatives, own)
        return sums

    def improves_on(self, earlier: Self, least: float, errors: float) -> bool:
        return self.holdout.is_gain(earlier.losses - self.losses, least, errors)


def cell_steps(sums: Floats, strength: float) -> Floats:
    """One Newton step on the training rows, for a weight in each cell."""
    K = sums.shape[-1] // 2
    return sums[:, :, 0, :K] / (sums[:, :, 0, K:] + strength)


def step_gain(sums: Floats, steps: Floats) -> float:
    """How far these steps lower the held-out loss, to second order."""
    K = sums.shape[-1] // 2
    return float((steps * (sums[:, :, 1, :K] - steps * sums[:, :, 1, K:] / 2)).sum())
