"""The classes that a model file may name: fastlin's estimators, and a Pipeline of them."""

from typing import Any

from sklearn.base import BaseEstimator

import fastlin
from fastlin._store.records import own_schema
from fastlin._store.schema import Fields, ModelSchema, Values, require


class PipelineSchema(ModelSchema):
    """A Pipeline, whose fitted steps are one of its parameters."""

    def check(self, fields: Fields) -> None:
        """It has no attributes of its own."""

    def check_parameters(self, parameters: Values) -> None:
        steps = parameters.get("steps")
        if not (isinstance(steps, list | tuple) and steps):
            raise ValueError("steps is not a list of steps")
        for step in steps:
            require(
                isinstance(step, list | tuple) and len(step) == 2, "a step is not a name and an estimator"
            )
            name, model = step
            is_skipped = model is None or (isinstance(model, str) and model == "passthrough")
            require(isinstance(name, str), "the name of a step is not a string")
            require(is_skipped or isinstance(model, BaseEstimator), f"the step {name!r} is not an estimator")
        # A fit would unpickle whatever that folder holds.
        require(
            parameters.get("memory") is None,
            "memory names a cache of pickles, which a model file may not. Call set_params(memory=None)",
        )


def class_named(name: Any) -> type | None:
    if name == "Pipeline":
        from sklearn.pipeline import Pipeline

        return Pipeline
    is_model = isinstance(name, str) and fastlin._HOMES.get(name, "").startswith("estimators.")
    return cls if is_model and own_schema(cls := getattr(fastlin, name)) else None


def is_storable(cls: type) -> bool:
    return cls is class_named(cls.__name__)


def schema_for(cls: type) -> ModelSchema:
    """That of a storable class."""
    return own_schema(cls) or PipelineSchema()
