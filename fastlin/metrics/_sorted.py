"""The one sort behind every ranking metric.

Rows are dealt by value into buckets that fit the cache, and threads sort and sweep the buckets
independently. The plan depends on the data alone, never on the number of threads.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastlin._ext import ranking as core
from fastlin._runtime.memory import has_room, no_room
from fastlin._runtime.threads import parallel_map
from fastlin._types import Array, Floats
from fastlin.metrics._inputs import Scored, refuse_non_finite
from fastlin.metrics._shards import SHARD_ROWS, shards

Result = TypeVar("Result")

SERIAL_ROWS = 1 << 16
_BUCKET_ROWS = 12288
_MOST_BUCKETS = 2048
_SAMPLES_PER_BUCKET = 16


class CumulativeCounts(NamedTuple):
    """The weight of each class at or above each distinct score, descending, after a first (inf, 0, 0)."""

    thresholds: Floats
    tp: Floats
    fp: Floats


def trapezoid_area(x: Floats, y: Floats) -> float:
    halves = y / 2  # The sum of two heights may overflow where their mean does not.
    return float((np.diff(x) * (halves[1:] + halves[:-1])).sum())


class Order(NamedTuple):
    """Rows by descending score, as the items and pieces that ``src_ext/runs.pxi`` describes."""

    items: Array
    edges: Array
    first_below_zero: int

    def map(self, task: Callable[[slice, Array], Result]) -> list[Result]:
        """Run ``task(pieces, their edges)`` on the pool, over about a shard of rows at a time."""
        return parallel_map(
            lambda part: task(part, self.edges[part.start : part.stop + 1]), task_ranges(self.edges)
        )

    def is_positive(self) -> Array:
        return (self.items.astype(np.uint8) & 1).view(bool)


def task_ranges(edges: Array, size: int = SHARD_ROWS) -> list[slice]:
    """Gather the stretches between edges into tasks of about ``size`` rows."""
    cuts = np.searchsorted(edges[:-1], np.arange(size, edges[-1], size)).tolist() if edges[-1] > size else []
    return [slice(a, b) for a, b in pairwise([0, *cuts, len(edges) - 1]) if a < b]


def sort(data: Scored, load: Array | None) -> tuple[Order, Any]:
    """Sort the rows, and with them ``load``: one 8-byte value for each, or None."""
    n = len(data.scores)
    require_room_to_rank(n, (0.5 if data.scores.dtype == np.float32 else 1) + (load is not None))
    items = np.empty(n, np.uint32 if data.scores.dtype == np.float32 else np.uint64)
    source = None if load is None else load.view(np.uint64)
    moved = None if load is None else np.empty(n, np.uint64)
    if n <= SERIAL_ROWS:
        cut = core.sort_rows(_bits(data.scores), data.flags(), source, items, moved)
        if cut < 0:
            refuse_non_finite(data.scores, data.name)
        order = Order(items, np.array([0, cut, n], np.int64), cut)
    else:
        edges, cut = _fill_buckets(data, source, items, moved)
        order = Order(items, _split_long_pieces(items, moved, edges), cut)
        order.map(lambda _, edges: core.sort_pieces(items, moved, edges))
    return order, None if load is None or moved is None else moved.view(load.dtype)


def require_room_to_rank(n_scores: int, numbers_each: float) -> None:
    if not has_room(size := n_scores * numbers_each):
        raise no_room(size, f"Ranking {n_scores:,} scores", "Use RankingSketch, whose memory is fixed")


def _bits(scores: Array) -> Array:
    if scores.dtype == np.float32:
        return np.require(scores, requirements=["C", "A"]).view(np.uint32)
    return np.require(scores, np.float64, ["C", "A"]).view(np.uint64)


def _plan_buckets(scores: Array) -> tuple[int, int, Array]:
    """From a sample: the cells' lowest magnitude and width in bits, and each cell's bucket."""
    n_buckets = min(len(scores) // _BUCKET_ROWS, _MOST_BUCKETS)
    size = max(n_buckets * _SAMPLES_PER_BUCKET, 1024)
    # Sample at multiples of the golden ratio, which no period in the rows can line up with.
    sample = _bits(scores[(np.arange(size) * 0.6180339887498949 % 1 * len(scores)).astype(np.intp)])
    sizes = np.sort(sample << 1 >> (8 * sample.itemsize - 31))
    # Skip zeros, whose bits are far from all others.
    sizes = sizes[min(np.count_nonzero(sizes == 0), size - 1) :]
    outliers = len(sizes) // 1024
    low, high = int(sizes[outliers]), int(sizes[-1 - outliers])
    half = core.N_CELLS // 2
    shift = ((high - low) // half).bit_length()
    counts = np.zeros(core.N_CELLS, np.int64)
    core.count_buckets(sample, low, shift, np.arange(core.N_CELLS, dtype=np.uint16), counts)
    # Place each cell by the middle of its count, so that a crowded cell gets a bucket to itself.
    bucket_of = ((2 * np.cumsum(counts) - counts) * n_buckets // (2 * size)).astype(np.uint16)
    bucket_of[half:] += 1
    return low, shift, bucket_of


def _fill_buckets(data: Scored, load: Array | None, items: Array, moved: Array | None) -> tuple[Array, int]:
    _, _, bucket_of = plan = _plan_buckets(data.scores)
    rows = shards(len(items))
    counts = np.zeros((len(rows), int(bucket_of[-1]) + 1), np.int64)
    tasks = range(len(rows))
    if not all(
        parallel_map(lambda s: core.count_buckets(_bits(data.scores[rows[s]]), *plan, counts[s]), tasks)
    ):
        refuse_non_finite(data.scores, data.name)
    edges = np.r_[0, np.cumsum(counts.sum(axis=0))]
    places = np.cumsum(counts, axis=0) - counts + edges[:-1]

    def fill(s: int) -> None:
        scores, carried = _bits(data.scores[rows[s]]), None if load is None else load[rows[s]]
        core.fill_buckets(scores, *plan, places[s], data.flags(rows[s]), carried, items, moved)

    # Neighbouring shards write to the same pages, so threads take shards that lie far apart.
    parallel_map(fill, sorted(tasks, key=lambda s: f"{s:b}"[::-1]))
    return edges, int(edges[bucket_of[core.N_CELLS // 2]])


def _split_long_pieces(items: Array, load: Array | None, edges: Array) -> Array:
    """Crowded scores can fill one bucket, which would leave the other threads idle."""
    cuts = edges.tolist()
    pieces = list(pairwise(cuts))
    while pieces := [(a, b) for a, b in pieces if b - a > SHARD_ROWS]:
        found = parallel_map(lambda piece: core.split_piece(items, load, *piece), pieces)
        cuts += found
        pieces = [
            p for (a, b), cut in zip(pieces, found, strict=True) if cut < b for p in ((a, cut), (cut, b))
        ]
    return np.array(sorted(set(cuts)), np.int64)


class SortedScores:
    """Sorted rows with their weights. New weights for the same order need no new sort."""

    def __init__(self, order: Order, weight: Floats | None, levels: Array | None = None) -> None:
        self.order, self.weight, self.levels = order, weight, levels
        self._counts: CumulativeCounts | None = None
        self._tallies = tallies = np.empty((len(order.edges) - 1, 4))
        order.map(lambda part, edges: core.tally_pieces(order.items, weight, edges, tallies[part]))
        self._ahead = np.zeros((len(order.edges), 4))
        # The weight of the pairs may overflow. roc_auc then does not use it.
        with np.errstate(over="ignore"):
            np.cumsum(tallies, axis=0, out=self._ahead[1:])
        self.positives: float = self._ahead.item(-1, 0)
        self.negatives: float = self._ahead.item(-1, 1)
        self.n_distinct = int(self._ahead[-1, 3])

    @classmethod
    def of(cls, data: Scored) -> "SortedScores":
        return cls(*sort(data, data.weight), data.levels)

    def roc_auc(self) -> float:
        """NaN if a class has no weight."""
        if not (self.positives and self.negatives):
            return np.nan
        pairs = self.positives * self.negatives
        if not 1e-280 < pairs < 1e280:
            _, tp, fp = self.counts
            return trapezoid_area(fp / self.negatives, tp / self.positives)
        ordered = self._tallies[:, 2] + self._ahead[:-1, 0] * self._tallies[:, 1]
        return min(float(ordered.sum()) / pairs, 1.0)

    def average_precision(self) -> float:
        """NaN if the positives have no weight."""
        if not self.positives:
            return np.nan
        items, weight, ahead = self.order.items, self.weight, self._ahead
        sums = self.order.map(lambda part, edges: core.sum_precisions(items, weight, edges, ahead[part]))
        return min(sum(sums) / self.positives, 1.0)

    @property
    def counts(self) -> CumulativeCounts:
        if self._counts is None:  # Python 3.11's cached_property would make all threads share one lock.
            self._counts = self.new_counts()
        return self._counts

    def new_counts(self) -> CumulativeCounts:
        """Counts that the caller may overwrite."""
        require_room_to_rank(self.n_distinct, 3)
        counts = CumulativeCounts(*(np.empty(self.n_distinct + 1) for _ in range(3)))
        counts.thresholds[0], counts.tp[0], counts.fp[0] = np.inf, 0, 0
        items, _, cut = self.order
        out = [column[1:] for column in counts]
        self.order.map(
            lambda part, edges: core.fill_counts(items, self.weight, edges, self._ahead[part], cut, *out)
        )
        if self.levels is not None:
            counts.thresholds[1:] = self.levels[out[0].astype(np.intp)]
        return counts

    def placements(self) -> Floats:
        """For each sorted row, the share of the other class that it is rightly ordered against."""
        items, totals = self.order.items, (self.positives, self.negatives)
        require_room_to_rank(len(items), 3)  # Their variance takes two more arrays.
        out = np.empty(len(items))
        self.order.map(
            lambda part, edges: core.fill_placements(
                items, self.weight, edges, self._ahead[part], *totals, out
            )
        )
        return out
