"""Each class's weight, mean and scatter, as stored by the Gaussian models."""

from typing import Any

from fastlin._stats.moments import ColumnMoments
from fastlin._store.schema import Values
from fastlin._types import Floats


def packed_moments(moments: Any) -> Values:
    return {"weight": moments.weight, "mean": moments.mean, "scatter": moments.scatter}


def column_moments(weight: Floats, mean: Floats, scatter: Floats) -> ColumnMoments:
    moments = ColumnMoments(0, 0)
    moments.weight, moments.mean, moments.scatter = weight, mean, scatter
    return moments
