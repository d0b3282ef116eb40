"""From a column's statistic to its plan: all that ``transform`` needs, with every decision taken."""

from typing import Any, NamedTuple

from fastlin._data.columns.times import DAY
from fastlin._data.schema import BOOLEAN, NUMBER, STRING, TIME
from fastlin._tables.bases import make_basis
from fastlin._tables.ids import bucket_counts, common, common_ids
from fastlin._tables.inference import LabelCounts, ParsedStrings
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.ngrams import ngram_plan
from fastlin._tables.statistics import as_hashed

ColumnPlan = dict[str, Any]

# A cycle gets columns only if the dates span most of its period; otherwise they would repeat the trend.
_LEAST_SPAN = {"year": 270 * DAY, "week": 6 * DAY, "day": DAY / 2}


class PlanOptions(NamedTuple):
    min_count: int
    # Whether ``min_count`` is "auto", and so may be lowered.
    may_keep_rare: bool
    drop_reference: bool
    non_negative: bool
    sublinear_tf: bool


def make_plan(
    found: ColumnSummary, n_rows: int, options: PlanOptions, shape: str | None, n_bins: int
) -> ColumnPlan:
    plan = {"type": found["type"], "flags_missing": 0 < found["count"] < n_rows}
    if not found["count"]:
        return plan | {"kind": found["override"] or "number", "method": "ignore"}
    if "mean" in found:
        if shape and "histogram" in found and (basis := make_basis(found, shape, n_bins)):
            plan["basis"] = basis
        return plan | _scaling(found, options.non_negative) | _calendar(found)
    if "ngrams" in found and found["override"]:
        return plan | _of_ngrams(found, options)
    if "words" not in found:  # Some batches came as numbers.
        return plan | _of_parsed(found, ParsedStrings(found["numerals"]), options)
    counts = LabelCounts(found, options.min_count)
    if parsed := counts.parsed():
        return plan | _of_parsed(found, parsed, options)
    tokens = as_hashed(found)["tokens"] if counts.is_free_text() else counts.informative_tokens()
    if tokens is not None and "ngrams" in found:
        return plan | _of_ngrams(found, options)
    if tokens is not None:
        return plan | {"kind": "text", "method": "tokens", "n_buckets": found["n_buckets"], "buckets": tokens}
    if stems := counts.informative_stems():
        found = {"type": STRING, "levels": stems}
        return plan | _levels(found, options.min_count, options.drop_reference) | {"by_stem": True}
    keeps_rare = options.may_keep_rare and counts.needs_rare_levels()
    return plan | _levels(found, 1 if keeps_rare else options.min_count, options.drop_reference)


def _of_ngrams(found: ColumnSummary, options: PlanOptions) -> ColumnPlan:
    # A short text has few n-grams, so "auto" drops only those that occur in a single row.
    least = min(options.min_count, 2) if options.may_keep_rare else options.min_count
    return ngram_plan(found, least, options.sublinear_tf)


def _of_parsed(found: ColumnSummary, parsed: ParsedStrings, options: PlanOptions) -> ColumnPlan:
    plan = _scaling(parsed.found, options.non_negative) | _calendar(parsed.found)
    plan |= {key: parsed.found[key] for key in ("unit", "decimal") if key in parsed.found}
    if parsed.keeps_levels:
        labels, plan["kind"] = _levels(found, options.min_count, options.drop_reference), "category"
    else:  # Each non-numeric string gets a level. None is dropped: the numeric rows are the reference.
        labels = _levels({"type": STRING, "levels": parsed.found["strays"]}, options.min_count, False)
    return plan | {"labels": {"type": STRING, "flags_missing": False} | labels}


def _levels(found: ColumnSummary, min_count: int, drop_reference: bool) -> ColumnPlan:
    if "levels" in found:
        counts = found["levels"]
        kept = {level: count for level, count in counts.items() if count >= min_count}
        return _one_hot(kept, len(counts), found["type"], drop_reference)
    if "ids" in found:
        return _one_hot(common_ids(found, min_count), len(found["ids"]), found["type"], drop_reference)
    n_buckets, buckets, counts = bucket_counts(found)
    is_common = common(counts, min_count, found["n_buckets"])
    return {
        "kind": "category",
        "method": "hash",
        "n_buckets": n_buckets,
        "buckets": buckets[is_common],
        "pools": not is_common.all(),
    }


def _scaling(found: ColumnSummary, non_negative: bool) -> ColumnPlan:
    shift, scale = (
        (found["min"], found["max"] - found["min"]) if non_negative else (found["mean"], found["std"])
    )
    if found.get("type") == BOOLEAN:
        shift, scale = 0.0, 1.0
    return {
        "method": "scale",
        "shift": shift,
        "scale": scale or 1.0,
        "fill": found["mean"],
        "non_negative": non_negative,
    }


def _calendar(found: ColumnSummary) -> ColumnPlan:
    if "clock" not in found:
        return {"kind": "number", "clock": None, "zone": None, "cycles": []}
    zones, span = found["zones"], found["max"] - found["min"]
    cycles = [cycle for cycle, least in _LEAST_SPAN.items() if span >= least]
    if "day" in cycles and not (found["has_hours"] or len(zones) > 1 or found["clock"] == TIME):
        cycles.remove("day")
    zone = "UTC" if len(zones) > 1 else zones[0] if zones else None
    return {"kind": "date", "clock": found["clock"], "zone": zone, "cycles": cycles}


def _one_hot(counts: dict[str, int], n_levels: int, of_type: str, drop_reference: bool) -> ColumnPlan:
    """``counts`` has the common ones among the column's ``n_levels``."""
    levels = sorted(counts)
    if of_type == NUMBER and not counts.keys() & {"true", "false"}:
        levels.sort(key=float)
    pools = len(levels) < n_levels
    reference = max(levels, key=counts.__getitem__) if drop_reference and levels else None
    return {
        "kind": "category",
        "method": "one-hot",
        "levels": [level for level in levels if level != reference],
        "reference": reference,
        # If only the pooled level is left, it is the reference, and gets no column.
        "pools": pools and not (drop_reference and not levels),
    }
