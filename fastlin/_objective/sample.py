"""Samples of a problem's rows, with weights under which their loss stands for that of all rows."""

from dataclasses import replace
from typing import Self

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.memory.table import ReadyTable
from fastlin._data.rows import stack_rows
from fastlin._data.vectors import frozen
from fastlin._objective.problem import Problem
from fastlin._runtime.threads import parallel_map
from fastlin._types import Array, Floats, Integers

_DRAWN_ROWS = 1 << 16
_LEAST_CLASS_ROWS = 20
# An even sample takes one row in this many.
_EVEN_RATIOS = (4, 16)
_EVEN_ROWS_PER_WEIGHT = (20, 200)
_LEAST_EVEN_ROWS = 5000


def draw_sample(problem: Problem, n_rows: int) -> ResidentSource:
    """About ``n_rows`` rows, drawn by weight, with weights that make their loss unbiased."""
    totals, seed = problem.class_totals, problem.seed
    # Half of the sample is split evenly among the classes, so that a rare one is well represented.
    rate = n_rows / 2 * (1 / totals.sum() + 1 / (len(totals) * np.maximum(totals, 1e-12 * totals.sum())))
    pieces = problem.source.over_parts(lambda part, number: _Drawn(part, rate, [seed, number])).pieces
    X, *vectors = zip(*pieces, strict=True)
    y, weight, offset = (None if v[0] is None else frozen(np.concatenate(v)) for v in vectors)
    return ResidentSource(ReadyTable(X[0] if len(X) == 1 else stack_rows(X)), y, weight, offset)


def stand_in(problem: Problem, part: ResidentSource, n_rows: int, number: int) -> Problem | None:
    """A sample of one part, with each class as heavy as in all of them; None if it has too few of a class."""
    assert part.y is not None
    totals = problem.class_totals
    own = np.bincount(part.y, part.weight, len(totals)).astype(np.float64)
    if not own.all():
        return None
    sample = draw_sample(replace(problem, source=part, class_totals=own, seed=problem.seed + number), n_rows)
    assert sample.y is not None
    assert sample.weight is not None
    if np.bincount(sample.y, minlength=len(totals)).min() < _LEAST_CLASS_ROWS:
        return None
    weight = frozen(sample.weight * (totals / own)[sample.y])
    return replace(problem, source=replace(sample, weight=weight))


def even_sample(problem: Problem) -> ResidentSource | None:
    """One row from each short run of them; None unless the rows are many for each weight.

    No weight grows by more than the run's length, so the sample overstates the curvature along any direction
    by at most that factor, which the hundredfold margin of the solver's stopping rule covers.
    """
    source, n = problem.resident, problem.resident.n_rows
    fewest, plenty = (rows * problem.layout.size for rows in _EVEN_ROWS_PER_WEIGHT)
    least = max(fewest, _LEAST_EVEN_ROWS)
    if n < least * _EVEN_RATIOS[0]:
        return None
    ratio = int(np.clip(n // max(plenty, least), *_EVEN_RATIOS))
    rows = np.arange(0, n - ratio + 1, ratio)
    rows += np.random.default_rng(problem.seed).integers(ratio, size=len(rows))
    if source.weight is not None:
        rows = rows[source.weight[rows] > 0]
    if len(rows) < fewest / 2:
        return None
    part = source.select(rows)
    weight = ratio * (np.ones(len(rows)) if part.weight is None else part.weight)
    # Only a small sample is worth the memory of a copy.
    table = ReadyTable(source.table.take(rows)) if ratio == _EVEN_RATIOS[1] else part.table
    return replace(part, table=table, weight=frozen(weight))


class _Drawn:
    def __init__(self, source: ResidentSource, rate: Floats, seed: list[int]) -> None:
        def draw(start: int) -> tuple[Integers, Floats]:
            assert source.y is not None
            y = source.y[start : start + _DRAWN_ROWS]
            weight = np.ones(len(y)) if source.weight is None else source.weight[start : start + _DRAWN_ROWS]
            chance = rate.take(y if len(rate) > 2 else y > 0) * weight
            random = np.random.default_rng([seed[0], start, seed[1]])
            (rows,) = (random.random(len(y)) < chance).nonzero()
            return rows + start, weight[rows] / np.minimum(chance[rows], 1)

        drawn = parallel_map(draw, range(0, source.n_rows, _DRAWN_ROWS))
        rows, weight = (np.concatenate(parts) for parts in zip(*drawn, strict=True))
        y, offset = (None if v is None else v[rows] for v in (source.y, source.offset))
        self.pieces: list[tuple[Array | None, ...]] = [(source.table.take(rows), y, weight, offset)]

    def merge(self, other: Self) -> None:
        self.pieces += other.pieces
