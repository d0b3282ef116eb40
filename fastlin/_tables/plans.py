"""From a column's statistic to its plan: all that ``transform`` needs, with every decision taken."""

from typing import Any

from fastlin._data.schema import BOOLEAN, MIXED, NUMBER, STRING, TIME
from fastlin._data.times import DAY
from fastlin._tables.clock import CYCLES
from fastlin._tables.statistics import Statistic, as_hashed

Plan = dict[str, Any]

# In words a row: from the first, values that seldom repeat are free text; from the second, any are.
_PHRASE, _SENTENCE = 3, 6
# Over much less than one turn, a cycle only repeats the trend.
_LEAST_SPAN = {"year": 270 * DAY, "week": 6 * DAY, "day": DAY / 2}
# Dense rows have the faster kernels, so they are worth a few zeros.
_NARROW, _MOST_CELLS_PER_VALUE = 32, 3


def make_plan(
    found: Statistic, n_rows: int, min_count: int, drop_reference: bool, non_negative: bool
) -> Plan:
    plan = {"type": found["type"], "flags_missing": 0 < found["count"] < n_rows}
    if not found["count"]:
        return plan | {"kind": found["override"] or "number", "method": "ignore"}
    if "mean" in found:
        return plan | _scaling(found, non_negative) | _calendar(found)
    if _is_text(found):
        buckets = as_hashed(found)["tokens"]
        return plan | {
            "kind": "text",
            "method": "tokens",
            "n_buckets": found["n_buckets"],
            "buckets": buckets,
        }
    if "levels" in found:
        return plan | _one_hot(found, min_count, drop_reference)
    is_common = found["bucket_counts"] >= min_count
    return plan | {
        "kind": "category",
        "method": "hash",
        "n_buckets": found["n_buckets"],
        "buckets": found["buckets"][is_common],
        "pools": not is_common.all(),
    }


def _scaling(found: Statistic, non_negative: bool) -> Plan:
    shift, scale = (
        (found["min"], found["max"] - found["min"]) if non_negative else (found["mean"], found["std"])
    )
    if found["type"] == BOOLEAN:
        shift, scale = 0.0, 1.0
    return {
        "method": "scale",
        "shift": shift,
        "scale": scale or 1.0,
        "fill": found["mean"],
        "non_negative": non_negative,
    }


def _calendar(found: Statistic) -> Plan:
    if "clock" not in found:
        return {"kind": "number", "clock": None, "zone": None, "cycles": []}
    zones, span = found["zones"], found["max"] - found["min"]
    cycles = [cycle for cycle, least in _LEAST_SPAN.items() if span >= least]
    if "day" in cycles and not (found["has_hours"] or len(zones) > 1 or found["clock"] == TIME):
        cycles.remove("day")
    zone = "UTC" if len(zones) > 1 else zones[0] if zones else None
    return {"kind": "date", "clock": found["clock"], "zone": zone, "cycles": cycles}


def _is_text(found: Statistic) -> bool:
    if found["override"] or found["type"] not in (STRING, MIXED):
        return bool(found["override"] == "text")
    seldom_repeats = "levels" not in found or 2 * len(found["levels"]) > found["count"]
    return bool(found["words"] >= (_PHRASE if seldom_repeats else _SENTENCE) * found["count"])


def _one_hot(found: Statistic, min_count: int, drop_reference: bool) -> Plan:
    counts = found["levels"]
    levels = sorted(level for level, count in counts.items() if count >= min_count)
    if found["type"] == NUMBER and not counts.keys() & {"true", "false"}:
        levels.sort(key=float)
    pools = len(levels) < len(counts)
    reference = max(levels, key=counts.__getitem__) if drop_reference and levels else None
    return {
        "kind": "category",
        "method": "one-hot",
        "levels": [level for level in levels if level != reference],
        "reference": reference,
        # With no level of its own, the pool is the reference.
        "pools": pools and not (drop_reference and not levels),
    }


def width(plan: Plan) -> int:
    if plan["method"] == "ignore":
        return 1
    if plan["method"] == "scale":
        own = 1 + sum(len(CYCLES[cycle]) for cycle in plan["cycles"])
    else:
        own = len(plan["levels" if plan["method"] == "one-hot" else "buckets"]) + bool(plan.get("pools"))
    return own + bool(plan["flags_missing"])


def output_names(name: str, plan: Plan) -> list[str]:
    if plan["method"] in ("ignore", "scale"):
        names = [name, *(f"{name}:{part}" for cycle in plan.get("cycles", []) for part in CYCLES[cycle])]
    elif plan["method"] == "one-hot":
        names = [f"{name}={level}" for level in plan["levels"]]
    else:
        names = [f"{name}#{bucket}" for bucket in plan["buckets"].tolist()]
    return names + [f"{name}:other"] * plan.get("pools", False) + [f"{name}:missing"] * plan["flags_missing"]


def is_sparse_cheaper(plans: dict[str, Plan], statistics: dict[str, Statistic], n_rows: int) -> bool:
    values = 0.0
    for name, plan in plans.items():
        if plan["method"] == "tokens":
            values += min(statistics[name]["words"] / n_rows, width(plan))
        else:
            values += width(plan) - plan["flags_missing"] if plan["method"] == "scale" else 1
    return sum(map(width, plans.values())) > max(_NARROW, _MOST_CELLS_PER_VALUE * values)
