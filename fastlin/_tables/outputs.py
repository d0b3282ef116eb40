"""Encoded rows as a data frame."""

from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw

from fastlin._types import Array, Input


def as_frame(library: str, values: Array, names: list[str], original: Input) -> Any:
    if library == "polars":
        return import_module("polars").DataFrame(values, schema=names, orient="row")
    index = original.index if nw.dependencies.is_pandas_dataframe(original) else None
    return import_module("pandas").DataFrame(values, index=index, columns=names, copy=False)
