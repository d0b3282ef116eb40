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


def draw_sample(problem: Problem, n_rows: int) -> tuple[ResidentSource, float]:
    """About ``n_rows`` rows, drawn by weight, with weights that make their loss unbiased.

    Also the greatest factor by which that raises a row's weight.
    """
    totals, seed = problem.class_totals, problem.seed
    # Half of the sample is split evenly among the classes, so that a rare one is well represented.
    rate = n_rows / 2 * (1 / totals.sum() + 1 / (len(totals) * np.maximum(totals, 1e-12 * totals.sum())))
    drawn = problem.source.over_parts(lambda part, number: _Drawn(part, rate, [seed, number]))
    X, *vectors = zip(*drawn.pieces, strict=True)
    y, weight, offset = (None if v[0] is None else frozen(np.concatenate(v)) for v in vectors)
    return ResidentSource(ReadyTable(X[0] if len(X) == 1 else stack_rows(X)), y, weight, offset), drawn.factor


def stand_in(problem: Problem, part: ResidentSource, n_rows: int, number: int) -> Problem | None:
    """A sample of one part, with each class as heavy as in all of them; None if it has too few of a class."""
    assert part.y is not None
    totals = problem.class_totals
    own = np.bincount(part.y, part.weight, len(totals)).astype(np.float64)
    if not own.all():
        return None
    local = replace(problem, source=part, class_totals=own, seed=problem.seed + number)
    sample, _ = draw_sample(local, n_rows)
    assert sample.y is not None
    assert sample.weight is not None
    if np.bincount(sample.y, minlength=len(totals)).min() < _LEAST_CLASS_ROWS:
        return None
    weight = frozen(sample.weight * (totals / own)[sample.y])
    return replace(problem, source=replace(sample, weight=weight))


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
        self.factor = float(
            (weight if source.weight is None else weight / source.weight[rows]).max(initial=1)
        )
        y, offset = (None if v is None else v[rows] for v in (source.y, source.offset))
        self.pieces: list[tuple[Array | None, ...]] = [(source.table.take(rows), y, weight, offset)]

    def merge(self, other: Self) -> None:
        self.pieces += other.pieces
        self.factor = max(self.factor, other.factor)
