"""The stored form of a model's schema, which is the same for every kind of model."""

from typing import Any

from fastlin._data.schema import TYPES, Schema
from fastlin._store.schema import Fields, Values, require

ATTRIBUTE, STATE = "_schema_", "schema"


def packed(schema: Schema) -> Values:
    """Without the names, which are ``feature_names_in_``."""
    return {
        "types": None if schema.types is None else list(schema.types),
        "notations": dict(schema.notations),
        "options": schema.options,
        "encoding": schema.encoding,
    }


def check(stored: Any, attributes: Values) -> None:
    require(isinstance(stored, dict), "schema is not a dict")
    fields = Fields(stored)
    if (types := fields.get("types", list, type(None))) is not None:
        require(len(types) == attributes.get("n_features_in_"), "the schema lacks a type for each column")
        require(all(isinstance(t, str | None) and t in TYPES for t in types), "a column's type is unknown")
    notations = fields.get("notations", dict).values()
    require(all(isinstance(notation, dict) for notation in notations), "a notation is not a dict")
    fields.get("options", dict)
    fields.get("encoding", str, type(None))
    require(not fields.unread, f"the schema has no {sorted(map(str, fields.unread))}")


def unpacked(stored: Values | None, attributes: Values) -> Values:
    return {} if stored is None else {ATTRIBUTE: Schema(attributes.get("feature_names_in_"), **stored)}
