"""The encoder's input, in any of its forms, lined up with the columns of the fit."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._data.columns.column import Column
from fastlin._data.columns.frames import Frame, read_frame, unmasked
from fastlin._data.schema import OBJECT
from fastlin._data.vectors import is_missing
from fastlin._types import Input


class NamedColumns:
    """``names`` are "x0", "x1", ... where the columns have none."""

    # A list of texts, which is one column that needs no name.
    is_texts = False

    def __init__(self, X: Input) -> None:
        if (frame := read_frame(X)) is None and (columns := _plain_columns(X)):
            frame = Frame.of_columns(columns)
        if frame is None:
            array = _as_array(X)
            self.is_texts = array.ndim == 1
            frame = Frame.of_array(array[:, None] if self.is_texts else array)
        self.n_rows = frame.n_rows
        self._take(frame)

    def _take(self, frame: Frame) -> None:
        self.frame, self.is_named = frame, frame.is_named
        self.names = (
            list(map(str, frame.labels)) if self.is_named else [f"x{j}" for j in range(len(frame.labels))]
        )
        self._positions = dict(zip(self.names, range(len(self.names)), strict=True))
        if len(self._positions) < len(self.names):
            twice = Counter(self.names).most_common(1)[0][0]
            raise ValueError(f"X has more than one column named {twice!r}. Rename or drop all but one.")

    def spread(self, whole: Collection[str] = ()) -> None:
        """Give each place in a column of vectors a column of its own, but for the columns in ``whole``."""
        self._take(self.frame.spread({self._positions[name] for name in whole if name in self._positions}))

    def match(self, names: list[str], needed: list[str], is_named: bool) -> None:
        """Line the columns up with those of a fit: by name if both have names, or else by position."""
        if is_named and self.is_named:
            if not all(map(self._positions.__contains__, needed)):
                self.spread(needed)
            if absent := [name for name in needed if name not in self._positions]:
                listed = ", ".join(map(repr, absent[:10])) + ", ..." * (len(absent) > 10)
                raise ValueError(
                    f"X lacks the column{'s' * (len(absent) > 1)} {listed}, which TableEncoder was fitted "
                    "on. Add what is missing, with empty cells if need be, or fit with drop=."
                )
        elif self.is_texts and len(names) > 1:
            raise ValueError(
                f"X is one column of texts, but TableEncoder was fitted on {len(names)} columns. Reshape "
                "your data: one row is a dict from names to values, or a table with one row."
            )
        elif len(self.names) != len(names):
            raise ValueError(
                f"X has {len(self.names)} features, but TableEncoder is expecting {len(names)} features as "
                "input. Give it the columns that it was fitted on."
            )
        else:
            self._positions = {name: j for j, name in enumerate(names)}

    def natives(self, names: list[str]) -> list[Any]:
        return list(map(self.frame.native, map(self._positions.__getitem__, names)))


def require_readable(column: Column) -> None:
    if column.type == OBJECT:
        raise TypeError(
            f"X has {column.bad_content} in column {column.name!r}, but every argument must be a string, a "
            f"number, a bool, a date or a time. Convert the column, or pass drop=[{column.name!r}]."
        )


def _plain_columns(X: Input) -> Mapping[Any, Any] | None:
    """The columns of one record, of a list of records, or of a dict of columns."""
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        return {name: [row.get(name) for row in X] for name in dict.fromkeys(key for row in X for key in row)}
    if not isinstance(X, Mapping) or sp.issparse(X):  # SciPy's DOK matrix is a dict.
        return None
    if not all(map(_is_column, X.values())):
        return {name: [value] for name, value in X.items()}
    if len(lengths := {len(column): name for name, column in X.items()}) > 1:
        listed = " and ".join(f"{name!r} has {length}" for length, name in list(lengths.items())[:2])
        raise ValueError(f"The columns of X differ in length: {listed}. Give each one value for each row.")
    return X


def _is_column(values: Any) -> bool:
    return isinstance(values, list | tuple | range) or (
        hasattr(values, "__len__") and hasattr(values, "__array__") and getattr(values, "ndim", 1) == 1
    )


def _as_array(X: Input) -> Any:
    """Two-dimensional, unless it holds texts alone."""
    if sp.issparse(X):
        raise ValueError("X is sparse, but TableEncoder takes tables. Models take sparse input as it is.")
    # NumPy would give a list's cells one type.
    array = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if isinstance(X, str):
        raise ValueError(
            "X is one string. Put a text in a list, as [text], and read a file with fastlin.scan(path)."
        )
    if array.ndim != 2 and not _holds_texts(array):
        raise ValueError(
            f"Expected a table or a 2D array, but X is a {type(X).__name__} of shape {array.shape}. Reshape "
            "your data: table[['name']] or X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
            + " A row may also be a dict, as from row.to_dict()."
            * (array.dtype == object)
        )
    return unmasked(X, array)


def _holds_texts(array: Any) -> bool:
    is_flat = array.ndim == 1 and array.dtype.kind in "OUT"
    return is_flat and all(isinstance(cell, str) or is_missing(cell) for cell in array.tolist())
