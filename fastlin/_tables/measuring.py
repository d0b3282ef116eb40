"""One pass over a table in memory: the statistics of its columns and crosses."""

from collections.abc import Callable, Collection

from fastlin._data.columns.column import Column
from fastlin._tables.crosses import count_cross
from fastlin._tables.encoding import map_columns, map_tasks
from fastlin._tables.factors import Factor, Observed, observe
from fastlin._tables.matching import NamedColumns
from fastlin._tables.moments import ColumnSummary


def measure_columns(
    frame: NamedColumns,
    names: list[str],
    measure: Callable[[Column], ColumnSummary],
    factors: Collection[Factor],
) -> tuple[dict[str, ColumnSummary], dict[Factor, Observed]]:
    """Each column is read once, for its statistic and for the codes of its factors."""

    def visit(column: Column) -> tuple[ColumnSummary, dict[Factor, Observed]]:
        found, own = measure(column), [factor for factor in factors if factor.column == column.name]
        return found, {factor: observe(column, factor.part, found) for factor in own}

    visited = map_columns(frame, names, visit)
    statistics = {name: found for name, (found, _) in zip(names, visited, strict=True)}
    return statistics, {factor: codes for _, own in visited for factor, codes in own.items()}


def count_crosses(
    crosses: dict[str, tuple[Factor, ...]], observed: dict[Factor, Observed], n_rows: int, n_buckets: int
) -> dict[str, ColumnSummary]:
    codes = [[observed[factor] for factor in factors] for factors in crosses.values()]
    return dict(zip(crosses, map_tasks(lambda own: count_cross(own, n_buckets), codes, n_rows), strict=True))
