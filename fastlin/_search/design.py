"""The columns that the search has so far, and logistic regression on them in every split."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastlin._data.training_set import TrainingSet
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._search.scores import Scores
from fastlin._solvers.plan import find_optimum
from fastlin._solvers.stopping import Start, Stopping
from fastlin._types import Array, Floats

# These fits only rank the choices, for which a relative gap of 1e-4 will do.
_ROUGHLY = Stopping(1e-3, 100)
# A class that a split's training rows lack is taken to have this share of a row.
_ABSENT = 0.5

Strengths = dict[Hashable, float]


class Term(NamedTuple):
    """Some columns with one L2 strength."""

    width: int
    is_one_hot: bool = False
    # 1 if the weights must be at least 0, and -1 if at most; for all columns or for each.
    signs: Any = 0


class Addition(NamedTuple):
    """A term that paid, with row ``cells[i]`` of ``table`` as its values in row i."""

    term: Term
    strength: float
    cells: Array
    table: sp.csr_array
    start: Floats  # its weights, with shape (splits, columns, scores)


class Fit(NamedTuple):
    strengths: Strengths
    weights: Floats  # with shape (splits, columns + 1, scores); the bias is last
    scores: Scores


class Design:
    def __init__(self, X: Any, terms: dict[Hashable, Term], like: Scores) -> None:
        self.X, self.terms, self._like = X, terms, like
        self._classes = np.arange(max(like.values.shape[2], 2))
        self._sets = [self._training_set(np.flatnonzero(held == 0)) for held in like.holdout.is_held]
        # What each split's solver kept of its last fit, and the weights at which it ended.
        self._last: tuple[Fit | None, list[Start]] = None, []

    def _training_set(self, rows: Array) -> TrainingSet:
        y, weight = self._like.y[rows], self._like.weight[rows]
        # A class without rows would get a bias of minus infinity, and its held-out rows all the say.
        if len(absent := np.flatnonzero(np.bincount(y, minlength=len(self._classes)) == 0)):
            rows = np.append(rows, rows[np.arange(len(absent)) % len(rows)])
            y, weight = np.append(y, absent), np.append(weight, np.full(len(absent), _ABSENT * weight.min()))
        return TrainingSet.of(self.X[rows], y, None if (weight == 1).all() else weight, self._classes)

    def by_column(self, values: Mapping[Hashable, float]) -> Floats:
        return np.repeat([values[key] for key in self.terms], [term.width for term in self.terms.values()])

    def fit(self, strengths: Strengths, start: Fit | None = None) -> Fit:
        signs = np.concatenate([np.broadcast_to(term.signs, term.width) for term in self.terms.values()])
        l2 = self.by_column(strengths)
        penalty = Penalty(l2=float(l2[0]) if (l2 == l2[0]).all() else l2)
        if signs.any():
            penalty = penalty._replace(lower=lower_bounds(signs), upper=-lower_bounds(-signs))
        weights, handovers = [], []
        for split, data in enumerate(self._sets):
            problem = Problem(data.source, data.class_totals, LOGISTIC, penalty)
            solution = find_optimum(problem, self._start(problem, split, start), _ROUGHLY)
            W, b = problem.layout.split(solution.theta)
            weights.append(np.vstack([W.T, b]))
            handovers.append(Start(solution.theta, memory=solution.start.memory))
        values = np.stack([self.X @ own[:-1] + own[-1] for own in weights])
        fit = Fit(strengths, np.stack(weights), replace(self._like, values=values))
        self._last = fit, handovers
        return fit

    def _start(self, problem: Problem, split: int, fit: Fit | None) -> Start:
        if fit is None:
            return Start()
        if fit is self._last[0]:
            return self._last[1][split]
        return Start(problem.feasible(problem.layout.join(fit.weights[split, :-1].T, fit.weights[split, -1])))

    def extended(self, fit: Fit, additions: Mapping[Hashable, Addition]) -> tuple["Design", Fit]:
        """The design with further terms, and its fit."""
        added = additions.values()
        X = sp.hstack([sp.csr_array(self.X), *(own.table[own.cells] for own in added)], format="csr")
        terms = self.terms | {key: own.term for key, own in additions.items()}
        design = Design(X if 3 * X.nnz < X.shape[0] * X.shape[1] else X.toarray(), terms, self._like)
        strengths = fit.strengths | {key: own.strength for key, own in additions.items()}
        pieces = [fit.weights[:, :-1], *(own.start for own in added), fit.weights[:, -1:]]
        return design, design.fit(strengths, fit._replace(weights=np.concatenate(pieces, axis=1)))


def lower_bounds(signs: Array) -> Floats:
    return np.where(signs > 0, 0.0, -np.inf)
