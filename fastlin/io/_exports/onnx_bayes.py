"""Naive Bayes as a part of an ONNX graph: the sums of ``_models.evidence``, node for node."""

import numbers
from typing import Any

import numpy as np

from fastlin._models.evidence import CategorySum, GaussianSum, LinearSum
from fastlin._models.mixed import MixedSum
from fastlin.io._exports.onnx_graph import Graph, Value

# Rows as a float64 matrix; or, where some columns are text, one tensor of shape (N,) for each column.
Features = Value | list[Value]


def log_posteriors(g: Graph, model: Any, X: Features) -> Value:
    """Up to a constant for each row."""
    log_prior, (product, zeros) = np.array(model._log_prior(), np.float64), model._evidence_
    if isinstance(product, MixedSum):
        slots = _slots_of_levels(g, model, product, X)
        joint = _mixed_sum(g, product, X, slots)
        count = zeros and _looked_up(g, zeros.categories, slots)
    else:
        assert isinstance(X, Value)
        joint, count = _sum(g, product, X), zeros and _sum(g, zeros, X)
    if count:  # The classes with the fewest factors of 0 share the posterior.
        count = g("Add", count, np.where(np.isinf(log_prior), np.inf, 0.0))
        joint = g("Where", g("Greater", count, g("ReduceMin", count, axes=[1])), -np.inf, joint)
    return g("Add", joint, log_prior)


def text_columns(model: Any) -> set[int]:
    return {j for j, levels in enumerate(getattr(model, "_levels_", [])) if _is_text(levels)}


def _sum(g: Graph, terms: Any, X: Value) -> Value:
    if isinstance(terms, GaussianSum):
        return _gaussian_sum(g, terms, X, None)
    # X - X is 0, but carries NaN or infinity through a step that would hide it.
    if isinstance(terms, LinearSum):
        if terms.threshold is not None:
            limit = float(g.dtype.type(min(terms.threshold, float(np.finfo(g.dtype).max))))
            X = g("Add", g.cast(g("Greater", X, limit)), g("Sub", X, X))
        return g("Add", g("MatMul", X, terms.W.T), terms.b)
    beyond, is_code = np.diff(terms.starts) - 1.0, g("GreaterOrEqual", X, 0.0)
    codes = g.cast(g("Where", g("And", is_code, g("Less", X, beyond)), X, beyond), np.int64)
    unfit = g.sum(g("Where", is_code, g("Sub", X, X), np.nan))
    return g("Add", _looked_up(g, terms, g("Add", codes, terms.starts[:-1])), unfit)


def _looked_up(g: Graph, terms: CategorySum, slots: Any) -> Value:
    return g.sum(g("Gather", terms.table.T, slots, axis=0), keep=False)


def _gaussian_sum(g: Graph, terms: GaussianSum, X: Value, present: Value | None) -> Value:
    """Centred before it is squared, and a class at a time, so that no tensor is larger than X."""
    distances = []
    for mean, scale in zip(terms.mean, terms.scale, strict=True):
        z = g("Mul", g("Sub", X, mean), scale)
        distances.append(g("ReduceSumSquare", g("Where", present, z, 0.0) if present else z, axes=[1]))
    peak = g("MatMul", g.cast(present), terms.peak.T) if present else terms.peak.sum(axis=1)
    return g("Sub", peak, g.side_by_side(distances))


def _mixed_sum(g: Graph, terms: Any, X: Features, slots: Value | None) -> Value:
    if not terms.gaussian:
        if slots is None:
            raise ValueError(
                "This NaiveBayes has seen no value in any column, so there is nothing to export."
            )
        return _looked_up(g, terms.categories, slots)
    if isinstance(X, Value):
        measured = g.columns(X, terms.gaussian)
    else:
        measured = g.side_by_side([g("Unsqueeze", X[j], [1]) for j in terms.gaussian])
    joint = _gaussian_sum(g, terms.densities, measured, g("Equal", measured, measured))
    return g("Add", joint, _looked_up(g, terms.categories, slots)) if slots else joint


def _slots_of_levels(g: Graph, model: Any, terms: Any, X: Features) -> Value | None:
    """Each value's place in the flat table, in which a column's first entry stands for no evidence."""
    labels, slots = list(model.kinds_), []
    for j, start in zip(terms.coded, terms.categories.starts, strict=False):
        column, levels = g.columns(X, j) if isinstance(X, Value) else X[j], model._levels_[j]
        if not levels:
            continue
        if _is_text(levels):
            codes = g("Add", g.codes(column, levels, -1), 1)
        else:
            codes = _codes_of_numbers(g, column, _exact_numbers(levels, g.dtype, labels[j]))
        slots.append(g("Unsqueeze", g("Add", codes, start), [1]))
    return g.side_by_side(slots) if slots else None


def _codes_of_numbers(g: Graph, column: Value, levels: Any) -> Value:
    """A binary search of the sorted levels, as LabelEncoder's keys cannot be float64 at this opset."""
    code = g.position(levels, column)
    return g("Where", g("Equal", column, g("Gather", np.append(np.nan, levels), code)), code, 0)


def _is_text(levels: list[Any]) -> bool:
    return bool(levels) and all(isinstance(level, str) for level in levels)


@np.errstate(over="ignore")
def holds_exactly(dtype: np.dtype, number: Any) -> bool:
    return float(dtype.type(number)) == (number.item() if isinstance(number, np.generic) else number)


def _exact_numbers(levels: list[Any], dtype: np.dtype, label: Any) -> list[float]:
    for level in levels:
        if not isinstance(level, numbers.Real | np.bool_):
            raise ValueError(
                f"Column {label!r} has levels that are neither all numbers nor all strings, such as "
                f"{level!r}, and an ONNX input has one type. Convert the column to strings and fit again."
            )
        if not holds_exactly(dtype, level):
            advice = "Use dtype=np.float64, or convert" if dtype == np.float32 else "Convert"
            raise ValueError(
                f"Column {label!r} has the level {level!r}, which {dtype} cannot hold exactly. {advice} the "
                "column to strings and fit again."
            )
    return list(map(float, levels))
