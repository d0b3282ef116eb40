"""The rows that an unpenalised likelihood fits perfectly in the limit, and the model of those that remain.

A pair is a row with one of its wrong classes. Its margin, the score of the right class less that of the
wrong one, is linear in the coefficients. A direction of recession raises some margins and lowers none, so
the likelihood rises along it for ever. The pairs that it raises are separated. Without them the likelihood
has a maximum: that of the limiting model.

A linear program over all pairs would find the direction, but slowly. So Newton's step first proves of most
pairs that they overlap. A direction of recession must leave their margins alone, which leaves few dimensions.
In those, linear programs run on a working set of pairs, to which each pass adds the worst violators.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self, cast

import numpy as np
from scipy.linalg import qr

from fastlin._data.blocks import Block
from fastlin._data.edited import EditedSource
from fastlin._data.rows import take_rows, to_dense
from fastlin._data.source import Source
from fastlin._data.vectors import frozen
from fastlin._linalg.inequalities import forced_zeros, sparse_solution
from fastlin._models.information import Information
from fastlin._objective.problem import Problem
from fastlin._solvers.plan import find_optimum
from fastlin._solvers.stopping import Start, Stopping
from fastlin._stats.sums import sum_over
from fastlin._types import Array, Floats

# If Newton's step moves no margin this far, the linearised residuals keep their signs and balance exactly.
# By Stiemke's lemma, no direction then separates any of those pairs.
_SHORT_MOVE = 0.25
# Beyond this margin a pair's residual is too near the rounding of the gradient to take part in that proof.
_FAR_MARGIN = 20.0
_MOST_ROUNDS = 8
# A margin that moves less, when a column moves by its spread, does not move: the information matrix takes
# columns that agree to six digits as collinear.
_LEAST_MOVE = 1e-5
_ROUNDING = 1e-9
# Once some direction is known, a sparser one is sought only while the programs have fewer entries than this.
_MOST_ENTRIES = 150_000
# The offset that takes a class out of a row's softmax.
_RULED_OUT = -1e30


class Limit(NamedTuple):
    problem: Problem  # without the separated pairs
    information: Information  # of that problem
    design: Information  # tells which columns are collinear in all the rows
    is_separating: Array  # for each column: whether the direction of recession uses it
    n_separated: int  # rows in which some class has probability 0 in the limit

    @classmethod
    def of_all_rows(cls, problem: Problem, information: Information) -> Self:
        return cls(problem, information, information, np.zeros(problem.layout.n_columns, bool), 0)


def limiting_model(problem: Problem, theta: Floats, information: Information) -> Limit:
    """``information`` is that of ``problem`` at ``theta``. Only its free coefficients may diverge."""
    is_free, is_separating = information.is_free, np.zeros(problem.layout.n_columns, bool)
    is_overlapping = not _count_rows(problem, partial(_is_unproved, problem, theta, [information.step]))
    if is_overlapping and not information.null.size:
        return Limit.of_all_rows(problem, information)
    design = _design(problem, is_free)
    if is_overlapping and design.rank == information.rank:
        return Limit.of_all_rows(problem, information)

    near, remaining, rest = _nearer_optimum(problem, theta), problem, design
    directions: list[Floats] = []
    # A column with a heavy tail may show its smallest values only once the largest have gone.
    while rest.rank and len(directions) < _MOST_ROUNDS and (found := _recession(remaining, near, rest)):
        directions.append(found[0])
        is_separating |= found[1]
        remaining = _without(problem, partial(_is_raised, problem, directions.copy()))
        rest = _design(remaining, is_free)
    if not directions:
        return Limit.of_all_rows(problem, information)
    count = _count_rows(problem, partial(_is_raised, problem, directions))
    information = Information.of(remaining, remaining.evaluate(theta), is_free)
    return Limit(remaining, information, design, is_separating, count)


def _nearer_optimum(problem: Problem, theta: Floats) -> Floats:
    """The search is right from any point, but quick only from near the optimum."""
    near = find_optimum(problem, Start(theta), Stopping(1e-5, 30)).theta
    return near if np.isfinite(near).all() else theta


def _pairs(block: Block, n_scores: int) -> Array:
    """With shape (classes, rows): which are wrong classes of a row that counts, and not yet ruled out."""
    if n_scores == 1:  # A row with both successes and failures has two pairs.
        return np.array([block.y > 0, block.y < 1]) & (block.weight > 0)
    is_pair = (block.y != np.arange(n_scores)[:, None]) & (block.weight > 0)
    return is_pair & (block.offset.T > _RULED_OUT) if len(block.offset) else is_pair


def _margins(problem: Problem, block: Block, theta: Floats) -> Floats:
    Z = problem.block_scores(block, theta)
    return np.vstack([Z, -Z]) if len(Z) == 1 else Z[block.y, np.arange(len(block.y))] - Z


def _moves(problem: Problem, block: Block, step: Floats) -> Floats:
    return _margins(problem, block._replace(offset=block.offset[:0]), step)


def _is_unproved(problem: Problem, theta: Floats, steps: list[Floats], block: Block) -> Array:
    is_far = _margins(problem, block, theta) > _FAR_MARGIN
    for step in steps:
        is_far |= ~(np.abs(_moves(problem, block, step)) < _SHORT_MOVE)
    return is_far


def _is_raised(problem: Problem, directions: list[Floats], block: Block) -> Array:
    """Each direction raises the margin of a pair that it separates by 1 or more."""
    return np.asarray(np.any([_moves(problem, block, d) > 0.5 for d in directions], axis=0))


def _count_rows(problem: Problem, marks: Callable[[Block], Array]) -> int:
    K = problem.layout.n_scores
    return int(sum_over(problem.source, lambda block: (marks(block) & _pairs(block, K)).any(axis=0).sum()))


def _edited(problem: Problem, edit: Callable[[Block], Block]) -> Problem:
    return replace(problem, source=cast(Source, EditedSource(problem.source, edit)))


def _without(problem: Problem, marks: Callable[[Block], Array]) -> Problem:
    K = problem.layout.n_scores

    def edit(block: Block) -> Block:
        is_gone = marks(block) & _pairs(block, K)
        if K == 1:
            return block._replace(weight=frozen(np.where(is_gone.any(axis=0), 0.0, block.weight)))
        offset = np.where(is_gone.T, _RULED_OUT, block.offset if len(block.offset) else 0.0)
        return block._replace(offset=frozen(np.ascontiguousarray(offset)))

    return _edited(problem, edit)


def _design(problem: Problem, is_free: Array) -> Information:
    """The information where all scores are 0, which loses no pair for being nearly certain."""

    def edit(block: Block) -> Block:
        return block._replace(offset=frozen(np.where(block.offset > _RULED_OUT, 0.0, _RULED_OUT)))

    level = _edited(problem, edit)
    return Information.of(level, level.evaluate(np.zeros(problem.layout.size)), is_free)


def _overlap(problem: Problem, theta: Floats, is_free: Array) -> Information | None:
    """The information of some pairs that are proved to overlap; None if none are found."""
    steps: list[Floats] = []
    for _ in range(_MOST_ROUNDS):
        core = _without(problem, partial(_is_unproved, problem, theta, steps.copy()))
        information = Information.of(core, core.evaluate(theta), is_free)
        steps.append(information.step)
        if not _count_rows(core, partial(_is_unproved, problem, theta, steps[-1:])):
            return information if information.rank else None
    return None


class _Subspace(NamedTuple):
    """Directions, as the columns of ``basis``: coefficients of centred columns of unit spread."""

    problem: Problem
    centre: Floats
    spread: Floats  # of each column, and then 1 for the bias
    basis: Floats

    def spanned_by(self, vectors: Floats) -> Self:
        """In echelon form, which keeps columns that have nothing to do with each other apart."""
        if vectors.size:
            vectors = np.linalg.qr(vectors)[0]
            pivots = qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
            vectors = np.linalg.solve(vectors[pivots].T, vectors.T).T
        return self._replace(basis=np.where(np.abs(vectors) > _ROUNDING, vectors, 0.0))

    def standardised(self, theta: Floats) -> Floats:
        W, b = self.problem.layout.split(theta)
        return (np.column_stack([W, b + W @ self.centre]) * self.spread).ravel()

    def theta(self, z: Floats) -> Floats:
        W = (self.basis @ z).reshape(-1, len(self.spread))
        W, b = W[:, :-1] / self.spread[:-1], W[:, -1]
        return self.problem.layout.join(W, b - W @ self.centre)

    def moves(self, pairs: "_WorstPairs") -> Floats:
        """How far each direction moves the margin of each pair."""
        rows = np.column_stack([pairs.X - self.centre, np.ones(len(pairs.X))]) / self.spread
        by_score = self.basis.reshape(self.problem.layout.n_scores, len(self.spread), -1)
        B = np.zeros((len(rows), self.basis.shape[1]))
        for k, directions in enumerate(by_score, start=len(by_score) == 1):
            signs = (pairs.right == k).astype(np.float64) - (pairs.wrong == k)
            B[signs != 0] += signs[signs != 0, None] * (rows[signs != 0] @ directions)
        B[np.abs(B).max(axis=1, initial=0) < _LEAST_MOVE] = 0
        return np.where(np.abs(B) > _ROUNDING, B, 0.0)

    def lowest(self, z: Floats, below: float) -> "_WorstPairs":
        """Of the pairs that any direction moves, those that ``z`` moves least, and by less than ``below``."""
        count, d = self.basis.shape[1], len(self.centre)
        probes = [self.theta(r) for r in np.random.default_rng(0).standard_normal((2, count))]
        new = partial(_WorstPairs, self.problem, self.theta(z), probes, below, count + 100)
        return self.problem.source.reduce(new, size=(count + 100) * d, cost=4)


class _WorstPairs:
    """The statistic: at most ``most`` pairs. Those that the probes move alike count as one."""

    def __init__(self, problem: Problem, step: Floats, probes: list[Floats], below: float, most: int) -> None:
        self._task, self._most = (problem, step, probes, below), most
        self.move, self.key, self.X = np.empty(0), np.empty(0), np.empty((0, problem.layout.n_columns))
        self.right = self.wrong = np.empty(0, np.intp)

    def update(self, block: Block) -> None:
        problem, step, probes, below = self._task
        K, moves = problem.layout.n_scores, _moves(problem, block, step)
        probed = np.array([_moves(problem, block, probe) for probe in probes])
        wrong, rows = np.nonzero(
            _pairs(block, K) & (moves < below) & (np.abs(probed).max(axis=0) > 4 * _LEAST_MOVE)
        )
        move, key = moves[wrong, rows], probed[0, wrong, rows].round(7)
        if len(best := self._best(move, key)):
            wrong, rows = wrong[best], rows[best]
            X = to_dense(take_rows(block.X, rows))
            self._add(move[best], key[best], X, 1 - wrong if K == 1 else block.y[rows], wrong)

    def merge(self, other: Self) -> None:
        self._add(*other._fields())

    def __getstate__(self) -> dict[str, object]:
        """Another process only merges it."""
        return vars(self) | {"_task": None}

    def _fields(self) -> tuple[Array, ...]:
        return self.move, self.key, self.X, self.right, self.wrong

    def _add(self, *fields: Array) -> None:
        joined = [np.concatenate(both) for both in zip(self._fields(), fields, strict=True)]
        best = self._best(*joined[:2])
        self.move, self.key, self.X, self.right, self.wrong = (values[best] for values in joined)

    def _best(self, move: Floats, key: Floats) -> Array:
        distinct = np.unique(key, return_index=True)[1]
        return distinct[np.argsort(move[distinct], kind="stable")[: self._most]]


def _recession(problem: Problem, theta: Floats, design: Information) -> tuple[Floats, Array] | None:
    """A direction that raises every separated margin by 1 or more, and the columns that it uses."""
    K, d, _ = problem.layout
    is_free = design.is_free & np.tile(np.append(design.spread > 0, True), K)
    if (core := _overlap(problem, theta, is_free)) is None:
        centre, spread, null = design.centre, design.spread, np.eye(len(is_free))[:, is_free]
    elif core.rank < design.rank:
        centre, spread, null = core.centre, np.where(core.spread > 0, core.spread, design.spread), core.null
    else:
        return None
    space = _Subspace(problem, centre, np.append(np.where(spread > 0, spread, 1.0), 1.0), null)
    space = space.spanned_by(null * np.tile(space.spread, K)[:, None])
    if (found := _search(space, theta)) is None:
        return None
    space, z = found
    sizes = np.abs(space.basis @ z).reshape(K, d + 1)[:, :-1].max(axis=0)
    return space.theta(z), sizes > _ROUNDING * sizes.max()


def _search(space: _Subspace, theta: Floats) -> tuple[_Subspace, Floats] | None:
    # The fit has already gone far along a direction of recession, so its own is the first guess.
    start = space.standardised(theta).reshape(-1, len(space.spread))
    if len(start) > 1:  # Relative to the class whose coefficients are held.
        start = start - start[np.abs(space.basis).reshape(len(start), -1).sum(axis=1).argmin()]
    guess = np.asarray(np.linalg.lstsq(space.basis, start.ravel(), rcond=None)[0], np.float64)
    working = [space.lowest(guess, np.inf)]
    if not len(working[0].move):
        return None
    least = working[0].move[0]
    known = (space, guess / least) if least > _LEAST_MOVE else None
    while True:
        B = np.vstack([space.moves(pairs) for pairs in working])
        B = B[B.any(axis=1)]
        if known and np.count_nonzero(B) > _MOST_ENTRIES:
            return known
        if not known and len(B) and (is_overlapping := forced_zeros(B, _LEAST_MOVE)).any():
            _, values, vectors = np.linalg.svd(np.linalg.qr(B[is_overlapping], mode="r"))
            space = space.spanned_by(
                space.basis @ vectors[max(np.count_nonzero(values > _LEAST_MOVE), 1) :].T
            )
            if not space.basis.size:
                return None
            continue
        z: Floats | None = np.zeros(space.basis.shape[1])
        if len(B):  # The biases are left out, since they name no column.
            z = sparse_solution(B, np.delete(space.basis, np.s_[len(space.centre) :: len(space.spread)], 0))
        if z is None:
            return known
        working.append(space.lowest(z, 0.75))
        if not space.moves(working[-1]).any():
            return (space, z) if len(B) else None
