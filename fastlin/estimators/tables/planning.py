"""The second half of an encoder's fit: from the statistics to the fitted attributes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastlin._data.columns.numerals import least_common_count
from fastlin._data.schema import DROPPED, Schema
from fastlin._runtime.warn import warn
from fastlin._tables.crosses import CrossPlan, plan_cross, require_dates, require_recurring_text
from fastlin._tables.layout import is_sparse_cheaper
from fastlin._tables.plans import ColumnPlan, PlanOptions, make_plan
from fastlin._tables.statistics import TableStatistics
from fastlin.estimators._columns import schema_attributes
from fastlin.estimators.tables.columns import by_column
from fastlin.estimators.tables.parameters import DEFAULT_BINS

# While more batches may come, fewer rows than this cannot show that a cross is of no use.
_ROWS_TO_JUDGE_CROSSES = 1_000


def fitted_attributes(encoder: Any, found: TableStatistics, has_all_rows: bool) -> dict[str, Any]:
    n_rows, columns = found.n_rows, found.columns
    is_auto = isinstance(encoder.min_count, str)
    min_count = least_common_count(n_rows) if is_auto else int(encoder.min_count)
    plans = _column_plans(encoder, found, min_count, is_auto)
    kinds = {name: plan["kind"] for name, plan in plans.items()}
    for counted in found.crosses.values():
        require_dates(counted, columns)
    crosses = {
        name: plan_cross(counted, columns, min_count, int(encoder.n_cross_bins), int(encoder.n_buckets))
        for name, counted in found.crosses.items()
    }
    if has_all_rows or n_rows >= _ROWS_TO_JUDGE_CROSSES:
        _judge_crosses(crosses, found, kinds, min_count)
    is_sparse = (
        is_sparse_cheaper(plans | crosses, columns, n_rows) if encoder.sparse == "auto" else encoder.sparse
    )
    fitted: dict[str, Any] = {
        "kinds_": kinds,
        "plans_": plans,
        "statistics_": columns,
        "sparse_": bool(is_sparse),
        "dtype_": "float32" if all(column["is_float32"] for column in columns.values()) else "float64",
        "n_samples_seen_": n_rows,
        "n_features_in_": len(found.names),
    }
    if crosses:
        fitted |= {"crosses_": crosses, "cross_statistics_": found.crosses}
    schema = Schema()
    if found.is_named:
        types = [plans[name]["type"] if name in plans else DROPPED for name in found.names]
        schema = replace(found.schema, names=np.array(found.names, dtype=object), types=types)
    return fitted | schema_attributes(schema)


def _column_plans(
    encoder: Any, found: TableStatistics, min_count: int, is_auto: bool
) -> dict[str, ColumnPlan]:
    bases = by_column(encoder.bases, found.names, found.columns, "bases")
    n_bins = by_column(encoder.n_bins, found.names, found.columns, "n_bins")
    for name in bases if isinstance(encoder.bases, Mapping) else ():
        if found.columns[name]["count"] and "histogram" not in found.columns[name]:
            raise ValueError(
                f"bases has the column {name!r}, which was not read as numbers. Leave it out or "
                f"convert it; if its strings are plain numerals, pass kinds={{{name!r}: 'number'}}."
            )
    options = PlanOptions(
        min_count,
        is_auto,
        bool(encoder.drop_reference),
        bool(encoder.non_negative),
        bool(encoder.sublinear_tf),
    )
    return {
        name: make_plan(column, found.n_rows, options, bases.get(name), int(n_bins.get(name, DEFAULT_BINS)))
        for name, column in found.columns.items()
    }


def _judge_crosses(
    crosses: dict[str, CrossPlan], found: TableStatistics, kinds: dict[str, str], min_count: int
) -> None:
    for name, plan in crosses.items():
        require_recurring_text(found.crosses[name], kinds, min_count)
        if not len(plan["combinations"]):
            warn(
                f"The cross {name!r} has no output columns, since none of its combinations occurs in "
                f"{min_count} rows. Cross columns with fewer values, or lower min_count."
            )
