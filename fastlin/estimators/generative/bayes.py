"""What the naive Bayes models share: priors, class weights, and prediction from their evidence."""

from typing import Any

import numpy as np

from fastlin._data.training_set import class_factors
from fastlin._kernels.links import SCORES
from fastlin._models.evidence import Evidence, class_outputs
from fastlin._runtime.cached import cached_property
from fastlin._types import Array, Floats, Input
from fastlin.estimators._base import ProbabilisticClassifier
from fastlin.estimators._one_pass import OnePassClassifier
from fastlin.estimators._parameters import invalid


class Assignable:
    """A fitted table that a user may replace. What prediction derived from it is then computed again."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        if self._name not in vars(model):
            raise AttributeError(f"{type(model).__name__!r} object has no attribute {self._name!r}")
        return vars(model)[self._name]

    def __set__(self, model: Any, table: Any) -> None:
        vars(model)[self._name] = table
        for derived in ("_evidence_", "_log_absent_"):
            vars(model).pop(derived, None)

    def __delete__(self, model: Any) -> None:
        self.__get__(model)
        del vars(model)[self._name]


class BayesClassifier(OnePassClassifier, ProbabilisticClassifier):
    """A subclass's ``_solve`` gives ``_evidence_``, and the ``class_log_prior_`` to add to it."""

    class_weight: Any
    class_log_prior_: Floats
    _MOST_LONE_CLASSES = 20_000  # A fit does not score the rows, so more classes add little time.

    def _predict(self, X: Input, link: int) -> Floats:
        source, log_prior = self._source(X), np.array(self._log_prior(), np.float64)
        was_fitted = "_statistic_" in vars(self)  # False if the user has set all attributes by hand.
        if log_prior.shape != (len(self._statistic_.weight if was_fitted else self.classes_),):
            raise ValueError(f"The prior has shape {log_prior.shape}; it needs one entry for each class.")
        evidence = self._evidence_ if was_fitted else self._assigned(len(log_prior), source.n_columns)
        return class_outputs(source, evidence, log_prior, link)

    @cached_property
    def _evidence_(self) -> Evidence:
        """A fit supplies it, so this runs only after a table has been replaced."""
        return self._assigned(len(self._statistic_.weight), self.n_features_in_)

    def _assigned(self, n_classes: int, n_columns: int) -> Evidence:
        """The evidence of the public tables as they are now, which must have this size."""
        raise NotImplementedError

    def _log_prior(self) -> Floats:
        return self.class_log_prior_

    def _log_joint(self, X: Input) -> Floats:
        return self._predict(X, SCORES)

    def _class_shares(self) -> Floats:
        return np.exp(self._log_prior())

    def _class_factors(self, totals: Floats, classes: Array) -> Floats:
        """``class_weight`` scales the statistic, not the rows, so that "balanced" works in batches too."""
        if self.class_weight is None:
            return np.ones(len(classes))
        factors = class_factors(self.class_weight, classes, totals)
        if not (factors * totals).any():
            raise invalid(self, "class_weight", "above 0 for some class that has rows")
        return factors

    def _given_priors(self, name: str, n_classes: int) -> Floats:
        priors = numbers_of(self, name, "a list of probabilities")
        if priors.shape != (n_classes,):
            raise ValueError(
                f"Number of priors must match number of classes: {name} has shape {priors.shape}, but there "
                f"are {n_classes} classes."
            )
        if not priors.any():
            raise invalid(self, name, "above 0 for some class")
        return priors


def checked_table(table: Any, name: str, *shape: int) -> Floats:
    """A copy of an assigned table, which kernels will index without checks."""
    values = np.array(table, np.float64)
    if values.shape != shape or not values.size:
        raise ValueError(f"{name} has shape {values.shape}, but the classes and columns need {shape}.")
    if np.isnan(values).any():
        raise ValueError(f"{name} contains NaN. Assign numbers, or fit again.")
    return values


def numbers_of(estimator: object, name: str, expected: str) -> Floats:
    """A parameter that is one or more finite numbers, none negative."""
    values = np.asarray(getattr(estimator, name))
    if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise invalid(estimator, name, f"{expected}, finite and non-negative")
    if float(values.max(initial=0)) > 1e300:
        raise invalid(estimator, name, f"{expected}, at most 1e300")
    return values.astype(np.float64)


@np.errstate(divide="ignore")
def log(values: Floats) -> Floats:
    """The logarithm of frequencies, among which 0 is no mistake."""
    return np.log(values)


@np.errstate(divide="ignore")
def log_shares(counts: Floats, totals: Floats, n_outcomes: Any, out: Floats | None = None) -> Floats:
    """log(counts / totals). With nothing counted all outcomes are alike, as under any smoothing."""
    if totals.all():
        shares = np.divide(counts, totals, out=out)
        return np.log(shares, out=shares)
    return log(np.where(totals > 0, counts / np.where(totals > 0, totals, 1), 1 / n_outcomes))


def pseudo_likelihood(alpha: Any, log_probability: Floats) -> float:
    """The sum of alpha log p: the Dirichlet log-prior under which adding alpha gives the mode."""
    return float(np.sum(alpha * np.where(np.greater(alpha, 0), log_probability, 0.0)))


def draw_categories(probability: Floats, codes: Array, rng: np.random.Generator) -> Array:
    """One category for each class code, from that class's row of probabilities."""
    drawn = np.empty(len(codes), np.int64)
    for code in np.unique(codes):
        drawn[codes == code] = rng.choice(probability.shape[1], np.sum(codes == code), p=probability[code])
    return drawn
