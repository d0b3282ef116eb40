"""Naive Bayes with a normal distribution for each class and column."""

from copy import copy
from typing import Any

import numpy as np

from fastlin._data.training_set import TrainingSet
from fastlin._models.evidence import Evidence, GaussianSum
from fastlin._runtime.warn import warn
from fastlin._stats.magnitudes import is_ordinary, require_in_range
from fastlin._stats.moments import ColumnMoments
from fastlin._types import Array, Floats
from fastlin.estimators._base import Fitted
from fastlin.estimators._parameters import check_number, invalid
from fastlin.estimators.generative.base import GenerativeClassifier
from fastlin.estimators.generative.bayes import Assignable, BayesClassifier, checked_table, log
from fastlin.estimators.generative.bayes_schemas import GaussianSchema

# Without smoothing, a class that is constant in a column gets this share of the column's variance.
LEAST_RELATIVE_VARIANCE = float(np.finfo(np.float64).eps) ** 2
# Warn that smoothing swamps a column only if the variances differ by this ratio, which suggests mismatched
# units.
_HUGE_RATIO = 1e8


class GaussianNB(BayesClassifier, GenerativeClassifier):
    """Naive Bayes for measurements: within a class, the columns are independent and normal.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), optional
        Class probabilities, which sum to 1. By default, each class's share of the weight.
    var_smoothing : float, default=1e-9
        This share of the greatest column variance is added to every variance. A warning names a column so
        large that this drowns others.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : ndarray of shape (n_classes,)
        The labels, their total weights and their probabilities.
    theta_, var_ : ndarray of shape (n_classes, n_features)
        The means, and the variances with ``epsilon_`` added.
    epsilon_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.
    """

    _stored_as = GaussianSchema()
    class_count_: Floats
    class_prior_: Floats
    theta_ = Assignable()
    var_ = Assignable()

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9, class_weight: Any = None) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.class_weight = class_weight

    def _check_parameters(self) -> None:
        check_number(self, "var_smoothing", at_least=0)

    def _summarise(self, data: TrainingSet) -> ColumnMoments:
        return ColumnMoments.of(data.source, len(data.classes))

    def _solve(self, statistic: ColumnMoments, classes: Array, names: Array | None) -> Fitted:
        moments = weighted_moments(statistic, self._class_factors(statistic.weight, classes))
        spread, total = overall_moments(moments)[1], moments.weight.sum()
        greatest = float(spread.max())
        epsilon = added_variance(self, greatest)
        if not is_ordinary(spread.min(), greatest, total):
            with np.errstate(over="ignore", invalid="ignore"):
                require_in_range(total * spread, total, moments.mean, names, epsilon * total)
        priors = moments.weight / total
        if self.priors is not None:
            priors = self._given_priors("priors", len(classes))
            if not np.isclose(priors.sum(), 1):
                raise invalid(self, "priors", "probabilities: the sum of the priors should be 1")
        self._warn_if_drowned(spread, names)
        mean = moments.mean.copy()
        variance = moments.scatter / np.where(moments.weight > 0, moments.weight, 1)[:, None] + epsilon
        densities = GaussianSum(mean, np.where(variance > 0, variance, LEAST_RELATIVE_VARIANCE * spread))
        return {
            "class_count_": moments.weight,
            "class_prior_": priors,
            "theta_": mean,
            "var_": variance,
            "epsilon_": epsilon,
            "_evidence_": Evidence(densities),
        }

    def _assigned(self, n_classes: int, n_columns: int) -> Evidence:
        mean = checked_table(self.theta_, "theta_", n_classes, n_columns)
        variance = checked_table(self.var_, "var_", n_classes, n_columns)
        is_defined = variance >= 0 if "_statistic_" in vars(self) else variance > 0
        if not (is_defined & np.isfinite(variance) & np.isfinite(mean)).all():
            raise ValueError(
                "theta_ must be finite, and var_ finite and above 0. Correct them, or fit again."
            )
        if not variance.all():
            variance = np.where(variance > 0, variance, self._least_variance())
        return Evidence(GaussianSum(mean, variance))

    def _least_variance(self) -> Floats:
        """What stands in for a variance of 0, in each column."""
        factors = self._class_factors(self._statistic_.weight, self.classes_)
        return LEAST_RELATIVE_VARIANCE * overall_moments(weighted_moments(self._statistic_, factors))[1]

    def _warn_if_drowned(self, spread: Floats, names: Array | None) -> None:
        huge = int(spread.argmax())
        (drowned,) = np.nonzero(
            (spread > 0) & (spread < min(self.var_smoothing, 1 / _HUGE_RATIO) * spread[huge])
        )
        if len(drowned):
            large, small = (j if names is None else repr(names[j]) for j in (huge, drowned[0]))
            warn(
                f"Column {large} has so large a variance ({spread[huge]:.3g}) that var_smoothing drowns "
                f"{len(drowned)} other column(s), such as column {small}. Standardise the columns, lower "
                "var_smoothing, or use NaiveBayes, which smooths each column on its own scale."
            )

    def _log_prior(self) -> Floats:
        # A class without rows has no density, whatever its prior.
        possible = np.where(np.greater(getattr(self, "class_count_", 1), 0), self.class_prior_, 0.0)
        return log(possible if possible.any() else self.class_prior_)

    def _draw(self, codes: Array, rng: np.random.Generator) -> Floats:
        return rng.normal(self.theta_[codes], np.sqrt(self.var_)[codes])


def added_variance(model: Any, variance: float) -> np.float64:
    """``var_smoothing`` times ``variance``. A variance that is itself too large is the caller's to refuse."""
    added = float(model.var_smoothing) * float(variance)
    if variance <= 1e300 and added > 1e305:
        raise invalid(model, "var_smoothing", f"small enough to multiply by a variance of {variance:.3g}")
    return np.float64(added)


@np.errstate(over="ignore")
def weighted_moments(moments: ColumnMoments, factors: Floats) -> ColumnMoments:
    """The moments had each class's weights been multiplied by its factor."""
    weighted = copy(moments)
    weighted.weight, weighted.scatter = moments.weight * factors, moments.scatter * factors[:, None]
    return weighted


def overall_moments(moments: ColumnMoments) -> tuple[Floats, Floats]:
    """Each column's mean and variance over all classes."""
    overall = moments.overall()
    return overall.mean[0], overall.scatter[0] / (overall.weight[0] or 1.0)
