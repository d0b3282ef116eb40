"""The stored schema of the perceptron and SGD."""

from typing import Any

from fastlin._models.online import Progress
from fastlin._store.schema import Fields, Values, require
from fastlin.estimators._schemas import LinearSchema, check_hyperplanes

_SUMS = ("coef_sum", "intercept_sum", "n_averaged")


class OnlineSchema(LinearSchema):
    """With averaging, ``coef_`` is a mean, and training goes on from the last iterate."""

    private = (*LinearSchema.private, "_progress_")

    def pack(self, model: Any) -> Values:
        progress = getattr(model, "_progress_", None)
        if progress is None:
            return super().pack(model)
        last = {
            "last_coef": progress.weights,
            "last_intercept": progress.biases,
            "step": float(progress.step),
        }
        return super().pack(model) | last | dict(zip(_SUMS, progress.sums, strict=True))

    def check(self, fields: Fields) -> None:
        super().check(fields)
        fields.optional("t_", ())
        if "last_coef" in fields:
            n_scores, d = check_hyperplanes(fields)
            K = fields.count_classes()
            require(fields.count_columns() == d and (K > 2 or n_scores == 1), "coef_ has the wrong shape")
            require(fields.get("step", float) >= 1, "step is below 1")
            for weights, biases in (("last_coef", "last_intercept"), _SUMS[:2]):
                fields.floats(weights, n_scores, d)
                fields.floats(biases, n_scores)
            fields.weights("n_averaged", n_scores)

    def unpack(self, fields: Values) -> Values:
        if "last_coef" not in fields:
            return super().unpack(fields)
        sums = fields["coef_sum"], fields["intercept_sum"], fields["n_averaged"]
        progress = Progress(fields["last_coef"], fields["last_intercept"], fields["step"], sums)
        return super().unpack(fields) | {"_progress_": progress}
