"""How sure an unpenalised logistic or softmax fit is: its covariance, classical and robust.

Everything is worked out about the columns' means and on a unit diagonal, so that units and offsets cost no
digits. Coefficients are contrasts with a reference class, and each score's bias comes last.
"""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from scipy.special import entr, expit

from fastlin._data.blocks import Block
from fastlin._data.inputs import as_table
from fastlin._data.vectors import frozen
from fastlin._linalg.semidefinite import noise_level, own_scale, solve_definite
from fastlin._objective.curvature import Request, exact_terms
from fastlin._objective.loss import probabilities
from fastlin._objective.preconditioners import Centred
from fastlin._objective.problem import Point, Problem
from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._solvers.plan import find_optimum
from fastlin._solvers.stopping import Start, Stopping
from fastlin._stats.moments import ScatterMoments
from fastlin._types import Array, Floats

# A column whose spread is under this share of its mean varies by rounding alone.
_LEAST_SPREAD = 1e-14
# On a unit diagonal, a smaller eigenvalue would leave a variance with few right digits.
_LEAST_EIGENVALUE = 1e-12
# A smaller part in a null vector is rounding.
_LEAST_INVOLVEMENT = 1e-6


@dataclass(frozen=True)
class Information:
    """The information matrix at a point, inverted on the free coefficients. The others get zeros."""

    is_free: Array
    centre: Floats
    spread: Floats  # of each column about the centre, under the rows' curvature
    inverse: Floats  # a generalised one
    null: Floats  # a basis of the null space
    step: Floats  # Newton's, towards the maximum of the likelihood, in the problem's layout

    @classmethod
    def of(cls, problem: Problem, point: Point, is_free: Array) -> Self:
        centred = _information(problem, point.theta)
        inverse, null = _invert(centred.matrix, is_free)
        squares = centred.matrix.diagonal().reshape(problem.layout.n_scores, -1).sum(axis=0)
        spread = np.sqrt(squares[:-1] / max(squares[-1], np.finfo(float).tiny))
        step = centred.step(-inverse @ centred.gradient(point.gradient))
        return cls(is_free, centred.centre, spread, inverse, null, step)

    @property
    def rank(self) -> int:
        return int(self.is_free.sum()) - self.null.shape[1]

    @property
    def is_identified(self) -> Array:
        """A coefficient is identified if no null vector moves it. A move's parts may cancel in a bias."""
        moved, parts = _uncentre(self.null, self.centre), _uncentre(np.abs(self.null), -np.abs(self.centre))
        return np.asarray(np.abs(moved).sum(axis=1) <= _LEAST_INVOLVEMENT * parts.sum(axis=1))


def covariances(
    problem: Problem, theta: Floats, information: Information, scores: list[int]
) -> tuple[Floats, Floats]:
    """Of the coefficients of ``scores``: the inverse of the information, and the sandwich (HC0)."""
    centre, width = information.centre, problem.layout.n_columns + 1
    chosen = (width * np.array(scores)[:, None] + np.arange(width)).ravel()
    inverse = information.inverse[np.ix_(chosen, chosen)]
    # The weights are squared here, so they are measured by their mean.
    unit = float(problem.class_totals.sum()) / problem.source.n_rows
    bread = inverse * unit
    sandwich = bread @ _score_products(problem, theta, scores, centre, unit) @ bread
    return _uncentre(_uncentre(inverse, centre).T, centre), _uncentre(_uncentre(sandwich, centre).T, centre)


def _uncentre(matrix: Floats, centre: Floats) -> Floats:
    """Rows in terms of the caller's columns, which moves only the biases."""
    by_score = matrix.reshape(len(matrix) // (len(centre) + 1), len(centre) + 1, matrix.shape[1]).copy()
    by_score[:, -1] -= centre @ by_score[:, :-1]
    return by_score.reshape(matrix.shape)


def _information(problem: Problem, theta: Floats) -> Centred:
    terms = exact_terms(problem, Request(theta, by_pair=True))
    centred = Centred(problem.layout, terms, problem.penalty.has_bias)
    squares = sum(t.scatter.diagonal() + t.weight * (t.mean - centred.centre) ** 2 for t in terms)
    rounding = sum(t.weight for t in terms) * (_LEAST_SPREAD * centred.centre) ** 2
    # The solvers want a little curvature along a constant column. Here it must show as having none.
    is_constant = np.tile(np.append(squares <= rounding, False), problem.layout.n_scores)
    centred.matrix[is_constant] = centred.matrix[:, is_constant] = 0
    return centred


@interruptible_if_large
def _invert(matrix: Floats, is_free: Array) -> tuple[Floats, Floats]:
    """A generalised inverse of the free part, and a basis of its null space; zero in all other rows."""
    part = matrix[np.ix_(is_free, is_free)]
    scale = own_scale(part.diagonal())
    part = part / scale / scale[:, None]
    solved, basis = solve_definite(part, np.eye(len(part)), np.ones(len(part))), np.empty((len(part), 0))
    if solved is None:
        values, vectors = np.linalg.eigh(part)
        kept = values > max(noise_level(values), _LEAST_EIGENVALUE)
        solved, basis = vectors[:, kept] / values[kept] @ vectors[:, kept].T, vectors[:, ~kept]
        basis[np.linalg.norm(basis, axis=1) < _LEAST_INVOLVEMENT] = 0
    inverse, null = np.zeros_like(matrix), np.zeros((len(matrix), basis.shape[1]))
    inverse[np.ix_(is_free, is_free)], null[is_free] = solved / scale / scale[:, None], basis / scale[:, None]
    return inverse, null


class _ScoreProducts:
    """The statistic: for each pair of scores, the moments of the rows under the product of their residuals.

    Moments need weights of one sign, so the rows with a negative product are a second group.
    """

    def __init__(self, problem: Problem, theta: Floats, scores: list[int], unit: float) -> None:
        self._problem, self._theta, self._scores, self._unit = problem, theta, scores, unit
        self.moments = {
            (k, other): ScatterMoments(1 if k == other else 2, problem.layout.n_columns)
            for k, other in combinations_with_replacement(range(len(scores)), 2)
        }

    def update(self, block: Block) -> None:
        Z = self._problem.block_scores(block, self._theta)
        if len(Z) == 1:
            residuals = expit(Z) - block.y
        else:
            residuals = probabilities(Z)
            residuals[block.y, np.arange(len(block.y))] -= 1
        residuals = residuals[self._scores] * (block.weight / self._unit)
        for (k, other), moments in self.moments.items():
            product = residuals[k] * residuals[other]
            moments.add(block.X, frozen((product < 0).astype(np.int32)), frozen(np.abs(product)))

    def merge(self, other: Self) -> None:
        for pair, moments in self.moments.items():
            moments.merge(other.moments[pair])


def _score_products(
    problem: Problem, theta: Floats, scores: list[int], centre: Floats, unit: float
) -> Floats:
    """The sum over rows of the outer product of each row's gradient / ``unit``, about ``centre``."""
    source, m, d = problem.source, len(scores), problem.layout.n_columns
    products = source.reduce(
        lambda: _ScoreProducts(problem, theta, scores, unit),
        size=8 * (m * d) ** 2,
        cost=m * (m + 1) / 2 * (2 + source.n_values / source.n_rows / 16),
    )
    blocks = np.zeros((m, d + 1, m, d + 1))
    for (k, other), moments in products.moments.items():
        for sign, weight, mean, scatter in zip(
            (1, -1), moments.weight, moments.mean, moments.scatter, strict=False
        ):
            distance = np.append(mean - centre, 1.0)
            blocks[k, :, other] += np.outer(sign * weight * distance, distance)
            blocks[k, :d, other, :d] += sign * scatter
        blocks[other, :, k] = blocks[k, :, other]
    return blocks.reshape(m * (d + 1), -1)


def null_loss(problem: Problem) -> float:
    """The least loss without any column: with only the offsets and, if the model has them, the biases."""
    if problem.source.offset is None:
        return problem.null_value()
    source = problem.resident
    blank = replace(problem, source=replace(source, table=as_table(np.zeros((source.n_rows, 1)))))
    return blank.evaluate(find_optimum(blank, Start(), Stopping(1e-6, 100)).theta).value


def saturated_loss(problem: Problem) -> float:
    """The loss of a model that gives each row its own share of successes; 0 for plain labels."""
    if not problem.is_resident:
        return 0.0
    y, weight = problem.resident.y, problem.resident.weight
    assert y is not None
    if y.dtype.kind == "i":
        return 0.0
    return float(np.sum((entr(y) + entr(1 - y)) * (1.0 if weight is None else weight)))
