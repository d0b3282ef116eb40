"""Encoded rows as a data frame, and the names of those that are plain matrices."""

import weakref
from collections.abc import Callable
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw

from fastlin._types import Array, Input

# By id. An array cannot carry an attribute, and a subclass would spread to everything computed from it.
_NAMED: dict[int, tuple[Any, Callable[[], list[str]]]] = {}


def remember_names(matrix: Any, names: Callable[[], list[str]]) -> None:
    """For as long as the matrix lives."""
    key, forget = id(matrix), _NAMED.pop
    _NAMED[key] = weakref.ref(matrix, lambda _: forget(key, None)), names


def remembered_names(matrix: Any) -> list[str] | None:
    entry = _NAMED.get(id(matrix))
    return entry[1]() if entry and entry[0]() is matrix else None


def as_frame(library: str, values: Array, names: list[str], original: Input) -> Any:
    if library == "polars":
        return import_module("polars").DataFrame(values, schema=names, orient="row")
    index = original.index if nw.dependencies.is_pandas_dataframe(original) else None
    return import_module("pandas").DataFrame(values, index=index, columns=names, copy=False)
