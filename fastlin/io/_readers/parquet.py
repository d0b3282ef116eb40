"""Parquet files as a `Dataset`, in batches whose size does not depend on the row groups'."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from fastlin._data.dataset import Batch
from fastlin._runtime.threads import get_num_threads
from fastlin.io._readers.cells import (
    DATE,
    NUMBER_MARKERS,
    ZONED_DATE,
    BadCell,
    has_zone,
    to_dates,
    to_numbers,
    trimmed,
)
from fastlin.io._readers.limits import check_columns
from fastlin.io._readers.roles import BATCH_BYTES, Request, Rows, labels_of

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class ParquetReader:
    def __init__(self, files: Mapping[str, str], request: Request) -> None:
        self._partitions = _partitions(files)
        schemas, indexes = {}, {}
        for path in files:
            with _opened(path) as file:
                schemas[path], indexes[path] = _describe(file, path, self._partitions[path])
        first = next(iter(files))
        # pandas stores its index last, where it would pass for column -1.
        columns = [name for name in schemas[first] if name not in indexes[first] or name in request.names()]
        self._roles = roles = request.resolve(columns, first, indexes[first])
        for path, schema in schemas.items():
            names = [name for name in schema if name not in indexes[path] or name in roles.needed]
            request.check_agreement(roles, first, path, names)
        self._types = {name: self._agree(name, schemas) for name in roles.needed}
        self._lengths = self._list_lengths()
        check_columns(len(roles.features) + sum(self._lengths.values()), first)
        types = {name: _kind(self._types[name]) for name in roles.needed}
        self.detected = {"format": "parquet", "columns": columns, "types": types}

    def _agree(self, name: str, schemas: Mapping[str, Mapping[str, Any]]) -> Any:
        declared = "number" if name == self._roles.weight else self._roles.types.get(name)
        stored = {_simplest(schema[name]): path for path, schema in reversed(list(schemas.items()))}
        for type, path in stored.items():
            is_vector = pa.types.is_list(type) and _is_numeric(type.value_type)
            if pa.types.is_nested(type) and not (is_vector and name in self._roles.features):
                raise ValueError(
                    f"{path}, column {name!r}: {type} cannot be read. Only a feature may be a list, and only "
                    "of numbers. Leave the column out with columns=."
                )
        stored.pop(pa.null(), None)
        if declared and not (stored and all(_kind(type) == declared for type in stored)):
            if declared == "date" and pa.string() in stored and _has_zone(stored[pa.string()], name):
                return ZONED_DATE
            return {"number": pa.float64(), "text": pa.string(), "date": DATE}[declared]
        try:
            schemas_of_one = [pa.schema({name: type}) for type in stored or [pa.float64()]]
            return pa.unify_schemas(schemas_of_one, promote_options="permissive").types[0]
        except pa.ArrowException:
            listed = " and ".join(f"{type} in {path}" for type, path in stored.items())
            raise ValueError(f"Column {name!r} is {listed}. Pass types= to give it one type.") from None

    def _list_lengths(self) -> dict[str, int]:
        """How many columns each list stands for: as many as the first list has values."""
        lengths = {}
        for name in (name for name, type in self._types.items() if pa.types.is_list(type)):
            lengths[name] = next(self._lengths_in(name), 0)
            if not lengths[name]:
                raise ValueError(
                    f"{next(iter(self._partitions))}, column {name!r}: the first list is empty. "
                    "Leave the column out with columns=."
                )
        return lengths

    def _lengths_in(self, name: str) -> Iterator[int]:
        for path in self._partitions:
            with _opened(path) as file:
                for batch in file.iter_batches(8, columns=[name]):
                    if batch[name].null_count < len(batch):
                        yield from pc.list_value_length(batch[name]).drop_null().to_pylist()

    def read(self) -> Iterator[Rows]:
        for path, constants in self._partitions.items():
            stored = [name for name in self._types if name not in constants]
            # Reading through small buffers keeps a huge row group out of memory.
            with _opened(path, buffer_size=min(max(BATCH_BYTES // len(self._types), 4096), 1 << 18)) as file:
                size, first_row = self._batch_rows(file, stored), 0
                for batch in file.iter_batches(size, columns=stored, use_threads=get_num_threads() > 1):
                    arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
                    arrays |= {name: pa.repeat(value, len(batch)) for name, value in constants.items()}
                    yield self._rows(arrays, partial(_place, path, first_row))
                    first_row += len(batch)

    def _batch_rows(self, file: Any, stored: list[str]) -> int:
        """Text and lists can be of any size, and a dictionary hides it, so some rows are measured."""
        loose = [name for name in stored if not pa.types.is_primitive(self._types[name])]
        row_bytes = sum(
            max(type.bit_width // 8, 4) for type in self._types.values() if pa.types.is_primitive(type)
        )
        if loose and file.metadata.num_rows:
            probe = next(file.iter_batches(64, columns=loose))
            measured = sum(probe[name].cast(_simplest(probe[name].type)).nbytes for name in loose) // len(
                probe
            )
            groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
            recorded = max(_stored_bytes(group, set(loose)) // max(group.num_rows, 1) for group in groups)
            row_bytes += max(measured, recorded)
        return max(min(BATCH_BYTES // max(row_bytes, 1), 1 << 20), 1)

    def _rows(self, arrays: dict[str, Any], place: Any) -> Rows:
        features, target, weight, _ = self._roles
        arrays = {name: _cast(arrays[name], type, partial(place, name)) for name, type in self._types.items()}
        names, columns = [], []
        for name in features:
            if name in self._lengths:
                names += [f"{name}[{i}]" for i in range(self._lengths[name])]
                columns += _spread(arrays[name], self._lengths[name], partial(place, name))
            else:
                names.append(name)
                columns.append(arrays[name])
        y, is_unlabeled = (None, None) if target is None else labels_of(arrays[target])
        weights = None if weight is None else arrays[weight].to_numpy(False).astype(np.float64)
        batch = Batch(pa.table(columns, names), y, weights)
        return Rows(batch, lambda row, role: place(getattr(self._roles, role), row), is_unlabeled)


def _place(path: str, first_row: int, name: str, row: int) -> str:
    return f"{path}, row {first_row + row}, column {name!r}"


@contextmanager
def _opened(path: str, buffer_size: int = 1 << 16) -> Iterator[Any]:
    # Arrow would take a path that looks like a URL for one.
    with pa.OSFile(os.fsencode(path)) as source:
        try:
            yield parquet.ParquetFile(source, buffer_size=buffer_size, pre_buffer=False)
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeError) as error:
            reason = " ".join(str(error).split())
            raise ValueError(f"{path} is damaged, cut short or not Parquet ({reason}).") from None


def _has_zone(path: str, name: str) -> bool:
    """Whether the first strings of a column are times with a zone."""
    with _opened(path) as file:
        for batch in file.iter_batches(1024, columns=[name]):
            if batch.num_columns and batch[name].null_count < len(batch):
                return has_zone(batch[name].cast(pa.string()))
    return False


def _describe(file: Any, path: str, constants: Mapping[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """The type of each column, and the names of those in which pandas keeps its index."""
    check_columns(file.metadata.num_columns, path)
    schema = file.schema_arrow
    types = dict(zip(schema.names, schema.types, strict=True))
    if len(types) < len(schema):
        twice = next(name for name in types if schema.names.count(name) > 1)
        raise ValueError(f"{path} has two columns named {twice!r}. Write it again with distinct names.")
    try:
        index = {name for name in schema.pandas_metadata["index_columns"] if isinstance(name, str)}
    except (TypeError, KeyError, ValueError):
        index = set()
    index |= {name for name in types if re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name)}
    return types | {name: value.type for name, value in constants.items()}, index


def _partitions(files: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """For each file, the columns that its folders stand for, as in year=2024/part-0.parquet."""
    texts = {
        path: dict(folder.split("=", 1) for folder in os.path.dirname(below).split(os.sep) if "=" in folder)
        for path, below in files.items()
    }
    constants: dict[str, dict[str, Any]] = {path: {} for path in files}
    for name in dict.fromkeys(name for keys in texts.values() for name in keys):
        values = {path: unquote(keys[name]) for path, keys in texts.items() if name in keys}
        present = set(values.values()) - {_NULL_PARTITION}
        is_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in present)
        for path, value in values.items():
            scalar = pa.scalar(value if value in present else None, pa.string())
            constants[path][name] = scalar.cast(pa.int64()) if is_whole else scalar
    return constants


def _stored_bytes(group: Any, names: set[str]) -> int:
    columns = map(group.column, range(group.num_columns))
    return sum(
        column.total_uncompressed_size
        for column in columns
        if column.path_in_schema in names or column.path_in_schema.split(".")[0] in names
    )


def _simplest(type: Any) -> Any:
    """The type in which a column is handed on."""
    if pa.types.is_dictionary(type):
        return _simplest(type.value_type)
    if isinstance(type, pa.BaseExtensionType):
        return _simplest(type.storage_type)
    if pa.types.is_list(type) or pa.types.is_large_list(type) or pa.types.is_fixed_size_list(type):
        return pa.list_(_simplest(type.value_type))
    if pa.types.is_decimal(type):
        return pa.float64()
    if pa.types.is_float16(type):
        return pa.float32()
    is_text = pa.types.is_large_string(type) or pa.types.is_string_view(type)
    return pa.string() if is_text else type


def _is_numeric(type: Any) -> bool:
    return bool(pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_boolean(type))


def _kind(type: Any) -> str:
    if pa.types.is_date(type) or pa.types.is_timestamp(type):
        return "date"
    return "number" if _is_numeric(type) or pa.types.is_list(type) or pa.types.is_duration(type) else "text"


def _cast(array: Any, type: Any, place: Any) -> Any:
    if array.type == type:
        return array
    try:
        if pa.types.is_decimal(array.type):
            # Arrow's direct cast is not correctly rounded, and would differ from the same digits in a CSV.
            array = array.cast(pa.string()).cast(pa.float64())
        array = array.cast(_simplest(array.type))
        if array.type == pa.string() and _kind(type) != "text":
            cells = trimmed(array, NUMBER_MARKERS)
            array = to_dates(cells, None) if _kind(type) == "date" else to_numbers(cells)
        elif _is_numeric(array.type) and _kind(type) == "date":
            array = to_dates(array.cast(pa.string()), None)
        return array.cast(type, safe=not pa.types.is_floating(type))
    except BadCell as error:
        cell = str(array[error.row].as_py())[:60]
        raise ValueError(f"{place(error.row)}: {cell!r} is not a {_kind(type)}, as types= says.") from None
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise ValueError(f"{place(0)} or below: {array.type} cannot be read as {type} ({error}).") from None


def _spread(lists: Any, length: int, place: Any) -> list[Any]:
    """One column for each position in the lists. A missing list is missing in all of them."""
    if (row := pc.index(pc.equal(pc.list_value_length(lists), length), False).as_py()) >= 0:
        raise ValueError(
            f"{place(row)}: the list has {len(lists[row])} values and the first has {length}. "
            "Leave the column out with columns=."
        )
    values = lists.flatten()
    if not lists.null_count and not values.null_count:
        return list(map(pa.array, values.to_numpy(False).reshape(-1, length).T.copy()))
    return [pc.list_element(lists, i) for i in range(length)]
