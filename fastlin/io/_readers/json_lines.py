"""JSON Lines files as a `Dataset`. Any line may bring a new key or type, so a scan reads them all."""

import json
import re
from collections import Counter
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from types import NoneType
from typing import Any

import pyarrow as pa

from fastlin._data.schema import MARK
from fastlin.io._errors import mistyped
from fastlin.io._readers.arrow_types import kind_of, spelt
from fastlin.io._readers.cells import (
    NUMBER_MARKERS,
    BadCell,
    composed,
    date_type,
    match_date,
    to_dates,
    trimmed,
)
from fastlin.io._readers.csv.column_types import ColumnProfile, profile_column
from fastlin.io._readers.csv.text_file import TextFile
from fastlin.io._readers.for_model import FittedColumns
from fastlin.io._readers.limits import check_columns
from fastlin.io._readers.lines import filled_lines, in_pieces
from fastlin.io._readers.roles import RoleOptions
from fastlin.io._readers.snapshot import Stamp, stamp
from fastlin.io._readers.typed_tables import FileChunk, FileColumns, TypedTableReader

_ADVICE = "Each line must hold one whole object, as pandas' to_json(orient='records', lines=True) writes."
_SCALARS = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
# More distinct dates than a year has, so that some day is above 12 and shows the order of day and month.
_MOST_TEXTS = 400


class JsonLinesReader(TypedTableReader):
    format = "jsonl"

    def __init__(
        self,
        files: Mapping[str, str],
        request: RoleOptions,
        fitted: FittedColumns,
        options: Mapping[str, Any],
    ) -> None:
        self._encodings, self._day_firsts = options["encoding"], options["day_first"]
        self._keeps_empty = _with_empty_level(fitted)
        # Writers leave out the keys of missing values, so a key of one file is a column of all.
        keys: dict[str, _KeyProfile] = {}
        for path in files:
            for key, values in _survey(path, self._encodings.get(path), stamp(path)).items():
                keys[key] = keys.get(key, _KeyProfile()).joined(values)
        parents = {key[:dot] for key in keys for dot, letter in enumerate(key) if letter == "."}
        types = {key: values.type() for key, values in keys.items() if values.kinds or key not in parents}
        orders = {order for values in keys.values() for order in values.as_dates().day_firsts}
        orders = set(self._day_firsts.values()) - {None} or orders
        self._day_first = orders.pop() if len(orders) == 1 else fitted.convention("day_first")
        super().__init__(files, dict.fromkeys(files, FileColumns(types)), request, fitted)

    def reads_as(self, fitted: FittedColumns) -> bool:
        is_settled = self._day_first is not None or fitted.convention("day_first") is None
        return is_settled and not _with_empty_level(fitted) and super().reads_as(fitted)

    def _agree(self, name: str, schemas: Mapping[str, Mapping[str, Any]]) -> Any:
        """Labels that look like dates stay as they are spelt."""
        type = super()._agree(name, schemas)
        is_label = name == self.roles.target and name not in self.roles.types
        return pa.string() if is_label and kind_of(type) == "date" else type

    def _pieces(self, path: str, names: list[str]) -> Generator[FileChunk, None, None]:
        with closing(_records(path, self._encodings.get(path))) as records:
            for rows, place in in_pieces(path, records, len(names)):
                columns = {
                    name: self._column(path, name, [row.get(name) for row in rows], place) for name in names
                }
                yield FileChunk(columns, len(rows), place)

    def _column(self, path: str, name: str, values: list[Any], place: Callable[[int], str]) -> Any:
        stored = self._layouts[path].types[name]
        kind = self.roles.types.get(name) or ("text" if name == self.roles.target else kind_of(stored))
        if pa.types.is_list(stored) and kind != "text":
            return _lists(values, name, place)
        cells = _scalars(values)
        if cells.type != pa.string():
            return cells
        if kind != "date":
            return composed(trimmed(cells, (), name in self._keeps_empty))
        day_first = self._day_first if self._day_firsts.get(path) is None else self._day_firsts[path]
        try:
            return to_dates(trimmed(cells, NUMBER_MARKERS), day_first)
        except BadCell as error:
            raise mistyped(
                f"{place(error.row)}, column {name!r}: {cells[error.row].as_py()[:60]!r} is not a date, or "
                "the order of its day and month is open. Mend it, or pass day_first=",
                name,
                joiner=" or",
            ) from None

    def _table(self, columns: list[Any], names: list[str]) -> Any:
        """Dates are marked with the order of day and month, which a model keeps for later files."""
        marks = None if self._day_first is None else {MARK: json.dumps({"day_first": self._day_first})}
        fields = [
            pa.field(name, column.type, metadata=marks if kind_of(column.type) == "date" else None)
            for name, column in zip(names, columns, strict=True)
        ]
        return pa.table(columns, schema=pa.schema(fields))


def _with_empty_level(fitted: FittedColumns) -> set[str]:
    return {name for name, levels in fitted.levels.items() if "" in levels}


class _RepeatedKey(Exception):
    def __init__(self, key: str) -> None:
        self.key = key


def _flat_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The values of {"a": {"b": 1}} are named "a.b"."""
    record = dict(pairs)
    if len(record) == len(pairs) and dict in map(type, record.values()):
        pairs = [
            (key + suffix, value)
            for key, outer in pairs
            for suffix, value in (
                [(f".{name}", inner) for name, inner in outer.items()]
                if type(outer) is dict
                else [("", outer)]
            )
        ]
        record = dict(pairs)
    if len(record) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return record


def _records(path: str, encoding: str | None) -> Generator[tuple[int, int, dict[str, Any]], None, None]:
    """Each object, after its line's number and length."""
    decode = json.JSONDecoder(object_pairs_hook=_flat_object).decode
    with closing(filled_lines(TextFile(path, encoding))) as lines:
        for number, line in lines:
            try:
                record = decode(line)
            except _RepeatedKey as error:
                raise ValueError(
                    f"{path}, line {number}: the key {error.key!r} occurs twice. Keep one."
                ) from None
            except (ValueError, RecursionError) as error:
                cause = (
                    f"{error.msg}: character {error.colno}"
                    if isinstance(error, json.JSONDecodeError)
                    else error
                )
                raise ValueError(f"{path}, line {number} is not valid JSON ({cause}). {_ADVICE}") from None
            if type(record) is not dict:
                raise ValueError(f"{path}, line {number}: {line[:40]!r} is not an object. {_ADVICE}")
            yield number, len(line), record


@dataclass
class _KeyProfile:
    """What one key holds, apart from nulls."""

    kinds: set[type] = field(default_factory=set)
    kinds_in_lists: set[type] = field(default_factory=set)
    # The first string that is not a missing-value marker. If it is a date, also one string for each other
    # day.
    texts: dict[str, str] = field(default_factory=dict)
    wants_texts: bool = True

    def add_text(self, text: str) -> None:
        if text.strip() and text not in NUMBER_MARKERS:
            self.texts[text[:10]] = text[:60].strip()
            self.wants_texts = len(self.texts) < _MOST_TEXTS and (
                len(self.texts) > 1 or bool(match_date(text.strip()))
            )

    def joined(self, later: "_KeyProfile") -> "_KeyProfile":
        texts = self.texts | later.texts if len(self.texts) < _MOST_TEXTS else self.texts
        return _KeyProfile(self.kinds | later.kinds, self.kinds_in_lists | later.kinds_in_lists, texts)

    def as_dates(self) -> ColumnProfile:
        found = profile_column(spelt(list(self.texts.values())), None)
        return found if found.kind == "date" else ColumnProfile("text")

    def type(self) -> Any:
        if list in self.kinds:
            return pa.list_(pa.float64() if self.kinds_in_lists <= {int, float, NoneType} else pa.string())
        if self.kinds == {str}:
            found = self.as_dates()
            return pa.string() if found.kind == "text" else date_type(found.zones)
        if len(self.kinds) > 1:  # Strings among numbers must be numbers too, or mark missing ones.
            return pa.float64()
        return next((_SCALARS[kind] for kind in self.kinds), pa.null())


# The command line, and a fitted model, scan the same file more than once.
@lru_cache(maxsize=64)
def _survey(path: str, encoding: str | None, _: Stamp) -> dict[str, _KeyProfile]:
    keys: dict[str, _KeyProfile] = {}
    # For each sequence of keys and types that has been seen, the keys whose values need a look.
    shapes: dict[tuple[Any, ...], list[str]] = {}
    n_rows = 0
    for number, _size, record in _records(path, encoding):
        n_rows += 1
        shape = (*record, *map(type, record.values()))
        if shape not in shapes:
            for key, value in record.items():
                keys.setdefault(key, _KeyProfile()).kinds |= {type(value)} - {NoneType}
            check_columns(len(keys), f"{path}, line {number}")
            if len(shapes) > 1000:
                shapes.clear()
            shapes[shape] = [key for key, value in record.items() if type(value) in (list, int, str)]
        for key in shapes[shape]:
            if type(value := record[key]) is list:
                keys[key].kinds_in_lists.update(map(type, value))
            elif type(value) is int:
                if abs(value) >= 2**63:
                    keys[key].kinds.add(float)
            elif keys[key].wants_texts:
                keys[key].add_text(value)
    # By default, pandas writes one object of columns, in each of which the rows are keys.
    if n_rows == 1 and keys and all(re.search(r"\.\d+$", key) for key in keys):
        raise ValueError(f"{path} is one JSON document, not a row to a line. {_ADVICE}")
    return keys


def _scalars(values: list[Any]) -> Any:
    """Values of one type as they are, and any others as text."""
    kinds = set(map(type, values)) - {NoneType}
    if kinds <= {int, float} or kinds in ({bool}, {str}):
        with suppress(OverflowError, UnicodeError, pa.ArrowInvalid):
            return pa.array(values)
    return spelt(values)


def _lists(values: list[Any], name: str, place: Callable[[int], str]) -> Any:
    for row, value in enumerate(values):
        if value is not None and type(value) is not list:
            raise ValueError(
                f"{place(row)}, column {name!r}: {str(value)[:60]!r} is not a list, as others in this column "
                "are. Mend it, or leave the column out with columns=."
            )
    try:
        return pa.array(values, pa.list_(pa.float64()))
    except (OverflowError, pa.ArrowInvalid) as error:
        raise ValueError(f"{place(0)} or below, column {name!r}: a list cannot be read ({error}).") from None
