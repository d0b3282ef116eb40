"""What the readers share whose files name and type their columns: roles, one type for all files, lists."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlin._data.streams.dataset import Batch
from fastlin.io._errors import mistyped
from fastlin.io._readers.arrow_types import DECLARED, cast, is_numeric, kind_of, simplest, simplified, widest
from fastlin.io._readers.cells import date_type, zones_of
from fastlin.io._readers.for_model import FittedColumns
from fastlin.io._readers.limits import check_columns
from fastlin.io._readers.partitions import Partitions
from fastlin.io._readers.roles import LocatedBatch, RoleOptions, labels_of


class FileColumns(NamedTuple):
    """A file's columns. Its pieces may hold a column as text that is to be parsed."""

    types: dict[str, Any]
    # The columns that hold a saved row index.
    row_index: Collection[str] = ()
    has_rows: bool = True
    # The columns of numbers that were categories when they were saved.
    categories: Collection[str] = ()


class FileChunk(NamedTuple):
    """Consecutive rows of a file. ``place`` names one of them."""

    columns: dict[str, Any]
    n_rows: int
    place: Callable[[int], str]


class TypedTableReader(ABC):
    format: str

    @abstractmethod
    def _pieces(self, path: str, names: list[str]) -> Generator[FileChunk, None, None]:
        """These columns of a file, about a batch at a time."""

    def __init__(
        self,
        files: Mapping[str, str],
        layouts: Mapping[str, FileColumns],
        request: RoleOptions,
        fitted: FittedColumns,
    ) -> None:
        # A writer that saw no rows may not have known the columns.
        self._layouts = {path: layout for path, layout in layouts.items() if layout.has_rows} or layouts
        self._partitions = Partitions({path: files[path] for path in self._layouts})
        # Polars also stores a partition's column in its files, where it has its true type.
        self._from_folders = {
            path: {
                name: type for name, type in self._partitions.types_in(path).items() if name not in own.types
            }
            for path, own in self._layouts.items()
        }
        schemas = {path: layout.types | self._from_folders[path] for path, layout in self._layouts.items()}
        first = next(iter(self._layouts))
        index = self._layouts[first].row_index
        # pandas stores its index last, where it would pass for column -1.
        columns = [name for name in schemas[first] if name not in index or name in request.names()]
        unknown = self._partitions.unknown_to(fitted)
        roles = request.resolve(columns, first, {*index, *unknown})
        fits_types = {name: kind for name, kind in fitted.known_types.items() if name in schemas[first]}
        declared = roles.types
        self.roles = roles = roles._replace(types=fits_types | declared)
        for path, schema in schemas.items():
            left_out = {*layouts[path].row_index, *unknown}
            names = [name for name in schema if name not in left_out or name in roles.needed]
            request.check_agreement(roles, first, path, names)
        self._types = {name: self._agree(name, schemas) for name in roles.needed}
        self._lengths = self._list_lengths()
        categories = {name for layout in self._layouts.values() for name in layout.categories}
        self._categories = categories - declared.keys()
        check_columns(len(roles.features) + sum(self._lengths.values()), first)
        types = {name: kind_of(self._types[name]) for name in roles.needed}
        self.detected: dict[str, Any] = {"format": self.format, "columns": columns, "types": types}

    def reads_as(self, fitted: FittedColumns) -> bool:
        """Whether knowing the fit would change nothing."""
        own = self.detected["types"]
        has_types = all(own.get(name, kind) == kind for name, kind in fitted.known_types.items())
        return has_types and self._partitions.unknown_to(fitted).isdisjoint(self.roles.features)

    def _agree(self, name: str, schemas: Mapping[str, Mapping[str, Any]]) -> Any:
        declared = "number" if name == self.roles.weight else self.roles.types.get(name)
        if declared == "text":
            return pa.string()
        stored = {simplest(schema[name]): path for path, schema in reversed(list(schemas.items()))}
        for type, path in stored.items():
            is_vector = pa.types.is_list(type) and is_numeric(type.value_type)
            if pa.types.is_nested(type) and not (is_vector and name in self.roles.features):
                raise mistyped(
                    f"{path}, column {name!r}: {type} cannot be read. Only a feature may be a list, and only "
                    f"of numbers. Leave the column out with columns=",
                    name,
                )
        stored.pop(pa.null(), None)
        common = widest(stored)
        if declared and (not stored or common is None or kind_of(common) != declared):
            return date_type(self._zones(name, stored)) if declared == "date" else DECLARED[declared]
        if common is None:
            listed = " and ".join(f"{type} in {path}" for type, path in stored.items())
            raise ValueError(f"Column {name!r} is {listed}. Pass types= to give it one type.")
        return common

    def _zones(self, name: str, stored: Mapping[Any, str]) -> set[str]:
        """``stored`` has a file for each of the column's types."""
        zones = {type.tz for type in stored if getattr(type, "tz", None)}
        if pa.string() in stored:
            zones |= zones_of(self._first_values([stored[pa.string()]], name).cast(pa.string()))
        return zones

    def _first_values(self, paths: Collection[str], name: str) -> Any:
        """Some values of a column, from the first piece that has any."""
        for path in paths:
            with closing(self._whole_pieces(path, {name: pa.string()})) as pieces:
                for piece in pieces:
                    if len(values := simplified(piece.columns[name]).drop_null()):
                        return values
        return pa.array([], pa.string())

    def _list_lengths(self) -> dict[str, int]:
        """How many columns each list stands for: as many as the first list has values."""
        lengths = {}
        for name in (name for name, type in self._types.items() if pa.types.is_list(type)):
            lists = self._first_values(self._layouts, name)
            lengths[name] = len(lists[0]) if len(lists) else 0
            if not lengths[name]:
                raise ValueError(
                    f"{next(iter(self._layouts))}, column {name!r}: the first list is empty. "
                    "Leave the column out with columns=."
                )
        return lengths

    def _whole_pieces(self, path: str, types: Mapping[str, Any]) -> Generator[FileChunk, None, None]:
        """With the columns that the file's folders stand for."""
        constant = [name for name in self._from_folders[path] if name in types]
        with closing(self._pieces(path, [name for name in types if name not in constant])) as pieces:
            for piece in pieces:
                for name in constant:
                    piece.columns[name] = self._partitions.column(path, name, types[name], piece.n_rows)
                yield piece

    def read(self) -> Iterator[LocatedBatch]:
        for path in self._layouts:
            with closing(self._whole_pieces(path, self._types)) as pieces:
                yield from map(self._rows, pieces)

    def read_labels(self) -> Iterator[LocatedBatch]:
        """The labels and weights alone, beside an X of one column of zeros."""
        types = {name: self._types[name] for name in self.roles.needed[len(self.roles.features) :]}
        for path in self._layouts:
            with closing(self._whole_pieces(path, types)) as pieces:
                for piece in pieces:
                    yield self._labelled(np.broadcast_to(0.0, (piece.n_rows, 1)), _cast(piece, types), piece)

    def _table(self, columns: list[Any], names: list[str]) -> Any:
        return pa.table(columns, names)

    def _rows(self, piece: FileChunk) -> LocatedBatch:
        roles, place = self.roles, piece.place
        arrays = _cast(piece, self._types)
        names, columns = [], []
        for name in roles.features:
            if name in self._lengths:
                names += [f"{name}[{i}]" for i in range(self._lengths[name])]
                columns += _spread(arrays[name], self._lengths[name], name, place)
            else:
                names.append(name)
                columns.append(arrays[name].dictionary_encode() if name in self._categories else arrays[name])
        return self._labelled(self._table(columns, names), arrays, piece)

    def _labelled(self, X: Any, arrays: dict[str, Any], piece: FileChunk) -> LocatedBatch:
        roles, place = self.roles, piece.place
        y, is_unlabeled = (None, None) if roles.target is None else labels_of(arrays[roles.target])
        weights = None if roles.weight is None else arrays[roles.weight].to_numpy(False).astype(np.float64)
        batch = Batch(X, y, weights)
        return LocatedBatch(
            batch, lambda row, role: f"{place(row)}, column {getattr(roles, role)!r}", is_unlabeled
        )


def _cast(piece: FileChunk, types: Mapping[str, Any]) -> dict[str, Any]:
    return {name: cast(piece.columns[name], type, name, piece.place) for name, type in types.items()}


def _spread(lists: Any, length: int, name: str, place: Callable[[int], str]) -> list[Any]:
    """One column for each position in the lists. A missing list is missing in all of them."""
    if (row := pc.index(pc.equal(pc.list_value_length(lists), length), False).as_py()) >= 0:
        raise ValueError(
            f"{place(row)}, column {name!r}: the list has {len(lists[row])} values and the first has "
            f"{length}. Leave the column out with columns=."
        )
    values = lists.flatten()
    if not lists.null_count and not values.null_count:
        return list(map(pa.array, values.to_numpy(False).reshape(-1, length).T.copy()))
    return [pc.list_element(lists, i) for i in range(length)]
