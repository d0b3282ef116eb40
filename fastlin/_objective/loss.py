"""One object for each loss that the solvers minimise. Kernels get its ``code``."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import entr, log_softmax, logit

from fastlin._kernels import losses as kernels
from fastlin._types import Array, Floats


class Loss:
    """A convex function of a row's scores and its label. The defaults are those of a smooth margin loss."""

    code: ClassVar[int]
    # Whether ``_kernels/dual.py`` has a step for it. It then needs ``loss_and_gap`` too.
    has_dual_step = False
    # Whether it is 0 from a margin of 1 on.
    has_margin = True
    # The hinge has a corner, and ``Problem.evaluate`` rounds it over this width.
    width = 0.0
    greatest_slope, greatest_curvature = np.inf, 2.0

    def null_model(self, shares: Floats) -> Floats | float:
        """The biases to start from, with no weights, for classes in these shares."""
        return 0.0

    def null_losses(self, shares: Floats) -> Floats | float:
        """The loss of a row of each class under the null model."""
        return 1.0

    def negligible_value(self, least_weight: float, null_value: float) -> float:
        """A penalised objective this small has lost its digits to the rounding of the scores.

        A margin loss gets there by separating the classes, and ``_solvers/continuation.py`` takes over.
        """
        return 1e-5 * least_weight

    def curvature(self, Z: Floats, y: Array) -> Floats:
        """In place of the scores, of shape (1, rows): the second derivatives."""
        kernels.curvatures(Z[0], y, self.code, self.width, Z[0])
        return Z

    def loss_and_gap(self, Z: Floats, y: Array, duals: Floats) -> Floats:
        """Each row's loss, and its Fenchel-Young gap: the loss plus its conjugate, less their product."""
        raise NotImplementedError

    def shortfall_at(self, slopes: Floats) -> tuple[Floats, Floats | float]:
        """For one score, the shortfalls at which the loss has these slopes above 0; and their derivatives."""
        return slopes / 2, 0.5


class Logistic(Loss):
    """With more than one score to a row, the softmax loss."""

    code, has_dual_step, has_margin = kernels.LOGISTIC, True, False
    greatest_slope, greatest_curvature = 1.0, 0.25

    def null_model(self, shares: Floats) -> Floats | float:
        logs = np.log(shares)
        return logs - logs.mean() if len(logs) > 2 else logs[1] - logs[0]

    def null_losses(self, shares: Floats) -> Floats:
        return -np.log(shares)

    def negligible_value(self, least_weight: float, null_value: float) -> float:
        return 0.0

    def curvature(self, Z: Floats, y: Array) -> Floats:
        """For softmax, the probabilities p. A row's second derivatives are then diag(p) - p p'."""
        return super().curvature(Z, y) if len(Z) == 1 else probabilities(Z)

    def loss_and_gap(self, Z: Floats, y: Array, duals: Floats) -> Floats:
        if len(Z) == 1:  # The row's own class first, and the other second.
            Z, y = np.array([(2 * y - 1) * Z[0], np.zeros(len(y))]), np.zeros_like(y)
            duals = np.column_stack([1 - duals, duals])
        # In logarithms, since a probability that underflows would hide how far off its row is.
        logs = log_softmax(Z, axis=0)
        divergence = np.exp(logs) - duals.T - duals.T * logs - entr(duals.T)
        return np.array([-logs[y, np.arange(len(y))], divergence.sum(axis=0)])

    def shortfall_at(self, slopes: Floats) -> tuple[Floats, Floats]:
        return 1 + logit(slopes), 1 / (slopes * (1 - slopes))


class SquaredHinge(Loss):
    code, has_dual_step = kernels.SQUARED_HINGE, True

    def loss_and_gap(self, Z: Floats, y: Array, duals: Floats) -> Floats:
        short = shortfall(Z, y)
        excess = np.maximum(short, 0)
        return np.array([excess**2, (excess - duals / 2) ** 2 + duals * (excess - short)])


@dataclass(frozen=True)
class Hinge(Loss):
    code, has_dual_step = kernels.HINGE, True
    width: float = 1.0
    greatest_slope, greatest_curvature = 1.0, np.inf

    def negligible_value(self, least_weight: float, null_value: float) -> float:
        return 1e-9 * least_weight

    def loss_and_gap(self, Z: Floats, y: Array, duals: Floats) -> Floats:
        short = shortfall(Z, y)
        excess = np.maximum(short, 0)
        return np.array([excess, excess - duals * short])


class Squared(Loss):
    """(1 - margin)^2: least squares on targets of -1 and 1."""

    code, has_dual_step, has_margin = kernels.SQUARED, True, False

    def negligible_value(self, least_weight: float, null_value: float) -> float:
        return 1e-20 * null_value  # an exact fit

    def loss_and_gap(self, Z: Floats, y: Array, duals: Floats) -> Floats:
        short = shortfall(Z, y)
        return np.array([short**2, (short - duals / 2) ** 2])


LOGISTIC, SQUARED_HINGE, HINGE, SQUARED = Logistic(), SquaredHinge(), Hinge(), Squared()


def shortfall(Z: Floats, y: Array) -> Floats:
    """1 - margin, for one score and labels of 0 and 1."""
    return 1 - (2 * y - 1) * Z[0]


def probabilities(Z: Floats) -> Floats:
    """Softmax along the first axis, in place."""
    Z -= Z.max(axis=0)
    np.exp(Z, out=Z)
    Z /= Z.sum(axis=0)
    return Z
