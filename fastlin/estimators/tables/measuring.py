"""The first half of an encoder's fit: the statistics of some rows, wherever they are."""

from functools import partial
from typing import Any

from fastlin._data.columns.column import Column
from fastlin._data.dask.parts import dask_parts, is_dask
from fastlin._data.inputs import check_shape
from fastlin._data.streams.dataset import Dataset
from fastlin._data.streams.parts import Part, is_parts
from fastlin._tables.matching import NamedColumns
from fastlin._tables.measuring import count_crosses, measure_columns
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.ngrams import CountedColumn
from fastlin._tables.statistics import TableStatistics, measure
from fastlin._types import Input
from fastlin.estimators._parameters import invalid
from fastlin.estimators.tables.columns import by_column, is_position, named, named_crosses
from fastlin.estimators.tables.parameters import statistic_settings


def measure_rows(encoder: Any, X: Input, keep: dict[str, CountedColumn] | None = None) -> TableStatistics:
    """If the encoder is fitted, the columns of X are matched to its own. ``keep`` gains counted n-grams."""
    parts = dask_parts(X, keep=False) if is_dask(X) else X
    if isinstance(parts, Dataset):
        parts = parts._fitted_to(encoder)
    if not is_parts(parts):
        return _measure_table(encoder, X, keep)
    return parts.reduce(partial(_measure_part, encoder)) or TableStatistics([], False, 0, {})


def _measure_part(encoder: Any, part: Part) -> TableStatistics:
    return _measure_table(encoder, part.X, None)


def _measure_table(encoder: Any, X: Input, keep: dict[str, CountedColumn] | None) -> TableStatistics:
    frame, known = NamedColumns(X), encoder._statistics()
    given, drop = frame.names, list[Any](() if encoder.drop is None else encoder.drop)
    frame.spread([given[key] if is_position(key, given) else key for key in drop])
    names, is_named = (known.names, known.is_named) if known.n_rows else (frame.names, frame.is_named)
    if not frame.n_rows:
        return TableStatistics(names, is_named, 0, {})
    check_shape((frame.n_rows, len(frame.names)))
    # Positions count a column of vectors once.
    order = names if given == frame.names else given
    kinds = (encoder.kinds or {}).items()
    overrides = {name: kind for key, kind in kinds for name in named(key, order, names, "kinds")}
    dropped = {name for key in drop for name in named(key, order, names, "drop")}
    kept = [name for name in names if name not in dropped]
    if not kept:
        raise invalid(encoder, "drop", "a list that leaves at least one column")
    frame.match(names, kept, is_named)
    settings = statistic_settings(encoder)
    if frame.is_texts and "max_ngrams" in settings:
        overrides.setdefault(kept[0], "text")
    bases, crosses = (
        by_column(encoder.bases, names, kept, "bases"),
        named_crosses(encoder.crosses, names, kept),
    )

    def measured(column: Column) -> ColumnSummary:
        return measure(column, overrides.get(column.name), settings, column.name in bases)

    factors = dict.fromkeys(factor for cross in crosses.values() for factor in cross)
    columns, observed = measure_columns(frame, kept, measured, factors, keep)
    counted = count_crosses(crosses, observed, frame.n_rows, int(encoder.n_buckets))
    return TableStatistics(names, is_named, frame.n_rows, columns, frame.frame.schema, counted)
