"""What must be known of rows in parts before a solver can plan its passes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastlin._data.streams.part_rows import Columns, checked_part, joint_classes, positions_among
from fastlin._data.streams.parts import Part
from fastlin._types import Array, Floats


@dataclass
class Survey:
    columns: Columns
    classes: Array
    # For each class: its rows, their weight, and the least weight above 0.
    counts: Floats
    totals: Floats
    least_weights: Floats
    origin: Floats  # a row with weight; empty if that is sparse
    n_values: int
    is_sparse: bool
    is_weighted: bool

    @classmethod
    def of(cls, part: Part) -> Self | None:
        if (data := checked_part(part)) is None:
            return None
        source, least = data.source, np.ones(len(data.classes))
        if source.weight is not None:
            least[:] = np.inf
            np.minimum.at(least, data.codes, np.where(source.weight > 0, source.weight, np.inf))
        return cls(
            Columns.of(source.table),
            data.classes,
            data.unweighted().class_totals,
            data.class_totals,
            least,
            np.zeros(0) if source.is_sparse else source.origin,
            source.n_values,
            source.is_sparse,
            source.is_weighted,
        )

    def merge(self, other: Self) -> None:
        classes = joint_classes(self, other)
        if not self.totals.any():
            self.origin = other.origin
        counts, totals, least = np.zeros(len(classes)), np.zeros(len(classes)), np.full(len(classes), np.inf)
        for survey in (self, other):
            places = positions_among(classes, survey.classes)
            counts[places] += survey.counts
            totals[places] += survey.totals
            least[places] = np.minimum(least[places], survey.least_weights)
        self.classes, self.counts, self.totals, self.least_weights = classes, counts, totals, least
        self.n_values += other.n_values
        self.is_sparse |= other.is_sparse
        self.is_weighted |= other.is_weighted
