"""What generative models share: the joint distribution, and samples from it."""

import numbers
from typing import Any

import numpy as np
from scipy.special import logsumexp

from fastlin._types import Array, Floats, Input
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._base import ProbabilisticClassifier
from fastlin.estimators._parameters import generator
from fastlin.estimators._streaming import by_parts


class GenerativeClassifier(ProbabilisticClassifier):
    """A model of p(x, y). A subclass supplies ``_log_joint``, ``_class_shares`` and ``_draw``."""

    @by_parts(shapes.per_class)
    def predict_joint_log_proba(self, X: Input) -> Floats:
        """Return log p(x, y), with shape (n_samples, n_classes), in the order of ``classes_``.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        self._require_fitted()
        return self._log_joint(X)

    @by_parts(shapes.numbers)
    def score_samples(self, X: Input) -> Floats:
        """Return log p(x) for each row: the joint distribution summed over the classes.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        return logsumexp(self.predict_joint_log_proba(X), axis=1)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Any, Array]:
        """Draw independent rows and their labels from the fitted distribution.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, Generator or RandomState, optional

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        y : ndarray of shape (n_samples,)
        """
        codes, rng = self._draw_classes(n_samples, random_state)
        return self._draw(codes, rng), self.classes_[codes]

    def _log_joint(self, X: Input) -> Floats:
        raise NotImplementedError

    def _class_shares(self) -> Floats:
        """The prior probability of each class."""
        raise NotImplementedError

    def _draw(self, codes: Array, rng: np.random.Generator) -> Any:
        """One row from p(x | y) for each of these class codes."""
        raise NotImplementedError

    def _log_parameter_prior(self) -> float:
        """What a fit maximises beside the log-likelihood, up to a constant: the smoothing as a log-prior."""
        return 0.0

    def _draw_classes(self, n_samples: int, random_state: Any) -> tuple[Array, np.random.Generator]:
        self._require_fitted()
        if not isinstance(n_samples, numbers.Integral) or n_samples < 1:
            raise ValueError(f"n_samples must be an integer of 1 or more; got {n_samples!r}.")
        rng, shares = generator(random_state), self._class_shares()
        return rng.choice(len(shares), n_samples, p=shares / shares.sum()), rng
