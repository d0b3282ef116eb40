"""Gaussian classes that share one covariance."""

from typing import Any

import numpy as np

from fastlin._kernels.links import SCORES
from fastlin._linalg.covariance import Covariance
from fastlin._models.gaussians import (
    LOG_TWO_PI,
    class_offsets,
    gaussian_outputs,
    log_priors,
    separating_axes,
)
from fastlin._stats.means import grand_mean
from fastlin._types import Array, Floats, Input
from fastlin.estimators._base import Fitted
from fastlin.estimators._parameters import check_choice, check_flags, check_number
from fastlin.estimators.generative.base import GenerativeClassifier
from fastlin.estimators.generative.discriminant import (
    ModelledScatter,
    Projecting,
    class_priors,
    degrees_of_freedom,
)
from fastlin.estimators.generative.discriminant_schemas import LinearDiscriminantSchema

# Scores measured from an origin this far away, in squared deviations, would lose digits that matter.
_FARTHEST_ORIGIN = 1e6
# Beyond this many columns, a fit that needed no d x d matrix forms one only if store_covariance asks.
_WIDEST_UNASKED_COVARIANCE = 2048


class LinearDiscriminantAnalysis(Projecting, GenerativeClassifier):
    """Bayes' rule for Gaussian classes with one covariance, which makes the boundaries planes.

    The fit is one pass of class moments, so the model has ``partial_fit`` and ``merge``. Directions in which
    the rows do not vary, such as those of collinear columns, are left out. With more columns than rows so
    are all that the classes' own spread does not span, and much of the signal with them: set ``shrinkage``.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        All give the same probabilities and accept every option. As in scikit-learn, "lsqr" and "eigen"
        measure multiclass scores from the origin rather than from the mean and keep ``covariance_``, and
        "eigen" does not centre ``transform``.
    shrinkage : float from 0 to 1, "auto" or None, default=None
        A number moves the covariance that far towards a multiple of the identity. "auto" is Ledoit and
        Wolf's choice for each class's standardised columns; it takes a second pass, and is for ``fit`` only.
    priors : array-like of shape (n_classes,), optional
        By default, each class's share of the weight. They change ``intercept_``, never ``coef_``.
    n_components : int, optional
        The most columns that ``transform`` returns; up to ``min(n_features, n_classes - 1)``.
    store_covariance : bool, default=False
        Keep ``covariance_`` with the "svd" solver too.
    tol : float, default=1e-4
        Directions in which the standardised columns deviate by no more than this are left out. Up to the
        default, one that separates the classes is kept.
    covariance_estimator : estimator, optional
        Is fitted on each class's rows, and supplies ``covariance_``. For ``fit`` without weights only.
    ddof : float, default=0
        The pooled scatter is divided by ``n - ddof * n_classes``: 0 is maximum likelihood, 1 is unbiased.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) for two classes, or else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    means_ : ndarray of shape (n_classes, n_features)
    priors_ : ndarray of shape (n_classes,)
    xbar_ : ndarray of shape (n_features,)
        The mean of ``means_`` under the priors.
    covariance_ : ndarray of shape (n_features, n_features)
    scalings_ : ndarray of shape (n_features, n_directions)
        The discriminant directions, scaled to unit variance within the classes.
    explained_variance_ratio_ : ndarray of shape (n_components,)
    n_features_in_ : int
    feature_names_in_ : ndarray, if X had names
    """

    _stored_as = LinearDiscriminantSchema()
    means_: Floats
    _shares_: Floats
    _shape_: Covariance

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Input = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        *,
        ddof: float = 0,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.ddof = ddof

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self, "solver", "svd", "lsqr", "eigen")
        check_flags(self, "store_covariance")
        check_number(self, "ddof", at_least=0)

    def _model(self, spread: ModelledScatter, classes: Array) -> Fitted:
        weight, means = spread.statistic.weight, spread.statistic.mean
        most = self._component_count(spread.statistic)
        priors, shares = class_priors(self.priors, weight)
        divisor = degrees_of_freedom(weight.sum(), self.ddof * np.count_nonzero(weight), "the rows")
        covariance = spread.pooled(divisor, self.tol)
        centre, offsets = class_offsets(weight, means)
        whitened = covariance.whiten(offsets)
        axes, variances = separating_axes(whitened, shares, self.tol)
        directions, xbar = covariance.weights(axes), grand_mean(shares, means)
        W = np.ascontiguousarray(directions[:most])
        fitted = self._planes(covariance, centre, whitened, shares) | {
            "means_": means.copy(),
            "priors_": priors,
            "xbar_": xbar,
            "scalings_": directions.T,
            "explained_variance_ratio_": (variances / (variances.sum() or 1.0))[:most],
            "_projection_": (W, np.zeros(len(W)) if self.solver == "eigen" else -(W @ xbar)),
            "_shares_": shares,
            "_shape_": covariance,
        }
        cheap = spread.statistic.rows is None or len(centre) <= _WIDEST_UNASKED_COVARIANCE
        if self.store_covariance or (self.solver != "svd" and cheap):
            fitted["covariance_"] = spread.pooled_matrix() / divisor
        return fitted

    def _planes(self, covariance: Covariance, centre: Floats, whitened: Floats, shares: Floats) -> Fitted:
        """Measuring from ``centre`` or from the origin adds the same to every class's score."""
        if self.solver != "svd" and len(shares) > 2:
            origin = covariance.whiten(centre[None])[0]
            if np.abs(origin).max() ** 2 <= _FARTHEST_ORIGIN:
                whitened, centre = whitened + origin, np.zeros_like(centre)
        W = covariance.weights(whitened)
        b = log_priors(shares) - 0.5 * np.einsum("kj,kj->k", whitened, whitened)
        if len(shares) == 2:
            W, b = np.diff(W, axis=0), np.diff(b)
        return {"coef_": W, "intercept_": b - W @ centre}

    def _log_joint(self, X: Input) -> Floats:
        source, shape = self._rows_to_score(X), self._shape_
        centre, offsets = class_offsets(self._statistic_.weight, self._statistic_.mean)
        constant = log_priors(self._shares_) - 0.5 * (shape.log_determinant + shape.rank * LOG_TWO_PI)
        joint = gaussian_outputs(source, centre, shape.whiten, shape.whiten(offsets), constant, SCORES)
        joint[:, self._shares_ == 0] = -np.inf
        return joint

    def _class_shares(self) -> Floats:
        self._require_model()
        return self._shares_

    def _draw(self, codes: Array, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(codes), self.n_features_in_))
        return self.means_[codes] + self._shape_.colour(noise)
