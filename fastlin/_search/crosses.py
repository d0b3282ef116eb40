"""Finding the crosses that pay. One pass over the residuals scores a candidate, and none needs a fit.

Pairs and small triples are all tried, as far as a budget of work allows, so columns that matter only
together are found. Larger triples are tried where they extend a good pair.
"""

import heapq
import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from itertools import combinations, islice

import numpy as np
import scipy.sparse as sp

from fastlin._kernels.cells import cross_cells, cross_gains
from fastlin._runtime.threads import parallel_map
from fastlin._search.design import Addition, Term
from fastlin._search.scores import STRENGTHS, Scores, cell_steps
from fastlin._search.strengths import WORTHWHILE
from fastlin._tables.clock import DATE_PARTS
from fastlin._tables.factors import Factor
from fastlin._types import Array, Floats

# Rows times splits times scores times candidates: for all pairs, and again for all triples.
_BUDGET = 1e8
# The budget is first met by a glance at fewer rows, down to this many, and then by fewer candidates.
_LEAST_GLANCE = 8_000
_SHORTLIST, _EXTENDED, _MOST_IN_ROUND = 60, 4, 12
_WORK_PER_TASK = 2e6

Cross = tuple[int, ...]


class CrossSearch:
    """``codes`` has each factor's, from 0. ``bounds`` has how many values it may have in all the rows."""

    def __init__(
        self,
        codes: Mapping[Factor, Array],
        bounds: Mapping[Factor, float],
        most_combinations: float,
        forbidden: Collection[frozenset[str]],
        forced: Collection[Collection[Factor]],
        min_count: int,
    ) -> None:
        self.factors, n = list(codes), len(next(iter(codes.values())))
        # A last factor of one level makes every cross a triple.
        self._codes = np.array([*codes.values(), np.zeros(n)], np.int32)
        self._sizes = self._codes.max(axis=1).astype(np.int64) + 1
        self._bounds, self._most = [bounds[factor] for factor in codes], most_combinations
        self._forbidden, self._min_count = forbidden, min_count
        self._forced = set(map(frozenset, forced))
        self._taken: list[Cross] = []
        self._waiting: list[Cross] | None = None
        self._n_tried = 1

    def find(self, scores: Scores, room: int) -> dict[Hashable, Addition]:
        """Up to ``room`` crosses. Each is judged on what those before it leave."""
        candidates = self._survey(scores) if self._waiting is None else self._waiting
        gains = self._ranked(scores, candidates)
        extended = [cross for cross in (*self._taken, *gains) if len(cross) == 2]
        gains |= self._ranked(scores, self._extensions(extended[: _EXTENDED + len(self._taken)], gains))
        # Under the null hypothesis a likelihood ratio passes t with a chance of 1 / t at most.
        least = max(math.log(self._n_tried) + 2, WORTHWHILE * scores.loss)
        additions: dict[Hashable, Addition] = {}
        # Gains only fall as crosses are added, so one that is fresh and at the top is the best.
        queue = sorted((-gain, 0, cross) for cross, gain in gains.items())
        while queue and -queue[0][0] > least / 2 and len(additions) < min(room, _MOST_IN_ROUND):
            _, age, cross = heapq.heappop(queue)
            if age < len(additions):
                heapq.heappush(queue, (-self._gains(scores, [cross]).max(), len(additions), cross))
                continue
            addition, trial = self._tried(scores, cross)
            if trial.improves_on(scores, least, 2):
                additions[tuple(self.factors[j] for j in cross)], scores = addition, trial
                self._taken.append(cross)
        self._waiting = [cross for cross in gains if cross not in self._taken]
        return additions

    def _survey(self, scores: Scores) -> list[Cross]:
        """A shortlist of the pairs, and one of the triples."""
        n_splits, n, K = scores.values.shape
        affordable = int(_BUDGET / (n_splits * K * min(n, _LEAST_GLANCE))) + 1
        shortlist: list[Cross] = []
        for size in (2, 3):
            candidates = list(islice(filter(self._is_surveyed, self._all(size)), affordable))
            n_rows = max(int(_BUDGET / (n_splits * K * max(len(candidates), 1))), _LEAST_GLANCE)
            rows = np.sort(np.random.default_rng(0).permutation(n)[:n_rows]) if n_rows < n else None
            shortlist += list(self._ranked(scores, candidates, rows))
        return shortlist

    def _all(self, size: int) -> Iterator[Cross]:
        """Those of the first factors come first."""
        for last in range(len(self.factors)):
            yield from ((*others, last) for others in combinations(range(last), size - 1))

    def _is_surveyed(self, cross: Cross) -> bool:
        is_small = len(cross) == 2 or math.prod(self._sizes[list(cross)].tolist()) <= self._codes.shape[1]
        return is_small and self._is_allowed(cross)

    def _is_allowed(self, cross: Cross) -> bool:
        factors = [self.factors[j] for j in cross]
        sources = {factor if factor.part in DATE_PARTS else factor.column for factor in factors}
        names = {name for factor in factors for name in (factor.column, str(factor))}
        return (
            len(sources) == len(cross)
            and math.prod(self._bounds[j] for j in cross) <= self._most
            and frozenset(factors) not in self._forced
            and not any(banned <= names for banned in self._forbidden)
        )

    def _extensions(self, pairs: Iterable[Cross], known: Collection[Cross]) -> list[Cross]:
        triples = {tuple(sorted({*pair, j})) for pair in pairs for j in range(len(self.factors))}
        fresh = triples.difference(known, self._taken)
        return sorted(cross for cross in fresh if len(cross) == 3 and self._is_allowed(cross))

    def _ranked(self, scores: Scores, crosses: list[Cross], rows: Array | None = None) -> dict[Cross, float]:
        """The best, in order, with their gains."""
        self._n_tried += len(crosses)
        gains = self._gains(scores, crosses, rows).max(axis=1)
        best = np.argsort(-gains, kind="stable")[:_SHORTLIST].tolist()
        return {crosses[j]: float(gains[j]) for j in best if gains[j] > 0}

    def _padded(self, crosses: list[Cross]) -> Array:
        return np.array([(*cross, len(self.factors))[:3] for cross in crosses], np.int64).reshape(-1, 3)

    def _gains(self, scores: Scores, crosses: list[Cross], rows: Array | None = None) -> Floats:
        """For each cross and strength."""
        by_row: tuple[Array, ...] = self._codes, scores.holdout.is_held, scores.slopes
        codes, is_held, slopes = by_row if rows is None else (own.take(rows, axis=1) for own in by_row)
        padded, gains = self._padded(crosses), np.zeros((len(crosses), len(STRENGTHS)))
        step = int(_WORK_PER_TASK / slopes.size) + 1

        def score(first: int) -> None:
            some = slice(first, first + step)
            cross_gains(codes, self._sizes, padded[some], is_held, slopes, STRENGTHS, gains[some])

        parallel_map(score, range(0, len(crosses), step))
        return gains

    def _tried(self, scores: Scores, cross: Cross) -> tuple[Addition, Scores]:
        """As the encoder would have it, without the rare combinations."""
        cells = np.empty(self._codes.shape[1], np.int32)
        count = cross_cells(self._codes, self._sizes, self._padded([cross])[0], cells)
        is_common = np.bincount(cells, minlength=count) >= self._min_count
        width = int(is_common.sum())
        cells = np.where(is_common, is_common.cumsum() - 1, width).astype(np.int32)[cells]
        sums = scores.sums(cells, width + 1)
        sums[:, -1] = 0
        # The gains are of second order, and overrate large steps; so the next strength is tried too.
        best = int(self._gains(scores, [cross]).argmax())
        trials = {s: scores.moved(cells, cell_steps(sums, s)) for s in STRENGTHS[best : best + 2].tolist()}
        strength = min(trials, key=lambda strength: trials[strength].loss)
        table, start = sp.eye_array(width + 1, width, format="csr"), cell_steps(sums, strength)[:, :-1]
        return Addition(Term(width, True), strength, cells, table, start), trials[strength]
