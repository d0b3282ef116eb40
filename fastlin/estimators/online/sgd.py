"""Linear classifiers for online learning, by stochastic gradient descent."""

from typing import Any

import numpy as np
from scipy.special import log_expit
from sklearn.utils.metaestimators import available_if

from fastlin._kernels.links import LOG_PROBABILITIES, PROBABILITIES, apply_link
from fastlin._models.links import normalised_one_vs_rest
from fastlin._types import Floats, Input
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._parameters import check_choice, check_number, invalid
from fastlin.estimators._streaming import by_parts
from fastlin.estimators.online.base import LOSSES, SCHEDULES, OnlineClassifier
from fastlin.estimators.online.schemas import OnlineSchema


def _has_probabilities(model: "SGDClassifier") -> bool:
    if model.loss not in ("log_loss", "modified_huber"):
        raise AttributeError(
            f"probability estimates are not available for loss={model.loss!r}. "
            "Use 'log_loss' or 'modified_huber'."
        )
    return True


class SGDClassifier(OnlineClassifier):
    """Stochastic gradient descent on a mean loss plus ``alpha`` times a penalty.

    With more than two classes, each is learnt against the rest, in parallel. A step on a sparse row costs
    only its stored entries, with any penalty and with averaging. The steps depend on the columns' scales, so
    standardise them.

    Parameters
    ----------
    loss : str, default="hinge"
        ``"hinge"``, ``"log_loss"``, ``"modified_huber"``, ``"squared_hinge"`` or ``"perceptron"``; or a
        regression loss on targets of +1 and -1: ``"squared_error"``, ``"huber"``, ``"epsilon_insensitive"``
        or ``"squared_epsilon_insensitive"``.
    penalty : {"l2", "l1", "elasticnet", None}, default="l2"
        L1 is cumulative and truncated at 0, which gives exact zeros.
    alpha : float, default=0.0001
        The strength of the penalty; it also sets the ``"optimal"`` schedule.
    l1_ratio : float, default=0.15
        The share of L1 in ``"elasticnet"``.
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most epochs that ``fit`` runs.
    tol : float or None, default=0.001
        Stop once ``n_iter_no_change`` epochs in a row fail to beat the best mean loss plus penalty by this
        much. With None, run ``max_iter`` epochs.
    shuffle : bool, default=True
        Take the rows in a new random order in each epoch.
    verbose : int, default=0
        Print a line for each epoch.
    epsilon : float, default=0.1
        The width in the Huber and epsilon-insensitive losses.
    n_jobs : int, optional
        The most threads to use; by default, all of fastlin's. The result does not depend on it.
    random_state : int or RandomState, optional
        Seeds the orders and the validation split. None draws from NumPy's global state.
    learning_rate : str, default="optimal"
        The rate at step t: ``"constant"``, ``eta0``; ``"optimal"``, ``1 / (alpha**0.25 + alpha * (t - 1))``;
        ``"invscaling"``, ``eta0 / t**power_t``; ``"adaptive"``, ``eta0``, divided by 5 wherever ``tol`` would
        stop the fit, down to 1e-6. For the hinge loss there are also the passive-aggressive rules:
        ``"pa1"``, ``min(eta0, loss / |x|^2)``, and ``"pa2"``, ``loss / (|x|^2 + 0.5 / eta0)``.
    eta0 : float, default=0.01
    power_t : float, default=0.5
    early_stopping : bool, default=False
        Apply ``tol`` to the accuracy on held-out rows instead.
    validation_fraction : float, default=0.1
        The share of each class that ``early_stopping`` holds out.
    n_iter_no_change : int, default=5
    class_weight : dict or "balanced", optional
        Multiplies the steps of each class's rows. Against the rest, only the class's own weight counts.
    warm_start : bool, default=False
        Start ``fit`` from the last ``coef_`` and ``intercept_``.
    average : bool or int, default=False
        Return the mean of the weights after every step. An integer is the number of the first step to count.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    classes_ : ndarray of shape (n_classes,)
    n_iter_ : int
        The epochs of the last call, for the class that ran longest.
    t_ : float
        One more than the number of rows presented so far.
    mistakes_, loss_curve_ : ndarray of shape (n_iter_,)
        In each of those epochs, the rows not on their own side, and the weighted mean loss. Each row is
        scored just before its step; both are sums over the classes that were still running.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only when X has column names.
    """

    _stored_as = OnlineSchema("n_iter_", "mistakes_", "loss_curve_")

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool | int = False,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average

    @available_if(_has_probabilities)
    @by_parts(shapes.per_class)
    def predict_proba(self, X: Input) -> Floats:
        """Return probabilities of shape (n_samples, n_classes), for the log and modified Huber losses.

        Each class's probability against the rest is divided by their sum.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        if self.loss == "log_loss":
            return self._logistic(X, PROBABILITIES)
        shares = (np.clip(self.decision_function(X), -1, 1) + 1) / 2
        if shares.ndim == 1:
            return np.column_stack([1 - shares, shares])
        return normalised_one_vs_rest(shares)

    @available_if(_has_probabilities)
    @by_parts(shapes.per_class)
    def predict_log_proba(self, X: Input) -> Floats:
        """Return the logarithm of ``predict_proba(X)``; for the log loss it is always finite.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        if self.loss == "log_loss":
            return self._logistic(X, LOG_PROBABILITIES)
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _logistic(self, X: Input, link: int) -> Floats:
        self._require_fitted()
        if len(self.classes_) == 2:
            return self._predict(X, link)
        scores = self.decision_function(X)
        apply_link(log_expit(scores, out=scores), link, scores)
        return scores

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self, "loss", *LOSSES)
        check_choice(self, "learning_rate", *SCHEDULES)
        check_number(self, "epsilon", at_least=0)
        check_number(self, "power_t", at_least=0)
        if self.learning_rate == "optimal" and self.alpha == 0:
            raise invalid(self, "alpha", "above 0 when learning_rate is 'optimal', which divides by it")
        if self.learning_rate in ("pa1", "pa2") and self.loss != "hinge":
            raise invalid(self, "loss", f"'hinge' when learning_rate is {self.learning_rate!r}")
