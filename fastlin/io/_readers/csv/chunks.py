"""A chunk of records as typed Arrow columns."""

from codecs import BOM_UTF8
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fastlin._runtime.threads import parallel_map
from fastlin.io._errors import ColumnTypeError, mistyped
from fastlin.io._readers.arrow_threads import arrow_pool_fits, reader_count
from fastlin.io._readers.cells import (
    BOOLEANS,
    BadCell,
    composed,
    date_type,
    is_typed,
    match_date,
    number_pattern,
    require,
    split_amount,
    strings,
    to_dates,
    to_numbers,
    trimmed,
)
from fastlin.io._readers.csv.header import folded
from fastlin.io._readers.csv.quoting import split_cells
from fastlin.io._readers.csv.records import Chunk, evened
from fastlin.io._readers.csv.text_file import TextFile

_REPEATS = "repeats the header. Remove the line, or scan the joined files separately."


class ColumnFormat(NamedTuple):
    """``kind`` is "number", "boolean", "text" or "date"; for labels also "integer"; or "empty"."""

    kind: str
    markers: Collection[str]
    unit: str = ""
    is_plain: bool = False
    zones: Collection[str] = ()
    # Whether an empty cell is the level "", and no gap.
    keeps_empty: bool = False
    # Where the unit was seen, for messages.
    unit_source: str = "the cells above"


def split_columns(
    file: TextFile, chunk: Chunk, names: Collection[str], numeric: Mapping[str, ColumnFormat] | None = None
) -> dict[str, Any]:
    """The columns as strings, except those in ``numeric``, as long as Arrow can read all of these."""
    numeric = numeric or {}
    markers = ["", *next(iter(numeric.values())).markers] if numeric else []
    # Arrow builds a table of markers for each column. Any that it lacks are found among the strings.
    markers = [marker for marker in markers if len(numeric) < 500 or marker in ("", "NA")]
    # A block must hold the longest record, and enough rows to pay for setting up each column.
    block_size = max(1 << 20, 2 * int(np.diff(chunk.bounds).max()) + 2, 2048 * len(file.names))

    def read(records: Chunk, numbers: Collection[str]) -> dict[str, Any]:
        data = records.data
        # Arrow's threads may be the last to let go of the text, and abort if they need Python as it exits.
        text = pa.allocate_buffer(len(data))
        memoryview(text).cast("B")[:] = data
        options = (
            csv.ReadOptions(use_threads=arrow_pool_fits(), block_size=block_size, column_names=file.names),
            csv.ParseOptions(
                delimiter=file.delimiter,
                quote_char=file.quote or False,
                newlines_in_values=bool(file.quote) and (file.quote or "").encode() in data,
                ignore_empty_lines=False,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types={name: pa.float64() if name in numbers else pa.string() for name in names},
                null_values=[*markers, *(" " + marker for marker in markers)],
                decimal_point=file.decimal or ".",
                include_columns=list(names),
            ),
        )
        spans = _spans(records, reader_count(len(data) // block_size + 1))
        table = pa.concat_tables(parallel_map(lambda span: csv.read_csv(text[span], *options), spans))
        return {name: column.combine_chunks() for name, column in zip(names, table.columns, strict=True)}

    for numbers in (numeric, ()) if numeric else ((),):
        try:
            return read(chunk, numbers)
        except pa.ArrowInvalid:
            continue
    return read(evened(file, chunk), ())


def _spans(chunk: Chunk, count: int) -> list[slice]:
    """Up to so many runs of whole records, of about equal size."""
    size = len(chunk.data)
    cuts = chunk.bounds[np.searchsorted(chunk.bounds, np.arange(1, count) * size // count)].tolist()
    # Arrow drops a byte order mark at the start of its text, and keeps any other.
    edges = sorted({0, size, *(cut for cut in cuts if not chunk.data.startswith(BOM_UTF8, cut))})
    return [slice(*pair) for pair in pairwise(edges)]


def read_columns(file: TextFile, chunk: Chunk, columns: Mapping[str, ColumnFormat]) -> dict[str, Any]:
    numeric = {name: column for name, column in columns.items() if column.is_plain}
    arrays = split_columns(file, chunk, columns, numeric)
    if file.header:
        _check_repeated_header(file, chunk, arrays)
    for name, column in columns.items():
        try:
            arrays[name] = _convert(file, arrays[name], column)
        except BadCell as error:
            cell = split_columns(file, chunk, [name])[name][error.row].as_py().strip()
            place = file.place(chunk.lines[error.row], file.names.index(name))
            raise _cell_error(f"{place}: {cell[:60]!r}", file, name, column, cell) from None
    return arrays


def _check_repeated_header(file: TextFile, chunk: Chunk, arrays: Mapping[str, Any]) -> None:
    """Files that were joined repeat their names, perhaps in another order. One column shows where to look."""
    words = [name for i, name in enumerate(file.names) if i not in file.unnamed and not is_typed(name)]
    probe = next((arrays[name] for name in reversed(words) if name in arrays), None)
    if probe is None or any(arrays[name].type != pa.string() for name in words if name in arrays):
        return  # A column of numbers would have shown the word.
    spellings = {form for name in words for form in (name, name.lower(), name.upper(), name.title())}
    is_name = pc.is_in(pc.utf8_trim(probe, " \t\ufeff"), strings(spellings))
    suspects = pc.indices_nonzero(is_name)[:100].to_pylist()
    # A name that also stands in other rows is one of the column's levels.
    rows = (split_cells(chunk.record(row), *file.marks) for row in suspects)
    if suspects and all(folded(words) <= folded(cells) for cells in rows):
        raise ValueError(f"{file.place(chunk.lines[suspects[0]])} {_REPEATS}")


def _convert(file: TextFile, cells: Any, column: ColumnFormat) -> Any:
    if cells.type == pa.string():
        cells = trimmed(cells, column.markers, column.keeps_empty)
        if column.kind == "text":
            return composed(cells)
        if column.kind == "date":
            return to_dates(cells, file.day_first).cast(date_type(column.zones))
        if column.kind == "empty":
            require(cells.is_null())
        # With the decimal mark unknown, 1,234 could be either.
        thousands = "" if file.decimal is None else file.thousands if "thousands" in file.given else None
        cells = to_numbers(cells, file.decimal or ".", thousands, column.unit)
    if column.kind in ("integer", "boolean"):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        least, most = (0, 1) if column.kind == "boolean" else (1.0 - 2**53, 2.0**53 - 1)
        require(pc.equal(cells, pc.floor(pc.max_element_wise(pc.min_element_wise(cells, most), least))))
        return cells.cast(pa.bool_() if column.kind == "boolean" else pa.int64())
    return cells


def _cell_error(start: str, file: TextFile, name: str, column: ColumnFormat, cell: str) -> ValueError:
    """Why the cell cannot be read. The message begins with ``start``, which names it."""

    def is_number(decimal: str) -> bool:
        return pc.match_substring_regex(cell, number_pattern(decimal, None)).as_py()

    kind, as_text = column.kind, f"types={{{name!r}: 'text'}}"
    if kind == "empty":
        cause = "is in a column that has no name and began empty"
        return ValueError(f"{start} {cause}. Pass {as_text} to read it.")
    if cell == name and file.header:
        return ValueError(f"{start} {_REPEATS}")
    if kind == "date" and "first" in (match_date(cell) or {}):
        if file.day_first is None:
            advice = "Pass day_first=True or day_first=False"
            return ValueError(f"{start} could have the day or the month first. {advice}.")
        order = "day" if file.day_first else "month"
        cause = f"is not a date with the {order} first"
        return mistyped(f"{start} {cause}. Mend it, or pass day_first=", name, joiner=" or")
    if kind in ("integer", "boolean") and (is_number(file.decimal or ".") or cell.lower() in BOOLEANS):
        if kind == "boolean":
            return mistyped(
                f"{start} is not true or false, as the cells before it are. Mend it", name, "number"
            )
        what = "a whole number of at most 15 digits"
        return mistyped(f"{start} is not {what}, as the labels before it are. Mend it", name)
    unit = amount[1] if kind == "number" and (amount := split_amount(cell)) else column.unit
    if unit != column.unit and (unit or column.unit == "%"):
        own, usual = (f"the unit {text!r}" if text else "no unit" for text in (unit, column.unit))
        cause = f"has {own}, but the column has {usual} in {column.unit_source}"
        return ValueError(f"{start} {cause}. Write all its values alike.")
    if kind != "date" and (is_number(".") or is_number(",")):
        cause = f"is not a number with the decimal mark {file.decimal or '.'!r}"
        return mistyped(f"{start} {cause}. Pass decimal= and thousands=", name, joiner=", or")
    problem = f"{start} is not a {'date' if kind == 'date' else 'number'}, as this column needs."
    as_missing = "list it in missing= if it marks a missing value"
    return ColumnTypeError(
        f"{problem} Mend it, {as_missing}, or pass {as_text}.", f"{problem} Mend it, or {as_missing}."
    )
