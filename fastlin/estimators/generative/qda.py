"""Gaussian classes, each with its own covariance."""

from typing import Any

import numpy as np

from fastlin._kernels.links import SCORES
from fastlin._models.gaussians import (
    LOG_TWO_PI,
    ClassShapes,
    class_offsets,
    class_shapes,
    for_each_class,
    gaussian_outputs,
    log_priors,
)
from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._types import Array, Floats, Input
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._base import Fitted
from fastlin.estimators._parameters import check_choice, check_flags, check_number
from fastlin.estimators._streaming import by_parts
from fastlin.estimators.generative.base import GenerativeClassifier
from fastlin.estimators.generative.discriminant import (
    Discriminant,
    ModelledScatter,
    class_priors,
    degrees_of_freedom,
)
from fastlin.estimators.generative.discriminant_schemas import QuadraticDiscriminantSchema


class QuadraticDiscriminantAnalysis(Discriminant, GenerativeClassifier):
    """Bayes' rule for Gaussian classes with their own covariances, which makes the boundaries quadrics.

    The fit is one pass of class moments, so the model has ``partial_fit`` and ``merge``. Columns that are
    constant or collinear over all the rows are fine. A class with no spread in a direction in which other
    rows differ has no density, and is refused until ``reg_param`` or ``shrinkage`` is set.

    Parameters
    ----------
    solver : {"svd", "eigen"}, default="svd"
        Both give the same model and accept every option.
    shrinkage : float from 0 to 1, "auto" or None, default=None
        A number moves each covariance that far towards a multiple of the identity. "auto" is Ledoit and
        Wolf's choice for the standardised columns; it takes a second pass, and is for ``fit`` only.
    priors : array-like of shape (n_classes,), optional
        By default, each class's share of the weight.
    reg_param : float from 0 to 1, default=0.0
        Each covariance then becomes ``(1 - reg_param) * covariance + reg_param * identity``.
    store_covariance : bool, default=False
        Keep ``covariance_``.
    tol : float, default=1e-4
        Without regularisation, standardised columns have no spread in a direction in which they deviate by
        no more than this.
    covariance_estimator : estimator, optional
        Is fitted on each class's rows, and supplies ``covariance_``. For ``fit`` without weights only.
    ddof : float, default=0
        A class's scatter is divided by its weight less ``ddof``: 0 is maximum likelihood, 1 is unbiased.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    means_ : ndarray of shape (n_classes, n_features)
    priors_ : ndarray of shape (n_classes,)
    covariance_ : list of ndarray of shape (n_features, n_features)
    rotations_ : list of ndarray of shape (n_features, rank)
        Each class's principal axes.
    scalings_ : list of ndarray of shape (rank,)
        The variances along them, greatest first.
    n_features_in_ : int
    feature_names_in_ : ndarray, if X had names
    """

    _stored_as = QuadraticDiscriminantSchema()
    means_: Floats
    _shares_: Floats
    _shapes_: ClassShapes
    _centre_: Floats
    _whitened_means_: Floats
    _shares_covariance = False

    def __init__(
        self,
        *,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Input = None,
        reg_param: float = 0.0,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        ddof: float = 0,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.reg_param = reg_param
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.ddof = ddof

    @by_parts(shapes.scores)
    def decision_function(self, X: Input) -> Floats:
        """Return each class's log-posterior, up to a constant for each row.

        With two classes the shape is (n_samples,), and the score is the log-odds of ``classes_[1]``; with
        more it is (n_samples, n_classes).

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self, "solver", "svd", "eigen")
        check_flags(self, "store_covariance")
        check_number(self, "reg_param", at_least=0, at_most=1)
        check_number(self, "ddof", at_least=0)

    def _model(self, spread: ModelledScatter, classes: Array) -> Fitted:
        weight, means = spread.statistic.weight, spread.statistic.mean
        K, d = means.shape
        priors, shares = class_priors(self.priors, weight)
        covariances = spread.matrices()
        for k in np.flatnonzero(weight):
            divisor = degrees_of_freedom(weight[k], self.ddof, f"class {classes[k]}")
            covariances[k] *= (1 - self.reg_param) / divisor
            covariances[k].flat[:: d + 1] += self.reg_param
        tol = 0.0 if self.reg_param or self.shrinkage else self.tol
        gaussians = class_shapes(covariances, weight, means, classes, tol)
        centre, offsets = class_offsets(weight, means)
        # The roots keep small variances that the covariances themselves would round away.
        svd = interruptible_if_large(np.linalg.svd)
        axes = for_each_class(lambda k: svd(gaussians.colouring[k], full_matrices=False), [*range(K)], d)
        fitted = {
            "means_": means.copy(),
            "priors_": priors,
            "rotations_": [rotation.T for _, _, rotation in axes],
            "scalings_": [deviations**2 for _, deviations, _ in axes],
            "_shares_": shares,
            "_shapes_": gaussians,
            "_centre_": centre,
            "_whitened_means_": np.einsum("kj,jkr->kr", offsets, gaussians.whitening.reshape(d, K, -1)),
        }
        return fitted | {"covariance_": list(covariances)} if self.store_covariance else fitted

    def _predict(self, X: Input, link: int) -> Floats:
        source, gaussians = self._rows_to_score(X), self._shapes_
        constant = log_priors(self._shares_) - 0.5 * gaussians.log_determinants
        return gaussian_outputs(
            source,
            self._centre_,
            lambda rows: rows @ gaussians.whitening,
            self._whitened_means_,
            constant,
            link,
        )

    def _scores(self, X: Input) -> Floats:
        scores = self._predict(X, SCORES)
        scores[:, self._shares_ == 0] = -np.inf
        return scores

    def _log_joint(self, X: Input) -> Floats:
        joint = self._scores(X)
        joint -= 0.5 * self._whitened_means_.shape[1] * LOG_TWO_PI
        return joint

    def _class_shares(self) -> Floats:
        self._require_model()
        return self._shares_

    def _draw(self, codes: Array, rng: np.random.Generator) -> Floats:
        rows, noise = self.means_[codes], rng.standard_normal((len(codes), self._whitened_means_.shape[1]))
        for k, colouring in enumerate(self._shapes_.colouring):
            rows[codes == k] += noise[codes == k] @ colouring
        return rows
