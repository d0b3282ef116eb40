"""What the naive Bayes models of counts share: additive smoothing, priors and equivalent weights."""

from typing import Any

import numpy as np

from fastlin._models.evidence import Evidence, linear_evidence
from fastlin._runtime.warn import warn
from fastlin._types import Array, Floats
from fastlin.estimators._base import Fitted
from fastlin.estimators._parameters import check_flags, invalid
from fastlin.estimators.generative.bayes import Assignable, BayesClassifier, checked_table, log, numbers_of

_LEAST_UNFORCED_ALPHA = 1e-10


class DiscreteNB(BayesClassifier):
    """A subclass supplies ``_summarise`` and ``_estimate``."""

    class_count_: Floats
    feature_log_prob_ = Assignable()

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        class_weight: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.class_weight = class_weight

    def _check_parameters(self) -> None:
        check_flags(self, "force_alpha", "fit_prior")
        numbers_of(self, "alpha", "a number, or one for each column")

    def _estimate(self, statistic: Any, factors: Floats, alpha: Floats) -> Fitted:
        """The counts, probabilities and evidence, with each class's counts multiplied by its factor."""
        raise NotImplementedError

    def _solve(self, statistic: Any, classes: Array, names: Array | None) -> Fitted:
        factors = self._class_factors(statistic.weight, classes)
        totals = statistic.weight * factors
        if self.class_prior is not None:
            priors = self._given_priors("class_prior", len(classes))
        else:
            priors = totals / totals.sum() if self.fit_prior else np.full(len(classes), 1 / len(classes))
        alpha = np.asarray(self.alpha, np.float64)
        if alpha.ndim and alpha.shape != statistic.counts.shape[1:]:
            raise invalid(self, "alpha", f"a number, or one for each of {statistic.counts.shape[1]} columns")
        if not self.force_alpha and alpha.min() < _LEAST_UNFORCED_ALPHA:
            warn(f"alpha too small: raised to {_LEAST_UNFORCED_ALPHA:g}. Set force_alpha=True to keep it.")
            alpha = np.maximum(alpha, _LEAST_UNFORCED_ALPHA)
        shared = {"class_count_": totals, "class_log_prior_": log(priors), "_alpha_": alpha}
        return shared | self._estimate(statistic, factors[:, None], alpha)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        tags.input_tags.positive_only = True
        return tags


class LinearNB(DiscreteNB):
    """A model whose scores are linear in the counts."""

    _alpha_: Floats

    @property
    def coef_(self) -> Floats:
        """The equivalent weights: (n_classes, n_features), or for two classes one row of log-odds."""
        self._require_fitted()
        return _as_linear_model(self._class_weights_and_biases()[0])

    @property
    def intercept_(self) -> Floats:
        """The bias that goes with each row of ``coef_``."""
        self._require_fitted()
        return _as_linear_model(self._class_weights_and_biases()[1])

    def _assigned(self, n_classes: int, n_columns: int) -> Evidence:
        return linear_evidence(
            checked_table(self.feature_log_prob_, "feature_log_prob_", n_classes, n_columns)
        )

    def _class_weights_and_biases(self) -> tuple[Floats, Floats]:
        return self.feature_log_prob_, self._log_prior()


def _as_linear_model(terms: Floats) -> Floats:
    if len(terms) != 2:
        return terms.copy()
    # Equal infinities favour neither class.
    return np.subtract(terms[1:], terms[:1], out=np.zeros_like(terms[:1]), where=terms[1:] != terms[:1])
