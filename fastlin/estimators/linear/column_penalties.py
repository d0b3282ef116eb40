"""The parameters ``penalty_factor`` and ``bounds``: checked, and resolved to a value for each column."""

import math
import numbers
from collections.abc import Mapping, Sequence
from contextlib import closing
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.dask.parts import is_dask
from fastlin._data.encoded import encoded_columns, with_origin
from fastlin._data.inputs import as_table
from fastlin._data.schema import Schema
from fastlin._data.streams.dataset import Dataset
from fastlin._objective.penalty import ByColumn, Penalty
from fastlin._runtime.cached import cached_property
from fastlin._text import some
from fastlin._types import Floats, Input

# A factor over C must stay finite.
_MOST_STRENGTH = 1e300

# One value for all columns, one for each, or some by name or position.
Given = float | Floats | dict[Any, float]


class ColumnPenalties(NamedTuple):
    """Each is one number if all columns have the same, which leaves the choice of solver open."""

    factor: ByColumn
    lower: ByColumn
    upper: ByColumn

    def penalty(self, l1: float, l2: float, has_bias: bool) -> Penalty:
        """``l1`` and ``l2`` are the strengths for a factor of 1."""
        if self is UNIFORM:
            return Penalty(l1, l2, has_bias=has_bias)
        return Penalty(self._times(l1), self._times(l2), self.lower, self.upper, has_bias=has_bias)

    @np.errstate(over="ignore")
    def _times(self, strength: float) -> ByColumn:
        return _collapsed(np.minimum(strength * np.atleast_1d(self.factor), _MOST_STRENGTH))


_DEFAULTS = (1.0, -math.inf, math.inf)
UNIFORM = ColumnPenalties(*_DEFAULTS)
_ROLES = ("penalty_factor", "The lower side of bounds", "The upper side of bounds")


def is_uniform(model: Any) -> bool:
    return model.penalty_factor is None and model.bounds is None


def check_column_penalties(model: Any) -> None:
    """All that can be checked without the data."""
    if not is_uniform(model):
        _given(model)


def refuse_column_penalties(model: Any, setting: str, alternative: str) -> None:
    for name in ("penalty_factor", "bounds"):
        if getattr(model, name) is not None:
            raise ValueError(f"{type(model).__name__}({setting}) does not take {name}. {alternative}.")


def column_penalties(
    model: Any, n_columns: int, schema: Schema | None, names: Sequence[str] | None = None
) -> ColumnPenalties:
    """``names`` serve only if the schema leads to none."""
    if is_uniform(model):
        return UNIFORM
    columns = _Columns(n_columns, schema, names)
    factor, lower, upper = map(columns.spread, _given(model), _DEFAULTS, _ROLES)
    if (is_crossed := lower > upper).any():
        j = int(is_crossed.argmax())
        raise _crossed(columns.names[j] if columns.names else j, lower[j], upper[j])
    return ColumnPenalties(*map(_collapsed, (factor, lower, upper)))


def _collapsed(values: Floats) -> ByColumn:
    return float(values[0]) if (values == values[0]).all() else values


def check_against_stream(model: Any, X: Input) -> None:
    """From the first batch or from Dask's metadata, so that a misspelt name does not cost a whole pass."""
    if is_uniform(model):
        return
    if isinstance(X, Dataset):
        with closing(X._parts()) as parts:
            table = as_table(next(parts).X)
        column_penalties(model, table.shape[1], table.schema)
    elif is_dask(X) and hasattr(X, "columns"):
        # A column of vectors has no width until it is read.
        if all(isinstance(name, str) and dtype.kind in "biuf" for name, dtype in X.dtypes.items()):
            column_penalties(model, len(X.columns), Schema(np.array(X.columns, dtype=object)))
    elif is_dask(X) and X.ndim == 2 and not math.isnan(X.shape[1]):
        column_penalties(model, X.shape[1], with_origin(None, X))


def _given(model: Any) -> tuple[Given, Given, Given]:
    factor = _parsed(model.penalty_factor, 1.0, _ROLES[0])
    if isinstance(factor, float) and model.penalty_factor is not None:
        raise ValueError(
            "penalty_factor must be an array with a value for each column, or a dict by column name; got "
            f"{model.penalty_factor!r}. To scale the whole penalty, change C."
        )
    _require(factor, lambda v: np.isfinite(v) & (v >= 0), _ROLES[0], "finite and 0 or more")
    lower, upper = map(_parsed, _sides(model.bounds), _DEFAULTS[1:], _ROLES[1:])
    _require(lower, lambda v: v < math.inf, _ROLES[1], "a number, or None or -inf for no bound")
    _require(upper, lambda v: v > -math.inf, _ROLES[2], "a number, or None or inf for no bound")
    if isinstance(lower, float) and isinstance(upper, float) and lower > upper:
        raise _crossed(None, lower, upper)
    return factor, lower, upper


def _crossed(column: Any, lower: float, upper: float) -> ValueError:
    where = "" if column is None else f" for column {column!r}"
    return ValueError(
        f"bounds cross{where}: the lower, {lower:g}, is above the upper, {upper:g}. Give (lower, upper)."
    )


def _is_series(value: Any) -> bool:
    return hasattr(value, "iloc") and value.ndim == 1


def _is_pair(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) and value.ndim > 0
    return (is_array or isinstance(value, tuple | list)) and len(value) == 2


def _by_label(value: Any, role: str) -> dict[Any, Any]:
    if _is_series(value) and not value.index.is_unique:
        raise ValueError(
            f"{role} has the column {value.index[value.index.duplicated()][0]!r} twice. Drop one."
        )
    return dict(value.items())


def _sides(bounds: Any) -> tuple[Any, Any]:
    if bounds is None:
        return None, None
    if _is_pair(bounds):
        return bounds[0], bounds[1]
    if not (isinstance(bounds, Mapping) or _is_series(bounds)):
        raise ValueError(
            "bounds must be (lower, upper), each a number, None or an array with a value for each column, "
            f"or a dict from column name to such a pair of numbers; got {_short(bounds)}."
        )
    pairs = _by_label(bounds, "bounds")
    for column, pair in pairs.items():
        if not _is_pair(pair):
            raise ValueError(
                f"bounds has {_short(pair)} for column {column!r}, but needs a pair (lower, upper), such as "
                "(0, None)."
            )
    return {column: pair[0] for column, pair in pairs.items()}, {c: pair[1] for c, pair in pairs.items()}


def _parsed(value: Any, default: float, role: str) -> Given:
    def number(item: Any, column: Any) -> float:
        if item is None and math.isinf(default):
            return default
        if not isinstance(item, numbers.Real | np.bool_):
            where = "" if column is None else f" for column {column!r}"
            raise ValueError(f"{role} must hold numbers, but has {_short(item)}{where}.")
        return float(item)

    if value is None:
        return default
    # A Series with the default index is an array, so that a short one is an error.
    if isinstance(value, Mapping) or (_is_series(value) and list(value.index) != list(range(len(value)))):
        return {column: number(item, column) for column, item in _by_label(value, role).items()}
    array = np.asarray(value, dtype=object if isinstance(value, list | tuple) else None)
    if array.ndim == 0:
        return number(array.item(), None)
    if array.ndim > 1:
        raise ValueError(
            f"{role} has shape {array.shape}, but needs one value for each column. All classes share it."
        )
    if array.dtype.kind in "biuf":
        return array.astype(np.float64)
    return np.array([number(item, j) for j, item in enumerate(array.tolist())], np.float64)


def _require(given: Given, is_valid: Any, role: str, expected: str) -> None:
    values = np.atleast_1d(np.array(list(given.values()) if isinstance(given, dict) else given, np.float64))
    if not (valid := is_valid(values)).all():
        j = int(valid.argmin())
        column = list(given)[j] if isinstance(given, dict) else j
        where = "" if isinstance(given, float) else f" for column {column!r}"
        raise ValueError(f"{role} must be {expected}, but is {values[j]:g}{where}.")


def _short(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


class _Columns:
    """Finds the columns that a key stands for."""

    def __init__(self, count: int, schema: Schema | None, names: Sequence[str] | None) -> None:
        self._count, self._schema, self._fallback = count, schema or Schema(), names
        self._encoded = encoded_columns(self._schema.encoding)

    @cached_property
    def names(self) -> list[str]:
        if self._schema.names is not None:
            return list(self._schema.names)
        return self._encoded.names() if self._encoded else list(self._fallback or ())

    @cached_property
    def _own(self) -> dict[str, list[int]]:
        return _positions(self.names)

    @cached_property
    def _derived(self) -> dict[str, list[int]]:
        """By the table's column that they come from: through an encoder, or as the places of a vector."""
        sources = self._encoded.sources() if self._encoded else self.names
        return _positions([source.partition("[")[0] for source in sources]) | _positions(sources)

    def spread(self, given: Given, default: float, role: str) -> Floats:
        if isinstance(given, float):
            return np.full(self._count, given)
        if not isinstance(given, dict):
            if len(given) != self._count:
                raise ValueError(
                    f"{role} has {len(given):,} values, but X has {self._count:,} columns. Give one for each "
                    "column, or a dict by column name."
                )
            return given
        values, parameter = np.full(self._count, default), role.rpartition(" ")[2]
        places = [(self._find(key, parameter), value) for key, value in given.items()]
        # A key for one level wins over a key for its whole source column.
        for columns, value in sorted(places, key=lambda place: -len(place[0])):
            values[columns] = value
        return values

    def _find(self, key: Any, parameter: str) -> list[int]:
        if isinstance(key, numbers.Integral) and not isinstance(key, bool):
            if -self._count <= int(key) < self._count:
                return [int(key)]
            raise ValueError(f"{parameter} has the position {key}, but X has {self._count:,} columns.")
        if not self.names:
            raise ValueError(
                f"{parameter} has the column {key!r}, but X has no column names. Pass a data frame or a "
                "TableEncoder's own output, or give positions in place of names."
            )
        if found := self._own.get(key) or self._derived.get(key):
            return found
        close = get_close_matches(str(key), [*self._own, *self._derived], n=1)
        advice = f"Did you mean {close[0]!r}?" if close else f"It has {some(map(repr, self.names))}."
        raise ValueError(f"{parameter} has the column {key!r}, which X does not have. {advice}")


def _positions(names: Sequence[str]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for j, name in enumerate(names):
        found.setdefault(name, []).append(j)
    return found
