"""What plans say of the output: its width, its names, its digest, and whether it should be sparse."""

import hashlib
import json
from typing import Any

import numpy as np

from fastlin._tables.bases import basis_names, basis_width, values_per_row
from fastlin._tables.clock import CYCLES
from fastlin._tables.crosses import combination_names
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.ngrams import ngram_names
from fastlin._tables.plans import ColumnPlan

# Dense rows have the faster kernels, so they are worth a few zeros.
_NARROW, _MOST_CELLS_PER_VALUE = 32, 3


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
