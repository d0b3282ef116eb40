"""Rosenblatt's perceptron."""

from typing import Any

from fastlin.estimators.online.base import OnlineClassifier
from fastlin.estimators.online.schemas import OnlineSchema


class Perceptron(OnlineClassifier):
    """Stochastic gradient descent on the perceptron criterion.

    With t = +1 or -1 for a row's class, a row with ``t * (w . x + b) <= 0`` is a mistake, and takes a step:
    ``w += eta0 * t * x`` and ``b += eta0 * t``. With more than two classes, each is learnt against the rest,
    in parallel. Without a penalty, each stops at its first epoch without a mistake.

    Parameters
    ----------
    penalty : {None, "l2", "l1", "elasticnet"}, default=None
    alpha : float, default=0.0001
        The strength of the penalty.
    l1_ratio : float, default=0.15
        The share of L1 in ``"elasticnet"``.
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most epochs that ``fit`` runs.
    tol : float or None, default=0.001
        Stop once ``n_iter_no_change`` epochs in a row fail to beat the best mean criterion (plus penalty) by
        this much. With None, only a clean epoch or ``max_iter`` stops the fit.
    shuffle : bool, default=True
        Take the rows in a new random order in each epoch.
    verbose : int, default=0
        Print a line for each epoch.
    eta0 : float, default=1.0
        The learning rate.
    n_jobs : int, optional
        The most threads to use; by default, all of fastlin's. The result does not depend on it.
    random_state : int, RandomState or None, default=0
        Seeds the orders and the validation split.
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
        Return the mean of the planes after every row, which generalises better than the last on data that
        is not separable. An integer is the number of the first step to count.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    classes_ : ndarray of shape (n_classes,)
    n_iter_ : int
        The epochs of the last call, for the class that ran longest.
    t_ : float
        One more than the number of rows presented so far.
    mistakes_ : ndarray of shape (n_iter_,)
        The mistakes in each of those epochs, summed over the classes.
    loss_curve_ : ndarray of shape (n_iter_,)
        The criterion in each: the weighted mean of ``max(0, -t * (w . x + b))``, with each row scored just
        before its step, summed over the classes.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only when X has column names.

    Examples
    --------
    >>> model = Perceptron(shuffle=False).fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    >>> model.coef_, model.intercept_, model.mistakes_
    (array([[1., 1.]]), array([-3.]), array([2, 1, 1, 2, 1, 0]))
    """

    _stored_as = OnlineSchema("n_iter_", "mistakes_", "loss_curve_")
    loss = "perceptron"
    learning_rate = "constant"
    epsilon = 0.1
    power_t = 0.5
    _stops_when_clean = True

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool | int = False,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average
