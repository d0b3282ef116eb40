"""The layer below the estimators: statistics that merge, objectives, and kernels for compiled code.

Cython code can also ``cimport`` from ``fastlin.backend.cython_metrics``.
"""

from fastlin._runtime.lazy import lazy_names as _lazy_names

_HOMES = {
    "ClassCounts": "backend._statistics",
    "ClassMoments": "backend._statistics",
    "LossGradient": "backend._objective",
    "Objective": "backend._objective",
    "OrderedParts": "_data.streams.parts",
    "Part": "_data.streams.parts",
    "Parts": "_data.streams.parts",
    "best_fbeta": "backend._kernels",
    "class_sums": "backend._kernels",
    "confusion_counts": "backend._kernels",
    "get_include": "backend._include",
    "linear_scores": "backend._kernels",
    "perceptron_sweep": "backend._kernels",
    "sigmoid": "backend._kernels",
    "threshold_sweep": "backend._kernels",
}

__all__, __getattr__, __dir__ = _lazy_names(__name__, _HOMES)
