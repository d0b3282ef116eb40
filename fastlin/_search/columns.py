"""What the search needs of a table's columns: numbers that may get a basis, and factors to cross."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastlin._data.columns.column import Column
from fastlin._data.schema import TIME
from fastlin._search.bases import BasisCandidates
from fastlin._tables.clock import DATE_PARTS
from fastlin._tables.encoding import map_columns
from fastlin._tables.factors import Factor, FactorPlan, Observed, in_cells, observe, planned_codes, size
from fastlin._tables.matching import NamedColumns
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.plans import ColumnPlan
from fastlin._types import Array, Floats

# A number that is crossed by its values is also tried in bins, if it has more than this many.
_MOST_UNBINNED = 16


class Candidates(NamedTuple):
    numbers: dict[str, BasisCandidates]
    observed: dict[Factor, Observed]


def read_candidates(
    frame: NamedColumns,
    plans: Mapping[str, ColumnPlan],
    statistics: Mapping[str, ColumnSummary],
    signs: Mapping[str, int],
) -> Candidates:
    """A column with a sign must have a monotone effect, so it is no factor."""

    def read(column: Column) -> Candidates:
        name, found = column.name, Candidates({}, {})
        plan, statistic = plans[name], statistics[name]
        observed = {Factor(name, part): observe(column, part, statistic) for part in _parts(plan, statistic)}
        is_number = "mean" in statistic and plan["kind"] == "number"
        if is_number and size((own := observed[Factor(name)]).found) > 2:
            found.numbers[name] = BasisCandidates(name, own, signs.get(name, 0))
        if name not in signs:
            found.observed.update(observed)
        return found

    found = map_columns(frame, list(plans), read)
    numbers = {name: number for own in found for name, number in own.numbers.items()}
    return Candidates(numbers, {factor: codes for own in found for factor, codes in own.observed.items()})


def weighted_spreads(frame: NamedColumns, names: list[str], weight: Floats) -> dict[str, float]:
    """The standard deviations of these numbers, if each row were repeated by its weight."""

    def spread(column: Column) -> float:
        values = column.numbers()
        own = weight[is_present := values == values] / weight.max()
        if not own.any():
            return 0.0
        deviations = values[is_present] - np.average(values[is_present], weights=own)
        unit = abs(deviations).max() or 1.0  # The squares themselves could overflow.
        return float(unit * np.sqrt(np.average(np.square(deviations / unit), weights=own)))

    return dict(zip(names, map_columns(frame, names, spread), strict=True))


def _parts(plan: ColumnPlan, statistic: ColumnSummary) -> tuple[str | None, ...]:
    if plan["kind"] == "date":
        if len(statistic.get("zones", ())) > 1 or plan["method"] != "scale":
            return ()
        return ("hour",) if plan["clock"] == TIME else DATE_PARTS
    if "mean" in statistic:
        return (None,)
    is_levels = plan["kind"] == "category" and plan["method"] == "one-hot" and "by_stem" not in plan
    return (None,) if is_levels and plan["levels"] else ()


class Factors:
    """The factors that vary, with each way of dividing the rows only once."""

    def __init__(self, observed: Mapping[Factor, Observed], n_bins: int) -> None:
        self.observed: dict[Factor, Observed] = {}
        self.codes: dict[Factor, Array] = {}
        self.binned: set[Factor] = set()
        self._seen: set[bytes] = set()
        for factor, own in observed.items():
            plan = self._add(factor, own, n_bins)
            if "values" in plan and not factor.part and size(plan) > _MOST_UNBINNED:
                self._add(
                    Factor(factor.column, "bins"), own._replace(found=own.found | {"part": "bins"}), n_bins
                )

    def _add(self, factor: Factor, observed: Observed, n_bins: int) -> FactorPlan:
        plan, codes = planned_codes(observed, n_bins)
        digest = hashlib.sha1((codes := codes.astype(np.int32)).data, usedforsecurity=False).digest()
        if codes.min() < codes.max() and digest not in self._seen:
            self._seen.add(digest)
            self.observed[factor], self.codes[factor] = observed, codes
            self.binned.update([factor] * ("edges" in plan))
        return plan

    def rebinned(self, factor: Factor, n_bins: int) -> Array:
        return (
            planned_codes(self.observed[factor], n_bins)[1] if factor in self.binned else self.codes[factor]
        )


def count_bound(observed: Observed, growth: float) -> float:
    """How many values of a factor a cross would count, in ``growth`` times as many rows.

    New values keep coming at the rate of those seen once (Good and Turing).
    """
    found, codes = in_cells(observed, 2)
    return size(found) + 1 + np.count_nonzero(np.bincount(codes + 1) == 1) * (growth - 1)
