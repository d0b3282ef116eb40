"""The parameters of ``TableClassifier``, checked against the columns of a table."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.columns.column import Column
from fastlin._data.errors import RowError
from fastlin._data.schema import MIXED, STRING
from fastlin._search import holdout
from fastlin._search.copies import observations
from fastlin._tables.encoding import map_columns
from fastlin._tables.matching import NamedColumns, require_readable
from fastlin._types import Array
from fastlin.estimators._parameters import invalid
from fastlin.estimators.tables.columns import named, named_factor
from fastlin.estimators.tables.encoder import TableEncoder
from fastlin.estimators.tables.parameters import check_column_parameters


def check_parameters(model: Any) -> None:
    """All that can be checked without the data."""
    check_column_parameters(model)
    signs = {} if model.monotone is None else model.monotone
    if not (isinstance(signs, Mapping) and all(sign in (1, -1) for sign in signs.values())):
        raise invalid(
            model, "monotone", "a dict from columns to 1 for a rising effect, or -1 for a falling one"
        )
    forbidden = () if model.forbid is None or _is_all(model.forbid) else model.forbid
    if not (isinstance(forbidden, list | tuple) and all(0 < len(_listed(own)) <= 3 for own in forbidden)):
        raise invalid(model, "forbid", "a list of columns, or of tuples of up to three; or 'all'")
    for name in ("time", "group"):
        if not isinstance(getattr(model, name), str | int | np.integer | None):
            raise invalid(model, name, "the name or position of a column of X")
    if model.time is not None and model.group is not None:
        raise invalid(model, "group", "None when time is given, since each sets the hold-out")


def _is_all(forbid: Any) -> bool:
    return isinstance(forbid, str) and forbid == "all"


def _listed(keys: Any) -> list[Any]:
    return list(keys) if isinstance(keys, list | tuple) else [keys]


class Request(NamedTuple):
    """By the names of columns. A cross is forbidden if it has all of one of the sets in ``forbidden``."""

    signs: dict[str, int]
    forbidden: list[frozenset[str]]
    time: str | None
    group: str | None

    @classmethod
    def of(cls, model: Any, given: list[str], names: list[str]) -> "Request":
        """``given`` counts a column of vectors once, and ``names`` has each of its places."""

        def column(parameter: str) -> str | None:
            key = getattr(model, parameter)
            return None if key is None else named(key, given, given, parameter)[0]

        def factor(key: Any) -> str:
            is_part = isinstance(key, str) and key.rpartition(":")[0] in names
            return str(named_factor(key, names)) if is_part else named(key, given, names, "forbid")[0]

        monotone = (model.monotone or {}).items()
        signs = {name: int(sign) for key, sign in monotone for name in named(key, given, names, "monotone")}
        forbid = [()] if _is_all(model.forbid) else model.forbid or ()
        forbidden = [frozenset(map(factor, _listed(keys))) for keys in forbid]
        return cls(signs, forbidden, column("time"), column("group"))

    def check(self, encoder: TableEncoder, n_classes: int) -> None:
        """Against what the encoder has made of the columns."""
        crosses = getattr(encoder, "crosses_", {}).values()
        crossed = {factor["column"] for cross in crosses for factor in cross["factors"]}
        for name in self.signs:
            if (kind := encoder.kinds_.get(name)) != "number":
                found = f"is read as a {kind}" if kind else "is left out of the model"
                raise ValueError(
                    f"monotone has the column {name!r}, which {found}. Only a number can have a monotone "
                    f"effect: remove it, or pass kinds={{{name!r}: 'number'}}."
                )
            if name in crossed:
                raise ValueError(
                    f"The column {name!r} is in both monotone and crosses, but a cross could reverse its "
                    "effect. Remove it from one."
                )
            if n_classes > 2:
                raise ValueError(f"monotone needs two classes, but y has {n_classes}. Leave it out.")

    def hold_out(self, frame: NamedColumns, y: Array, encoded: Any, n_scores: int) -> holdout.HoldOut:
        n_values = encoded.size * n_scores
        parameter, name = ("time", self.time) if self.group is None else ("group", self.group)
        if name is None:
            return holdout.by_class(y, n_values, observations(encoded, y))
        (values,) = map_columns(frame, [name], _times if parameter == "time" else _groups)
        if values.min() == values.max():
            raise ValueError(
                f"{parameter} is the column {name!r}, which has only one value, so no rows can be held out. "
                "Name another, or leave it out."
            )
        return holdout.by_time(values) if parameter == "time" else holdout.by_group(values, n_values)


def _times(column: Column) -> Array:
    """A row without a time counts as the earliest."""
    require_readable(column)
    try:
        times = column.numbers()
    except RowError:
        if column.type not in (STRING, MIXED):
            raise
        times = column.parsed_moments().numbers()
    return np.nan_to_num(times, nan=np.fmin.reduce(times, initial=np.finfo(float).max))


def _groups(column: Column) -> Array:
    """Codes that do not depend on the library that held the column. The rows without one form a group."""
    require_readable(column)
    labels, codes = column.labels()
    ranks = np.unique(np.array(labels, object), return_inverse=True)[1]
    return np.append(ranks, ranks.max(initial=-1) + 1)[codes]
