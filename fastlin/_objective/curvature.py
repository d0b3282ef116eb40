"""The Hessian of a problem's loss, as moments of the rows weighted by their curvature."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.rows import take_rows
from fastlin._data.source import Source
from fastlin._kernels import products
from fastlin._kernels.rows import scaled_norms
from fastlin._linalg.basis import PLAIN, Basis
from fastlin._objective.problem import LossGradient, Problem
from fastlin._runtime.threads import parallel_map, parallel_merge
from fastlin._stats.collinear import add_in_basis, basis_width
from fastlin._stats.moments import ScatterMoments, UngroupedMoments
from fastlin._stats.sums import sum_over
from fastlin._stats.terms import ColumnTerms, Term
from fastlin._types import Array, Floats, Integers

# Squares summed about a point far from their mean leave about this relative error in the variance.
_CANCELLATION = 1e-13
_GATHERED_VALUES = 1 << 18
# A row has faded if less than this share of its curvature is left.
_FADED = 0.1


class Request(NamedTuple):
    """Which terms to compute: those at ``theta``, for each score or each pair of classes, in a basis."""

    theta: Floats
    by_pair: bool
    basis: Basis = PLAIN
    damping: float = 0.0
    faded_at: Floats | None = None  # If given, only the rows that have faded at these weights count.


def row_factors(problem: Problem, block: Block, theta: Floats) -> Floats:
    """With shape (scores, rows): the loss's second derivative for one score, probabilities for several."""
    return problem.loss.curvature(problem.block_scores(block, theta), block.y)


def all_row_factors(problem: Problem, theta: Floats) -> Floats:
    """``row_factors`` of every resident row, with shape (rows, scores)."""

    def fill(block: Block, out: Floats) -> None:
        out[:] = row_factors(problem, block, theta).T

    K = problem.layout.n_scores
    return problem.resident.map(fill, K, cost=1 + K / 4)


def row_curvatures(
    factors: Floats, weight: Floats | float, by_pair: bool, damping: float = 0.0
) -> Iterator[Floats]:
    """Each row's weight in each term: one term for each score, or for each pair of classes.

    Every row gets ``damping`` times the mean curvature on top of its own.
    """
    terms: Iterable[Floats] = factors
    if len(factors) > 1:
        terms = (p * q for p, q in combinations(factors, 2)) if by_pair else (p * (1 - p) for p in factors)
    for curvature in terms:
        yield weight * (curvature + damping * curvature.mean() if damping else curvature)


def total_curvature(problem: Problem, theta: Floats, block: Block) -> Floats:
    """Of each row, over all scores."""
    return np.sum(list(row_curvatures(row_factors(problem, block, theta), block.weight, False)), axis=0)


def has_faded(before: Floats, after: Floats) -> Array:
    return after < _FADED * before


def count_terms(n_scores: int, by_pair: bool) -> int:
    return n_scores * (n_scores - 1) // 2 if by_pair and n_scores > 1 else n_scores


def diagonal_terms(problem: Problem, theta: Floats, damping: float = 0.0) -> ColumnTerms:
    """Each score's total curvature, and the columns' means and squared deviations under it."""
    source, layout = problem.source, problem.layout
    K, d, order = layout
    origin = source.origin

    def sums(block: Block) -> Floats:
        factors = row_factors(problem, block, theta)
        H = np.column_stack(list(row_curvatures(factors, block.weight, False, damping)))
        total = np.zeros((2, K, d + 1), order=order)
        # Through its module, so that a pickle holds the kernel's name rather than its code.
        products.accumulate_powers(block.X, H, origin, total)
        total[0, :, d] = H.sum(axis=0)
        return total

    total = sum_over(source, sums, size=2 * layout.size, cost=2 + K / 2)
    weight, first, second = total[0, :, d], total[0, :, :d], total[1, :, :d]
    mean = first / np.maximum(weight, np.finfo(float).tiny)[:, None]
    scatter = np.maximum(second - first * mean, _CANCELLATION * second)
    if not source.is_sparse:
        mean += origin
        scatter = np.where(scatter > 0, scatter, _CANCELLATION * weight[:, None] * mean * mean)
    return ColumnTerms(weight, mean, scatter)


class _TermMoments:
    def __init__(self, moments: list[ScatterMoments]) -> None:
        self.moments = moments

    def merge(self, other: Self) -> None:
        for moments, part in zip(self.moments, other.moments, strict=True):
            moments.merge(part)

    def terms(self, source: Source) -> list[Term]:
        for moments in self.moments:
            moments.require_finite(source)
        return [Term(moments.weight[0], moments.mean[0], moments.scatter[0]) for moments in self.moments]


class Scatters(_TermMoments):
    """The statistic: full moments for each term and, if it is asked for, the loss with its gradient."""

    def __init__(self, problem: Problem, request: Request, with_loss: bool) -> None:
        layout, width = problem.layout, basis_width(request.basis, problem.source)
        super().__init__(
            [ScatterMoments(1, width) for _ in range(count_terms(layout.n_scores, request.by_pair))]
        )
        self._problem, self._request = problem, request
        self.losses = [LossGradient(problem, *layout.split(request.theta))] if with_loss else []

    @classmethod
    def of(cls, problem: Problem, request: Request, with_loss: bool = False) -> Self:
        source, n_terms = problem.source, count_terms(problem.layout.n_scores, request.by_pair)
        width = basis_width(request.basis, source)
        return source.reduce(
            lambda: cls(problem, request, with_loss),
            size=8 * n_terms * width**2,
            cost=n_terms * (2 + min(source.n_values / source.n_rows, width) / 16),
        )

    def update(self, block: Block) -> None:
        theta, by_pair, basis, damping, faded_at = self._request

        def curvatures(theta: Floats, damping: float) -> Iterator[Floats]:
            return row_curvatures(row_factors(self._problem, block, theta), block.weight, by_pair, damping)

        later = None if faded_at is None else curvatures(faded_at, 0.0)
        for moments, curvature in zip(self.moments, curvatures(theta, damping), strict=True):
            if later is None:
                add_in_basis(moments, block.X, curvature, basis)
            elif len(rows := np.flatnonzero(has_faded(curvature, next(later)))):
                add_in_basis(moments, take_rows(block.X, rows), curvature[rows], basis)
        for loss in self.losses:
            loss.update(block)

    def merge(self, other: Self) -> None:
        super().merge(other)
        for loss, part in zip(self.losses, other.losses, strict=True):
            loss.merge(part)

    def __getstate__(self) -> dict[str, object]:
        """Another process only merges it."""
        return {"moments": self.moments, "losses": self.losses}


def exact_terms(problem: Problem, request: Request) -> list[Term]:
    return Scatters.of(problem, request).terms(problem.source)


def row_distances(source: ResidentSource) -> tuple[Floats, Floats]:
    """About each row's squared distance from the mean, in standard deviations; and those deviations."""
    d = source.n_columns
    moments = source.reduce(lambda: UngroupedMoments(1, d), size=2 * d)
    moments.require_finite(source)
    mean, variance = moments.mean[0], moments.scatter[0] / moments.weight[0]
    spread = np.sqrt(variance + mean * mean * source.is_sparse)
    scale = np.divide(1, spread, out=np.zeros(d), where=spread > 0)
    norms = source.map(lambda block, out: scaled_norms(block.X, mean, scale, out.reshape(-1)), 1)[:, 0]
    return norms + norms.mean() + 1, spread


def draw_rows(priority: Floats, n_rows: int, random: np.random.Generator) -> tuple[Integers, Floats]:
    """About ``n_rows`` rows, with chances that follow ``priority``; and the chance that each had."""
    chance = priority.copy()
    for _ in range(3):  # What the certain rows cannot use goes to the others.
        chance *= n_rows / max(chance.sum(), np.finfo(float).tiny * n_rows)
        np.minimum(chance, 1, out=chance)
    rows = np.flatnonzero(random.random(len(chance)) < chance)
    return rows, chance[rows]


class CurvatureSampler:
    """Estimates the terms from the rows that matter most to each.

    A row's chance follows its curvature and its distance from the mean in standard deviations, so that a rare
    column's few rows and a heavy tail's outliers are all but certain to be taken.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._distances, spread = row_distances(problem.resident)
        self.fits_float32 = bool(np.all((spread == 0) | ((spread > 1e-9) & (spread < 1e9))))

    def terms(self, request: Request, n_rows: int, precision: type, seed: int) -> list[Term]:
        """The same ``seed`` draws the same rows."""
        return self.moments(request, n_rows, precision, seed).terms(self._problem.source)

    def moments(self, request: Request, n_rows: int, precision: type, seed: int) -> _TermMoments:
        source, (theta, by_pair, basis, damping, faded_at) = self._problem.resident, request
        d, random = basis_width(basis, source), np.random.default_rng(seed)

        def curvatures(theta: Floats, damping: float) -> Iterator[Floats]:
            weight = 1.0 if source.weight is None else source.weight
            return row_curvatures(all_row_factors(self._problem, theta).T, weight, by_pair, damping)

        later, samples = None if faded_at is None else curvatures(faded_at, 0.0), []
        for curvature in curvatures(theta, damping):
            rows, chance = draw_rows(curvature * self._distances, n_rows, random)
            weights = curvature[rows] / chance
            counts = slice(None) if later is None else has_faded(curvature[rows], next(later)[rows])
            samples.append((rows[counts], weights[counts]))

        def summarise(sample: tuple[Integers, Floats]) -> ScatterMoments:
            rows, weights = sample
            # Each piece is a task, and must repay its own d x d result.
            values = len(rows) * source.n_values // source.n_rows
            pieces = 1 + values // max(_GATHERED_VALUES, 4 * d * d)

            def piece(part: int) -> ScatterMoments:
                moments = ScatterMoments(1, d, precision=precision)
                if len(rows[part::pieces]):
                    add_in_basis(moments, source.table.take(rows[part::pieces]), weights[part::pieces], basis)
                return moments

            return parallel_merge(piece, range(pieces))

        return _TermMoments(parallel_map(summarise, samples))


class PartSampler:
    """The same for a stream, in one pass: each part draws its share of the rows."""

    fits_float32 = False

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def terms(self, request: Request, n_rows: int, precision: type, seed: int) -> list[Term]:
        problem = self._problem

        def sample(part: ResidentSource, number: int) -> _TermMoments:
            share = -(-n_rows * part.n_rows // problem.source.n_rows)
            sampler = CurvatureSampler(replace(problem, source=part))
            return sampler.moments(request, share, precision, seed + number)

        return problem.source.over_parts(sample).terms(problem.source)
