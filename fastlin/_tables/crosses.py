"""Crosses: the counts of the combinations of some factors, which merge exactly, and the plan made from them.

A number's bins are known only when all rows are, so until then it is counted in the cells of a histogram.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastlin._tables.factors import (
    Factor,
    Observed,
    factor_names,
    in_cells,
    of_float32,
    only_zone,
    plan_factor,
    positions,
    size,
)
from fastlin._tables.ids import DISTINCT_PER_BUCKET, common
from fastlin._tables.moments import ColumnSummary
from fastlin._types import Array

_LARGEST_TABLE = 1 << 20

CrossPlan = dict[str, Any]


def factors_of(cross: CrossPlan | ColumnSummary) -> tuple[Factor, ...]:
    return tuple(Factor(factor["column"], factor["part"]) for factor in cross["factors"])


def cross_name(factors: Sequence[Factor]) -> str:
    return " & ".join(map(str, factors))


def count_cross(observed: Sequence[Observed], n_buckets: int, counts: Array | None = None) -> ColumnSummary:
    """The ``factors``, their distinct ``combinations`` of codes, and the ``counts`` of those."""
    counted = [in_cells(own, len(observed)) for own in observed]
    factors, columns = [own.found for own in counted], [own.codes for own in counted]
    most, sizes = DISTINCT_PER_BUCKET * n_buckets, [size(found) + 1 for found in factors]
    if math.prod(sizes) < 2**63:
        combinations, counts = _tally([codes + 1 for codes in columns], sizes, counts)
        if len(counts) <= most:
            return {"factors": factors, "combinations": combinations - 1, "counts": counts}
    raise ValueError(
        f"The cross {cross_name(factors_of({'factors': factors}))!r} has too many combinations to count; the "
        f"bound is {most:,}. Cross columns with fewer values, or raise n_buckets."
    )


def combined(columns: Sequence[Array], sizes: Sequence[int]) -> Array:
    """One integer for each row's codes, in their lexical order."""
    keys = columns[0].astype(np.int64)
    for codes, radix in zip(columns[1:], sizes[1:], strict=True):
        keys *= radix
        keys += codes
    return keys


def _tally(columns: Sequence[Array], sizes: Sequence[int], counts: Array | None) -> tuple[Array, Array]:
    keys = combined(columns, sizes)
    if math.prod(sizes) <= min(4 * len(keys), _LARGEST_TABLE):
        totals = np.bincount(keys, counts)
        keys = np.flatnonzero(totals)
        totals = totals[keys]
    elif counts is None:
        keys, totals = np.unique(keys, return_counts=True)
    else:
        keys, places = np.unique(keys, return_inverse=True)
        totals = np.bincount(places, counts)
    return np.column_stack(np.unravel_index(keys, sizes)).astype(np.int32), totals.astype(np.int64)


def merged_cross(a: ColumnSummary, b: ColumnSummary, n_buckets: int) -> ColumnSummary:
    observed = []
    for j, pair in enumerate(zip(a["factors"], b["factors"], strict=True)):
        found, places = _united(*pair)
        codes = [own[side["combinations"][:, j]] for own, side in zip(places, (a, b), strict=True)]
        observed.append(Observed(found, np.concatenate(codes)))
    return count_cross(observed, n_buckets, np.concatenate([a["counts"], b["counts"]]))


def _united(a: ColumnSummary, b: ColumnSummary) -> tuple[ColumnSummary, list[Array]]:
    """A factor with the levels or values of both, and where those of each went."""
    found = a | b
    if "levels" in found and "values" in found:
        raise ValueError(
            f"crosses has the column {a['column']!r}, which holds numbers in some rows and strings in "
            "others. Give it one type, or name its kind in kinds."
        )
    if "values" not in found:
        levels = sorted({*a.get("levels", ()), *b.get("levels", ())})
        places = [positions(side.get("levels", []), levels) for side in (a, b)]
        return found | {"levels": levels} if levels else found, places
    only_zone(a["column"], [side["zone"] for side in (a, b) if "zone" in side])
    values = np.union1d(a.get("values", []), b.get("values", []))
    found |= {"values": values, "shift": max(a.get("shift", 0), b.get("shift", 0))}
    return found, [np.append(values.searchsorted(side.get("values", [])), -1) for side in (a, b)]


def plan_cross(
    found: ColumnSummary, statistics: dict[str, ColumnSummary], min_count: int, n_bins: int, n_buckets: int
) -> CrossPlan:
    """An output column for each common combination. In these, a gap's code is its factor's size."""
    factors, columns = [], []
    for factor, codes in zip(found["factors"], found["combinations"].T, strict=True):
        counts = np.bincount(codes + 1, found["counts"], size(factor) + 1)[1:].astype(np.int64)
        plan, places = plan_factor(factor, counts, n_bins)
        factors.append(of_float32(plan) if statistics[plan["column"]]["is_float32"] else plan)
        columns.append(places[codes])
    combinations, counts = _tally(columns, [size(plan) + 1 for plan in factors], found["counts"])
    combinations = combinations[common(counts, min_count, n_buckets)]
    return {"method": "cross", "flags_missing": False, "factors": factors, "combinations": combinations}


def require_recurring_text(found: ColumnSummary, kinds: dict[str, str], min_count: int) -> None:
    """A cross takes a text whole, so most rows would have no output unless the same texts recur."""
    counts, factors = found["counts"], factors_of(found)
    texts = [factor.column for factor in factors if kinds[factor.column] == "text"]
    if texts and 2 * counts[counts >= max(min_count, 2)].sum() < counts.sum():
        raise ValueError(
            f"The cross {cross_name(factors)!r} has the column {texts[0]!r}, which holds text. A cross takes "
            "each text whole, not its words, and few of these recur. Leave the cross out, or derive a "
            "category from the text."
        )


def require_dates(found: ColumnSummary, statistics: dict[str, ColumnSummary]) -> None:
    """One batch may have nothing but stray words where dates should be, but all the rows may not."""
    for factor, counted in zip(factors_of(found), found["factors"], strict=True):
        if statistics[factor.column]["count"] and not size(counted):
            raise ValueError(
                f"crosses has '{factor}', but the column holds no dates. Write them in ISO 8601."
            )


def combination_names(plan: CrossPlan, types: dict[str, str | None], aliases: dict[str, str]) -> list[str]:
    columns = []
    for factor, codes in zip(plan["factors"], plan["combinations"].T, strict=True):
        column = factor["column"]
        names = factor_names(aliases.get(column, column), factor, types[column])
        columns.append([names[code] for code in codes.tolist()])
    return list(map(" & ".join, zip(*columns, strict=True)))


class CombinationIndex:
    """From the codes of a cross's factors to its output column, or -1."""

    def __init__(self, plan: CrossPlan) -> None:
        # Each factor has two more codes: for a gap, and for a value that the fit did not see.
        self.sizes = [size(factor) + 2 for factor in plan["factors"]]
        self.keys = combined(list(plan["combinations"].T), self.sizes)
        self._table = None
        if math.prod(self.sizes) <= min(256 * len(self.keys), _LARGEST_TABLE):
            self._table = np.full(math.prod(self.sizes), -1, np.int32)
            self._table[self.keys] = np.arange(len(self.keys))

    def places(self, columns: Sequence[Array]) -> Array:
        keys = combined(columns, self.sizes)
        if self._table is not None:
            return self._table[keys]
        places = self.keys.searchsorted(keys)
        return np.where(np.append(self.keys, -1)[places] == keys, places, -1).astype(np.int32)
