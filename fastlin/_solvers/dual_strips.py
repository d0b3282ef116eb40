"""Dual epochs of one score over long sparse rows, on several threads: see ``_kernels/dual_strips.py``."""

from typing import Self

import numpy as np
import scipy.sparse as sp

from fastlin._data.blocks import Block, Visit
from fastlin._data.rows import to_scipy, without_repeats
from fastlin._kernels.dual_strips import SPACING, Strips, find_cuts, join_epoch
from fastlin._kernels.rows import squared_norms
from fastlin._objective.problem import Problem
from fastlin._runtime.threads import get_num_threads, parallel_map
from fastlin._types import Floats

# Smaller problems do not repay the search for a batch's size.
_LEAST_VALUES = 1 << 20
# A batch's entries and their weights should stay in the second cache.
_MOST_BATCH_ENTRIES, _LEAST_BATCH_ENTRIES = 1 << 12, 1 << 10
# The fewest entries that keep a thread busy: in its strip of a row, and of a batch.
_ROW_ENTRIES, _ROUND_ENTRIES = 16, 512
_SAMPLE_ROWS, _SAMPLE_ENTRIES = 64, 1 << 15
# A batch's changes may move its own scores by this share of a step, beyond what is added back.
_STALENESS = 1.0
_BATCHES_APART = 8


class StripEpochs:
    def __init__(self, problem: Problem, batch: int, cosine: float, columns: Floats) -> None:
        self._loss, self._batch, self._cosine, source = problem.loss.code, batch, cosine, problem.resident
        length = source.n_values // source.n_rows
        count = max(min(get_num_threads(), length // _ROW_ENTRIES, batch * length // _ROUND_ENTRIES), 1)
        edges = np.sort(columns)[len(columns) * np.arange(1, count) // count].astype(np.int64)

        def survey(block: Block, out: Floats) -> None:
            squared_norms(tidy := without_repeats(block.X), norms := np.empty(len(out)))
            find_cuts(block.X, edges, out)
            out[:, -1] = norms
            out[:, :-1] *= 1 if tidy is block.X else np.nan

        found = source.map(survey, count)
        self.norms = found[:, -1].copy()
        # Unsorted columns cannot be cut, and stay on one thread.
        self._cuts = found[:, : 0 if np.isnan(found[:, :-1]).any() else -1].astype(np.int32)

    @classmethod
    def of(cls, problem: Problem) -> Self | None:
        """None if the rows are too few, or so alike that each must see the changes of the last."""
        source = problem.resident
        if problem.layout.n_scores > 1 or not source.is_sparse or source.table.whole is None:
            return None
        if (
            source.n_values < _LEAST_VALUES
            or (length := source.n_values / source.n_rows) > _MOST_BATCH_ENTRIES / 2
        ):
            return None
        rows = np.random.default_rng(problem.seed).choice(
            source.n_rows, min(_SAMPLE_ROWS, int(_SAMPLE_ENTRIES / length)), replace=False
        )
        sample = to_scipy(source.table.take(rows))
        used, columns = np.unique(sample.indices, return_inverse=True)
        narrow = sp.csr_array((sample.data.astype(float), columns, sample.indptr), (len(rows), len(used)))
        gram = (narrow @ narrow.T).toarray()
        lengths = np.sqrt(gram.diagonal())
        cosines = (gram / np.maximum(np.outer(lengths, lengths), 1e-300))[np.triu_indices(len(rows), 1)]
        # The share of an error in its score that a row's step passes on to the rows like it.
        gain = problem.class_totals.sum() / source.n_rows * gram.diagonal().mean() / float(problem.penalty.l2)
        passed = gain / (gain + 1 / problem.loss.greatest_curvature)
        batch = min(_STALENESS / (passed * cosines.std()), _MOST_BATCH_ENTRIES / length)
        if not batch * length >= _LEAST_BATCH_ENTRIES:
            return None
        return cls(problem, int(batch), max(float(cosines.mean()), 0.0), sample.indices)

    def keeps_apart(self, n_rows: int) -> bool:
        """Whether two near copies among so many shuffled rows will seldom share a batch."""
        return n_rows >= _BATCHES_APART * self._batch

    def sweep(self, visit: Visit, state: tuple, w: Floats, b: Floats) -> float:
        """As ``binary_epoch``, for rows that are not repeated."""
        (X, y, weight, *_), rows, _ = visit
        count, batch = self._cuts.shape[1] + 1, self._batch
        counters, scores = (
            np.zeros((count + 2) * SPACING, np.int64),
            np.empty((count, batch + SPACING), np.int64),
        )
        strips = Strips(self._cuts, counters, scores, np.empty(batch), np.zeros(1), self._cosine)
        labels = y, weight, self._loss
        parallel_map(lambda own: join_epoch(X, rows, labels, state, strips, own, w, b), range(count))
        return float(strips.loss[0])
