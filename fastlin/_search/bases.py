"""Choosing a basis for each number, from the residuals summed over narrow ranges of its values."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastlin._search.design import Addition, Term
from fastlin._search.scores import STRENGTHS, Scores, cell_steps, step_gain
from fastlin._tables.bases import Basis, basis_width, curves, make_basis
from fastlin._tables.histograms import bin_edges, histogram, median
from fastlin._types import Array, Floats

_OPTIONS = (
    *(("ramps", 4), ("ramps", 8), ("ramps", 16), ("splines", 4), ("splines", 16)),
    *(("steps", 16), ("steps", 64), ("bins", 16), ("bins", 64), ("bins", 256), ("bins", 1024)),
)
_MONOTONE = ("ramps", "steps")
_LEAST_ROWS_PER_BIN = 20
# In log-likelihood. The best of so many options gains about 1 by chance.
_LEAST_GAIN = 3.0
# Each value in a row slows the fit and the prediction, and must repay this share of the loss.
_PRICE_OF_VALUE = 2e-5


class Curve(NamedTuple):
    """The key of a basis among a design's terms."""

    column: str
    shape: str
    n_bins: int


class _Step(NamedTuple):
    worth: float
    curve: Curve
    strength: float
    weights: Floats
    steps: Floats


class Number:
    """A column's rows in cells, within each of which every basis is nearly level. Gaps are the last."""

    def __init__(self, name: str, values: Floats, sign: int) -> None:
        self.sign, is_gap, counted = sign, np.isnan(values), histogram(values)
        found: dict[str, Any] = {"histogram": counted, "min": np.nanmin(values), "max": np.nanmax(values)}
        self.bases: dict[Curve, Basis] = {}
        for shape, n_bins in _OPTIONS:
            is_allowed = n_bins * _LEAST_ROWS_PER_BIN <= len(values) and (shape in _MONOTONE or not sign)
            if is_allowed and (basis := make_basis(found, shape, n_bins)) and not self._has(basis):
                self.bases[Curve(name, shape, n_bins)] = basis
        points = [bin_edges(counted, 256), *(basis["points"] for basis in self.bases.values())]
        edges = np.unique(np.concatenate(points))
        self.cells = np.where(is_gap, len(edges) + 1, edges.searchsorted(values, "right")).astype(np.int32)
        counts = np.bincount(self.cells, minlength=len(edges) + 2)
        shares = np.where(is_gap, 0, values) / counts[self.cells]
        self._means: Array = np.bincount(self.cells, shares, len(counts))
        self._means[-1] = median(counted)
        self._starts = np.concatenate([[found["min"]], edges, self._means[-1:]])
        # The bias, the number and its flag are in the model already, and may move along with the basis.
        line = (self._means - self._means[-1]) / (found["max"] - found["min"] or 1)
        self._free = np.column_stack([np.ones(len(counts)), line, np.arange(len(counts)) > len(edges)])

    def _has(self, basis: Basis) -> bool:
        return any(
            own["shape"] == basis["shape"] and np.array_equal(own["points"], basis["points"])
            for own in self.bases.values()
        )

    def _bins(self, basis: Basis) -> Array:
        return basis["points"].searchsorted(self._starts, "right")

    def table(self, curve: Curve) -> Floats:
        """The basis in each cell."""
        basis = self.bases[curve]
        if curve.shape in ("ramps", "splines"):
            return curves(basis, self._means).T
        compare = np.equal if curve.shape == "bins" else np.greater
        return compare(self._bins(basis)[:, None], np.arange(basis_width(basis))).astype(np.float64)

    def best_step(self, scores: Scores) -> _Step:
        sums = scores.sums(self.cells, len(self._means))
        steps = (
            self._by_bin(curve, sums) if curve.shape == "bins" else self._by_curve(curve, sums, scores.loss)
            for curve in self.bases
        )
        return max(steps, key=lambda step: step.worth)

    def _by_bin(self, curve: Curve, sums: Floats) -> _Step:
        bins = self._bins(basis := self.bases[curve])
        totals = np.zeros((len(sums), basis_width(basis), *sums.shape[2:]))
        np.add.at(totals.swapaxes(0, 1), bins, sums.swapaxes(0, 1))
        gains = [step_gain(totals, cell_steps(totals, strength)) for strength in STRENGTHS]
        weights = cell_steps(totals, strength := STRENGTHS[np.argmax(gains)])
        return _Step(max(gains), curve, strength, weights, weights[:, bins])

    def _by_curve(self, curve: Curve, sums: Floats, loss: float) -> _Step:
        """One Newton step under every strength, from one eigendecomposition for each split and score."""
        table, free = self.table(curve), self._free
        residual, curvature = np.split(sums[:, :, 0].transpose(0, 2, 1), 2, axis=1)
        weighted = free.T * curvature[..., None, :]
        projected = np.linalg.pinv(weighted @ free, hermitian=True) @ (weighted @ table)
        own = table - free @ projected
        values, vectors = np.linalg.eigh((own.swapaxes(2, 3) * curvature[..., None, :]) @ own)
        slopes = vectors.swapaxes(2, 3) @ (own.swapaxes(2, 3) @ residual[..., None])
        weights = vectors @ (slopes / (np.maximum(values, 0)[..., None] + STRENGTHS))
        steps = (own @ weights).transpose(3, 0, 2, 1)
        gains = [step_gain(sums, step) for step in steps]
        best, n_values = int(np.argmax(gains)), np.count_nonzero(table, axis=1)[self.cells[:1000]].mean()
        worth = gains[best] - _PRICE_OF_VALUE * loss * (n_values - 1)
        return _Step(worth, curve, STRENGTHS[best], weights[..., best].swapaxes(1, 2), steps[best])


def find_bases(numbers: Mapping[str, Number], scores: Scores) -> dict[Hashable, Addition]:
    """The best number goes first, and each later one is judged on what the earlier ones leave."""
    additions: dict[Hashable, Addition] = {}
    steps = {name: number.best_step(scores) for name, number in numbers.items() if number.bases}
    for name in sorted(steps, key=lambda name: -steps[name].worth):
        if steps[name].worth < _LEAST_GAIN:
            break
        number = numbers[name]
        step = number.best_step(scores) if additions else steps[name]
        # Far from the optimum a Newton step may overshoot.
        trials = (scores.moved(number.cells, step.steps * length) for length in (1, 0.5))
        if (trial := min(trials, key=lambda trial: trial.loss)).improves_on(scores, _LEAST_GAIN, 1):
            scores, table = trial, sp.csr_array(number.table(step.curve))
            term = Term(table.shape[1], step.curve.shape == "bins", number.sign)
            additions[step.curve] = Addition(term, step.strength, number.cells, table, 0 * step.weights)
    return additions
