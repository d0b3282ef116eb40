"""How a linear model's weights and biases lie in the flat vector that solvers work on."""

from typing import Literal, NamedTuple

import numpy as np

from fastlin._runtime.memory import require_room_for_model
from fastlin._types import Array


class Layout(NamedTuple):
    n_scores: int
    n_columns: int
    order: Literal["C", "F"]

    @property
    def size(self) -> int:
        return self.n_scores * (self.n_columns + 1)

    def require_room(self, copies: float) -> None:
        """Refuse a solver that holds more copies of the weights than fit in memory."""
        require_room_for_model(self.n_scores, self.n_columns, copies)

    def split(self, theta: Array) -> tuple[Array, Array]:
        """Views of the weights, with shape (scores, columns), and of the biases."""
        K = self.n_scores
        return theta[:-K].reshape((K, self.n_columns), order=self.order), theta[-K:]

    def join(self, W: Array, b: Array) -> Array:
        return np.concatenate([W.ravel(self.order), b])
