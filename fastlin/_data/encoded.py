"""Which encoder made a matrix, so that no model is fed the columns of an encoder other than its own."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.schema import Schema


@dataclass(frozen=True)
class EncodedColumns:
    """An encoder's output columns. There may be very many, so they are listed only on demand."""

    names: Callable[[], list[str]]
    sources: Callable[[], list[str]]  # for each, the column of the table that it comes from


class Origin(NamedTuple):
    digest: str
    columns: EncodedColumns | None = None


# By id. An array cannot carry an attribute, and a subclass would spread to everything computed from it.
_ORIGINS: dict[int, tuple[Any, Origin]] = {}
# By digest, for as long as such an encoder or any of its output lives.
_COLUMNS: "weakref.WeakValueDictionary[str, EncodedColumns]" = weakref.WeakValueDictionary()


def new_origin(digest: str, columns: EncodedColumns) -> Origin:
    return Origin(digest, _COLUMNS.setdefault(digest, columns))


def encoded_columns(digest: str | None) -> EncodedColumns | None:
    return _COLUMNS.get(digest) if digest else None


def encoded_names(schema: Schema | None) -> list[str] | None:
    """The names of a model's columns, if an encoder made them and is still alive."""
    columns = encoded_columns(schema.encoding) if schema else None
    return columns.names() if columns else None


def remember_origin(X: Any, origin: Origin) -> None:
    """For as long as X lives."""
    key, forget = id(X), _ORIGINS.pop
    _ORIGINS[key] = weakref.ref(X, lambda _: forget(key, None)), origin


def origin_of(X: Any) -> Origin | None:
    """That of an encoder's output, or of a slice of its rows."""
    if not _ORIGINS:
        return None
    if type(X) is np.ndarray and type(base := X.base) is np.ndarray and X.shape[1:] == base.shape[1:]:
        X = base if X.strides[1:] == base.strides[1:] else X
    entry = _ORIGINS.get(id(X))
    return entry[1] if entry and entry[0]() is X else None


def remembered_names(X: Any) -> list[str] | None:
    origin = origin_of(X)
    return origin.columns.names() if origin and origin.columns else None


def with_origin(schema: Schema | None, X: Any) -> Schema | None:
    if (origin := origin_of(X)) is None:
        return schema
    return Schema(encoding=origin.digest) if schema is None else replace(schema, encoding=origin.digest)
