"""The stored schemas of the linear models that hold more than a ``LinearSchema`` does."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._store.schema import Fields, Values, require
from fastlin.estimators._schemas import LinearSchema


class RidgeSchema(LinearSchema):
    private = (*LinearSchema.private, "_label_form_")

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
