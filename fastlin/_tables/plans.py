"""From a column's statistic to its plan: all that ``transform`` needs, with every decision taken."""

import hashlib
import json
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.columns.times import DAY
from fastlin._data.schema import BOOLEAN, NUMBER, STRING, TIME
from fastlin._tables.bases import basis_names, basis_width, make_basis, values_per_row
from fastlin._tables.clock import CYCLES
from fastlin._tables.crosses import combination_names
from fastlin._tables.ids import common_ids
from fastlin._tables.inference import ParsedStrings, Repeats
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.ngrams import ngram_names, ngram_plan
from fastlin._tables.statistics import as_hashed

ColumnPlan = dict[str, Any]

# A cycle gets columns only if the dates span most of its period; otherwise they would repeat the trend.
_LEAST_SPAN = {"year": 270 * DAY, "week": 6 * DAY, "day": DAY / 2}
# Dense rows have the faster kernels, so they are worth a few zeros.
_NARROW, _MOST_CELLS_PER_VALUE = 32, 3


class Choices(NamedTuple):
    min_count: int
    # Whether the user left ``min_count`` to us.
    may_keep_rare: bool
    drop_reference: bool
    non_negative: bool
    n_bins: int
    sublinear_tf: bool


def make_plan(found: ColumnSummary, n_rows: int, choices: Choices, shape: str | None = None) -> ColumnPlan:
    plan = {"type": found["type"], "flags_missing": 0 < found["count"] < n_rows}
    if not found["count"]:
        return plan | {"kind": found["override"] or "number", "method": "ignore"}
    if "mean" in found:
        if shape and "histogram" in found and (basis := make_basis(found, shape, choices.n_bins)):
            plan["basis"] = basis
        return plan | _scaling(found, choices.non_negative) | _calendar(found)
    if "ngrams" in found and found["override"]:
        return plan | _of_ngrams(found, choices)
    if "words" not in found:  # Some batches came as numbers.
        return plan | _of_spelt(found, ParsedStrings(found["numerals"]), choices)
    repeats = Repeats(found, choices.min_count)
    if spelt := repeats.spelt():
        return plan | _of_spelt(found, spelt, choices)
    tokens = as_hashed(found)["tokens"] if repeats.is_free_text() else repeats.informative_tokens()
    if tokens is not None and "ngrams" in found:
        return plan | _of_ngrams(found, choices)
    if tokens is not None:
        return plan | {"kind": "text", "method": "tokens", "n_buckets": found["n_buckets"], "buckets": tokens}
    if stems := repeats.informative_stems():
        found = {"type": STRING, "levels": stems}
        return plan | _levels(found, choices.min_count, choices.drop_reference) | {"by_stem": True}
    keeps_rare = choices.may_keep_rare and repeats.needs_rare_levels()
    return plan | _levels(found, 1 if keeps_rare else choices.min_count, choices.drop_reference)


def _of_ngrams(found: ColumnSummary, choices: Choices) -> ColumnPlan:
    # A short text has few n-grams to spare, so only those of a single row are dropped unasked.
    least = min(choices.min_count, 2) if choices.may_keep_rare else choices.min_count
    return ngram_plan(found, least, choices.sublinear_tf)


def _of_spelt(found: ColumnSummary, spelt: ParsedStrings, choices: Choices) -> ColumnPlan:
    plan = _scaling(spelt.found, choices.non_negative) | _calendar(spelt.found)
    plan |= {key: spelt.found[key] for key in ("unit", "decimal") if key in spelt.found}
    if spelt.keeps_levels:
        labels, plan["kind"] = _levels(found, choices.min_count, choices.drop_reference), "category"
    else:  # Each non-numeric string gets a level. None is dropped: the numeric rows are the reference.
        labels = _levels({"type": STRING, "levels": spelt.found["strays"]}, choices.min_count, False)
    return plan | {"labels": {"type": STRING, "flags_missing": False} | labels}


def _levels(found: ColumnSummary, min_count: int, drop_reference: bool) -> ColumnPlan:
    if "levels" in found:
        counts = found["levels"]
        common = {level: count for level, count in counts.items() if count >= min_count}
        return _one_hot(common, len(counts), found["type"], drop_reference)
    if "ids" in found:
        return _one_hot(common_ids(found, min_count), len(found["ids"]), found["type"], drop_reference)
    is_common = found["bucket_counts"] >= min_count
    return {
        "kind": "category",
        "method": "hash",
        "n_buckets": found["n_buckets"],
        "buckets": found["buckets"][is_common],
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


def width(plan: ColumnPlan) -> int:
    if plan["method"] == "ignore":
        return 1
    if plan["method"] == "cross":
        return len(plan["combinations"])
    if plan["method"] == "scale":
        own = 1 + sum(len(CYCLES[cycle]) for cycle in plan["cycles"])
        own += basis_width(plan["basis"]) if "basis" in plan else 0
        own += width(plan["labels"]) if "labels" in plan else 0
    elif plan["method"] == "ngrams":
        own = len(plan["keys"])
    else:
        own = len(plan["levels" if plan["method"] == "one-hot" else "buckets"]) + bool(plan.get("pools"))
    return own + bool(plan["flags_missing"])


def output_names(name: str, plan: ColumnPlan) -> list[str]:
    if plan["method"] in ("ignore", "scale"):
        names = [name, *(f"{name}:{part}" for cycle in plan.get("cycles", []) for part in CYCLES[cycle])]
        names += basis_names(name, plan["basis"]) if "basis" in plan else []
        names += output_names(name, plan["labels"]) if "labels" in plan else []
    elif plan["method"] == "one-hot":
        names = [f"{name}={level}" for level in plan["levels"]]
    elif plan["method"] == "ngrams":
        names = ngram_names(name, plan)
    else:
        names = [f"{name}#{bucket}" for bucket in plan["buckets"].tolist()]
    return names + [f"{name}:other"] * plan.get("pools", False) + [f"{name}:missing"] * plan["flags_missing"]


def unique_names(plans: dict[str, ColumnPlan], aliases: dict[str, str] | None = None) -> list[str]:
    """Even if the table has both a column "a=b" and a column "a" with the level "b"."""
    names: dict[str, None] = {}
    aliases, types = aliases or {}, {column: plan.get("type") for column, plan in plans.items()}
    for column, plan in plans.items():
        is_cross = plan["method"] == "cross"
        for name in (
            combination_names(plan, types, aliases)
            if is_cross
            else output_names(aliases.get(column, column), plan)
        ):
            while name in names:
                name += "'"
            names[name] = None
    return list(names)


def source_names(plans: dict[str, ColumnPlan]) -> list[str]:
    """For each output column, the column or cross that it comes from."""
    return [column for column, plan in plans.items() for _ in range(width(plan))]


def digest(plans: dict[str, ColumnPlan]) -> str:
    """The same for plans that give the same output, up to rounding. It is part of the stored format."""
    described = json.dumps(
        [[name, _outline(plan)] for name, plan in plans.items()], sort_keys=True, default=np.ndarray.tolist
    )
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def _outline(plan: ColumnPlan) -> dict[str, Any]:
    outline = {key: value for key, value in plan.items() if key not in ("type", "spellings")}
    for key in ("keys", "counts") if "keys" in plan else ():
        outline[key] = hashlib.sha256(plan[key].astype("<u8")).hexdigest()
    for key in plan.keys() & {"buckets", "combinations"}:
        outline[key] = hashlib.sha256(plan[key].astype("<i4").tobytes()).hexdigest()
    if "labels" in plan:
        outline["labels"] = _outline(plan["labels"])
    if "scale" in plan:
        outline |= {key: f"{round(plan[key] / plan['scale'], 5) + 0.0:.11g}" for key in ("shift", "fill")}
        outline["scale"] = f"{plan['scale']:.7g}"
    return outline


def is_sparse_cheaper(
    plans: dict[str, ColumnPlan], statistics: dict[str, ColumnSummary], n_rows: int
) -> bool:
    values = 0.0
    for name, plan in plans.items():
        if plan["method"] == "tokens":
            values += min(statistics[name]["words"] / n_rows, width(plan))
        elif plan["method"] == "ngrams":
            values += plan["counts"].sum() / n_rows
        elif "basis" in plan:
            values += 1 + values_per_row(plan["basis"])
        elif "labels" in plan:
            values += (
                width(plan) - plan["flags_missing"] - width(plan["labels"]) + (plan["kind"] == "category")
            )
        else:
            values += width(plan) - plan["flags_missing"] if plan["method"] == "scale" else 1
    return is_sparse_enough(sum(map(width, plans.values())), values)


def is_sparse_enough(n_columns: int, values_per_row: float) -> bool:
    return n_columns > max(_NARROW, _MOST_CELLS_PER_VALUE * values_per_row)
