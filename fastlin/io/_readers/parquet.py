"""Parquet files as a `Dataset`, in batches whose size does not depend on the row groups'."""

import base64
import os
import re
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from fastlin._runtime.threads import parallel_map
from fastlin.io._readers.arrow_threads import arrow_pool_fits, reader_count
from fastlin.io._readers.arrow_types import is_numeric, simplest, simplified
from fastlin.io._readers.for_model import FittedColumns
from fastlin.io._readers.limits import check_columns
from fastlin.io._readers.roles import BATCH_BYTES, RoleOptions
from fastlin.io._readers.typed_tables import FileChunk, FileColumns, TypedTableReader


class ParquetReader(TypedTableReader):
    format = "parquet"

    def __init__(self, files: Mapping[str, str], request: RoleOptions, fitted: FittedColumns) -> None:
        super().__init__(files, {path: _layout(path) for path in files}, request, fitted)

    def _pieces(self, path: str, names: list[str]) -> Generator[FileChunk, None, None]:
        types = {name: simplest(self._layouts[path].types[name]) for name in names}
        # Reading through small buffers keeps a huge row group out of memory.
        with _opened(path, buffer_size=min(max(BATCH_BYTES // max(len(names), 1), 4096), 1 << 18)) as file:
            size, first_row = _batch_rows(file, types), 0
            for columns, n_rows in _batches(file, names, size):
                yield FileChunk(columns, n_rows, partial(_place, path, first_row))
                first_row += n_rows


def _batches(file: Any, names: list[str], size: int) -> Iterator[tuple[dict[str, Any], int]]:
    """Each batch's columns and number of rows. The readers share out the columns."""
    count = reader_count(len(names))
    readers = [
        file.iter_batches(size, columns=names[first::count], use_threads=arrow_pool_fits())
        for first in range(count)
    ]
    # Arrow ends a batch early where a column's dictionary changes, so the other readers may be ahead.
    ahead: list[Any] = [None] * count
    while True:
        ahead = parallel_map(lambda pair: pair[0] or next(pair[1], None), [*zip(ahead, readers, strict=True)])
        if any(batch is None for batch in ahead):
            return
        n_rows, columns = min(map(len, ahead)), dict[str, Any]()
        for batch in ahead:
            columns.update(zip(batch.schema.names, batch[:n_rows].columns, strict=True))
        yield columns, n_rows
        ahead = [batch[n_rows:] if len(batch) > n_rows else None for batch in ahead]


def _place(path: str, first_row: int, row: int) -> str:
    return f"{path}, row {first_row + row}"


@contextmanager
def _opened(path: str, buffer_size: int = 1 << 16) -> Iterator[Any]:
    # Arrow would take a path that looks like a URL for one.
    with pa.OSFile(os.fsencode(path)) as source:
        try:
            # In nanoseconds, Spark's timestamps after the year 2262 would wrap round.
            yield parquet.ParquetFile(
                source, buffer_size=buffer_size, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeError) as error:
            reason = " ".join(str(error).split())
            raise ValueError(f"{path} is damaged, cut short or not Parquet ({reason}).") from None


def _layout(path: str) -> FileColumns:
    with _opened(path) as file:
        check_columns(file.metadata.num_columns, path)
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        types = dict(zip(schema.names, schema.types, strict=True))
        categories = _numeric_categories(file.metadata.metadata or {})
    if len(types) < len(schema):
        twice = next(name for name in types if schema.names.count(name) > 1)
        raise ValueError(f"{path} has two columns named {twice!r}. Write it again with distinct names.")
    try:
        index = {name for name in schema.pandas_metadata["index_columns"] if isinstance(name, str)}
    except (TypeError, KeyError, ValueError):
        index = set()
    index |= {name for name in types if re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name)}
    return FileColumns(types, index, n_rows > 0, categories)


def _numeric_categories(metadata: Mapping[bytes, bytes]) -> set[str]:
    """Arrow reads only strings back as a dictionary, but the schema that it stored names all that were."""
    if b"ARROW:schema" not in metadata:
        return set()
    saved = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(metadata[b"ARROW:schema"])))
    return {own.name for own in saved if pa.types.is_dictionary(own.type) and is_numeric(own.type.value_type)}


def _batch_rows(file: Any, types: Mapping[str, Any]) -> int:
    """Text and lists can be of any size, and a dictionary hides it, so some rows are measured."""
    loose = [name for name, type in types.items() if not pa.types.is_primitive(type)]
    row_bytes = sum(max(type.bit_width // 8, 4) for type in types.values() if pa.types.is_primitive(type))
    if loose and file.metadata.num_rows:
        probe = next(file.iter_batches(64, columns=loose, use_threads=False))
        measured = sum(simplified(probe[name]).nbytes for name in loose) // len(probe)
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        recorded = max(_stored_bytes(group, set(loose)) // max(group.num_rows, 1) for group in groups)
        row_bytes += max(measured, recorded)
    return max(min(BATCH_BYTES // max(row_bytes, 1), 1 << 20), 1)


def _stored_bytes(group: Any, names: set[str]) -> int:
    columns = map(group.column, range(group.num_columns))
    return sum(
        column.total_uncompressed_size
        for column in columns
        if column.path_in_schema in names or column.path_in_schema.split(".")[0] in names
    )
