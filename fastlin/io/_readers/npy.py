"""NumPy's .npy files as a `Dataset`. They are read, not mapped, since mapped pages count as memory."""

import os
from collections.abc import Iterator
from functools import partial
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from fastlin._data.streams.dataset import Batch
from fastlin.io._readers.limits import check_line_bytes
from fastlin.io._readers.paths import find_files
from fastlin.io._readers.roles import BATCH_BYTES, LocatedBatch, RoleOptions
from fastlin.io._readers.snapshot import Snapshot


class _Array:
    def __init__(self, path: str) -> None:
        self.path = path
        with open(path, "rb") as file:
            try:
                is_first_version = npy.read_magic(file) == (1, 0)
                read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
                self.shape, self._is_fortran, self._stored = read_header(file)
            except (ValueError, SyntaxError, TypeError, TokenError) as error:
                raise ValueError(f"{path} is damaged, compressed or not a .npy file ({error}).") from None
            self._offset = file.tell()
        if self._stored.kind not in "biufUS" or not self._stored.itemsize:
            why = ", which only unpickling could read" if self._stored.hasobject else ""
            raise ValueError(f"{path} holds {self._stored} values{why}. Save numbers, or strings for labels.")
        if len(self.shape) not in (1, 2) or min(self.shape) < 0:
            raise ValueError(f"{path} has shape {self.shape}. Save it with the shape (rows, columns).")
        self.rows, self.width = (*self.shape, 1)[:2]
        self.dtype = self._stored.newbyteorder("=")
        self.row_bytes = self.width * self.dtype.itemsize
        check_line_bytes(self.row_bytes, path)
        if os.path.getsize(path) < self._offset + self.rows * self.row_bytes:
            raise ValueError(f"{path} is cut short: it is too small for its shape {self.shape}.")

    def read(self, start: int, stop: int) -> np.ndarray:
        block = np.empty((stop - start, self.width), self._stored, "F" if self._is_fortran else "C")
        if self._is_fortran:
            runs = [(j * self.rows + start, block[:, j]) for j in range(self.width)]
        else:
            runs = [(start * self.width, block.reshape(-1))]
        with open(self.path, "rb") as file:
            for position, run in runs:
                file.seek(self._offset + position * self.dtype.itemsize)
                if file.readinto(run.view(np.uint8).data) != run.nbytes:
                    raise ValueError(f"{self.path} was cut short while it was read.")
        return block.astype(self.dtype, copy=False)


class NpyReader:
    def __init__(self, paths: list[str], request: RoleOptions, snapshot: Snapshot) -> None:
        self._arrays = [_Array(path) for path in paths]
        first = self._arrays[0]
        for array in self._arrays:
            if len(array.shape) != 2 or array.dtype.kind in "US":
                raise ValueError(
                    f"{array.path} holds {array.dtype} in the shape {array.shape}, "
                    "but features are numbers in the shape (rows, columns)."
                )
            if array.width != first.width:
                raise ValueError(
                    f"{first.path} has {first.width} columns and {array.path} has {array.width}."
                )
        self._dtype = np.result_type(*{array.dtype for array in self._arrays})
        keys = {"target": request.target, "weight": request.weight}
        self._beside = {role: self._pair(key, role, snapshot) for role, key in keys.items() if _is_path(key)}
        inside = {role: key for role, key in keys.items() if role not in self._beside}
        names = list(map(str, range(first.width)))
        self._roles = RoleOptions(**inside, columns=request.columns).resolve(names, first.path)
        self.detected = {"format": "npy", "columns": names}

    def _pair(self, paths: Any, role: str, snapshot: Snapshot) -> list[_Array]:
        """A file of labels or weights for each file of features."""
        snapshot.add(files := find_files(paths))
        vectors = [_Array(path) for path in files]
        if len(vectors) != len(self._arrays):
            raise ValueError(f"{role}= names {len(vectors)} files for {len(self._arrays)} files of features.")
        for vector, array in zip(vectors, self._arrays, strict=True):
            if (vector.rows, vector.width) != (array.rows, 1):
                raise ValueError(
                    f"{vector.path} has shape {vector.shape}, but needs one value for each of the "
                    f"{array.rows} rows of {array.path}."
                )
            if vector.dtype.kind in "US" and role == "weight":
                raise ValueError(f"{vector.path} holds text, but weights are numbers.")
            if (vector.dtype.kind in "US") != (vectors[0].dtype.kind in "US"):
                raise ValueError(
                    f"{vectors[0].path} holds {vectors[0].dtype} and {vector.path} {vector.dtype}."
                )
        return vectors

    def read(self) -> Iterator[LocatedBatch]:
        features = np.array(self._roles.features, np.intp)
        is_run = bool((np.diff(features) == 1).all())
        for number, array in enumerate(self._arrays):
            row_bytes = array.row_bytes + sum(vectors[number].row_bytes for vectors in self._beside.values())
            size = max(min(BATCH_BYTES // row_bytes, 1 << 20), 1)
            for start in range(0, array.rows, size):
                block = array.read(start, min(start + size, array.rows)).astype(self._dtype, copy=False)
                X = block[:, features[0] : features[-1] + 1] if is_run else block.take(features, axis=1)
                y, weight = (self._vector(role, number, start, block) for role in ("target", "weight"))
                batch = Batch(
                    np.ascontiguousarray(X), y, None if weight is None else weight.astype(np.float64)
                )
                yield LocatedBatch(batch, partial(self._locate, number, start))

    def _vector(self, role: str, number: int, start: int, block: np.ndarray) -> np.ndarray | None:
        if vectors := self._beside.get(role):
            dtype = np.result_type(*{vector.dtype for vector in vectors})
            values = vectors[number].read(start, start + len(block))[:, 0]
            return values.astype(f"U{dtype.itemsize}" if dtype.kind == "S" else dtype, copy=False)
        name = getattr(self._roles, role)
        return None if name is None else block[:, int(name)].copy()

    def _locate(self, number: int, start: int, row: int, role: str) -> str:
        if role in self._beside:
            return f"{self._beside[role][number].path}, row {start + row}"
        return f"{self._arrays[number].path}, row {start + row}, column {getattr(self._roles, role)}"


def _is_path(key: Any) -> bool:
    return isinstance(key, os.PathLike | list | tuple) or (isinstance(key, str) and not key.isdigit())
