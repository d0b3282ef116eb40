"""Tables that mix numbers, flags and text and may have gaps, encoded as numbers for the kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._data.classes import encode
from fastlin._data.columns.amounts import Notation
from fastlin._data.columns.column import Column, factorised, label
from fastlin._data.columns.frames import Frame, read_frame
from fastlin._data.columns.levels import LEAST_ROWS_TO_REPORT, NEARLY_ALL_UNSEEN, Spellings
from fastlin._data.encoded import origin_of
from fastlin._data.errors import RowError
from fastlin._data.inputs import check_shape, require_resident
from fastlin._data.memory.frame_tables import ColumnTable
from fastlin._data.memory.table import DenseTable, Table
from fastlin._data.schema import BOOLEAN, MIXED, NUMBER, STRING, Schema
from fastlin._data.vectors import as_array
from fastlin._kernels.rows import Rows
from fastlin._runtime.cached import cached_property
from fastlin._types import Array, Input, Integers

KINDS = GAUSSIAN, BERNOULLI, CATEGORICAL = "gaussian", "bernoulli", "categorical"
# The kind of a Gaussian column that was fitted on strings. A string that is no number counts as missing.
AMOUNT = "amount"


class KnownLevels(list[Any]):
    """The levels of a fit, to which later ones are matched even if they have been respelt."""

    def respelt(self, level: Any) -> Any:
        """The known level that a later value stands for. A spreadsheet may have turned "02134" into 2134."""
        if not (self._by_text and isinstance(level, str | Real)):
            return level
        return self._by_text.get(self._spellings.known(label(level)), level)

    @cached_property
    def _by_text(self) -> dict[str, Any]:
        has_strings = any(isinstance(level, str) for level in self)
        return {label(level): level for level in self if has_strings and isinstance(level, str | Real)}

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self._by_text)


def _inferred_kind(column: Column) -> str | None:
    if column.type is None:
        return None
    if column.is_categorical or column.type not in (NUMBER, BOOLEAN):
        return CATEGORICAL
    return BERNOULLI if column.type == BOOLEAN else GAUSSIAN


def _coded(column: Column) -> tuple[list[Any], Array]:
    """The distinct values as the user gave them, and each row's position among them; -1 for a gap."""
    if column.cells is not None:
        return column.cells
    if column.levels is not None:
        return column.levels, column.values
    if column.values.dtype.kind == "b":
        return [False, True], column.values.astype(np.int8)
    if column.values.dtype.kind == "f":
        return factorised(column.values)
    levels, codes = encode(column.values)
    return levels.tolist(), codes


class MixedTable(Table):
    """Columns as the user gave them. Its rows can be read once ``encoded`` has given each column a kind."""

    kinds: Sequence[str | None]
    # Level l of a column is encoded as l + 1, and a gap as 0. A Gaussian column has none, and keeps its NaN.
    levels: list[list[Any]]
    schema: Schema
    _numbers: Table
    # The columns in which nearly every value is none of the known levels.
    unseen: Sequence[int] = ()

    def __init__(self, columns: list[Column], schema: Schema, array: Array | None = None) -> None:
        self.columns, self.schema, self._array = columns, schema, array
        self.shape = (len(columns[0].values), len(columns))

    def encoded(
        self,
        kinds: Sequence[str | None],
        known: Sequence[list[Any]] | None = None,
        notations: Mapping[int, Notation] | None = None,
    ) -> "MixedTable":
        """A kind of None is inferred. The ``known`` levels of a column come first, and any others after.

        ``notations`` has an entry for each column of amounts.
        """
        table = MixedTable(self.columns, self.schema, self._array)
        table.kinds = [
            kind or _inferred_kind(column) for kind, column in zip(kinds, self.columns, strict=True)
        ]
        # Numerals and numbers are one thing to a Gaussian column, and so are 0 and False to a Bernoulli one.
        alike: dict[Any, str] = {
            (GAUSSIAN, STRING): MIXED,
            (AMOUNT, NUMBER): STRING,
            (BERNOULLI, NUMBER): BOOLEAN,
        }
        pairs = zip(table.kinds, self.columns, strict=True)
        table.schema = replace(self.schema, types=[alike.get((k, c.type), c.type) for k, c in pairs])
        table.levels, table.unseen, parts = [], [], []
        for j, kind in enumerate(table.kinds):
            first = [False, True] if kind == BERNOULLI else known[j] if known else []
            levels, values = (
                ([], self._as_numbers(j, (notations or {}).get(j)))
                if kind in (GAUSSIAN, AMOUNT)
                else self._as_codes(j, first)
            )
            if first and len(levels) > len(first) and _is_unseen(values, len(first)):
                table.unseen.append(j)
            if kind == BERNOULLI and len(levels) > 2:
                raise self._unfit(j, levels[2], values == 3, "Bernoulli column takes only 0, 1 and bools")
            table.levels.append(levels)
            parts.append([values])
        if self._array is not None and set(table.kinds) == {GAUSSIAN}:
            table._numbers = DenseTable(self._array)
        else:
            table._numbers = ColumnTable(parts, self.shape[0], None)
        table.whole = table._numbers.whole
        return table

    def _convert(self, rows: slice | Integers) -> Rows:
        return self._numbers._convert(rows)

    def _as_numbers(self, j: int, notation: Notation | None) -> Array:
        column = self.columns[j]
        if column.levels is None and column.cells is None:
            return column.values
        if notation is not None:
            texts, codes = column.labels()
            return np.append(notation.numbers(texts, self.schema.label(j)), np.nan)[codes]
        levels, values = _coded(column)
        lookup = np.full(len(levels) + 1, np.nan)
        for code, level in enumerate(levels):
            try:
                lookup[code] = float(level)
            except (TypeError, ValueError, OverflowError):
                raise self._unfit(
                    j, level, values == code, "Gaussian column takes only real numbers"
                ) from None
        return lookup[values]

    def _as_codes(self, j: int, first: list[Any]) -> tuple[list[Any], Array]:
        levels, codes = _coded(self.columns[j])
        position = {level: code for code, level in enumerate(first, 1)}
        if isinstance(first, KnownLevels):
            levels = [level if level in position else first.respelt(level) for level in levels]
        lookup = [position.setdefault(level, len(position) + 1) for level in levels]
        return list(position), np.array([*lookup, 0], np.min_scalar_type(len(position)))[codes]

    def _unfit(self, j: int, value: Any, rows: Array, rule: str) -> ValueError:
        name = self.schema.label(j)
        return RowError(
            f"X has {value!r} in column {name!r} (first ",
            rows.argmax(),
            f"), but a {rule}. Correct it, or fit with kinds={{{name!r}: 'categorical'}}.",
        )


def _is_unseen(codes: Array, n_known: int) -> bool:
    n_present, n_new = int(np.count_nonzero(codes)), int(np.count_nonzero(codes > n_known))
    return n_present >= LEAST_ROWS_TO_REPORT and n_new >= NEARLY_ALL_UNSEEN * n_present


def as_mixed_table(X: Input) -> MixedTable:
    if isinstance(X, MixedTable):
        return X
    require_resident(X)
    if sp.issparse(X):
        raise ValueError(
            "X is sparse, but a mixed table must be dense. Use X.toarray(), or a model for one kind of "
            "column, such as MultinomialNB."
        )
    array = None
    if (frame := read_frame(X)) is None:
        # NumPy would give a list's cells one type.
        array = np.array(X, dtype=object) if isinstance(X, list | tuple) else as_array(X, "X")
        if array.ndim == 1 and array.dtype == object:
            as_array(X, "X")  # Called only to raise its error for rows of different lengths.
        check_shape(array.shape)
        frame = Frame.of_array(array)
    frame = frame.spread()
    check_shape((frame.n_rows, len(frame.labels)))
    columns = list(map(_usable, map(frame.read, frame.labels, frame.natives())))
    schema = replace(frame.schema, encoding=origin.digest) if (origin := origin_of(X)) else frame.schema
    return MixedTable(columns, schema, array if array is not None and array.dtype.kind in "biuf" else None)


def _usable(column: Column) -> Column:
    """Any Python objects may be levels, but a column of times has no kind."""
    if column.type in (NUMBER, BOOLEAN, STRING, MIXED, None) or column.cells is not None:
        return column
    raise ValueError(
        f"X has {column.bad_content or f'{column.type} values'} in column {column.name!r}. Convert that "
        "column to real numbers, bools or strings."
    )
