"""Hard-margin planes of two classes, from few passes: each picks the rows that the solver then works on."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.rows import to_scipy, without_repeats
from fastlin._data.training_set import TrainingSet
from fastlin._kernels.links import SCORES
from fastlin._kernels.rows import Csr, Rows
from fastlin._linalg.least_norm import LeastNorm
from fastlin._models.prediction import linear_outputs
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.memory import require_room_for_model
from fastlin._stats.sums import row_norms
from fastlin._types import Floats, Integers

_WORKING_ROWS = 512  # of each class
_TOLERANCE = 1e-10
_LARGEST = 1e305
_ROUNDING = 16 * np.finfo(np.float64).eps
# The method is finite; this many steps for each possible binding row means that rounding made it cycle.
_MOST_STEPS_PER_ROW = 200


def scores_of(source: ResidentSource, w: Floats, b: float = 0.0) -> Floats:
    return linear_outputs(source, np.array([w]), np.array([b]), SCORES)[:, 0]


class MarginProblem:
    """Rows of classes 0 and 1, and the planes that put 1 on the positive side."""

    def __init__(self, data: TrainingSet) -> None:
        self._source: ResidentSource = data.source
        require_room_for_model(1, data.source.n_columns, copies=12)
        self._source.require_finite()
        self._sides = [np.flatnonzero(data.codes == code) for code in (0, 1)]
        low, high = np.full(data.source.n_columns, np.inf), np.full(data.source.n_columns, -np.inf)
        for X in self._blocks():
            low, high = np.minimum(low, _flat(X.min(axis=0))), np.maximum(high, _flat(X.max(axis=0)))
        with np.errstate(over="ignore"):
            self._spans, self._magnitudes = high - low, np.maximum(-low, high)
        # The weights are about the inverse of the gap between the classes, which may be far below the span.
        is_unfit = (self._magnitudes > _LARGEST) | ((self._spans > 0) & (self._spans < 1 / _LARGEST))
        if is_unfit.any():
            column, names = int(is_unfit.argmax()), data.source.names
            raise ValueError(
                f"X has values near {self._magnitudes[column]:.0e} in column "
                f"{column if names is None else repr(names[column])}, too close to the limits of float64 for "
                "a plane's weights. Rescale that column."
            )

    def any_plane(self) -> tuple[Floats, float] | None:
        """The widest plane once each column spans 1, which makes the search blind to units and offsets."""
        return self._widest(np.where(self._spans > 0, self._spans, 1.0))

    def widest_plane(self) -> tuple[Floats, float] | None:
        return self._widest(np.full(len(self._spans), self._spans.max() or 1.0))

    def shortest_augmented(self) -> Floats | None:
        """The shortest (w, b) with t (w . x + b) >= 1: the widest plane through 0 of the rows (x, 1)."""

        def worst(negative: Floats, positive: Floats, low: float, high: float, b: Floats) -> Floats:
            return np.append(positive, 1.0) if high + b[0] < -low - b[0] else -np.append(negative, 1.0)

        return self._solve(worst, np.ones(len(self._spans) + 1))

    def greatest_square(self) -> float:
        return float(row_norms(self._source).max())

    def _widest(self, units: Floats) -> tuple[Floats, float] | None:
        # With b free, a plane exists where w . (positive - negative) >= 2 for every pair of rows.
        w = self._solve(lambda negative, positive, *_: (positive - negative) / 2, units)
        if w is None:
            return None
        scores = scores_of(self._source, w)
        low, high = scores[self._sides[0]].max(), scores[self._sides[1]].min()
        middle = (low + high) / 2
        return (w, float(-middle)) if low < middle < high else None

    @serial_blas
    @np.errstate(all="ignore")
    def _solve(self, constraint: Callable[..., Floats], units: Floats) -> Floats | None:
        """Meet the constraint of the worst row of each class, until no row has one that is violated."""
        d, solver = len(self._spans), LeastNorm(len(units))
        steps_left = _MOST_STEPS_PER_ROW * min(len(units), self._source.n_rows)
        w, has_moved = solver.w, True
        while has_moved:
            has_moved, scores = False, scores_of(self._source, w[:d])
            negatives = self._take(self._sides[0], -scores[self._sides[0]])
            positives = self._take(self._sides[1], scores[self._sides[1]])
            while True:
                lows, highs = negatives @ w[:d], positives @ w[:d]
                i, j = lows.argmax(), highs.argmin()
                g = constraint(_flat(negatives[[i]]), _flat(positives[[j]]), lows[i], highs[j], w[d:])
                if g @ w >= 1 - _TOLERANCE - _ROUNDING * (abs(w[:d]) @ self._magnitudes):
                    break
                if not solver.require(g / units):
                    return None
                w, has_moved, steps_left = solver.w / units, True, steps_left - 1
                if not (steps_left and np.isfinite(w).all()):
                    raise ValueError(
                        "Rounding keeps the search for a plane from settling. Centre and scale the columns."
                    )
        return w

    def _take(self, rows: Integers, margins: Floats) -> Any:
        """The rows with the least margins."""
        if len(rows) > _WORKING_ROWS:
            rows = rows[np.argpartition(margins, _WORKING_ROWS)[:_WORKING_ROWS]]
        return _matrix(self._source.table.take(rows))

    def _blocks(self) -> Iterator[Any]:
        return (_matrix(visit.block.X) for visit in self._source.walk())


def _matrix(X: Rows) -> Any:
    return (
        to_scipy(without_repeats(X)).astype(np.float64) if isinstance(X, Csr) else np.asarray(X, np.float64)
    )


def _flat(values: Any) -> Floats:
    return np.ravel(values.toarray() if sp.issparse(values) else values)
