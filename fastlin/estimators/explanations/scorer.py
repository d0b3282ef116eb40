"""A model taken apart into its encoder and its weights, for explanations, plots and exports."""

import weakref
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from fastlin._tables.effects import Effect, term_effects
from fastlin._tables.encoding import Encoding
from fastlin._types import Floats
from fastlin.estimators._linear import LinearClassifier
from fastlin.estimators._steps import steps_of
from fastlin.estimators.multiclass.one_vs_rest import OneVsRestClassifier
from fastlin.estimators.tables.encoder import TableEncoder

# The last effects of each encoding, and their weights. A service explains one row after another.
_EFFECTS: "weakref.WeakKeyDictionary[Encoding, tuple[Floats, dict[str, Effect]]]" = (
    weakref.WeakKeyDictionary()
)


class Scorer(NamedTuple):
    """The scores are X W' + b, where X is the encoder's output, or the input if there is no encoder."""

    encoder: TableEncoder | None
    model: Any
    W: Floats
    b: Floats

    @classmethod
    def of(cls, model: Any, caller: str) -> "Scorer":
        return cls.of_pair(*encoder_and_model(model, caller), caller)

    @classmethod
    def of_pair(cls, encoder: TableEncoder | None, last: Any, caller: str) -> "Scorer":
        W, b = _hyperplanes(last, caller)
        if encoder is not None and W.shape[1] != (width := encoder._encoding().width):
            raise ValueError(
                f"The model has {W.shape[1]} weights for each score, but the encoder gives {width} columns. "
                "Fit the model on this encoder's output."
            )
        if not (np.isfinite(W).all() and np.isfinite(b).all()):
            raise ValueError(f"{caller} needs finite coefficients, but some are not. Fit the model again.")
        return cls(encoder, last, W, b)

    def effects(self) -> dict[str, Effect]:
        """By column and cross. It needs an encoder."""
        assert self.encoder is not None
        encoder, encoding = self.encoder, self.encoder._encoding()
        known = _EFFECTS.get(encoding)
        if known is None or not np.array_equal(known[0], self.W):
            W, statistics = self.W.copy(), encoder.statistics_ | getattr(encoder, "cross_statistics_", {})
            known = _EFFECTS[encoding] = W, term_effects(encoding, statistics, encoder.n_samples_seen_, W)
        return known[1]


def encoder_and_model(model: Any, caller: str) -> tuple[TableEncoder | None, Any]:
    """Those of a pipeline or a `TableClassifier`. Any other model has no encoder."""
    *before, last = steps = steps_of(model)
    for step in steps:
        if hasattr(step, "__sklearn_is_fitted__"):
            check_is_fitted(step)
    if before and not (len(before) == 1 and isinstance(before[0], TableEncoder)):
        listed = ", ".join(type(step).__name__ for step in before)
        raise ValueError(
            f"{caller} takes a Pipeline of one TableEncoder and a model, but this one begins with {listed}. "
            "Pass its last step, and prepare the rows yourself."
        )
    if before:
        check_is_fitted(last)
        if schema := getattr(last, "_schema_", None):
            schema.require_encoding(before[0]._encoding().origin.digest)
    return before[0] if before else None, last


def _hyperplanes(model: Any, caller: str) -> tuple[Floats, Floats]:
    if isinstance(model, LinearClassifier):
        return model._hyperplanes()
    if isinstance(model, OneVsRestClassifier):
        weights, biases = zip(*(_hyperplanes(inner, caller) for inner in model.estimators_), strict=True)
        return np.vstack(weights), np.concatenate(biases)
    # scikit-learn's SVC has such weights too, but for pairs of classes.
    has_pairs = hasattr(model, "support_") and len(getattr(model, "classes_", ())) > 2
    if hasattr(model, "__sklearn_tags__"):
        check_is_fitted(model)
    if has_pairs or not all(hasattr(model, name) for name in ("coef_", "classes_", "decision_function")):
        raise ValueError(
            f"{caller} needs a classifier whose decision_function is linear, such as LogisticRegression, "
            f"alone or after a TableEncoder; got {type(model).__name__}."
        )
    W = np.atleast_2d(np.asarray(model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_, float))
    return W, np.broadcast_to(np.ravel(model.intercept_), len(W)).astype(float)
