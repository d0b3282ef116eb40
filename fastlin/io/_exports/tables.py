"""What the SQL and ONNX exports of an encoder share: the parts of the score, and how cells are read."""

import datetime as dt
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastlin._data.columns.times import DAY, EPOCH, seconds
from fastlin._data.schema import BOOLEAN, DATETIME, MIXED, NUMBER, STRING, ZONED
from fastlin._tables.clock import one_wall_clock
from fastlin._tables.effects import Curve, Lookup, Part
from fastlin._tables.factors import FactorPlan, size
from fastlin._tables.layout import width
from fastlin._tables.readings import as_dates
from fastlin._types import Floats
from fastlin.estimators.explanations.scorer import Scorer
from fastlin.estimators.tables.encoder import TableEncoder

_FIRST_YEAR, _LAST_YEAR = 1900, 2100
# No zone has kept an offset for a shorter time.
_SHORTEST_OFFSET = 4 * DAY
_EXACT_INTEGERS = 2**53
_REFUSALS = {
    "text": "it holds text, and only fastlin can split that into words. Fit with drop=[{name!r}], or with "
    "kinds={{{name!r}: 'category'}} if whole values recur.",
    "hashed": "its values are hashed. Fit with a greater n_buckets, so that they are counted, or with "
    "drop=[{name!r}].",
    "mixed": "its levels mix strings, numbers or bools, and an exported column has one type. Convert it to "
    "strings, and fit again.",
    "surrogate": "it has a level that is no valid Unicode. Correct that, and fit again.",
}


class CellFormat(NamedTuple):
    """How a column's cells become numbers."""

    type: str | None  # NUMBER, BOOLEAN, or one of the types of time, which are read as seconds
    is_in_strings: bool = False
    has_unit: bool = False  # or marks between thousands
    has_levels: bool = False  # besides its numbers
    # What another tool may read otherwise than the fit's file reader did:
    gap_labels: Sequence[str] = ()
    was_trimmed: bool = False
    levels: Collection[str] = ()


def refusal(caller: str, name: str, reason: str) -> ValueError:
    return ValueError(f"{caller} cannot export the column {name!r}: {reason}")


def cell_formats(encoder: TableEncoder) -> dict[str, CellFormat]:
    found = {}
    for name, plan in encoder.plans_.items():
        is_in_strings, statistic = plan["type"] in (STRING, MIXED), encoder.statistics_[name]
        of_type = plan.get("clock") or (NUMBER if is_in_strings else plan["type"])
        if is_in_strings and plan["method"] != "scale":
            # A cross may take a part of the dates among its levels.
            levels = list(statistic.get("levels", ()))
            of_type = as_dates(name, levels).type if levels else statistic.get("dates", {}).get("clock")
        has_levels = "labels" in plan and width(plan["labels"]) > 0
        found[name] = CellFormat(of_type, is_in_strings, "unit" in plan, has_levels)
        if is_in_strings:
            coder = encoder._encoding().coder(name)
            found[name] = found[name]._replace(
                gap_labels=sorted(coder.gap_labels),
                was_trimmed=encoder._schema_.is_of_text_cells and coder.vocabulary.is_trimmed(),
                levels=statistic.get("levels", ()),
            )
    return found


def score_parts(scorer: Scorer, caller: str) -> tuple[list[Part], Floats]:
    """The parts, and the constant, whose sum is the score. In these, only a column of strings has levels."""
    if scorer.encoder is None:
        names = getattr(scorer.model, "feature_names_in_", [f"x{j}" for j in range(scorer.W.shape[1])])
        lines = [np.array([[0 * w, w]]) for w in scorer.W.T]
        gap = np.full(len(scorer.b), np.nan)
        return [
            Curve(n, np.empty(0), np.zeros(1), 1.0, c, gap) for n, c in zip(names, lines, strict=True)
        ], scorer.b
    parts, constant = list[Part](), scorer.b
    for name, effect in scorer.effects().items():
        if effect.kind in _REFUSALS:
            raise refusal(caller, name, _REFUSALS[effect.kind].format(name=name))
        for part in effect.parts:
            part = _typed(part, scorer.encoder, caller) if isinstance(part, Lookup) else part
            if not isinstance(part, Lookup) or (part.factors and len(part.values)):
                parts.append(part)
            else:
                constant = constant + (part.values[0] if len(part.values) else part.other)
    return parts, constant


def _typed(lookup: Lookup, encoder: TableEncoder, caller: str) -> Lookup:
    """Without the factors of columns that had no values, and with numbers in place of their labels."""
    factors, columns = [], []
    for factor, codes in zip(lookup.factors, lookup.combinations.T, strict=True):
        plan = encoder.plans_[factor["column"]]
        if plan["method"] == "ignore":
            continue
        if "levels" in factor and (values := _as_numbers(factor, encoder, caller)) is not None:
            order = values.argsort()
            codes = np.append(order.argsort(), size(factor))[codes]
            factor = {"column": factor["column"], "part": None, "values": values[order]}
        factors.append(factor)
        columns.append(codes)
    return lookup._replace(factors=factors, combinations=np.array(columns, np.int64).T)


def _as_numbers(factor: FactorPlan, encoder: TableEncoder, caller: str) -> Floats | None:
    """None if the levels stay text."""
    name, levels = factor["column"], factor["levels"]
    plan = encoder.plans_[name]
    has_flags = plan["type"] == NUMBER and not {"true", "false"}.isdisjoint(levels)
    if has_flags or (plan["type"] == MIXED and plan["kind"] == "category"):
        raise refusal(caller, name, _REFUSALS["mixed"])
    if plan["type"] in (STRING, MIXED):
        if any("\ud800" <= character <= "\udfff" for character in set("".join(levels))):
            raise refusal(caller, name, _REFUSALS["surrogate"])
        return None
    if plan["type"] == BOOLEAN:
        return np.array([level == "true" for level in levels], float)
    if plan["type"] in (DATETIME, ZONED):
        return seconds(np.array(levels, "M8[us]"))
    values = np.array(levels, float)
    # Floats cannot tell such ids apart, and their digits can.
    is_long = (np.abs(values) >= _EXACT_INTEGERS).any() and all(
        level.lstrip("-").isdigit() for level in levels
    )
    return None if is_long else values


@lru_cache(16)
def zone_offsets(zone: str | None) -> tuple[Floats, Floats]:
    """The moments at which the zone's clocks change, and their lead over UTC before, between and after."""

    def offset(moment: float) -> float:
        return one_wall_clock(moment, zone) - moment

    start, stop = (
        (dt.datetime(y, 1, 1, tzinfo=dt.UTC) - EPOCH).total_seconds() for y in (_FIRST_YEAR, _LAST_YEAR)
    )
    changes, offsets = [], [offset(start)]
    for late in np.arange(start, stop, _SHORTEST_OFFSET).tolist():
        early = late - _SHORTEST_OFFSET
        if offset(late) != offsets[-1]:
            while late - early > 1:
                middle = (early + late) // 2
                early, late = (middle, late) if offset(middle) == offsets[-1] else (early, middle)
            changes.append(late)
            offsets.append(offset(late))
    return np.array(changes), np.array(offsets)
