"""One pass over a table in memory: the statistics of its columns and crosses."""

from collections.abc import Callable, Collection

from fastlin._data.columns.column import Column, code_counts
from fastlin._tables.crosses import count_cross
from fastlin._tables.encoding import map_columns, map_tasks
from fastlin._tables.factors import Factor, Observed, observe
from fastlin._tables.matching import NamedColumns
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.ngrams import CountedColumn, count_ngrams


def measure_columns(
    frame: NamedColumns,
    names: list[str],
    measure: Callable[[Column], ColumnSummary],
    factors: Collection[Factor],
    keep: dict[str, CountedColumn] | None = None,
) -> tuple[dict[str, ColumnSummary], dict[Factor, Observed]]:
    """Each column is read once, for its statistic and for the codes of its factors.

    ``keep`` gains the columns whose n-grams were counted.
    """

    def visit(column: Column) -> tuple[ColumnSummary, dict[Factor, Observed], Column | None]:
        found, own = measure(column), [factor for factor in factors if factor.column == column.name]
        observed = {factor: observe(column, factor.part, found) for factor in own}
        return found, observed, column if _lacks_ngrams(found) else None

    visited = map_columns(frame, names, visit)
    # One column's n-grams are work for all threads, so they wait until the threads are free.
    statistics = {
        name: found if column is None else found | {"ngrams": _ngrams(column, found, keep)}
        for name, (found, _, column) in zip(names, visited, strict=True)
    }
    return statistics, {factor: codes for _, own, _ in visited for factor, codes in own.items()}


def _lacks_ngrams(found: ColumnSummary) -> bool:
    """Whether they are wanted. Labels of no declared kind may prove to be text once all rows are in."""
    may_be_text = found["override"] == "text" or (found["override"] is None and "words" in found)
    return bool(may_be_text and found["count"] and "max_ngrams" in found and "ngrams" not in found)


def _ngrams(column: Column, settings: ColumnSummary, keep: dict[str, CountedColumn] | None) -> ColumnSummary:
    labels, codes = column.labels()
    repeats = code_counts(codes, len(labels))
    shards = None if keep is None else keep.setdefault(column.name, CountedColumn(column, [])).shards
    return count_ngrams(labels, repeats, settings, shards)


def count_crosses(
    crosses: dict[str, tuple[Factor, ...]], observed: dict[Factor, Observed], n_rows: int, n_buckets: int
) -> dict[str, ColumnSummary]:
    codes = [[observed[factor] for factor in factors] for factors in crosses.values()]
    return dict(zip(crosses, map_tasks(lambda own: count_cross(own, n_buckets), codes, n_rows), strict=True))
