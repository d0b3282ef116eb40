"""From format version 1, which had no schema of the columns, to version 2."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from fastlin._data.columns.column import from_cells
from fastlin._data.schema import DROPPED, Schema, schema_of
from fastlin._store import columns
from fastlin._store.schema import Values
from fastlin._tables.layout import digest


def added_state(name: str, parameters: Values, attributes: Values, state: Values) -> Values:
    """What can be derived. A record that makes no sense gains nothing, and is left to the checks."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        if name == "TableEncoder" and "plans_" in attributes:
            plans, names = attributes["plans_"], attributes.get("feature_names_in_", [])
            types = [plans[column]["type"] if column in plans else DROPPED for column in names]
            return {columns.STATE: columns.packed(Schema(types=types or None))}
        if name == "NaiveBayes" and "weight" in state:
            kinds, tables = attributes["kinds_"], attributes["tables_"]
            # A Gaussian column may have been fitted on numerals.
            types = [from_cells(j, [*tables[j]]).type if kinds[j] != "gaussian" else None for j in kinds]
            return {columns.STATE: columns.packed(Schema(types=types)), "counted_kinds": [*kinds.values()]}
        if name == "Pipeline":
            _tie_to_encoders([step for _, step in parameters["steps"] if step not in (None, "passthrough")])
    return {}


def _tie_to_encoders(steps: list[Any]) -> None:
    for encoder, model in pairwise(steps):
        if hasattr(encoder, "plans_") and hasattr(model, "classes_"):
            model._schema_ = replace(schema_of(model) or Schema(), encoding=digest(encoder.plans_))
