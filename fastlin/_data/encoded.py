"""Which encoder made a matrix, so that no model is fed the columns of an encoder other than its own."""

import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.schema import Schema


class Origin(NamedTuple):
    digest: str
    names: Callable[[], list[str]] | None = None


# By id. An array cannot carry an attribute, and a subclass would spread to everything computed from it.
_ORIGINS: dict[int, tuple[Any, Origin]] = {}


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


def with_origin(schema: Schema | None, X: Any) -> Schema | None:
    if (origin := origin_of(X)) is None:
        return schema
    return Schema(encoding=origin.digest) if schema is None else replace(schema, encoding=origin.digest)
