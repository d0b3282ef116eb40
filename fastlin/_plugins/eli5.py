"""eli5 explains our linear models with the functions that it has for scikit-learn's."""

from copy import copy
from functools import partial
from typing import Any

import eli5
from sklearn.linear_model import LogisticRegression


def register(cls: type) -> None:
    if not hasattr(cls, "_hyperplanes"):
        return
    for generic in (
        eli5.explain_weights,
        eli5.explain_weights_sklearn,
        eli5.explain_prediction,
        eli5.explain_prediction_sklearn,
    ):
        generic.register(cls, partial(_explain, generic.dispatch(LogisticRegression)))


def _explain(explain_linear: Any, model: Any, *arguments: Any, **options: Any) -> Any:
    """The model may also be scikit-learn's OneVsRestClassifier around one of ours."""
    if hasattr(model, "_hyperplanes"):
        # eli5 would take the flat coef_ of a ridge model of two classes for one class in each column.
        model = copy(model)
        model.coef_, model.intercept_ = model._hyperplanes()
    return explain_linear(model, *arguments, **options)
