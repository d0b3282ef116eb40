"""An estimator as a record of plain values under stable names: what files and pickles both store."""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, signature
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest

from fastlin._store import columns, pickles, version1
from fastlin._store.schema import Fields, ModelSchema, Values, require

# Where scikit-learn keeps what set_output and set_fit_request were told, and the names under which we do.
_OUTPUT, _REQUESTS = "_sklearn_output_config", "_metadata_request"
_SETTINGS = {"output": _OUTPUT, "metadata_requests": _REQUESTS}
# What packing raises at a model that its user has changed by hand.
_MISSHAPEN = (ValueError, AttributeError, TypeError, LookupError)
MAYBE_NEWER = "A newer fastlin may have written it"


class Record(NamedTuple):
    name: str
    parameters: Values
    attributes: Values
    state: Values


# MIGRATIONS[v] turns a record of format version v into one of version v + 1.
MIGRATIONS: dict[int, Callable[[Record], Record]] = {
    1: lambda record: record._replace(state=record.state | version1.added_state(*record)),
}


def own_schema(cls: type) -> ModelSchema | None:
    """Each public estimator names its schema in ``_stored_as``. A subclass may hold more, so it has none."""
    return vars(cls).get("_stored_as")


def record_of(model: Any, schema: ModelSchema, place: str) -> Record:
    """The whole model, checked as ``model_of`` will check it, so that what is saved can be loaded."""
    cls: type = type(model)
    values = dict(vars(model))
    try:
        parameters = {name: values.pop(name) for name in _defaults(cls)}
        settings = _take_settings(values)
        described = _take_columns(values)
        state = _take_state(model, schema, values)
        schema.check_parameters(parameters)
        unknown = [name for name in values if not _is_attribute(name)] or _unread(schema, values | state)
        if described:
            columns.check(described[columns.STATE], values)
    except _MISSHAPEN as error:
        raise ValueError(f"{place} cannot be stored as it is: {error}. Correct it, or use pickle.") from None
    if unknown:
        raise ValueError(
            f"{place} has the attribute {unknown[0]!r}, which is no part of a {cls.__name__}. Delete it, or "
            "use pickle."
        )
    return Record(cls.__name__, parameters, values, state | described | settings)


def model_of(cls: type, schema: ModelSchema, record: Record, version: int) -> Any:
    """The estimator of a record from a file, which may hold anything."""
    name, parameters, attributes, state = _migrated(record, version)
    settings = {key: state.pop(key) for key in _SETTINGS if key in state}
    described = state.pop(columns.STATE, None)
    unknown = [key for key in parameters if key not in _defaults(cls)]
    unknown += [key for key in attributes if not _is_attribute(key)] + [
        key for key in state if key[-1:] == "_"
    ]
    schema.check_parameters(parameters)
    unknown = unknown or _unread(schema, attributes | state)
    require(not unknown, f"{name} has no {', '.join(map(repr, unknown))}. {MAYBE_NEWER}")
    if described is not None:
        columns.check(described, attributes)
    model = cls(**parameters)
    vars(model).update(columns.unpacked(described, attributes))
    vars(model).update(
        attributes | _unpacked(schema, attributes | state) | _restored_settings(model, settings)
    )
    return model


def pickled(model: Any, values: Values) -> Values:
    """``values``, the model's ``__dict__``, with the state in place of the private attributes.

    All else stays as it is, so that a subclass's attributes and other libraries' objects go to pickle.
    """
    cls = _stored_class(type(model))
    if cls is None:
        return values
    schema = cls._stored_as
    settings = _take_settings(values) | _take_columns(values)
    kept = dict(values)
    try:
        state = _take_state(model, schema, kept)
        if state:
            schema.check_pickle(Fields(kept | state))
    except _MISSHAPEN:
        # The user has altered the model, so pickle its private attributes as they are.
        kept, state = values, {}
    return pickles.versioned(kept, (), **state, **settings)


def unpickled(model: Any, values: Values) -> Values:
    """The ``__dict__`` from which ``pickled`` made these values."""
    values, cls = dict(values), _stored_class(type(model))
    stored = values.pop(pickles.STATE_KEY)
    pickles.require_readable_pickle(model, stored)
    assert cls is not None
    attributes = {key: values.pop(key) for key in list(values) if key.endswith("_")}
    record = Record(cls.__name__, values, attributes, dict(stored["state"]))
    _, parameters, attributes, state = _migrated(record, stored["format_version"])
    settings = {key: state.pop(key) for key in _SETTINGS if key in state}
    # A parameter that is newer than the pickle takes its default, as it does from a file.
    defaults = _defaults(cls).items()
    added = {key: value for key, value in defaults if key not in parameters and not hasattr(model, key)}
    private = columns.unpacked(state.pop(columns.STATE, None), attributes)
    private |= _unpacked(cls._stored_as, attributes | state) if state else {}
    return parameters | added | attributes | private | _restored_settings(model, settings)


def _stored_class(cls: type) -> Any:
    """The nearest of our public estimators among the bases."""
    return next((base for base in cls.__mro__ if own_schema(base)), None)


@cache
def _defaults(cls: type) -> Values:
    parameters = signature(cls).parameters.values()
    return {p.name: None if p.default is Parameter.empty else p.default for p in parameters}


def _is_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _migrated(record: Record, version: int) -> Record:
    for step in range(version, pickles.FORMAT_VERSION):
        record = MIGRATIONS[step](record)
    return record


def _take_state(model: Any, schema: ModelSchema, values: Values) -> Values:
    """Remove the private attributes from ``values``, and return the state that stands for them."""
    present = [name for name in schema.private if name in values]
    for name in present:
        del values[name]
    return schema.pack(model) if present else {}


def _take_columns(values: Values) -> Values:
    schema = values.pop(columns.ATTRIBUTE, None)
    return {} if schema is None else {columns.STATE: columns.packed(schema)}


def _unread(schema: ModelSchema, values: Values) -> list[str]:
    """Check a model's attributes and state, which it lacks until it is fitted. Returns the unknown names."""
    fields = Fields(values)
    if values:
        schema.check(fields)
    return sorted(fields.unread)


@np.errstate(all="ignore")
def _unpacked(schema: ModelSchema, values: Values) -> Values:
    return schema.unpack(values) if values else {}


def _take_settings(values: Values) -> Values:
    settings = {}
    if _OUTPUT in values:
        settings["output"] = values.pop(_OUTPUT)
    if isinstance(values.get(_REQUESTS), MetadataRequest):
        methods = _methods(values.pop(_REQUESTS)).items()
        settings["metadata_requests"] = {name: dict(m.requests) for name, m in methods if m.requests}
    return settings


def _restored_settings(model: Any, settings: Values) -> Values:
    values = {_SETTINGS[key]: value for key, value in settings.items()}
    require(all(isinstance(value, dict) for value in values.values()), "a setting is not a dict")
    if _REQUESTS in values:
        request = MetadataRequest(owner=model)
        for method, aliases in values[_REQUESTS].items():
            require(isinstance(aliases, dict), "a metadata request is not a dict")
            _methods(request)[method].requests.update(aliases)
        values[_REQUESTS] = request
    return values


def _methods(request: Any) -> Values:
    return {name: method for name, method in vars(request).items() if name != "owner" and name[0] != "_"}
