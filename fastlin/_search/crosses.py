"""Finding the crosses that pay. One pass over the residuals scores a candidate, and none needs a fit.

Pairs and small triples are all tried, as far as a budget of work allows, so columns that matter only
together are found. Larger triples are tried where they extend a good pair.
"""

import heapq
import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from itertools import chain, combinations, islice
from typing import NamedTuple

import numpy as np

from fastlin._kernels.cells import cross_cells, cross_gains
from fastlin._runtime.threads import parallel_map
from fastlin._search.columns import Factors, count_bound
from fastlin._search.design import Addition, Term
from fastlin._search.holdout import HoldOut
from fastlin._search.scores import STRENGTHS, Scores, cell_steps, step_gain
from fastlin._search.strengths import WORTHWHILE
from fastlin._tables.clock import DATE_PARTS
from fastlin._tables.coders import OutputColumns
from fastlin._tables.factors import Factor, Observed
from fastlin._types import Array, Floats

# Rows times splits times scores times candidates: for all pairs, and again for all triples.
_BUDGET = 1e8
# To meet the budget, candidates are screened on fewer rows, down to this many; then fewer are screened.
_LEAST_SCREENED_ROWS = 8_000
_SHORTLIST, _PAIRS_EXTENDED, _MOST_IN_ROUND = 30, 3, 12
_WORK_PER_TASK, _RESCORED_AT_ONCE = 5e5, 4
# A cross must add this share of what those before it gained.
_LEAST_SHARE = 0.025
# A triple is replaced by one of its pairs, if that has this share of its gain.
_PAIR_SHARE = 0.9
# The bins of the numbers in crosses are those under which the best few crosses gain most.
_BINS, _CROSSES_FOR_BINS = (2, 4, 8, 16), 3
# A value is new if its share of the earlier rows is under this much of its share of the later ones.
_SELDOM = 0.1

Cross = tuple[int, ...]


class Limits(NamedTuple):
    """What the encoder can do, and what the user allows."""

    min_count: int
    most_combinations: float
    n_rows: int  # in all, of which the search may have only a sample
    forced: Collection[Collection[Factor]]
    forbidden: Collection[frozenset[str]]


class CrossSearch:
    """``n_bins`` is that of the numbers in all crosses. Unless some are forced, the first round sets it."""

    def __init__(self, observed: Mapping[Factor, Observed], n_rows: int, limits: Limits) -> None:
        self.n_bins = 8 if n_rows >= _LEAST_SCREENED_ROWS or limits.forced else 4
        self._source, self._limits = Factors(observed, self.n_bins), limits
        self.factors = list(self._source.codes)
        # A last factor of one level makes every cross a triple.
        self._codes = np.array([*self._source.codes.values(), np.zeros(n_rows, np.int32)])
        self._sizes = self._codes.max(axis=1).astype(np.int64) + 1
        # No cross has more combinations than there are rows.
        is_large, growth = limits.n_rows > limits.most_combinations, limits.n_rows / n_rows
        self._bounds = [count_bound(own, growth) if is_large else 1 for own in self._source.observed.values()]
        self._forced = set(map(frozenset, limits.forced))
        self._taken: list[Cross] = []
        self._waiting: list[Cross] | None = None
        self._scored: set[Cross] = set()
        self._gained = 0.0

    def exclude_drifting(self, holdout: HoldOut) -> None:
        """Cross no factor, such as a date, whose values mostly change from the earlier rows to the later."""
        for j, (codes, size) in enumerate(zip(self._codes[:-1], self._sizes, strict=False)):
            sides = holdout.trained[0], holdout.held[0]
            earlier, later = (np.bincount(codes[rows], minlength=size) / len(rows) for rows in sides)
            if later[earlier < later * _SELDOM].sum() > 0.5:
                self._bounds[j] = math.inf

    def find(self, scores: Scores, room: int) -> dict[Hashable, Addition]:
        """Up to ``room`` crosses. Each is judged on what those before it leave."""
        gains = self._ranked(scores, self._shortlist(scores) if self._waiting is None else self._waiting)
        pairs = [cross for cross in gains if len(cross) == 2][:_PAIRS_EXTENDED]
        gains |= self._ranked(scores, self._extensions([*pairs, *self._taken]))
        additions: dict[Hashable, Addition] = {}
        # Gains only fall as crosses are added, so one that is fresh and at the top is the best.
        queue = sorted((-gain, 0, cross) for cross, gain in gains.items())
        while queue and -queue[0][0] > self._least(scores) and len(additions) < min(room, _MOST_IN_ROUND):
            if queue[0][1] < len(additions):
                stale = [heapq.heappop(queue)[2] for _ in range(min(len(queue), _RESCORED_AT_ONCE))]
                for cross, gain in zip(stale, self._gains(scores, stale).max(axis=1).tolist(), strict=True):
                    gains[cross] = gain
                    heapq.heappush(queue, (-gain, len(additions), cross))
                continue
            cross = self._simplest(scores, first := heapq.heappop(queue)[2], gains[first])
            if cross not in self._taken and (found := self._tried(scores, cross)):
                additions[tuple(self.factors[j] for j in cross)], scores = found
                self._taken.append(cross)
        self._waiting = [
            c for c, gain in gains.items() if c not in self._taken and gain > self._least(scores) / 2
        ]
        return additions

    def _least(self, scores: Scores) -> float:
        by_chance = scores.holdout.chance_gain(len(self._scored) * (len(_BINS) if self._source.binned else 1))
        return max(by_chance, WORTHWHILE * scores.loss, _LEAST_SHARE * self._gained)

    def _simplest(self, scores: Scores, cross: Cross, gain: float) -> Cross:
        pairs: list[Cross] = [
            pair for pair in combinations(cross, 2) if pair != cross and self._is_allowed(pair)
        ]
        gains = self._gains(scores, pairs).max(axis=1)
        return pairs[gains.argmax()] if (gains > _PAIR_SHARE * gain).any() else cross

    def _choose_bins(self, scores: Scores, ranked: Iterable[Cross]) -> None:
        binned = {j for j, factor in enumerate(self.factors) if factor in self._source.binned}
        leading = [cross for cross in ranked if binned.intersection(cross)][:_CROSSES_FOR_BINS]
        if not leading or self._forced:
            return
        gains = {self.n_bins: self._gains(scores, leading).max(axis=1).sum()}
        for n_bins in set(_BINS) - {self.n_bins}:
            self._rebin(binned.intersection(chain(*leading)), n_bins)
            gains[n_bins] = self._gains(scores, leading).max(axis=1).sum() - scores.holdout.chance_gain(
                len(_BINS)
            )
        best = max(gains, key=gains.__getitem__)
        self._rebin(binned.intersection(chain(*leading)) if best == self.n_bins else binned, best)
        self.n_bins = best

    def _rebin(self, factors: Iterable[int], n_bins: int) -> None:
        for j in factors:
            self._codes[j] = self._source.rebinned(self.factors[j], n_bins)
            self._sizes[j] = self._codes[j].max() + 1

    def _shortlist(self, scores: Scores) -> list[Cross]:
        """A shortlist of the pairs, and one of the triples."""
        n_splits, n, K = scores.values.shape
        affordable = int(_BUDGET / (n_splits * K * min(n, _LEAST_SCREENED_ROWS))) + 1
        shortlist: dict[Cross, float] = {}
        order = list(range(len(self.factors)))
        if math.comb(len(order), 3) > affordable:  # The factors that say most alone come first.
            alone = self._gains(scores.of_no_model(), [(j,) for j in order]).max(axis=1)
            order = np.argsort(-alone, kind="stable").tolist()
        for size in (2, 3):
            candidates = list(islice(filter(self._is_screened, _in_growing_order(order, size)), affordable))
            n_rows = max(int(_BUDGET / (n_splits * K * max(len(candidates), 1))), _LEAST_SCREENED_ROWS)
            rows = np.sort(np.random.default_rng(0).permutation(n)[:n_rows]) if n_rows < n else None
            shortlist |= self._ranked(scores, candidates, rows)
        # A triple's gain is often that of one of its pairs.
        self._choose_bins(scores, sorted(shortlist, key=lambda cross: -shortlist[cross] / len(cross)))
        return list(shortlist)

    def _is_screened(self, cross: Cross) -> bool:
        is_small = len(cross) == 2 or math.prod(self._sizes[list(cross)].tolist()) <= self._codes.shape[1]
        return is_small and self._is_allowed(cross)

    def _is_allowed(self, cross: Cross) -> bool:
        factors = [self.factors[j] for j in cross]
        sources = {factor if factor.part in DATE_PARTS else factor.column for factor in factors}
        names = {name for factor in factors for name in (factor.column, str(factor))}
        return (
            len(sources) == len(cross)
            and math.prod(self._bounds[j] for j in cross) <= self._limits.most_combinations
            and frozenset(factors) not in self._forced
            and not any(banned <= names for banned in self._limits.forbidden)
        )

    def _extensions(self, pairs: Iterable[Cross]) -> list[Cross]:
        triples = {tuple(sorted({*pair, j})) for pair in pairs for j in range(len(self.factors))}
        return sorted(
            cross for cross in triples - self._scored if len(cross) == 3 and self._is_allowed(cross)
        )

    def _ranked(self, scores: Scores, crosses: list[Cross], rows: Array | None = None) -> dict[Cross, float]:
        """The best, in order, with their gains."""
        self._scored.update(crosses)
        gains = self._gains(scores, crosses, rows).max(axis=1)
        best = np.argsort(-gains, kind="stable")[:_SHORTLIST].tolist()
        return {crosses[j]: float(gains[j]) for j in best if gains[j] > 0}

    def _padded(self, crosses: list[Cross]) -> Array:
        return np.array([(*cross, *[len(self.factors)] * 2)[:3] for cross in crosses], np.int64).reshape(
            -1, 3
        )

    def _gains(self, scores: Scores, crosses: list[Cross], rows: Array | None = None) -> Floats:
        """For each cross and strength."""
        by_row: tuple[Array, ...] = self._codes, scores.holdout.is_held, scores.derivatives
        codes, is_held, derivatives = by_row if rows is None else (own.take(rows, axis=1) for own in by_row)
        padded, gains = self._padded(crosses), np.zeros((len(crosses), len(STRENGTHS)))
        step = int(_WORK_PER_TASK / derivatives.size) + 1

        def score(first: int) -> None:
            some = slice(first, first + step)
            cross_gains(codes, self._sizes, padded[some], is_held, derivatives, STRENGTHS, gains[some])

        parallel_map(score, range(0, len(crosses), step))
        return gains

    def _tried(self, scores: Scores, cross: Cross) -> tuple[Addition, Scores] | None:
        """As the encoder would have it, without the rare combinations. None unless it pays."""
        cells = np.empty(self._codes.shape[1], np.int32)
        count = cross_cells(self._codes, self._sizes, self._padded([cross])[0], cells)
        is_common = np.bincount(cells, minlength=count) >= self._limits.min_count
        width = int(is_common.sum())
        cells = np.where(is_common, is_common.cumsum() - 1, width).astype(np.int32)[cells]
        sums = scores.sums(cells, width + 1)
        sums[:, -1] = 0
        # The second-order gain overrates long steps, so the next strength is tried too.
        best = int(np.argmax([step_gain(sums, cell_steps(sums, strength)) for strength in STRENGTHS]))
        trials = {s: scores.gains(cells, cell_steps(sums, s)) for s in STRENGTHS[best : best + 2].tolist()}
        strength = max(trials, key=lambda strength: trials[strength].sum())
        if not scores.holdout.is_gain(trials[strength], self._least(scores), 2):
            return None
        self._gained += trials[strength].sum()
        steps, columns = (
            cell_steps(sums, strength),
            OutputColumns(0, None, np.where(cells < width, cells, -1)),
        )
        return Addition(Term(width, True), strength, columns, steps[:, :-1]), scores.moved(cells, steps)


def _in_growing_order(factors: list[int], size: int) -> Iterator[Cross]:
    """The crosses among the first few factors come before any with the next."""
    for count, last in enumerate(factors):
        yield from (tuple(sorted((*others, last))) for others in combinations(factors[:count], size - 1))
