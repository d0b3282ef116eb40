"""JSON Lines files as a `Dataset`. Any line may bring a new key or type, so a scan reads them all."""

import json
import re
from collections import Counter
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from types import NoneType
from typing import Any

import pyarrow as pa

from fastlin.io._readers.cells import DATE, NUMBER_MARKERS, ZONED_DATE, has_zone, strings
from fastlin.io._readers.limits import check_columns
from fastlin.io._readers.lines import filled_lines, in_pieces
from fastlin.io._readers.roles import Request
from fastlin.io._readers.snapshot import Stamp, stamp
from fastlin.io._readers.typed_tables import Layout, Piece, TypedTableReader

_ADVICE = "Each line must hold one whole object, as pandas' to_json(orient='records', lines=True) writes."
_SCALARS = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[-+:.\dZ]*)?")


class JsonLinesReader(TypedTableReader):
    format = "jsonl"

    def __init__(
        self, files: Mapping[str, str], request: Request, encodings: Mapping[str, str | None]
    ) -> None:
        self._encodings = encodings
        # Writers leave out the keys of missing values, so a key of one file is a column of all.
        keys: dict[str, _Values] = {}
        for path in files:
            for key, values in _survey(path, encodings.get(path), stamp(path)).items():
                keys[key] = keys.get(key, _Values()).joined(values)
        parents = {key[:dot] for key in keys for dot, letter in enumerate(key) if letter == "."}
        self._stored = {
            key: values.type() for key, values in keys.items() if values.kinds or key not in parents
        }
        super().__init__(files, dict.fromkeys(files, Layout(self._stored)), request)

    def _pieces(self, path: str, names: list[str]) -> Generator[Piece, None, None]:
        with closing(_records(path, self._encodings.get(path))) as records:
            for rows, place in in_pieces(path, records, len(names)):
                columns = {}
                for name in names:
                    values = [row.get(name) for row in rows]
                    is_list = pa.types.is_list(self._stored[name])
                    columns[name] = _lists(values, name, place) if is_list else _scalars(values)
                yield Piece(columns, len(rows), place)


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
    with closing(filled_lines(path, encoding)) as lines:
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
class _Values:
    """What one key holds, apart from nulls."""

    kinds: set[type] = field(default_factory=set)
    kinds_in_lists: set[type] = field(default_factory=set)
    # The first string that is no marker of a missing value.
    text: str | None = None

    def joined(self, later: "_Values") -> "_Values":
        return _Values(
            self.kinds | later.kinds, self.kinds_in_lists | later.kinds_in_lists, self.text or later.text
        )

    def type(self) -> Any:
        if list in self.kinds:
            return pa.list_(pa.float64() if self.kinds_in_lists <= {int, float, NoneType} else pa.string())
        if self.kinds == {str}:
            if self.text and _ISO_DATE.fullmatch(self.text):
                return ZONED_DATE if has_zone(strings([self.text])) else DATE
            return pa.string()
        if len(self.kinds) > 1:  # Strings among numbers must be numbers too, or mark missing ones.
            return pa.float64()
        return next((_SCALARS[kind] for kind in self.kinds), pa.null())


# The command line, and a fitted model, scan the same file more than once.
@lru_cache(maxsize=64)
def _survey(path: str, encoding: str | None, _: Stamp) -> dict[str, _Values]:
    keys: dict[str, _Values] = {}
    # For each sequence of keys and types that has been seen, the keys whose values need a look.
    shapes: dict[tuple[Any, ...], list[str]] = {}
    n_rows = 0
    for number, _size, record in _records(path, encoding):
        n_rows += 1
        shape = (*record, *map(type, record.values()))
        if shape not in shapes:
            for key, value in record.items():
                keys.setdefault(key, _Values()).kinds |= {type(value)} - {NoneType}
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
            elif not keys[key].text and value not in NUMBER_MARKERS:
                keys[key].text = value.encode(errors="replace").decode()
    # By default, pandas writes one object of columns, in each of which the rows are keys.
    if n_rows == 1 and keys and all(re.search(r"\.\d+$", key) for key in keys):
        raise ValueError(f"{path} is one JSON document, not a row to a line. {_ADVICE}")
    return keys


def _scalars(values: list[Any]) -> Any:
    """Values of one type as they are, and any others as text."""
    kinds = set(map(type, values)) - {NoneType}
    if len(kinds) <= 1 or kinds == {int, float}:
        with suppress(OverflowError, UnicodeError, pa.ArrowInvalid):
            return pa.array(values)
    return pa.array(map(_as_utf8, values), pa.string(), size=len(values))


def _as_utf8(value: Any) -> bytes | None:
    """JSON allows half of a surrogate pair, as where a text was cut inside an emoji."""
    if value is None:
        return None
    return (value if type(value) is str else json.dumps(value)).encode(errors="replace")


def _lists(values: list[Any], name: str, place: Any) -> Any:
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
