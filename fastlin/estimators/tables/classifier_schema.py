"""The stored schema of TableClassifier. Its encoder and its model have been checked, each by its own."""

from fastlin._store.schema import Fields, ModelSchema, require
from fastlin.estimators._schemas import check_inner
from fastlin.estimators.linear.logistic import LogisticRegression
from fastlin.estimators.tables.encoder import TableEncoder


class TableClassifierSchema(ModelSchema):
    def check(self, fields: Fields) -> None:
        encoder, model = fields.get("encoder_", TableEncoder), fields.get("model_", LogisticRegression)
        require(encoder.__sklearn_is_fitted__(), "encoder_ is not fitted")
        require(encoder.n_features_in_ == fields.count_columns(), "encoder_ has other columns")
        check_inner(model, "model_", fields.count_classes(least=2), None)
        width = encoder._encoding().width
        require(model._hyperplanes()[0].shape[1] == width, f"model_ does not have {width} columns")
        fields.allow("bases_", "crosses_", "C_", "holdout_loss_")
