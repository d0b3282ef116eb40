"""The stored schemas of one-vs-rest and one-vs-one."""

from typing import Any

from sklearn.base import BaseEstimator

from fastlin._store.schema import Fields, Values, require
from fastlin.estimators._schemas import WrapperSchema, check_inner
from fastlin.estimators.multiclass.constant import ConstantPredictor
from fastlin.estimators.multiclass.stack import WeightStack


def _columns(fields: Fields) -> int | None:
    return fields.count_columns() if "n_features_in_" in fields else None


class OneVsRestSchema(WrapperSchema):
    """A label that every row has, or none, is stored as 1 or 0 in place of a model."""

    private = ("_sparse_labels_", "_stack_", "estimators_")

    def pack(self, model: Any) -> Values:
        models = [
            inner.answer if isinstance(inner, ConstantPredictor) else inner for inner in model.estimators_
        ]
        return {"binary_models": models, "sparse_labels": bool(model._sparse_labels_)}

    def check(self, fields: Fields) -> None:
        K, d, models = fields.count_classes(least=2), _columns(fields), fields.get("binary_models", list)
        is_multilabel = fields.get("multilabel_", bool)
        fields.get("sparse_labels", bool)
        if "pruning_" in fields:
            fields.get("pruning_", dict)
        count = K if is_multilabel or K > 2 else 1
        require(len(models) == count, f"there are {len(models)} binary models, not {count}")
        for k, model in enumerate(models):
            if not (is_multilabel and type(model) is int and model in (0, 1)):
                check_inner(model, f"binary model {k}", 2, d)

    def unpack(self, fields: Values) -> Values:
        models = [
            ConstantPredictor(model) if type(model) is int else model for model in fields["binary_models"]
        ]
        return {
            "estimators_": models,
            "_sparse_labels_": fields["sparse_labels"],
            "_stack_": WeightStack.of(models),
        }

    def check_pickle(self, fields: Fields) -> None:
        """A pickle may hold any kind of inner model, and no kernel depends on them."""


class OneVsOneSchema(WrapperSchema):
    def check(self, fields: Fields) -> None:
        K, d, models = fields.count_classes(least=2), _columns(fields), fields.get("estimators_", tuple, list)
        count = K * (K - 1) // 2
        require(len(models) == count, f"there are {len(models)} binary models, not {count}")
        # Only another library's model can be pairwise.
        fields.get("pairwise_indices_", type(None))
        for k, model in enumerate(models):
            # partial_fit leaves a pair unfitted until it has had a row.
            if not isinstance(model, BaseEstimator) or hasattr(model, "classes_"):
                check_inner(model, f"binary model {k}", 2, d)
