"""Fisher's directions of greatest separation, which assume no distribution."""

import numpy as np

from fastlin._models.gaussians import IMPOSSIBLE, Underdetermined, class_offsets, separating_axes
from fastlin._types import Array
from fastlin.estimators._base import Fitted
from fastlin.estimators.generative.discriminant import ModelledScatter, Projecting
from fastlin.estimators.generative.discriminant_schemas import FisherSchema


class FisherDiscriminant(Projecting):
    """The directions w with the greatest ratio of between-class to within-class scatter, w'Sb w / w'Sw w.

    ``transform`` is ``X @ directions_.T``. ``predict`` gives the class whose projected mean is nearest, in
    units of the within-class spread. It takes no account of how common a class is; for that, and for
    probabilities, use ``LinearDiscriminantAnalysis``. The model has ``partial_fit`` and ``merge``.

    Parameters
    ----------
    n_components : int, optional
        The most directions to keep, for ``predict`` too; up to ``min(n_features, n_classes - 1)``.
    shrinkage : float from 0 to 1, "auto" or None, default=None
        Shrinks Sw, as in ``LinearDiscriminantAnalysis``.
    tol : float, default=1e-4
        Directions in which the standardised columns deviate by no more than this are left out. Up to the
        default, one that separates the classes is kept.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    means_ : ndarray of shape (n_classes, n_features)
    directions_ : ndarray of shape (n_components, n_features)
        Unit vectors, the best first. Each points away from the first class.
    eigenvalues_ : ndarray of shape (n_components,)
        The ratio along each direction, where Sb weighs each class by its size.
    direction_ : ndarray of shape (n_features,)
        Two classes only: the unit vector along ``inv(Sw) @ (means_[1] - means_[0])``.
    criterion_ : float
        Two classes only: the squared gap between the projected means, over the sum of the projected scatters.
    threshold_ : float
        Two classes only: the midpoint of the projected means. A projection above it means ``classes_[1]``.
    coef_ : ndarray of shape (1, n_features) for two classes, or else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray, if X had names
    """

    _stored_as = FisherSchema()

    def __init__(
        self, n_components: int | None = None, *, shrinkage: float | str | None = None, tol: float = 1e-4
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.tol = tol

    def _model(self, spread: ModelledScatter, classes: Array) -> Fitted:
        weight, means = spread.statistic.weight, spread.statistic.mean
        most = self._component_count(spread.statistic)
        if np.count_nonzero(weight) < 2:
            raise Underdetermined("A direction needs rows of at least 2 classes.")
        covariance = spread.pooled(weight.sum(), self.tol)
        centre, offsets = class_offsets(weight, means)
        whitened = covariance.whiten(offsets)
        axes, ratios = (part[:most] for part in separating_axes(whitened, weight / weight.sum(), self.tol))
        scaled, projected = covariance.weights(axes), whitened @ axes.T
        lengths = np.hypot.reduce(scaled, axis=1, initial=0.0)  # Squares could overflow in tiny units.
        directions = scaled / np.where(lengths > 0, lengths, 1.0)[:, None]
        fitted: Fitted = {
            "means_": means.copy(),
            "directions_": directions,
            "eigenvalues_": ratios,
            "_projection_": (directions, np.zeros(len(directions))),
        }
        if len(classes) > 2:
            W = projected @ scaled
            b = -0.5 * np.einsum("kj,kj->k", projected, projected) - W @ centre
            return fitted | {"coef_": W, "intercept_": np.where(weight > 0, b, IMPOSSIBLE)}
        threshold = float(directions[0] @ means.mean(axis=0))
        return fitted | {
            "direction_": directions[0],
            "criterion_": float((projected[1, 0] - projected[0, 0]) ** 2 / weight.sum()),
            "threshold_": threshold,
            "coef_": directions.copy(),
            "intercept_": np.array([-threshold]),
        }
