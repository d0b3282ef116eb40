"""Scores by scikit-learn's names, computed by fastlin's metrics on class codes."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from fastlin import metrics
from fastlin._data.classes import encode_as
from fastlin._kernels.links import BEST
from fastlin._types import Array, Floats
from fastlin.estimators._base import Classifier
from fastlin.estimators._storable import is_ours

# What a metric reads: class codes; probabilities of every class; or scores, a vector for two classes.
CODES, PROBA, DECISION = "predict", "predict_proba", "decision_function"

Responses = Callable[[str], Array]


class Metric(NamedTuple):
    response: str
    function: Callable[..., Any]
    sign: int = 1
    takes_labels: bool = False

    def __call__(self, responses: Responses, codes: Array, weight: Floats | None, n_classes: int) -> float:
        return self.of(responses(self.response), codes, weight, n_classes)

    def of(self, values: Array, codes: Array, weight: Floats | None, n_classes: int) -> float:
        if self.response == PROBA and n_classes == 2:
            values = values[:, 1]
        options = {"labels": np.arange(n_classes)} if self.takes_labels else {}
        return self.sign * float(self.function(codes, values, sample_weight=weight, **options))


_METRICS = {
    "accuracy": Metric(CODES, metrics.accuracy_score),
    "average_precision": Metric(DECISION, metrics.average_precision_score),
    "balanced_accuracy": Metric(CODES, metrics.balanced_accuracy_score),
    "matthews_corrcoef": Metric(CODES, metrics.matthews_corrcoef),
    "neg_brier_score": Metric(PROBA, metrics.brier_score_loss, -1, True),
    "neg_log_loss": Metric(PROBA, metrics.log_loss, -1, True),
    "roc_auc": Metric(DECISION, metrics.roc_auc_score),
    "top_k_accuracy": Metric(DECISION, metrics.top_k_accuracy_score, 1, True),
    **{
        name + suffix: Metric(
            CODES, partial(getattr(metrics, f"{name}_score"), average=suffix[1:] or "binary")
        )
        for name in ("f1", "jaccard", "precision", "recall")
        for suffix in ("", "_macro", "_micro", "_weighted")
    },
    **{
        f"roc_auc_{scheme}{suffix}": Metric(
            PROBA, partial(metrics.roc_auc_score, multi_class=scheme, average=suffix[1:] or "macro"), 1, True
        )
        for scheme in ("ovo", "ovr")
        for suffix in ("", "_weighted")
    },
}


def as_scorer(scoring: Any) -> Metric | Callable[..., float]:
    """The metric of a name; a scorer stays as it is."""
    if isinstance(scoring, str) and scoring in _METRICS:
        return _METRICS[scoring]
    if not callable(scoring):
        raise ValueError(
            f"scoring={scoring!r} is not supported. Use one of {sorted(_METRICS)}, or a scorer, such as "
            "those of sklearn.metrics.get_scorer and make_scorer."
        )
    if str(getattr(scoring, "__module__", "")).startswith(("fastlin.metrics", "sklearn.metrics")) and hasattr(
        scoring, "__name__"
    ):
        raise ValueError(
            f"scoring is the metric {scoring.__name__}, but a scorer takes (estimator, X, y). Wrap it in "
            "sklearn.metrics.make_scorer, or give its name."
        )
    return scoring


def call_scorer(scorer: Callable[..., float], model: Any, X: Any, y: Array, weight: Floats | None) -> float:
    return float(scorer(model, X, y) if weight is None else scorer(model, X, y, sample_weight=weight))


def responses_of(model: Any, X: Any, classes: Array) -> Responses:
    """A model's predictions on X, each computed once. A class that it never saw gets probability 0."""

    def widened(values: Floats, absent: float) -> Floats:
        if np.array_equal(getattr(model, "classes_", classes), classes):
            return values
        columns = np.full((len(values), len(classes)), absent)
        known = encode_as(np.asarray(model.classes_), classes)
        columns[:, known] = np.column_stack([-values, values]) if values.ndim == 1 else values
        return columns

    def respond(response: str) -> Array:
        if response == CODES:
            if is_engine_model(model) and len(model.classes_) == len(classes):
                return model._predict(X, BEST)[:, 0].astype(np.int32)
            return encode_as(np.asarray(model.predict(X)), classes)
        if response == DECISION and hasattr(model, DECISION):
            return widened(np.asarray(model.decision_function(X)), -np.finfo(np.float64).max)
        if not hasattr(model, PROBA):
            raise ValueError(f"This scoring needs {response}, which {model!r} lacks. Choose another.")
        if response == DECISION:
            return responses(PROBA)[:, 1] if len(classes) == 2 else responses(PROBA)
        return widened(np.asarray(model.predict_proba(X)), 0.0)

    responses = cache(respond)
    return responses


def is_engine_model(model: Any) -> bool:
    """Whether it reads a ``Table``. A user's subclass may expect arrays, as may what a wrapper wraps,
    and the splitter and scorer of a model that cross-validates.
    """
    is_native = isinstance(model, Classifier) and is_ours(model)
    calls_out = hasattr(getattr(model, "cv", None), "split") or callable(getattr(model, "scoring", None))
    return is_native and not hasattr(model, "estimator") and not calls_out
