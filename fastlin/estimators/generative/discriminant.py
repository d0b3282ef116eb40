"""What the discriminant models share: from class moments, through shrinkage, to a model."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fastlin._data.inputs import needs_memory
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.training_set import TrainingSet, require_two_classes
from fastlin._data.vectors import as_floats
from fastlin._kernels.links import SCORES
from fastlin._linalg.covariance import Covariance
from fastlin._models.gaussians import Underdetermined, pooled_covariance
from fastlin._models.prediction import linear_outputs
from fastlin._runtime.warn import warn
from fastlin._stats.class_scatter import ClassScatter, require_room
from fastlin._stats.drowning import require_undrowned
from fastlin._stats.magnitudes import require_in_range
from fastlin._stats.shrinkage import (
    Shrinkage,
    column_squares,
    estimated_scatter,
    fixed_shrinkage,
    ledoit_wolf,
)
from fastlin._types import Array, Floats, Input
from fastlin.estimators._base import Classifier, Fitted
from fastlin.estimators._linear import LinearClassifier
from fastlin.estimators._one_pass import OnePassClassifier
from fastlin.estimators._parameters import check_number, invalid
from fastlin.estimators._streaming import by_parts


class ModelledScatter(NamedTuple):
    """The scatter to model: a statistic's own after shrinkage, or the matrices that replace it."""

    statistic: ClassScatter
    shrinkage: Shrinkage
    replacement: Floats | None = None

    def matrices(self) -> Floats:
        """One for each class, or else their sum alone."""
        if self.replacement is not None:
            return self.replacement
        return self.shrinkage.applied(self.statistic.moments.scatter)

    def pooled_matrix(self) -> Floats:
        if self.replacement is not None or self.statistic.rows is None:
            return self.matrices().sum(axis=0)
        rows, added = self._pooled_rows()
        require_room((len(added), len(added)))
        return rows.T @ rows + np.diag(added)

    def pooled(self, divisor: float, tol: float) -> Covariance:
        if self.replacement is not None or self.statistic.rows is None:
            weight, mean = self.statistic.weight, self.statistic.mean
            covariance = pooled_covariance(
                self.pooled_matrix() / divisor, weight, mean, tol, keep_constant=True
            )
        else:
            rows, added = self._pooled_rows()
            rows /= np.sqrt(divisor)
            covariance = Covariance.of_rows(rows, added / divisor, tol)
        if covariance.rank == 0:
            raise Underdetermined(
                "X has no spread within its classes, so there is no covariance to estimate. The number of "
                "samples must be more than the number of classes, and the rows of some class must differ."
            )
        return covariance

    def _pooled_rows(self) -> tuple[Floats, Floats]:
        assert self.statistic.rows is not None
        rows = self.statistic.centred_rows()
        rows *= np.sqrt(self.shrinkage.kept)[self.statistic.rows.y, None]
        return rows, self.shrinkage.added.sum(axis=0)


class Discriminant(OnePassClassifier):
    """A subclass supplies ``_model``. Batches that do not yet fix a model are kept, and prediction raises."""

    shrinkage: float | str | None
    tol: float
    covariance_estimator: Any = None
    _shares_covariance = True
    _unsolved_: str | None = None

    def _model(self, spread: ModelledScatter, classes: Array) -> Fitted:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_number(self, "tol", at_least=0)
        if not isinstance(self.shrinkage, str):
            check_number(self, "shrinkage", at_least=0, at_most=1, or_none=True)
        elif self.shrinkage != "auto":
            raise invalid(self, "shrinkage", "'auto', a number from 0 to 1, or None")
        if self.covariance_estimator is not None:
            if not hasattr(self.covariance_estimator, "fit"):
                raise invalid(self, "covariance_estimator", "an estimator with a fit method, or None")
            if self.shrinkage:
                raise ValueError("covariance_estimator and shrinkage are both set. Use only one of the two.")

    def _check_incremental(self) -> None:
        if self.shrinkage == "auto" or self.covariance_estimator is not None:
            option = "shrinkage='auto'" if self.shrinkage == "auto" else "covariance_estimator"
            raise ValueError(
                f"{option} needs all the rows again, so partial_fit and merge cannot use it. Call fit, or "
                "give shrinkage a number."
            )

    def _summarise(self, data: TrainingSet) -> ClassScatter:
        pooled = self._shares_covariance and self.shrinkage != "auto"
        statistic = ClassScatter.of(data.source, len(data.classes), pooled, self._shares_covariance)
        if statistic.rows is None and not self.shrinkage:
            require_undrowned(data.source, statistic.moments.scatter, statistic.weight.sum())
        return statistic

    def _learn(self, data: TrainingSet) -> Fitted:
        data.require_two_classes()
        statistic = self._summarise(data)
        self._require_in_range(statistic, data.source.names)
        if self.shrinkage == "auto":
            spread = ModelledScatter(statistic, ledoit_wolf(statistic, data.source))
        else:
            spread = self._fixed_spread(statistic)
        if self.covariance_estimator is not None:
            if data.source.weight is not None:
                raise ValueError("covariance_estimator cannot use sample_weight. Use shrinkage instead.")
            scatter = estimated_scatter(self.covariance_estimator, data.source, statistic.weight)
            spread = spread._replace(replacement=scatter)
        fitted = self._model(spread, data.classes)
        if self._shares_covariance:
            statistic.pool()
        return fitted | {"_statistic_": statistic}

    def _fit_stream(self, X: Input, y: Input, sample_weight: Input, **options: Any) -> Self:
        if self.covariance_estimator is not None:
            raise ValueError(needs_memory("covariance_estimator", "Use shrinkage='auto'"))
        fit = Classifier._fit_stream if self.shrinkage == "auto" else OnePassClassifier._fit_stream
        return fit(self, X, y, sample_weight)

    def _solved_whole(self, statistic: ClassScatter, classes: Array, names: Array | None) -> Fitted:
        require_two_classes(classes, statistic.weight)
        self._require_in_range(statistic, names)
        return self._model(self._fixed_spread(statistic), classes) | {"_statistic_": statistic}

    def _solve(self, statistic: ClassScatter, classes: Array, names: Array | None) -> Fitted:
        self._check_incremental()
        if len(classes) < 2:
            raise ValueError(
                f"classes lists only one class: {classes.tolist()}. This model needs at least 2."
            )
        self._require_in_range(statistic, names)
        try:
            return self._model(self._fixed_spread(statistic), classes)
        except Underdetermined as error:
            return {"_unsolved_": str(error)}

    @np.errstate(over="ignore", invalid="ignore")
    def _require_in_range(self, statistic: ClassScatter, names: Array | None) -> None:
        squares, weight, means = column_squares(statistic), statistic.weight, statistic.mean
        share = 0.0 if isinstance(self.shrinkage, str) else self.shrinkage or 0.0
        if self._shares_covariance:
            pooled = squares.sum(axis=0)
            require_in_range(pooled, weight.sum(), means, names, share and share * pooled.mean())
            return
        for k in np.flatnonzero(weight):
            added = math.inf if getattr(self, "reg_param", 0) else share and share * squares[k].mean()
            require_in_range(squares[k], weight[k], means[k : k + 1], names, added)

    def _fixed_spread(self, statistic: ClassScatter) -> ModelledScatter:
        return ModelledScatter(statistic, fixed_shrinkage(statistic, float(self.shrinkage or 0)))

    def _rows_to_score(self, X: Input) -> ResidentSource:
        self._require_model()
        return self._source(X)

    def _require_model(self) -> None:
        if self._unsolved_ is not None:
            raise ValueError(f"The rows so far give no model; add more with partial_fit. {self._unsolved_}")


class Projecting(ClassNamePrefixFeaturesOutMixin, TransformerMixin, LinearClassifier, Discriminant):
    """A linear discriminant that also projects rows on the directions that best separate the classes."""

    n_components: int | None
    # Weights of shape (components, columns), and biases.
    _projection_: tuple[Floats, Floats]

    @by_parts(lambda model: np.empty((0, model._n_features_out)), stays_lazy=True)
    def transform(self, X: Input) -> Floats:
        """Return the rows' coordinates on the discriminant directions, the most separating one first.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        return linear_outputs(self._rows_to_score(X), *self._projection_, SCORES)

    @property
    def _n_features_out(self) -> int:
        return len(self._projection_[0])

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number(self, "n_components", at_least=1, integer=True, or_none=True)

    def _hyperplanes(self) -> tuple[Floats, Floats]:
        self._require_model()
        return super()._hyperplanes()

    def _component_count(self, statistic: ClassScatter) -> int:
        K, d = statistic.mean.shape
        if self.n_components is not None and self.n_components > min(K - 1, d):
            raise invalid(self, "n_components", f"at most min(n_features, n_classes - 1) = {min(K - 1, d)}")
        return self.n_components or min(K - 1, d)


def class_priors(priors: Input, weight: Floats) -> tuple[Floats, Floats]:
    """The priors to report, and those to use: a class of which no row has been seen cannot be predicted."""
    if priors is None:
        return weight / weight.sum(), weight / weight.sum()
    given = np.array(as_floats(priors, "priors"))
    if given.shape != weight.shape or not (np.isfinite(given).all() and (given >= 0).all() and given.any()):
        raise ValueError(
            f"priors must be non-negative, not all 0, and one for each of the {len(weight)} classes; "
            f"got {priors!r}."
        )
    if abs(given.sum() - 1) > 1e-5:
        warn("The priors do not sum to 1, so they have been divided by their sum.")
        given /= given.sum()
    usable = np.where(weight > 0, given, 0.0)
    if not usable.any():
        raise Underdetermined("Every class that has rows has a prior of 0. Change priors.")
    return given, usable / usable.sum()


def degrees_of_freedom(weight: float, lost: float, whose: str) -> float:
    if weight <= lost:
        raise Underdetermined(
            f"ddof takes {lost:g} from the total weight of {whose}, which is only {weight:g}. Use ddof=0, or "
            "weights that count rows."
        )
    return weight - lost
