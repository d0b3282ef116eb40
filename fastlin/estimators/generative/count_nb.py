"""Naive Bayes for counts of words, and for their presence."""

import numbers
from typing import Any

import numpy as np

from fastlin._data.training_set import TrainingSet
from fastlin._models.evidence import Evidence, linear_evidence
from fastlin._runtime.cached import cached_property
from fastlin._stats.counts import FeatureCounts
from fastlin._types import Array, Floats
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._base import Fitted
from fastlin.estimators._parameters import check_flags, check_number
from fastlin.estimators._streaming import by_parts
from fastlin.estimators.generative.base import GenerativeClassifier
from fastlin.estimators.generative.bayes import checked_table, log, log_shares, pseudo_likelihood
from fastlin.estimators.generative.bayes_schemas import BernoulliSchema, ComplementSchema, MultinomialSchema
from fastlin.estimators.generative.discrete_nb import LinearNB


def _log_frequencies(counts: Floats) -> Floats:
    """Overwrites ``counts``: with a large vocabulary, new arrays would cost a fifth of the fit."""
    return log_shares(counts, counts.sum(axis=1, keepdims=True), counts.shape[1], out=counts)


class MultinomialNB(LinearNB, GenerativeClassifier):
    """Naive Bayes for counts: a row is a bag of words, each drawn from its class's distribution.

    Its p(x) is that of one sequence of words with these counts, given the length: it leaves out the
    multinomial coefficient.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to every count. 0 gives the plain frequencies.
    force_alpha : bool, default=True
        If False, an ``alpha`` below 1e-10 is raised to that, with a warning.
    fit_prior : bool, default=True
        Whether a class's prior is its share of the weight; if False, all are equal.
    class_prior : array-like of shape (n_classes,), optional
        Class probabilities, which take the place of ``fit_prior``.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The labels, their total weights and the logarithms of their priors.
    feature_count_, feature_log_prob_ : ndarray of shape (n_classes, n_features)
        Each word's weighted count, and log p(word | class).
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.
    """

    _stored_as = MultinomialSchema()

    def sample(self, n_samples: int = 1, random_state: Any = None, *, length: int = 1) -> tuple[Array, Array]:
        """Draw independent rows and their labels from the fitted distribution.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, Generator or RandomState, optional
        length : int, default=1
            The number of words in each row, which the model does not learn.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        y : ndarray of shape (n_samples,)
        """
        if not isinstance(length, numbers.Integral) or length < 0:
            raise ValueError(f"length must be an integer of 0 or more; got {length!r}.")
        codes, rng = self._draw_classes(n_samples, random_state)
        X = np.empty((n_samples, self.n_features_in_), np.int64)
        for code, probability in enumerate(np.exp(self.feature_log_prob_)):
            X[codes == code] = rng.multinomial(length, probability / probability.sum(), np.sum(codes == code))
        return X, self.classes_[codes]

    def _summarise(self, data: TrainingSet) -> FeatureCounts:
        return FeatureCounts.of(data.source, len(data.classes))

    def _estimate(self, statistic: FeatureCounts, factors: Floats, alpha: Floats) -> Fitted:
        counts = statistic.counts * factors
        logged = _log_frequencies(counts + alpha)
        return {"feature_count_": counts, "feature_log_prob_": logged, "_evidence_": linear_evidence(logged)}

    def _log_parameter_prior(self) -> float:
        return pseudo_likelihood(self._alpha_, self.feature_log_prob_)


class ComplementNB(LinearNB):
    """Naive Bayes for counts, which scores a class by how badly all the others fit a row.

    It suits classes of unequal size. It is no density, and its scores leave out the prior, unless there is
    only one class.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to every count. 0 gives the plain frequencies.
    force_alpha : bool, default=True
        If False, an ``alpha`` below 1e-10 is raised to that, with a warning.
    fit_prior : bool, default=True
        Whether a class's prior is its share of the weight; if False, all are equal.
    class_prior : array-like of shape (n_classes,), optional
        Class probabilities, which take the place of ``fit_prior``.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    norm : bool, default=False
        Whether each class's weights are scaled to sum to 1.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The labels, their total weights and the logarithms of their priors.
    feature_count_, feature_log_prob_ : ndarray of shape (n_classes, n_features)
        Each word's weighted count, and its weight: -log p(word | any other class).
    feature_all_ : ndarray of shape (n_features,)
        Each word's weighted count over all classes.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.
    """

    _stored_as = ComplementSchema()

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
        class_weight: Any = None,
    ) -> None:
        super().__init__(
            alpha=alpha,
            force_alpha=force_alpha,
            fit_prior=fit_prior,
            class_prior=class_prior,
            class_weight=class_weight,
        )
        self.norm = norm

    @by_parts(shapes.per_class)
    def predict_joint_log_proba(self, X: Any) -> Floats:
        """Return each class's score, with shape (n_samples, n_classes). They are not log p(x, y).

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        return self._log_joint(X)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flags(self, "norm")

    def _summarise(self, data: TrainingSet) -> FeatureCounts:
        return FeatureCounts.of(data.source, len(data.classes))

    def _estimate(self, statistic: FeatureCounts, factors: Floats, alpha: Floats) -> Fitted:
        counts = statistic.counts * factors
        everywhere = counts.sum(axis=0)
        weights = -_log_frequencies(everywhere - counts + alpha)
        if self.norm:
            # Normalising infinite weights gives, in the limit, equal shares to those and 0 to the others.
            infinite = np.isinf(weights)
            weights = np.where(infinite.any(axis=1, keepdims=True), infinite, weights)
            sums = weights.sum(axis=1, keepdims=True)
            weights /= np.where(sums > 0, sums, 1)
        return {
            "feature_count_": counts,
            "feature_all_": everywhere,
            "feature_log_prob_": weights,
            "_evidence_": linear_evidence(weights),
        }

    def _log_prior(self) -> Floats:
        return self.class_log_prior_ if len(self.classes_) == 1 else np.zeros(len(self.classes_))


class BernoulliNB(LinearNB, GenerativeClassifier):
    """Naive Bayes for yes-or-no columns, in which a word's absence is evidence too.

    ``coef_``, ``sample`` and the densities are those of the rows after ``binarize``.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to every count. 0 gives the plain frequencies.
    force_alpha : bool, default=True
        If False, an ``alpha`` below 1e-10 is raised to that, with a warning.
    fit_prior : bool, default=True
        Whether a class's prior is its share of the weight; if False, all are equal.
    class_prior : array-like of shape (n_classes,), optional
        Class probabilities, which take the place of ``fit_prior``.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    binarize : float or None, default=0.0
        A value above this is a yes. With None, the values must already lie from 0 to 1.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The labels, their total weights and the logarithms of their priors.
    feature_count_, feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The weight of the rows with a yes, and log p(yes | class).
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.
    """

    _stored_as = BernoulliSchema()

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        binarize: float | None = 0.0,
        class_weight: Any = None,
    ) -> None:
        super().__init__(
            alpha=alpha,
            force_alpha=force_alpha,
            fit_prior=fit_prior,
            class_prior=class_prior,
            class_weight=class_weight,
        )
        self.binarize = binarize

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number(self, "binarize", at_least=0, or_none=True)

    def _summarise(self, data: TrainingSet) -> FeatureCounts:
        return FeatureCounts.of(data.source, len(data.classes), binary=True, threshold=self.binarize)

    def _estimate(self, statistic: FeatureCounts, factors: Floats, alpha: Floats) -> Fitted:
        counts, rows = statistic.counts * factors, statistic.weight[:, None] * factors
        present, absent = (
            log_shares(part + alpha, rows + 2 * alpha, 2) for part in (counts, np.maximum(rows - counts, 0))
        )
        return {
            "feature_count_": counts,
            "feature_log_prob_": present,
            "_log_absent_": absent,
            "_evidence_": linear_evidence(present, absent, self.binarize),
        }

    @cached_property
    def _log_absent_(self) -> Floats:
        """A fit supplies it from the counts, so this runs only after ``feature_log_prob_`` is replaced."""
        present = np.asarray(self.feature_log_prob_, np.float64)
        if (present > 0).any():
            raise ValueError("feature_log_prob_ has values above 0. Assign logarithms of probabilities.")
        return log(-np.expm1(present))

    def _assigned(self, n_classes: int, n_columns: int) -> Evidence:
        present = checked_table(self.feature_log_prob_, "feature_log_prob_", n_classes, n_columns)
        threshold = self._statistic_.threshold if "_statistic_" in vars(self) else self.binarize
        return linear_evidence(present, self._log_absent_, threshold)

    def _class_weights_and_biases(self) -> tuple[Floats, Floats]:
        return self.feature_log_prob_ - self._log_absent_, self._log_prior() + self._log_absent_.sum(axis=1)

    def _draw(self, codes: Array, rng: np.random.Generator) -> Array:
        probability = np.exp(self.feature_log_prob_)[codes]
        return (rng.random(probability.shape) < probability).astype(np.int64)

    def _log_parameter_prior(self) -> float:
        return pseudo_likelihood(self._alpha_, self.feature_log_prob_ + self._log_absent_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.binarize is None
        return tags
