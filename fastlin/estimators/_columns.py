"""The check that new rows have the columns of the fit."""

from typing import Any

from fastlin._data.encoded import origin_of
from fastlin._data.memory.table import Table
from fastlin._data.schema import Schema, joint_schema, schema_of
from fastlin._runtime.warn import warn
from fastlin._types import Array

_MOST_LISTED = 5


def schema_attributes(schema: Schema | None) -> dict[str, Any]:
    """The fitted attributes that hold a schema."""
    if schema is None:
        return {}
    return {"_schema_": schema} | ({} if schema.names is None else {"feature_names_in_": schema.names})


def check_table(estimator: Any, table: Table) -> None:
    if table.schema is not None and (fitted := getattr(estimator, "_schema_", None)) is not None:
        fitted.require_alike(table.schema)
    check_columns(estimator, table.names, table.shape[1])


def check_origin(estimator: Any, X: Any) -> None:
    """For rows that become no `Table` here."""
    if (fitted := getattr(estimator, "_schema_", None)) and (origin := origin_of(X)):
        fitted.require_encoding(origin.digest)


def continued_schema(estimator: Any, table: Table) -> Schema | None:
    """The schema of a fitted model after ``partial_fit`` on these rows. The column names do not change."""
    return joint_schema(fitted, table.schema) if (fitted := schema_of(estimator)) else None


def check_columns(estimator: Any, names: Array | None, n_columns: int) -> None:
    model = type(estimator).__name__
    fitted_names = getattr(estimator, "feature_names_in_", None)
    if names is None and fitted_names is not None:
        warn(f"X does not have valid feature names, but {model} was fitted with feature names")
    elif names is not None and fitted_names is None:
        warn(f"X has feature names, but {model} was fitted without feature names")
    elif names is not None and fitted_names is not None and list(names) != list(fitted_names):
        raise ValueError(_difference(list(names), list(fitted_names)))
    expected = getattr(estimator, "n_features_in_", n_columns)
    if n_columns != expected:
        raise ValueError(
            f"X has {n_columns} features, but {model} is expecting {expected} features as input. "
            "Give it the columns that it was fitted on."
        )


def _difference(names: list[str], fitted_names: list[str]) -> str:
    """In the form that scikit-learn's estimator checks require."""
    lines = []
    for heading, listed in (
        ("Feature names unseen at fit time:", sorted(set(names) - set(fitted_names))),
        ("Feature names seen at fit time, yet now missing:", sorted(set(fitted_names) - set(names))),
    ):
        if listed:
            lines += [heading, *(f"- {name}" for name in listed[:_MOST_LISTED])]
            lines += ["- ..."] * (len(listed) > _MOST_LISTED)
    lines = lines or ["Feature names must be in the same order as they were in fit."]
    opening = "The feature names should match those that were passed during fit."
    return "\n".join([opening, *lines, "Select them with X[model.feature_names_in_]."])
