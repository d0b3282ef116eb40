"""The layer below the estimators: statistics that merge, objectives, and kernels for compiled code.

Cython code can also ``cimport`` from ``fastlin.backend.cython_metrics``.
"""

from importlib import import_module as _import_module
from pathlib import Path as _Path
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from fastlin._data.parts import OrderedParts, Part, Parts
    from fastlin.backend._kernels import (
        best_fbeta,
        class_sums,
        confusion_counts,
        linear_scores,
        perceptron_sweep,
        sigmoid,
        threshold_sweep,
    )
    from fastlin.backend._objective import LossGradient, Objective
    from fastlin.backend._statistics import ClassCounts, ClassMoments

__all__ = [
    "ClassCounts",
    "ClassMoments",
    "LossGradient",
    "Objective",
    "OrderedParts",
    "Part",
    "Parts",
    "best_fbeta",
    "class_sums",
    "confusion_counts",
    "get_include",
    "linear_scores",
    "perceptron_sweep",
    "sigmoid",
    "threshold_sweep",
]

# Names load on first use, so that a Cython client imports neither Numba nor scikit-learn.
_HOMES = {
    **dict.fromkeys(("OrderedParts", "Part", "Parts"), "_data.parts"),
    **dict.fromkeys(("ClassCounts", "ClassMoments"), "backend._statistics"),
    **dict.fromkeys(("LossGradient", "Objective"), "backend._objective"),
}


def get_include() -> str:
    """Return the folder to list in ``cythonize(..., include_path=...)``, for ``cimport fastlin...``."""
    return str(_Path(__file__).parents[2])


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(_import_module(f"fastlin.{_HOMES.get(name, 'backend._kernels')}"), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
