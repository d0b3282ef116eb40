"""The schemas of the discriminant models. The scatter does not fix their factorisations, so both are kept."""

from typing import Any

import numpy as np

from fastlin._data.blocks import Block
from fastlin._linalg.covariance import Covariance
from fastlin._models.gaussians import ClassShapes, class_offsets
from fastlin._runtime.blas import serial_blas
from fastlin._stats.class_scatter import ClassScatter
from fastlin._stats.moments import ScatterMoments
from fastlin._store.schema import Fields, ModelSchema, Values, require
from fastlin.estimators._schemas import check_hyperplanes
from fastlin.estimators.generative.absent import MissingStatistic
from fastlin.estimators.generative.stored_moments import column_moments, packed_moments


class _DiscriminantSchema(ModelSchema):
    """The statistic, and a model unless the rows so far leave it ``unsolved``."""

    private: tuple[str, ...] = ("_statistic_", "_unsolved_")
    is_pooled = True

    def pack_model(self, model: Any) -> Values:
        raise NotImplementedError

    def check_model(self, fields: Fields, K: int, d: int) -> None:
        raise NotImplementedError

    def unpack_model(self, fields: Values) -> Values:
        raise NotImplementedError

    def pack(self, model: Any) -> Values:
        statistic = model._statistic_
        if isinstance(statistic, MissingStatistic):
            known = {"weight": statistic.weight, "mean": statistic.mean}
            return known | {"no_scatter": statistic.reason} | self.pack_model(model)
        state, rows = packed_moments(statistic.moments), statistic.rows
        if rows is not None:
            state |= {"rows": rows.X, "row_class": rows.y.astype(np.int64), "row_weight": rows.weight}
        return state | (
            self.pack_model(model) if model._unsolved_ is None else {"unsolved": model._unsolved_}
        )

    def check(self, fields: Fields) -> None:
        K, d = fields.count_classes(least=2), fields.count_columns()
        fields.weights("weight", K)
        fields.floats("mean", K, d)
        if "no_scatter" in fields:
            fields.get("no_scatter", str)
        elif self.is_pooled and "rows" in fields:
            n = len(fields.floats("rows", None, d))
            require(n, "rows is empty")
            fields.integers("row_class", n, least=0, below=K)
            fields.weights("row_weight", n)
            fields.floats("scatter", K, d)
        else:
            fields.floats("scatter", 1 if self.is_pooled else K, d, d)
        if "unsolved" in fields:
            fields.get("unsolved", str)
        else:
            fields.floats("means_", K, d)
            self.check_model(fields, K, d)

    def unpack(self, fields: Values) -> Values:
        model = {"_unsolved_": fields["unsolved"]} if "unsolved" in fields else self.unpack_model(fields)
        return model | {"_statistic_": self._statistic(fields)}

    def _statistic(self, fields: Values) -> ClassScatter | MissingStatistic:
        if "no_scatter" in fields:
            return MissingStatistic(fields["no_scatter"], fields["weight"], fields["mean"])
        arrays = fields["weight"], fields["mean"], fields["scatter"]
        if "rows" in fields:
            X, y = np.ascontiguousarray(fields["rows"]), fields["row_class"].astype(np.int32)
            return ClassScatter(column_moments(*arrays), Block(X, y, fields["row_weight"], np.empty(0), 0))
        moments = ScatterMoments(0, 0, self.is_pooled)
        moments.weight, moments.mean, moments.scatter = arrays
        return ClassScatter(moments)


class _ProjectingSchema(_DiscriminantSchema):
    private: tuple[str, ...] = (*_DiscriminantSchema.private, "_projection_")

    def pack_model(self, model: Any) -> Values:
        return dict(zip(("projection_coef", "projection_intercept"), model._projection_, strict=True))

    def check_model(self, fields: Fields, K: int, d: int) -> None:
        check_hyperplanes(fields)
        n_components = len(fields.floats("projection_coef", None, d))
        require(n_components, "projection_coef is empty")
        fields.floats("projection_intercept", n_components)

    def unpack_model(self, fields: Values) -> Values:
        return {"_projection_": (fields["projection_coef"], fields["projection_intercept"])}


class FisherSchema(_ProjectingSchema):
    def check_model(self, fields: Fields, K: int, d: int) -> None:
        super().check_model(fields, K, d)
        fields.numbers("eigenvalues_", fields.numbers("directions_", (None, d))[:1])
        fields.optional("direction_", (d,))
        fields.allow("criterion_", "threshold_")


class LinearDiscriminantSchema(_ProjectingSchema):
    private = (*_ProjectingSchema.private, "_shares_", "_shape_")

    def pack_model(self, model: Any) -> Values:
        state, shape = super().pack_model(model) | {"shares": model._shares_}, model._shape_
        if isinstance(shape, MissingStatistic):
            return state | {"no_covariance": shape.reason}
        return state | {
            "column_scale": shape.scale,
            "axes": shape.axes,
            "axis_variance": shape.variances,
            "other_variance": float(shape.rest),
        }

    def check_model(self, fields: Fields, K: int, d: int) -> None:
        super().check_model(fields, K, d)
        fields.numbers("priors_", (K,))
        fields.optional("xbar_", (d,))
        fields.optional("scalings_", (d, None))
        fields.optional("explained_variance_ratio_", (None,))
        fields.optional("covariance_", (d, d))
        fields.weights("shares", K)
        if "no_covariance" in fields:
            fields.get("no_covariance", str)
            return
        fields.weights("column_scale", d)
        n_axes = len(fields.weights("axis_variance", None))
        require(n_axes <= d, "axis_variance has more axes than there are columns")
        fields.floats("axes", d, n_axes)
        require(fields.get("other_variance", float) >= 0, "other_variance is below 0")

    def unpack_model(self, fields: Values) -> Values:
        shape: Covariance | MissingStatistic
        if "no_covariance" in fields:
            shape = MissingStatistic(fields["no_covariance"], fields["shares"], fields["mean"])
        else:
            shape = Covariance(
                *(fields[name] for name in ("column_scale", "axes", "axis_variance", "other_variance"))
            )
        return super().unpack_model(fields) | {"_shares_": fields["shares"], "_shape_": shape}


class QuadraticDiscriminantSchema(_DiscriminantSchema):
    private = (*_DiscriminantSchema.private, "_shares_", "_shapes_", "_centre_", "_whitened_means_")
    is_pooled = False

    def pack_model(self, model: Any) -> Values:
        whitening, colouring, log_determinants = model._shapes_
        return {
            "shares": model._shares_,
            "whitening": whitening,
            "colouring": colouring,
            "log_determinant": log_determinants,
        }

    def check_model(self, fields: Fields, K: int, d: int) -> None:
        rank = fields.floats("colouring", K, None, d).shape[1]
        require(1 <= rank <= d, f"colouring has rank {rank}, but there are {d} columns")
        fields.floats("whitening", d, K * rank)
        fields.floats("log_determinant", K)
        fields.weights("shares", K)
        fields.numbers("priors_", (K,))
        fields.tables("rotations_", [(d, None)] * K)
        fields.tables("scalings_", [(None,)] * K)
        if "covariance_" in fields:
            fields.tables("covariance_", [(d, d)] * K)

    def unpack_model(self, fields: Values) -> Values:
        shapes = ClassShapes(fields["whitening"], fields["colouring"], fields["log_determinant"])
        with serial_blas:
            centre, offsets = class_offsets(fields["weight"], fields["mean"])
        K, d = offsets.shape
        return {
            "_shares_": fields["shares"],
            "_shapes_": shapes,
            "_centre_": centre,
            "_whitened_means_": np.einsum("kj,jkr->kr", offsets, shapes.whitening.reshape(d, K, -1)),
        }
