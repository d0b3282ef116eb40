"""Delimited files in partition folders: their reader's rows, with the folders' columns."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastlin._data.streams.dataset import Batch
from fastlin.io._readers.arrow_types import DECLARED, cast, kind_of
from fastlin.io._readers.csv.reader import CsvReader
from fastlin.io._readers.for_model import FittedColumns
from fastlin.io._readers.partitions import Partitions
from fastlin.io._readers.roles import LocatedBatch, RoleOptions, labels_of


class PartitionedText:
    """Positions count the files' own columns. ``detected`` is the text reader's, which it updates."""

    def __init__(
        self,
        files: Mapping[str, str],
        request: RoleOptions,
        fitted: FittedColumns,
        read_text: Callable[[RoleOptions], CsvReader],
    ) -> None:
        self._partitions = Partitions(files)
        types = {name: type for path in files for name, type in self._partitions.types_in(path).items()}
        self._text = read_text(_without(request, types))
        self.detected = self._text.detected
        # A column that the files hold too is read from them.
        if stored := types.keys() & self.detected["columns"]:
            types = {name: type for name, type in types.items() if name not in stored}
            if stored & request.names():
                self._text = read_text(_without(request, types))
                self.detected = self._text.detected
        own = self._text.roles
        self._target, self._weight = (
            key if key in types else None for key in (request.target, request.weight)
        )
        if request.columns is None:
            left_out = {self._target, self._weight, *self._partitions.unknown_to(fitted)}
            self._features = own.features + [name for name in types if name not in left_out]
        else:
            resolved = iter(own.features)
            self._features = [key if key in types else next(resolved) for key in request.columns]
        needed = [name for name in (*self._features, self._target, self._weight) if name in types]
        if len(set(needed)) < len(needed):
            twice = max(needed, key=needed.count)
            raise ValueError(f"Column {twice!r} is named twice among columns=, target= and weight=.")
        for path in files:
            if lacking := [name for name in needed if name not in self._partitions.types_in(path)]:
                raise ValueError(
                    f"{path} is in no folder {lacking[0]}=..., as other files are. "
                    "Pass columns= to read only those that all files have."
                )
        declared = {**fitted.known_types, **request.types, self._weight: "number"}
        self._types = {name: _wanted(types[name], declared.get(name)) for name in needed}
        if types:
            self.detected["columns"] = [*self.detected["columns"], *types]
            self.detected["types"] |= {name: kind_of(type) for name, type in self._types.items()}
            self.detected["partitions"] = list(types)

    def reads_as(self, fitted: FittedColumns) -> bool:
        return self._text.reads_as(fitted) and self._partitions.unknown_to(fitted).isdisjoint(self._features)

    def read(self, **options: bool) -> Iterator[LocatedBatch]:
        rows = self._text.read(**options)
        return map(self._completed, rows) if self._types else rows

    def _completed(self, rows: LocatedBatch) -> LocatedBatch:
        (X, y, weight), is_unlabeled = rows.batch, rows.is_unlabeled
        for name, type in self._types.items():
            column = cast(
                self._partitions.column(rows.path, name, type, len(X)), type, name, lambda _: rows.path
            )
            if name == self._target:
                y, is_unlabeled = labels_of(column)
            elif name == self._weight:
                weight = column.to_numpy(False).astype(np.float64)
            else:
                X = X.append_column(name, column)
        batch = Batch(X.select(self._features), y, weight)
        return rows._replace(batch=batch, locate=partial(self._locate, rows), is_unlabeled=is_unlabeled)

    def _locate(self, rows: LocatedBatch, row: int, role: str) -> str:
        name = self._target if role == "target" else self._weight
        return rows.locate(row, role) if name is None else f"{rows.path}, column {name!r}"


def _without(request: RoleOptions, names: Collection[str]) -> RoleOptions:
    target, weight = (None if key in names else key for key in (request.target, request.weight))
    columns = request.columns and ([key for key in request.columns if key not in names] or None)
    types = {key: kind for key, kind in request.types.items() if key not in names}
    return replace(request, target=target, weight=weight, columns=columns, types=types)


def _wanted(found: Any, declared: str | None) -> Any:
    return found if declared is None or declared == kind_of(found) else DECLARED[declared]
