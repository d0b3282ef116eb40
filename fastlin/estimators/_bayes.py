"""What the naive Bayes models share: priors, class weights, and prediction from their evidence."""

from typing import Any

import numpy as np

from fastlin._data.training_set import TrainingSet
from fastlin._kernels.links import SCORES
from fastlin._training.evidence import Evidence, class_outputs
from fastlin._types import Array, Floats, Input
from fastlin.estimators._base import ProbabilisticClassifier
from fastlin.estimators._generative import OnePassClassifier
from fastlin.estimators._parameters import invalid


class BayesClassifier(OnePassClassifier, ProbabilisticClassifier):
    """A subclass's ``_solve`` gives ``_evidence_``, and the ``class_log_prior_`` to add to it."""

    class_weight: Any
    class_log_prior_: Floats
    _evidence_: Evidence
    _MOST_LONE_CLASSES = 20_000  # A fit does not score the rows, so more classes add little time.

    def _predict(self, X: Input, link: int) -> Floats:
        source, log_prior = self._source(X), np.array(self._log_prior(), np.float64)
        if log_prior.shape != self._statistic_.weight.shape:
            raise ValueError(f"The prior has shape {log_prior.shape}; it needs one entry for each class.")
        return class_outputs(source, self._evidence_, log_prior, link)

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
        one_row_each = TrainingSet.of(np.zeros((len(classes), 1)), classes, totals)
        factors = one_row_each.class_factors(self.class_weight)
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


def numbers_of(estimator: object, name: str, expected: str) -> Floats:
    """A parameter that is one or more finite numbers, none negative."""
    values = np.asarray(getattr(estimator, name))
    if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise invalid(estimator, name, f"{expected}, finite and non-negative")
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
