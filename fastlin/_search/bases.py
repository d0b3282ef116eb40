"""Choosing a basis for each number, from the residuals summed over narrow ranges of its values."""

import math
from collections.abc import Hashable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from fastlin._search.design import Addition, Term, looked_up
from fastlin._search.scores import STRENGTHS, Scores, cell_steps, step_gain
from fastlin._tables.bases import Basis, basis_width, curves, make_basis, values_per_row
from fastlin._tables.factors import Observed
from fastlin._tables.histograms import bin_edges, coarse_histogram, median
from fastlin._types import Array, Floats

_OPTIONS = (
    *(("ramps", 4), ("ramps", 8), ("ramps", 16), ("splines", 4), ("splines", 16)),
    *(("steps", 16), ("steps", 64), ("bins", 16), ("bins", 64), ("bins", 256), ("bins", 1024)),
)
_MONOTONE = ("ramps", "steps")
_LEAST_ROWS_PER_BIN = 20
# So many of a number's options are judged by the exact loss, as the second-order gain overrates long steps.
_FINALISTS, _STEP_LENGTHS = 3, (1, 0.5, 0.25)
# A basis must add this share of what those before it gained.
_LEAST_SHARE = 0.01
_PROMISING = 0.3
# Each value in a row slows the fit and the prediction, and must repay this share of the loss.
_PRICE_OF_VALUE = 2e-5


class BasisKey(NamedTuple):
    """The key of a basis among a design's terms."""

    column: str
    shape: str
    n_bins: int


class _Step(NamedTuple):
    """A basis with its best strength, and what one Newton step then adds to the scores in each cell."""

    gain: float
    key: BasisKey
    strength: float
    steps: Floats


class BasisCandidates:
    """The bases that one column of numbers may get.

    Its rows are grouped in cells so narrow that every basis is nearly constant in each. The last cell has the
    gaps. A basis is then scored from sums by cell, without a pass over the rows.
    """

    def __init__(self, name: str, observed: Observed, sign: int) -> None:
        values, places = observed.found["values"], observed.codes
        rows = np.bincount(places + 1)
        self.sign, counted = sign, coarse_histogram(values, rows[1:], rows[1:], 0)
        found = {"histogram": counted, "min": values[0], "max": values[-1]}
        self.bases: dict[BasisKey, Basis] = {}
        for shape, n_bins in _OPTIONS:
            is_allowed = n_bins * _LEAST_ROWS_PER_BIN <= len(places) and (shape in _MONOTONE or not sign)
            if is_allowed and (basis := make_basis(found, shape, n_bins)) and not self._has(basis):
                self.bases[BasisKey(name, shape, n_bins)] = basis
        points = [bin_edges(counted, 256), *(basis["points"] for basis in self.bases.values())]
        edges = np.unique(np.concatenate(points))
        cells = edges.searchsorted(values, "right")
        self.cells = np.append(cells, len(edges) + 1).astype(np.int32)[places]
        counts = np.bincount(cells, rows[1:], len(edges) + 2)
        self._means: Array = np.bincount(cells, values * (rows[1:] / counts[cells]), len(counts))
        self._means[-1] = median(counted)
        self._starts = np.concatenate([values[:1], edges, self._means[-1:]])
        # The bias, the number and its flag are in the model already, and may move along with the basis.
        line = (self._means - self._means[-1]) / (values[-1] - values[0])
        self._shares = counts / counts.sum()
        self._free = np.column_stack([np.ones(len(counts)), line, np.arange(len(counts)) > len(edges)])

    def _has(self, basis: Basis) -> bool:
        return any(
            own["shape"] == basis["shape"] and np.array_equal(own["points"], basis["points"])
            for own in self.bases.values()
        )

    def _bins(self, basis: Basis) -> Array:
        return basis["points"].searchsorted(self._starts, "right")

    def table(self, key: BasisKey) -> Floats:
        """The basis in each cell."""
        basis = self.bases[key]
        if key.shape in ("ramps", "splines"):
            return curves(basis, self._means).T
        compare = np.equal if key.shape == "bins" else np.greater
        return compare(self._bins(basis)[:, None], np.arange(basis_width(basis))).astype(np.float64)

    def options(self, scores: Scores, least: float) -> list[_Step]:
        """The best first. The costlier bases are tried only if a cheap one gains a part of ``least``."""
        sums = scores.sums(self.cells, len(self._means))
        first, *others = (key for key in self.bases if key.shape != "bins")
        steps = [self._by_bin(key, sums) for key in self.bases if key.shape == "bins"]
        steps.append(self._by_basis(first, sums))
        if self.sign or max(step.gain for step in steps) > _PROMISING * least:
            steps += [self._by_basis(key, sums) for key in others]
        return sorted(steps, key=lambda step: self.price(step.key, scores) - step.gain)[:_FINALISTS]

    def price(self, key: BasisKey, scores: Scores) -> float:
        """A wider basis has more ways to be lucky."""
        basis = self.bases[key]
        n_values = self._shares @ self._bins(basis) if key.shape in _MONOTONE else values_per_row(basis)
        return math.log(basis_width(basis)) + _PRICE_OF_VALUE * scores.loss * n_values

    def _by_bin(self, key: BasisKey, sums: Floats) -> _Step:
        bins = self._bins(basis := self.bases[key])
        totals = np.zeros((len(sums), basis_width(basis), *sums.shape[2:]))
        np.add.at(totals.swapaxes(0, 1), bins, sums.swapaxes(0, 1))
        gains = [step_gain(totals, cell_steps(totals, strength)) for strength in STRENGTHS]
        weights = cell_steps(totals, strength := STRENGTHS[np.argmax(gains)])
        return _Step(max(gains), key, strength, weights[:, bins])

    def _by_basis(self, key: BasisKey, sums: Floats) -> _Step:
        """One Newton step under every strength, from one eigendecomposition for each split and score."""
        table, free = self.table(key), self._free
        residual, curvature = np.split(sums[:, :, 0].transpose(0, 2, 1), 2, axis=1)
        weighted = free.T * curvature[..., None, :]
        projected = np.linalg.pinv(weighted @ free, hermitian=True) @ (weighted @ table)
        own = table - free @ projected
        values, vectors = np.linalg.eigh((own.swapaxes(2, 3) * curvature[..., None, :]) @ own)
        gradient = vectors.swapaxes(2, 3) @ (own.swapaxes(2, 3) @ residual[..., None])
        weights = vectors @ (gradient / (np.maximum(values, 0)[..., None] + STRENGTHS))
        steps = (own @ weights).transpose(3, 0, 2, 1)
        gains = [step_gain(sums, step) for step in steps]
        best = int(np.argmax(gains))
        return _Step(gains[best], key, STRENGTHS[best], steps[best])


def find_bases(numbers: Mapping[str, BasisCandidates], scores: Scores) -> dict[Hashable, Addition]:
    """The best number goes first, and each later one is judged on what the earlier ones leave."""
    additions: dict[Hashable, Addition] = {}
    first_loss, by_chance = scores.loss, scores.holdout.chance_gain(len(numbers) or 1)
    options = {name: number.options(scores, by_chance) for name, number in numbers.items() if number.bases}
    for name in sorted(options, key=lambda name: -options[name][0].gain):
        least = max(by_chance, _LEAST_SHARE * (first_loss - scores.loss))
        if options[name][0].gain < least:
            break
        number, trials = numbers[name], []
        for step, length in product(
            number.options(scores, least) if additions else options[name], _STEP_LENGTHS
        ):
            gains = scores.gains(number.cells, step.steps * length)
            trials.append((gains.sum() - number.price(step.key, scores), gains, step, length))
        worth, gains, step, length = max(trials, key=lambda trial: trial[0])
        if worth > least and scores.holdout.is_gain(gains, least, 1):
            scores, table = scores.moved(number.cells, step.steps * length), number.table(step.key)
            term = Term(table.shape[1], step.key.shape == "bins", sign=number.sign)
            start = np.zeros((len(step.steps), term.width, step.steps.shape[2]))
            additions[step.key] = Addition(term, step.strength, looked_up(table, number.cells), start)
    return additions
