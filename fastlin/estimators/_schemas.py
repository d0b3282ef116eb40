"""The stored schemas that several families of models share."""

from typing import Any

from sklearn.base import BaseEstimator, is_classifier

from fastlin._store.schema import Fields, ModelSchema, Values, require


def check_hyperplanes(fields: Fields, least_classes: int = 2) -> tuple[int, int]:
    """The numbers of scores and columns. A user may have set the weights by hand, and little else."""
    shape = fields.numbers("coef_", (None,), (None, None))
    n_scores, d = shape if len(shape) == 2 else (1, *shape)
    require(n_scores and d, f"coef_ has shape {shape}, which is empty")
    if "n_features_in_" in fields:
        n_columns = fields.count_columns()
        require(d == n_columns, f"coef_ has shape {shape}, but n_features_in_ is {n_columns}")
    fields.check_names(d)
    if "classes_" in fields:
        K = fields.count_classes(least_classes)
        require(
            n_scores == K or (n_scores, K) == (1, 2), f"coef_ has shape {shape}, but there are {K} classes"
        )
    if "classes_" in fields or "intercept_" in fields:
        fields.numbers("intercept_", (n_scores,), (), (1,), (n_scores, 1), (1, n_scores))
    return n_scores, d


class LinearSchema(ModelSchema):
    """Weights and biases. ``reports`` names further attributes, which prediction does not use."""

    private: tuple[str, ...] = ("_needs_float64_",)

    def __init__(self, *reports: str) -> None:
        self._reports = reports

    def pack(self, model: Any) -> Values:
        return {"needs_float64": True} if getattr(model, "_needs_float64_", False) else {}

    def check(self, fields: Fields) -> None:
        check_hyperplanes(fields)
        fields.allow(*self._reports)
        if "needs_float64" in fields:
            fields.get("needs_float64", bool)

    def unpack(self, fields: Values) -> Values:
        return {"_needs_float64_": True} if fields.get("needs_float64") else {}


class WrapperSchema(ModelSchema):
    """For an estimator that holds others. Those have been checked, each by its own schema."""

    def check_parameters(self, parameters: Values) -> None:
        require(isinstance(parameters.get("estimator"), BaseEstimator), "estimator is not an estimator")


def check_inner(model: Any, name: str, K: int, d: int | None) -> None:
    is_fitted = isinstance(model, BaseEstimator) and is_classifier(model) and hasattr(model, "classes_")
    require(is_fitted, f"{name} is not a fitted classifier")
    require(len(model.classes_) == K, f"{name} has {len(model.classes_)} classes, not {K}")
    require(d is None or getattr(model, "n_features_in_", d) == d, f"{name} does not have {d} columns")
