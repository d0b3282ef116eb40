"""The schemas of the models that are weights and biases."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._models.online import Progress
from fastlin.io._store.schema import Fields, Schema, Values, require

_SUMS = ("coef_sum", "intercept_sum", "n_averaged")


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


class Linear(Schema):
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


class Ridge(Linear):
    private = (*Linear.private, "_label_form_")

    def pack(self, model: Any) -> Values:
        form = model._label_form_
        state = {} if form is None else {"multilabel": "sparse" if sp.issparse(form) else "dense"}
        return super().pack(model) | state

    def check(self, fields: Fields) -> None:
        super().check(fields)
        if "multilabel" in fields:
            require(
                fields.get("multilabel", str) in ("dense", "sparse"), "multilabel is not a form of matrix"
            )

    def unpack(self, fields: Values) -> Values:
        if "multilabel" not in fields:
            return super().unpack(fields)
        return super().unpack(fields) | {
            "_label_form_": (sp.csr_matrix if fields["multilabel"] == "sparse" else np.empty)((0, 0))
        }


class Online(Linear):
    """With averaging, ``coef_`` is a mean, and training goes on from the last iterate."""

    private = (*Linear.private, "_progress_")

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
