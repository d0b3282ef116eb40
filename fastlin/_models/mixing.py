"""Whether the parts of a stream are alike, so that steps may take them one after another.

Stochastic steps remember the last rows best. Each part must thus be a fair sample of all, in its classes and
in its columns. This is an analysis of variance between the parts.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Self

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.streams.replay import ShuffledParts
from fastlin._data.streams.stream_source import StreamSource
from fastlin._data.vectors import frozen
from fastlin._stats.moments import ColumnMoments

# The share of a variance that may lie between the parts: their means then differ by a tenth of a deviation.
_HARMLESS = 0.01


class _Variation:
    """Columns are compared within odd and even classes, so that the size does not grow with the classes."""

    def __init__(self, part: ResidentSource, n_classes: int) -> None:
        assert part.y is not None
        halves = replace(part, y=frozen(part.y % 2))
        self.moments = halves.reduce(lambda: ColumnMoments(2, part.n_columns), size=4 * part.n_columns)
        self.within = self.moments.scatter.sum(axis=0)
        self.totals = np.bincount(part.y, part.weight, n_classes).astype(np.float64)
        self.squared_shares = self.totals * (self.totals / (self.totals.sum() or 1.0))
        self.n_parts = 1

    def merge(self, other: Self) -> None:
        self.moments.merge(other.moments)
        self.within += other.within
        self.totals += other.totals
        self.squared_shares += other.squared_shares
        self.n_parts += other.n_parts


@contextmanager
def fair_parts(source: StreamSource, n_classes: int) -> Iterator[StreamSource]:
    """The same rows, in parts that are each a fair sample when they are shuffled.

    A dataset mixes its own. An engine's rows stay where they are unless its parts differ.
    """
    parts = source.ordered_parts()
    if not source.is_remote or _parts_are_alike(source, n_classes):
        yield source
        return
    with closing(ShuffledParts(parts, source.n_values + source.n_rows)) as mixed:
        yield replace(source, parts=mixed, is_remote=False)


@np.errstate(all="ignore")
def _parts_are_alike(source: StreamSource, n_classes: int) -> bool:
    """Takes one pass. A class or column that gives NaN here has no weight or no spread, and says nothing."""
    found = source.over_parts(lambda part, _: _Variation(part, n_classes))
    chance = _most_by_chance(found.n_parts - 1)
    share_variance = found.squared_shares / found.totals * (found.totals.sum() / found.totals) - 1
    class_rows = np.bincount(source.codes, source.survey.counts, n_classes)
    between = 1 - found.within / found.moments.scatter.sum(axis=0)
    return not (
        (share_variance > _HARMLESS + chance / class_rows).any()
        or (between > _HARMLESS + 2 * chance / source.n_rows).any()
    )


def _most_by_chance(degrees: int) -> float:
    """A chi-squared variable exceeds this with a probability below exp(-9) (Laurent and Massart's bound)."""
    return degrees + 6 * degrees**0.5 + 18
