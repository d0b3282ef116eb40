"""The schemas of the estimators that hold others. Those have been checked, each by its own schema."""

from typing import Any

from sklearn.base import BaseEstimator, is_classifier

from fastlin.estimators.multiclass.one_vs_rest import _Constant
from fastlin.io._store.schema import Fields, Schema, Values, require


class _Wrapper(Schema):
    def check_parameters(self, parameters: Values) -> None:
        require(isinstance(parameters.get("estimator"), BaseEstimator), "estimator is not an estimator")


def _check_inner(model: Any, name: str, K: int, d: int | None) -> None:
    is_fitted = isinstance(model, BaseEstimator) and is_classifier(model) and hasattr(model, "classes_")
    require(is_fitted, f"{name} is not a fitted classifier")
    require(len(model.classes_) == K, f"{name} has {len(model.classes_)} classes, not {K}")
    require(d is None or getattr(model, "n_features_in_", d) == d, f"{name} does not have {d} columns")


def _columns(fields: Fields) -> int | None:
    return fields.count_columns() if "n_features_in_" in fields else None


class OneVsRest(_Wrapper):
    """A label that every row has, or none, is stored as 1 or 0 in place of a model."""

    private = ("_sparse_labels_", "estimators_")

    def pack(self, model: Any) -> Values:
        models = [inner.answer if isinstance(inner, _Constant) else inner for inner in model.estimators_]
        return {"binary_models": models, "sparse_labels": bool(model._sparse_labels_)}

    def check(self, fields: Fields) -> None:
        K, d, models = fields.count_classes(least=2), _columns(fields), fields.get("binary_models", list)
        is_multilabel = fields.get("multilabel_", bool)
        fields.get("sparse_labels", bool)
        count = K if is_multilabel or K > 2 else 1
        require(len(models) == count, f"there are {len(models)} binary models, not {count}")
        for k, model in enumerate(models):
            if not (is_multilabel and type(model) is int and model in (0, 1)):
                _check_inner(model, f"binary model {k}", 2, d)

    def unpack(self, fields: Values) -> Values:
        models = [_Constant(model) if type(model) is int else model for model in fields["binary_models"]]
        return {"estimators_": models, "_sparse_labels_": fields["sparse_labels"]}

    def check_pickle(self, fields: Fields) -> None:
        """A pickle may hold any kind of inner model, and no kernel depends on them."""


class OneVsOne(_Wrapper):
    def check(self, fields: Fields) -> None:
        K, d, models = fields.count_classes(least=2), _columns(fields), fields.get("estimators_", tuple, list)
        count = K * (K - 1) // 2
        require(len(models) == count, f"there are {len(models)} binary models, not {count}")
        # Only another library's model can be pairwise.
        fields.get("pairwise_indices_", type(None))
        for k, model in enumerate(models):
            # partial_fit leaves a pair unfitted until it has had a row.
            if not isinstance(model, BaseEstimator) or hasattr(model, "classes_"):
                _check_inner(model, f"binary model {k}", 2, d)


class ExpectationMaximisation(_Wrapper):
    def check(self, fields: Fields) -> None:
        model = fields.get("estimator_")
        _check_inner(model, "estimator_", fields.count_classes(), fields.count_columns())
        require(hasattr(model, "_log_joint"), "estimator_ is not a generative model")
        fields.allow("objective_curve_", "n_iter_")


class Chain(Schema):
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
