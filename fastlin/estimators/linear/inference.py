"""From a fitted logistic regression and its rows to a summary, with the reasons not to trust it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from numbers import Real
from typing import Any, Protocol

import numpy as np
from scipy.special import gammaln

from fastlin._data.binomial import binomial_training_set, with_offset
from fastlin._data.encoded import remembered_names
from fastlin._data.inputs import is_stream, needs_memory
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.schema import schema_of
from fastlin._data.source import Source
from fastlin._data.streams.dataset import Dataset
from fastlin._data.streams.stream_set import stream_set
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import as_row_values, as_weights
from fastlin._models.information import Information, covariances, null_loss, saturated_loss
from fastlin._models.recession import Limit, limiting_model
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.warn import warn
from fastlin._stats.sums import sum_over
from fastlin._text import some
from fastlin._types import Array, Floats, Input
from fastlin.estimators._columns import check_columns
from fastlin.estimators.linear.column_penalties import column_penalties
from fastlin.estimators.linear.summary import Summary

# One matrix of this order takes 200 MB, and about ten are held at once.
_MOST_COEFFICIENTS = 5_000
# In standard errors. A coefficient this far from the maximum moves a p-value of 0.05 by about 0.01.
_MOST_DISTANCE = 0.1


class Logistic(Protocol):
    """What a summary reads of a ``LogisticRegression``."""

    C: float
    class_weight: Any
    classes_: Array
    fit_intercept: bool
    n_features_in_: int

    def _hyperplanes(self) -> tuple[Floats, Floats]: ...

    def _penalties(self) -> tuple[float, float]: ...

    def _require_fitted(self) -> None: ...

    def _source(self, X: Input) -> ResidentSource: ...


def summarise(
    model: Logistic,
    X: Input,
    y: Input,
    sample_weight: Input,
    offset: Input,
    trials: Input,
    confidence: float,
    robust: bool,
    reference: Any,
    names: Input = None,
) -> Summary:
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise ValueError(f"confidence must be a number between 0 and 1, such as 0.95; got {confidence!r}.")
    if not isinstance(robust, bool | np.bool_):
        raise ValueError(f"robust must be True or False; got {robust!r}.")
    with _rows(model, X, y, sample_weight, offset, trials) as data:
        terms = ["intercept"] * bool(model.fit_intercept) + _column_names(model, X, names)
        orderings = _log_orderings(y, trials, sample_weight, data.source.n_rows)
        return _summary(model, _weighted(model, data), terms, orderings, confidence, robust, reference)


def _summary(
    model: Logistic,
    data: TrainingSet,
    terms: list[str],
    log_orderings: float,
    confidence: float,
    robust: bool,
    reference: Any,
) -> Summary:
    labels = model.classes_.tolist()
    if reference is not None and not (np.ndim(reference) == 0 and reference in labels):
        raise ValueError(f"reference must be one of the classes, {labels}; got {reference!r}.")
    base = 0 if reference is None else labels.index(reference)
    others = [k for k in range(len(labels)) if k != base]

    problem = Problem(data.source, data.class_totals, LOGISTIC, Penalty(has_bias=model.fit_intercept))
    W, b = model._hyperplanes()
    d, scores = data.source.n_columns, others if len(W) > 1 else [0]
    is_free = np.zeros((len(W), d + 1), bool)
    columns = column_penalties(model, d, schema_of(model), terms[-d:])
    is_penalised = any(model._penalties()) and bool(np.any(columns.factor))
    # One class at a bound holds nothing in softmax, since all classes can shift together.
    is_held = ((columns.lower >= W) | (columns.upper <= W)).sum(axis=0) >= min(len(W), 2)
    is_free[scores] = np.append(~is_held, model.fit_intercept)
    with serial_blas:
        point = problem.evaluate_checked(problem.layout.join(W, b))
        with np.errstate(all="ignore"):
            problem.require_curvature(point)
            information = Information.of(problem, point, is_free.ravel())
            if is_penalised:
                limit = Limit.of_all_rows(problem, information)
            else:
                limit = limiting_model(problem, point.theta, information)
            classical, sandwich = covariances(limit.problem, point.theta, limit.information, scores)
            null, saturated = null_loss(problem), saturated_loss(problem)

    # The table has the intercept first.
    shown = np.array([d] * bool(model.fit_intercept) + list(range(d)))
    order = ((d + 1) * np.arange(len(others))[:, None] + shown).ravel()
    classical, sandwich = classical[np.ix_(order, order)], sandwich[np.ix_(order, order)]
    planes = np.column_stack([W, b])[:, shown]
    planes = planes if len(W) > 1 else np.vstack([np.zeros_like(planes), planes])
    coef = planes[others] - planes[base]

    def tabled(values: Array) -> Array:
        return values.reshape(len(W), d + 1)[scores][:, shown]

    is_known, is_separating = (
        tabled(limit.information.is_identified),
        np.append(limit.is_separating, False)[shown],
    )
    step = tabled(np.column_stack(problem.layout.split(limit.information.step)))
    is_collinear = ~np.asarray(tabled(limit.design.is_identified).all(axis=0))

    caveats = {}
    if is_penalised:
        caveats["penalty"] = (
            f"The penalty (C={model.C:g}) shrinks the coefficients, so the errors, p-values, limits and "
            "AIC are not valid. Fit with C=np.inf."
        )
    elif (distance := _distance(step.ravel(), classical.diagonal(), is_known.ravel())) > _MOST_DISTANCE:
        caveats["convergence"] = (
            f"A coefficient is {distance:.2g} standard errors from the maximum of the likelihood, so the "
            "figures are not valid. Pass the rows, weights, offset and trials of the fit, or fit again "
            "with a lower tol or a higher max_iter."
        )
    if is_held.any():
        caveats["bounds"] = (
            f"The weights of {_listed(terms[-d:], is_held)} lie on their bounds and have no standard errors. "
            "The other errors take them as known."
        )
    if limit.n_separated:
        is_lost = ~is_known.all(axis=0) & ~is_separating & ~is_collinear
        caveats["separation"] = _on_separation(
            _listed(terms, is_separating),
            _listed(terms, is_lost),
            limit.n_separated,
            bool((is_known & tabled(is_free)).any()),
        )
    if is_collinear.any():
        caveats["collinearity"] = (
            f"Constant or collinear columns leave {_listed(terms, is_collinear)} undetermined, "
            "with no standard errors. Drop the redundant ones, such as one level of each one-hot encoding "
            "(drop_reference=True in TableEncoder)."
        )
    if not robust and _has_fractions(data.source):
        caveats["weights"] = (
            "The classical errors take a weight as a count of identical rows, but some weights are "
            "fractions. Pass robust=True."
        )
    if not robust and model.class_weight is not None:
        caveats["weights"] = "The classical errors do not hold under class_weight. Pass robust=True."
    for text in caveats.values():
        warn(text)
    unknown = ~(is_known & tabled(is_free)).ravel()
    for covariance in (classical, sandwich):
        covariance[unknown] = covariance[:, unknown] = np.nan
    return Summary(
        terms=terms,
        classes=model.classes_[others],
        reference=labels[base],
        coef=coef if len(W) > 1 else coef[0],
        covariance=classical,
        robust_covariance=sandwich,
        robust=bool(robust),
        confidence=float(confidence),
        log_likelihood=log_orderings - point.value,
        deviance=max(2 * (point.value - saturated), 0.0),
        null_deviance=max(2 * (null - saturated), 0.0),
        n_rows=data.source.n_rows,
        n_parameters=limit.design.rank,
        separating=list(compress(terms, is_separating)),
        n_separated=limit.n_separated,
        caveats=caveats,
    )


def _column_names(model: Logistic, X: Input, names: Input) -> list[str]:
    d = model.n_features_in_
    if names is None:
        names = getattr(model, "feature_names_in_", None)
    if names is None and isinstance(X, Dataset) and X._transforms:
        names = getattr(getattr(X._transforms[-1], "__self__", None), "get_feature_names_out", lambda: None)()
    if names is None:
        return remembered_names(X) or [f"x{j}" for j in range(d)]
    if np.shape(names) != (d,):
        raise ValueError(
            f"names must list one name for each of the {d} columns, but has shape {np.shape(names)}. "
            "For a pipeline, pass pipeline[:-1].get_feature_names_out()."
        )
    return [str(name) for name in names]


@contextmanager
def _rows(
    model: Logistic, X: Input, y: Input, sample_weight: Input, offset: Input, trials: Input
) -> Iterator[TrainingSet]:
    model._require_fitted()
    _require_few_coefficients(model)
    if not is_stream(X):
        yield _resident_rows(model, X, y, sample_weight, offset, trials)
        return
    if offset is not None or trials is not None:
        raise ValueError(needs_memory("A summary with offset or trials", "Weights do run there"))
    with stream_set(X._fitted_to(model) if isinstance(X, Dataset) else X, y, sample_weight) as data:
        check_columns(model, data.source.names, data.source.n_columns)
        if data.classes.tolist() != model.classes_.tolist():
            raise ValueError(
                f"These rows have the classes {data.classes.tolist()}, but the model has "
                f"{model.classes_.tolist()}. Pass the rows of the fit."
            )
        yield data


def _require_few_coefficients(model: Logistic) -> None:
    W, b = model._hyperplanes()
    size = W.size + b.size
    if size > _MOST_COEFFICIENTS:
        raise ValueError(
            f"summary needs several {size:,} x {size:,} matrices, of {8e-9 * size**2:,.1f} GB each, and "
            f"takes at most {_MOST_COEFFICIENTS:,} coefficients. Fit a model on fewer columns."
        )


def _resident_rows(
    model: Logistic, X: Input, y: Input, sample_weight: Input, offset: Input, trials: Input
) -> TrainingSet:
    table, classes = model._source(X).table, model.classes_
    if trials is None:
        data = TrainingSet.of(table, y, sample_weight, classes)
    elif len(classes) == 2:
        data = replace(binomial_training_set(table, y, trials, sample_weight), classes=classes)
    else:
        raise ValueError(f"trials needs a model of 2 classes, but this has {len(classes)}. Leave it out.")
    return with_offset(data, offset)


def _weighted(model: Logistic, data: TrainingSet) -> TrainingSet:
    data = data.with_class_weight(model.class_weight)
    if absent := data.classes[data.class_totals <= 0].tolist():
        raise ValueError(
            f"y has no row of class {absent[0]!r} with any weight. Pass the rows of the fit, or fit "
            "without that class."
        )
    return data


def _listed(terms: Sequence[str], is_listed: Array) -> str:
    return some(map(repr, compress(terms, is_listed)))


def _on_separation(separating: str, lost: str, n_rows: int, has_errors: bool) -> str:
    opening = f"The classes are separable by {separating} in {n_rows:,} row{'s' * (n_rows > 1)}"
    if not has_errors:
        effect = "there are no standard errors."
    else:
        effect = "those coefficients diverge. The other errors come from what is not separated"
        effect += f", which leaves {lost} undetermined too." if lost else "."
    return (
        f"{opening}, so the likelihood has no maximum and {effect} Drop or merge the columns that separate."
    )


def _distance(step: Floats, variance: Floats, is_known: Array) -> float:
    known = is_known & (variance > 0)
    return float((np.abs(step[known]) / np.sqrt(variance[known])).max(initial=0))


def _has_fractions(source: Source) -> bool:
    return source.is_weighted and sum_over(source, lambda block: np.count_nonzero(block.weight % 1)) > 0


def _log_orderings(y: Input, trials: Input, sample_weight: Input, n_rows: int) -> float:
    """The binomial coefficients' part in the log-likelihood."""
    if trials is None:
        return 0.0
    successes, counts = as_row_values(y, n_rows, "y"), as_row_values(trials, n_rows, "trials")
    logs = gammaln(counts + 1) - gammaln(successes + 1) - gammaln(counts - successes + 1)
    weight = as_weights(sample_weight, n_rows)
    return float(np.sum(logs if weight is None else logs * weight))
