"""Naive Bayes for columns of category codes."""

from itertools import pairwise
from typing import Any

import numpy as np

from fastlin._data.memory.codes import as_code_table
from fastlin._data.memory.table import Table
from fastlin._data.training_set import TrainingSet
from fastlin._models.evidence import Evidence, category_evidence
from fastlin._runtime.memory import require_room_for_table
from fastlin._stats.counts import TABLE_COPIES, CategoryCounts, starts_of
from fastlin._types import Array, Floats, Input
from fastlin.estimators._base import Fitted
from fastlin.estimators._parameters import check_number, invalid
from fastlin.estimators.generative.base import GenerativeClassifier
from fastlin.estimators.generative.bayes import checked_table, draw_categories, log_shares, pseudo_likelihood
from fastlin.estimators.generative.bayes_schemas import CategoricalSchema
from fastlin.estimators.generative.discrete_nb import DiscreteNB


class CategoricalNB(DiscreteNB, GenerativeClassifier):
    """Naive Bayes for categories, numbered from 0 in each column.

    A code beyond those of the fit is no evidence for any class. Fractions are rounded down, and what a
    sparse matrix does not store is category 0. For categories that are strings, use ``NaiveBayes``.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to every count. 0 gives the plain frequencies.
    force_alpha : bool, default=True
        If False, an ``alpha`` below 1e-10 is raised to that, with a warning.
    fit_prior : bool, default=True
        Whether a class's prior is its share of the weight; if False, all are equal.
    class_prior : array-like of shape (n_classes,), optional
        Class probabilities, which take the place of ``fit_prior``.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    min_categories : int or array-like of shape (n_features,), optional
        Each column has at least this many categories, whether or not they occur.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The labels, their total weights and the logarithms of their priors.
    category_count_, feature_log_prob_ : list of ndarray of shape (n_classes, n_categories)
        For each column, the weight of each category, and log p(category | class).
    n_categories_ : ndarray of shape (n_features,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.
    """

    _stored_as = CategoricalSchema()
    _alpha_: Floats

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        class_weight: Any = None,
    ) -> None:
        super().__init__(
            alpha=alpha,
            force_alpha=force_alpha,
            fit_prior=fit_prior,
            class_prior=class_prior,
            class_weight=class_weight,
        )
        self.min_categories = min_categories

    def _check_parameters(self) -> None:
        check_number(self, "alpha", at_least=0)
        super()._check_parameters()

    def _table(self, X: Input) -> Table:
        return as_code_table(X)

    def _summarise(self, data: TrainingSet) -> CategoryCounts:
        return CategoryCounts.of(data.source, len(data.classes))

    def _estimate(self, statistic: CategoryCounts, factors: Floats, alpha: Floats) -> Fitted:
        least = np.asarray(1 if self.min_categories is None else self.min_categories)
        if least.dtype.kind not in "iu" or least.shape not in ((), statistic.sizes.shape) or least.min() < 0:
            expected = f"None, a count, or one count for each of {len(statistic.sizes)} columns"
            raise invalid(self, "min_categories", expected)
        sizes = np.maximum(statistic.sizes, least.astype(np.int64))
        shape = len(factors), int(sizes.sum(dtype=float))
        require_room_for_table(shape, TABLE_COPIES - 1, "The table of categories", "Lower min_categories")
        counts, starts = statistic.padded(sizes) * factors, starts_of(sizes)
        totals = np.repeat(np.add.reduceat(counts + alpha, starts[:-1], axis=1), sizes, axis=1)
        logged = log_shares(counts + alpha, totals, np.repeat(sizes, sizes))
        columns = [slice(*ends) for ends in pairwise(starts.tolist())]
        return {
            "n_categories_": sizes,
            "category_count_": [counts[:, column] for column in columns],
            "feature_log_prob_": [logged[:, column] for column in columns],
            "_evidence_": category_evidence(logged, sizes),
        }

    def _assigned(self, n_classes: int, n_columns: int) -> Evidence:
        if len(self.feature_log_prob_) != n_columns:
            raise ValueError(f"feature_log_prob_ needs one table for each of the {n_columns} columns.")
        tables = [
            checked_table(table, f"feature_log_prob_[{j}]", n_classes, np.size(table) // n_classes)
            for j, table in enumerate(self.feature_log_prob_)
        ]
        return category_evidence(np.hstack(tables), np.array([table.shape[1] for table in tables], np.int64))

    def _draw(self, codes: Array, rng: np.random.Generator) -> Array:
        return np.column_stack(
            [draw_categories(np.exp(table), codes, rng) for table in self.feature_log_prob_]
        )

    def _log_parameter_prior(self) -> float:
        return pseudo_likelihood(self._alpha_, np.hstack(self.feature_log_prob_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags
