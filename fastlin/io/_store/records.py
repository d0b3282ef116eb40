"""An estimator as a record of plain values under stable names: what files and pickles both store."""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, signature
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest

import fastlin
from fastlin import _pickles
from fastlin.io._store import bayes, columns, composite, discriminant, encoder, linear, version1
from fastlin.io._store.schema import Fields, Schema, Values, require

SCHEMAS: dict[str, Schema] = {
    "BernoulliNB": bayes.Bernoulli(),
    "CategoricalNB": bayes.Categorical(),
    "ComplementNB": bayes.Complement(),
    "EMClassifier": composite.ExpectationMaximisation(),
    "FisherDiscriminant": discriminant.Fisher(),
    "GaussianNB": bayes.Gaussian(),
    "LinearDiscriminantAnalysis": discriminant.LinearDiscriminant(),
    "LinearSVC": linear.Linear("n_iter_"),
    "LogisticRegression": linear.Linear("n_iter_", "loss_curve_"),
    "LogisticRegressionCV": linear.Linear(
        "n_iter_", "C_", "Cs_", "l1_ratio_", "l1_ratios_", "scores_", "coefs_paths_"
    ),
    "MultinomialNB": bayes.Multinomial(),
    "NaiveBayes": bayes.Mixed(),
    "OneVsOneClassifier": composite.OneVsOne(),
    "OneVsRestClassifier": composite.OneVsRest(),
    "Perceptron": linear.Online("n_iter_", "mistakes_", "loss_curve_"),
    "Pipeline": composite.Chain(),
    "QuadraticDiscriminantAnalysis": discriminant.QuadraticDiscriminant(),
    "RidgeClassifier": linear.Ridge("n_iter_", "solver_"),
    "SGDClassifier": linear.Online("n_iter_", "mistakes_", "loss_curve_"),
    "TableEncoder": encoder.TableEncoder(),
}

# Where scikit-learn keeps what set_output and set_fit_request were told, and the names under which we do.
_OUTPUT, _REQUESTS = "_sklearn_output_config", "_metadata_request"
_SETTINGS = {"output": _OUTPUT, "metadata_requests": _REQUESTS}
# What packing raises at a model that its user has changed by hand.
_MISSHAPEN = (ValueError, AttributeError, TypeError, LookupError)


class Record(NamedTuple):
    name: str
    parameters: Values
    attributes: Values
    state: Values


# MIGRATIONS[v] turns a record of format version v into one of version v + 1.
MIGRATIONS: dict[int, Callable[[Record], Record]] = {
    1: lambda record: record._replace(state=record.state | version1.added_state(*record)),
}


def is_storable(cls: type) -> bool:
    return cls.__name__ in SCHEMAS and cls is _class_named(cls.__name__)


def record_of(model: Any, place: str) -> Record:
    """The whole model, checked as ``model_of`` will check it, so that what is saved can be loaded."""
    cls, values = type(model), dict(vars(model))
    schema = SCHEMAS[cls.__name__]
    try:
        parameters = {name: values.pop(name) for name in _defaults(cls.__name__)}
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


def model_of(record: Record, version: int) -> Any:
    """The estimator of a record from a file, which may hold anything."""
    name, parameters, attributes, state = _migrated(record, version)
    newer = "A newer fastlin may have written it"
    require(name in SCHEMAS, f"the class {name!r} is unknown. {newer}")
    cls, schema = _class_named(name), SCHEMAS[name]
    settings = {key: state.pop(key) for key in _SETTINGS if key in state}
    described = state.pop(columns.STATE, None)
    unknown = [key for key in parameters if key not in _defaults(name)]
    unknown += [key for key in attributes if not _is_attribute(key)] + [
        key for key in state if key[-1:] == "_"
    ]
    schema.check_parameters(parameters)
    unknown = unknown or _unread(schema, attributes | state)
    require(not unknown, f"{name} has no {', '.join(map(repr, unknown))}. {newer}")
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
    name = _public_name(type(model))
    if name is None:
        return values
    settings = _take_settings(values) | _take_columns(values)
    kept = dict(values)
    try:
        state = _take_state(model, SCHEMAS[name], kept)
        if state:
            SCHEMAS[name].check_pickle(Fields(kept | state))
    except _MISSHAPEN:
        kept, state = values, {}  # Its private attributes are then the only true account of it.
    return _pickles.versioned(kept, (), **state, **settings)


def unpickled(model: Any, values: Values) -> Values:
    """The ``__dict__`` from which ``pickled`` made these values."""
    values, name = dict(values), _public_name(type(model))
    stored = values.pop(_pickles.STATE_KEY)
    _pickles.require_readable_pickle(model, stored)
    assert name is not None
    attributes = {key: values.pop(key) for key in list(values) if key.endswith("_")}
    record = Record(name, values, attributes, dict(stored["state"]))
    _, parameters, attributes, state = _migrated(record, stored["format_version"])
    settings = {key: state.pop(key) for key in _SETTINGS if key in state}
    # A parameter that is newer than the pickle takes its default, as it does from a file.
    defaults = _defaults(name).items()
    added = {key: value for key, value in defaults if key not in parameters and not hasattr(model, key)}
    private = columns.unpacked(state.pop(columns.STATE, None), attributes)
    private |= _unpacked(SCHEMAS[name], attributes | state) if state else {}
    return parameters | added | attributes | private | _restored_settings(model, settings)


def _class_named(name: str) -> type:
    if name == "Pipeline":
        from sklearn.pipeline import Pipeline

        return Pipeline
    return getattr(fastlin, name)


def _public_name(cls: type) -> str | None:
    """That of the nearest of our public classes among the bases."""
    return next((base.__name__ for base in cls.__mro__ if is_storable(base)), None)


@cache
def _defaults(name: str) -> Values:
    parameters = signature(_class_named(name)).parameters.values()
    return {p.name: None if p.default is Parameter.empty else p.default for p in parameters}


def _is_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _migrated(record: Record, version: int) -> Record:
    for step in range(version, _pickles.FORMAT_VERSION):
        record = MIGRATIONS[step](record)
    return record


def _take_state(model: Any, schema: Schema, values: Values) -> Values:
    """Remove the private attributes from ``values``, and return the state that stands for them."""
    present = [name for name in schema.private if name in values]
    for name in present:
        del values[name]
    return schema.pack(model) if present else {}


def _take_columns(values: Values) -> Values:
    schema = values.pop(columns.ATTRIBUTE, None)
    return {} if schema is None else {columns.STATE: columns.packed(schema)}


def _unread(schema: Schema, values: Values) -> list[str]:
    """Check a model's attributes and state, which it lacks until it is fitted. Returns the unknown names."""
    fields = Fields(values)
    if values:
        schema.check(fields)
    return sorted(fields.unread)


@np.errstate(all="ignore")
def _unpacked(schema: Schema, values: Values) -> Values:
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
