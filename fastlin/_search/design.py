"""The columns that the search has so far, and logistic regression on them in every split."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastlin._data.training_set import TrainingSet
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._runtime.cached import cached_property
from fastlin._search.scores import Scores
from fastlin._solvers.plan import find_optimum, suits_dual
from fastlin._solvers.stopping import Start, Stopping
from fastlin._tables.coders import OutputColumns
from fastlin._tables.encoding import assembled
from fastlin._tables.layout import is_sparse_enough
from fastlin._types import Array, Floats

# These fits only rank the choices, so they need few digits.
_LOOSE_STOPPING = Stopping(1e-3, 100)
# A class that a split's training rows lack is taken to have this share of a row.
_ABSENT = 0.5
# Added to every relevance, so that no n-gram is shut out.
_LEAST_RELEVANCE = 0.05

Strengths = dict[Hashable, float]


class Term(NamedTuple):
    """Some columns with one L2 strength."""

    width: int
    is_one_hot: bool = False
    is_text: bool = False
    sign: int = 0  # 1 if the weights must be at least 0, and -1 if at most


class Addition(NamedTuple):
    """A term that paid. ``columns`` has a code for each row."""

    term: Term
    strength: float
    columns: OutputColumns
    start: Floats  # its weights, with shape (splits, columns, scores)


def looked_up(table: Any, cells: Array) -> OutputColumns:
    """Columns in which row i has row ``cells[i]`` of the table."""
    table = sp.csr_array(table)
    starts, places = table.indptr.astype(np.int64), table.indices.astype(np.int32, copy=False)
    return OutputColumns(0, table.data.astype(np.float64, copy=False), cells, starts, places)


class Fit(NamedTuple):
    strengths: Strengths
    weights: Floats  # with shape (splits, columns + 1, scores); the bias is last
    scores: Scores


class Design:
    """``trained`` and ``held`` have each split's rows."""

    def __init__(
        self, X: Any, terms: dict[Hashable, Term], like: Scores, added: Sequence[OutputColumns] = ()
    ) -> None:
        self.terms, self._X, self._added, self._like = terms, X, added, like
        self.trained, self.held = (
            list(map(self._rows, own)) for own in (like.holdout.trained, like.holdout.held)
        )
        # For some texts, what multiplies each n-gram's strength in each split.
        self.relevance: dict[Hashable, list[Floats]] = {}
        self._classes = np.arange(max(like.values.shape[2], 2))
        self._sets = list(map(self._training_set, self.trained, like.holdout.trained))
        # What each split's solver kept of its last fit, and the weights at which it ended.
        self._last: tuple[Fit | None, list[Start]] = None, []

    @cached_property
    def _pieces(self) -> list[Any]:
        return [looked_up(self._X, np.arange(self._X.shape[0], dtype=np.int32)), *self._added]

    def _rows(self, rows: Array) -> Any:
        if not self._added:
            return self._X[rows]
        pieces = [own._replace(codes=own.codes[rows]) for own in self._pieces]
        X = assembled(pieces, (len(rows), sum(term.width for term in self.terms.values())), True, "float64")
        return X if is_sparse_enough(X.shape[1], X.nnz / len(rows)) else X.toarray()

    def _training_set(self, X: Any, rows: Array) -> TrainingSet:
        y, weight = self._like.y[rows], self._like.weight[rows]
        # A class without rows would get a bias of minus infinity, and its held-out rows all the say.
        if len(absent := np.flatnonzero(np.bincount(y, minlength=len(self._classes)) == 0)):
            X = X[np.arange(len(rows) + len(absent)) % len(rows)]
            y, weight = np.append(y, absent), np.append(weight, np.full(len(absent), _ABSENT * weight.min()))
        return TrainingSet.of(X, y, None if (weight == 1).all() else weight, self._classes)

    def by_column(self, values: Mapping[Hashable, float]) -> Floats:
        return np.repeat([values[key] for key in self.terms], [term.width for term in self.terms.values()])

    def columns(self, key: Hashable) -> slice:
        start = sum(term.width for term in list(self.terms.values())[: list(self.terms).index(key)])
        return slice(start, start + self.terms[key].width)

    def by_relevance(self, keys: Collection[Hashable]) -> "Design":
        """The same design with these texts penalised by ``relevance_factors``, of the training rows alone."""
        design, counts = copy(self), []
        for X, rows in zip(self.trained, self._like.holdout.trained, strict=True):
            X, y, weight = sp.csr_array(X), self._like.y[rows], self._like.weight[rows]
            is_present = sp.csr_array((np.ones(X.nnz), X.indices, X.indptr), X.shape)
            counts.append((is_present.T @ ((y[:, None] == self._classes) * weight[:, None])).T)
        design.relevance = {
            key: [relevance_factors(own[:, self.columns(key)]) for own in counts] for key in keys
        }
        return design

    def _penalty(self, strengths: Strengths, split: int) -> Penalty:
        l2 = self.by_column(strengths)
        for key, factors in self.relevance.items():
            l2[self.columns(key)] *= factors[split]
        penalty = Penalty(l2=float(l2[0]) if (l2 == l2[0]).all() else l2)
        if (signs := self.by_column({key: term.sign for key, term in self.terms.items()})).any():
            lower, upper = sign_bounds(signs)
            return penalty._replace(lower=lower, upper=upper)
        return penalty

    def fit(self, strengths: Strengths, start: Fit | None = None) -> Fit:
        weights, starts = [], []
        for split, data in enumerate(self._sets):
            problem = Problem(data.source, data.class_totals, LOGISTIC, self._penalty(strengths, split))
            solution = find_optimum(problem, self._start(problem, split, start), _LOOSE_STOPPING)
            W, b = problem.layout.split(solution.theta)
            weights.append(np.vstack([W.T, b]))
            starts.append(Start(solution.theta, memory=solution.start.memory))
        fit = Fit(strengths, np.stack(weights), self._scores(weights))
        self._last = fit, starts
        return fit

    def _scores(self, weights: list[Floats]) -> Scores:
        holdout, values = self._like.holdout, np.empty((len(weights), self._X.shape[0], weights[0].shape[1]))
        for split, own in enumerate(weights):
            for X, rows in ((self.trained, holdout.trained), (self.held, holdout.held)):
                values[split, rows[split]] = X[split] @ own[:-1] + own[-1]
        return replace(self._like, values=values)

    def _start(self, problem: Problem, split: int, fit: Fit | None) -> Start:
        if fit is None or suits_dual(problem, Start()):  # The dual solver is fastest, and takes no start.
            return Start()
        if fit is self._last[0]:
            return self._last[1][split]
        return Start(problem.feasible(problem.layout.join(fit.weights[split, :-1].T, fit.weights[split, -1])))

    def extended(self, fit: Fit, additions: Mapping[Hashable, Addition]) -> tuple["Design", Fit]:
        """The design with further terms, and its fit."""
        terms, added = dict(self.terms), list(self._added)
        for key, own in additions.items():
            added.append(own.columns._replace(first=sum(term.width for term in terms.values())))
            terms[key] = own.term
        design = Design(self._X, terms, self._like, added)
        design.relevance = self.relevance
        strengths = fit.strengths | {key: own.strength for key, own in additions.items()}
        pieces = [fit.weights[:, :-1], *(own.start for own in additions.values()), fit.weights[:, -1:]]
        return design, design.fit(strengths, fit._replace(weights=np.concatenate(pieces, axis=1)))


def sign_bounds(signs: Array) -> tuple[Floats, Floats]:
    return np.where(signs > 0, 0.0, -np.inf), np.where(signs < 0, 0.0, np.inf)


def relevance_factors(counts: Floats) -> Floats:
    """Penalty factors that spare the n-grams whose rates differ among the classes.

    ``counts`` has each class's rows with each n-gram. For two classes the relevance is naive Bayes's
    log-count ratio, by which Wang and Manning (2012) scale the columns.
    """
    if not counts.any():
        return np.ones(counts.shape[1])
    relevance = np.log((counts + 1) / (counts + 1).sum(axis=1, keepdims=True)).std(axis=0)
    typical = np.average(relevance, weights=counts.sum(axis=0)) or 1.0
    return 1 / (relevance / typical + _LEAST_RELEVANCE)
