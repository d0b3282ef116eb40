"""The penalty on a linear model: L1 and L2 terms and bounds, for each column and for the biases."""

import math
from typing import NamedTuple, Self

import numpy as np

from fastlin._types import Array, Floats, Integers

# One number for all columns, or one for each.
ByColumn = float | Floats

_EPSILON = float(np.finfo(np.float64).eps)


class Penalty(NamedTuple):
    """l1 |w| + l2 w^2 / 2 for each weight w, which must lie from ``lower`` to ``upper``.

    Every score has the same. The methods take weights W with shape (scores, columns), and biases b.
    """

    l1: ByColumn = 0.0
    l2: ByColumn = 0.0
    lower: ByColumn = -math.inf
    upper: ByColumn = math.inf
    bias_l1: float = 0.0
    bias_l2: float = 0.0
    has_bias: bool = True

    @property
    def has_l1(self) -> bool:
        return _any(self.l1 > 0)

    @property
    def is_bounded(self) -> bool:
        return _any(self.lower > -math.inf) or _any(self.upper < math.inf)

    @property
    def is_smooth(self) -> bool:
        return not _any((self.l1 > 0) | (self.lower > -math.inf) | (self.upper < math.inf))

    @property
    def has_free_bias(self) -> bool:
        return self.has_bias and self.bias_l1 == self.bias_l2 == 0

    @property
    def is_zero(self) -> bool:
        """Whether no weight is penalised. There may still be bounds."""
        return not _any(self.l1 + self.l2 > 0)

    @property
    def spares_a_column(self) -> bool:
        return _any(self.l1 + self.l2 == 0)

    def of_columns(self, columns: Integers | None) -> Self:
        """The penalty on some columns; None stands for all."""
        if columns is None:
            return self
        l1, l2, lower, upper = (v[columns] if isinstance(v, np.ndarray) else v for v in self[:4])
        return self._replace(l1=l1, l2=l2, lower=lower, upper=upper)

    def scaled(self, factor: float) -> Self:
        return self._replace(
            l1=self.l1 * factor,
            l2=self.l2 * factor,
            bias_l1=self.bias_l1 * factor,
            bias_l2=self.bias_l2 * factor,
        )

    def l2_with_bias(self, n_columns: int) -> Floats:
        """The L2 strength on each column, and then on the bias."""
        l2 = np.empty(n_columns + 1)
        l2[:-1], l2[-1] = self.l2, self.bias_l2
        return l2

    def kinks(self, n_columns: int) -> Floats:
        """A row (l1, lower, upper) for each column, and then for the bias."""
        kinks, reach = np.empty((n_columns + 1, 3)), math.inf if self.has_bias else 0.0
        kinks[:-1, 0], kinks[:-1, 1], kinks[:-1, 2] = self.l1, self.lower, self.upper
        kinks[-1] = self.bias_l1, -reach, reach
        return kinks

    def l1_value(self, W: Floats, b: Floats) -> float:
        if not self.has_l1:
            return 0.0
        return float(np.sum(self.l1 * np.abs(W).sum(axis=0)) + self.bias_l1 * np.abs(b).sum())

    def l2_value(self, W: Floats, b: Floats) -> float:
        if isinstance(self.l2, np.ndarray):
            on_weights = self.l2 @ np.einsum("kj,kj->j", W, W)
        else:
            on_weights = self.l2 * ((flat := W.ravel("K")) @ flat)
        return float(on_weights + self.bias_l2 * (b @ b)) / 2

    def value(self, W: Floats, b: Floats) -> float:
        return self.l2_value(W, b) + self.l1_value(W, b)

    def least_curvature(self, value: float) -> ByColumn:
        """The L2 strength that the penalty is worth, at an objective of ``value``.

        No weight can exceed value / l1, and up to that size the L1 term outweighs this much L2.
        """
        return self.l2 + self.l1 * np.minimum(self.l1 / value, 1e150) if self.has_l1 else self.l2

    def project(self, W: Floats, step: Floats | float = 0.0) -> None:
        """Put each weight within its bounds, and on one that it missed only by the rounding of ``step``."""
        slack = 2 * _EPSILON * (np.abs(W) + np.abs(step))
        np.copyto(W, self.lower, where=self.lower + slack >= W)
        np.copyto(W, self.upper, where=self.upper - slack <= W)

    def is_blocked(self, W: Floats, direction: Floats) -> Array:
        """Where a weight is at a bound, and ``direction`` leads out."""
        return ((self.lower >= W) & (direction <= 0)) | ((self.upper <= W) & (direction >= 0))

    def projected_gradient(self, W: Floats, G: Floats) -> Floats:
        """The smooth part's gradient G, less what the bounds' Lagrange multipliers take up.

        A limit on the gap that ignores the bounds holds with them too, if it starts from this gradient.
        """
        if not self.is_bounded:
            return G
        G = np.where(self.lower >= W, np.minimum(G, np.where(W >= 0, -self.l1, self.l1)), G)
        return np.where(self.upper <= W, np.maximum(G, np.where(W > 0, -self.l1, self.l1)), G)

    def violation(self, W: Floats, G: Floats) -> Floats:
        """For each column, its gradient over its L1 strength, or infinity if it has a weight.

        Above 1, a column without weights violates the KKT conditions.
        """
        up, down = -G.min(axis=0) * (self.upper > 0), G.max(axis=0) * (self.lower < 0)
        return np.where(W.any(axis=0), np.inf, np.maximum(up, down) / np.maximum(self.l1, 1e-300))

    def centre_classes(self, W: Floats) -> None:
        """Softmax ignores a number that is added to all of a column's weights, and L2 is least at mean 0."""
        if len(W) > 1:
            W -= W.mean(axis=0) * ((self.l1 == 0) & (self.lower == -math.inf) & (self.upper == math.inf))


def _any(truth: Array | bool) -> bool:
    """``np.any`` takes microseconds for a scalar, which a tiny fit would notice."""
    return truth if type(truth) is bool else bool(np.any(truth))
