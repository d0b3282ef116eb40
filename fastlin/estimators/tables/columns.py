"""Which of a table's columns the encoder's parameters name."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

from fastlin._tables.crosses import cross_name
from fastlin._tables.factors import PARTS, Factor


def is_position(column: Any, names: list[str]) -> bool:
    return isinstance(column, numbers.Integral) and -len(names) <= int(column) < len(names)


def named(column: Any, order: list[str], names: list[str], parameter: str) -> list[str]:
    """The columns that a name or a position stands for: several, if it is that of a column of vectors."""
    name = order[column] if is_position(column, order) else column
    if name in names:
        return [str(name)]
    if places := [place for place in names if place.startswith(f"{name}[")]:
        return places
    listed = ", ".join(map(repr, names[:20])) + ", ..." * (len(names) > 20)
    raise ValueError(f"{parameter} has the column {column!r}, but X has only {listed}. Correct it.")


def by_column(given: Any, names: list[str], kept: Iterable[str], parameter: str) -> dict[str, Any]:
    """A parameter that is one value for all columns, or a dict for some."""
    if not isinstance(given, Mapping):
        return dict.fromkeys(kept, given) if given else {}
    chosen = {name: value for key, value in given.items() for name in named(key, names, names, parameter)}
    _require_kept(chosen, kept, parameter)
    return chosen


def named_crosses(crosses: Any, names: list[str], kept: list[str]) -> dict[str, tuple[Factor, ...]]:
    """The factors of each cross, under a name that no column has."""
    found: dict[str, tuple[Factor, ...]] = {}
    for cross in crosses or ():
        factors = tuple(named_factor(key, names) for key in cross)
        name = cross_name(factors)
        _require_kept((factor.column for factor in factors), kept, "crosses")
        if len(set(factors)) < len(factors):
            raise ValueError(f"The cross {name!r} has a column twice. Name each once.")
        if set(factors) in map(set, found.values()):
            raise ValueError(f"crosses has {name!r} twice. List it once.")
        while name in names or name in found:
            name += "'"
        found[name] = factors
    return found


def named_factor(key: Any, names: list[str]) -> Factor:
    if isinstance(key, str) and key not in names:
        column, _, part = key.rpartition(":")
        if column in names:
            if part not in PARTS:
                raise ValueError(f"crosses has {key!r}, but a column's parts are {', '.join(PARTS)}.")
            return Factor(column, part)
    column, *others = named(key, names, names, "crosses")
    if others:
        raise ValueError(f"crosses has {key!r}, a column of vectors. Name one place, such as {column!r}.")
    return Factor(column)


def _require_kept(columns: Iterable[str], kept: Iterable[str], parameter: str) -> None:
    if dropped := sorted(set(columns).difference(kept)):
        raise ValueError(f"{parameter} has the column {dropped[0]!r}, which drop leaves out. Choose one.")
