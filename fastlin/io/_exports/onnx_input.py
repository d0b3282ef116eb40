"""Whether a model gives its answers for rows that are rounded to float32."""

import numbers
from typing import Any

import numpy as np

import fastlin
from fastlin._models.evidence import CategorySum, GaussianSum
from fastlin._models.mixed import MixedSum
from fastlin._models.precision import MOST_CANCELLATION, cancels
from fastlin._types import Floats
from fastlin.estimators.generative.bayes import BayesClassifier
from fastlin.estimators.online.base import OnlineClassifier
from fastlin.io._exports.onnx_bayes import holds_exactly

_FLOAT32 = np.dtype(np.float32)
_EXACT_INTEGERS = 2**24
# A weight is about one over its column's unit. Beyond these, the column is near the end of float32's range.
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-30, 1e30


def float32_carries(model: Any) -> bool:
    if isinstance(model, BayesClassifier):
        levels = (level for column in getattr(model, "_levels_", ()) for level in column or ())
        is_exact = all(holds_exactly(_FLOAT32, level) for level in levels if isinstance(level, numbers.Real))
        return is_exact and _carries_evidence(model._evidence_.log_product)
    if isinstance(model, fastlin.QuadraticDiscriminantAnalysis):
        model._require_model()
        return _carries_columns(model.means_, np.abs(model._shapes_.whitening).max(axis=1))
    W, b = model._hyperplanes()
    if isinstance(model, fastlin.FisherDiscriminant | fastlin.LinearDiscriminantAnalysis):
        return _carries_projection(model, W, b)
    # Our own fits record whether float32 is enough. In an imported model, only a large intercept shows that
    # it is not.
    is_offset = not isinstance(model, OnlineClassifier) and np.abs(b).max() > MOST_CANCELLATION
    return not (getattr(model, "_needs_float64_", False) or is_offset) and _is_in_range(W)


def _carries_projection(model: Any, W: Floats, b: Floats) -> bool:
    """Fisher's score has the columns' units, so it is first divided by the gap between the classes."""
    if isinstance(model, fastlin.FisherDiscriminant) and len(W) == 1:
        gap = float(W[0] @ (model.means_[1] - model.means_[0])) or 1.0
        W, b = W / gap, b / gap
    return _is_in_range(W) and not any(cancels(W * mean, b) for mean in model.means_)


def _carries_evidence(terms: Any) -> bool:
    if isinstance(terms, MixedSum):
        return not terms.gaussian or _carries_evidence(terms.densities)
    if isinstance(terms, GaussianSum):
        return _carries_columns(terms.mean, terms.scale)
    if isinstance(terms, CategorySum):
        return bool(np.diff(terms.starts).max() <= _EXACT_INTEGERS)
    return terms.threshold is None or abs(terms.threshold) <= MOST_CANCELLATION


def _carries_columns(means: Floats, inverse_deviations: Floats) -> bool:
    """Whether each mean is near enough to 0, in deviations."""
    return _is_in_range(inverse_deviations) and np.abs(means * inverse_deviations).max() <= MOST_CANCELLATION


def _is_in_range(weights: Floats) -> bool:
    sizes = np.abs(weights).max(axis=0) if weights.ndim == 2 else weights
    return bool(((sizes == 0) | ((sizes > _LEAST_WEIGHT) & (sizes < _MOST_WEIGHT))).all())
