"""What the perceptron and SGDClassifier share: their options, ``fit`` and ``partial_fit``."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from fastlin._data.inputs import is_stream, needs_memory
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import as_floats
from fastlin._kernels import losses, sgd
from fastlin._kernels.jit import filters_lock
from fastlin._models.online import EpochHistory, EpochPlan, Progress, descend
from fastlin._runtime.memory import require_room_for_model
from fastlin._runtime.warn import warn
from fastlin._types import Floats, Input, Integers
from fastlin.estimators._base import Fitted
from fastlin.estimators._jobs import check_jobs, thread_limit
from fastlin.estimators._linear import SparseCoefficients
from fastlin.estimators._parameters import (
    check_choice,
    check_flags,
    check_number,
    draw_seed,
    invalid,
    random_source,
)

LOSSES = {
    "hinge": losses.HINGE,
    "log_loss": losses.LOGISTIC,
    "modified_huber": losses.MODIFIED_HUBER,
    "squared_hinge": losses.SQUARED_HINGE,
    "perceptron": losses.PERCEPTRON,
    "squared_error": losses.HALF_SQUARED,
    "huber": losses.HUBER,
    "epsilon_insensitive": losses.EPSILON_INSENSITIVE,
    "squared_epsilon_insensitive": losses.SQUARED_EPSILON_INSENSITIVE,
}
SCHEDULES = {
    "constant": sgd.CONSTANT,
    "optimal": sgd.OPTIMAL,
    "invscaling": sgd.INVERSE_POWER,
    "adaptive": sgd.CONSTANT,
    "pa1": sgd.AGGRESSIVE_1,
    "pa2": sgd.AGGRESSIVE_2,
}


class OnlineClassifier(SparseCoefficients):
    """A linear model that learns from one row at a time."""

    loss: str
    penalty: str | None
    alpha: float
    l1_ratio: Any
    fit_intercept: bool
    max_iter: int
    tol: float | None
    shuffle: bool
    verbose: int
    epsilon: float
    n_jobs: int | None
    random_state: Any
    learning_rate: str
    eta0: float
    power_t: float
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    class_weight: Any
    warm_start: bool
    average: bool | int

    _stops_when_clean = False

    def fit(  # type: ignore[override]  # scikit-learn puts sample_weight last here.
        self,
        X: Input,
        y: Input = None,
        coef_init: Input = None,
        intercept_init: Input = None,
        sample_weight: Input = None,
    ) -> Self:
        """Run epochs until a stopping rule holds. If that fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        coef_init, intercept_init : array-like, optional
            Where to start, in the shapes of ``coef_`` and ``intercept_``. The default is 0.
        sample_weight : array-like of shape (n_samples,), optional
            Weights of zero or more; each multiplies its row's steps.

        Returns
        -------
        self
        """
        self._check_parameters()
        if is_stream(X):
            return self._fit_stream(X, y, sample_weight, coef=coef_init, intercept=intercept_init)
        data = self._training_set(X, y, sample_weight)
        return self._commit(data, self._learn(data, coef_init, intercept_init))

    def partial_fit(self, X: Input, y: Input, classes: Input = None, sample_weight: Input = None) -> Self:
        """Run one epoch over these rows, going on from the current weights, schedule and average.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like, optional
            Every label that will ever appear. The first call needs it.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        self._check_parameters()
        if self.early_stopping:
            raise ValueError("early_stopping should be False with partial_fit, which runs a single epoch.")
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight 'balanced' is not supported for partial_fit, since one batch does not show the "
                "classes' frequencies. Pass a dict, from sklearn.utils.compute_class_weight on a sample."
            )
        data = self._next_batch(X, y, classes, sample_weight)
        if len(data.classes) < 2:
            raise ValueError(f"classes is {data.classes.tolist()}, but this model needs at least 2 classes.")
        start = getattr(self, "_progress_", None) if self.average else None
        if start is None:
            start = _start(data, getattr(self, "coef_", None), getattr(self, "intercept_", None))
            start = start._replace(step=float(getattr(self, "t_", 1.0)))
        fitted, _ = self._descend(data, replace(self._plan(data), max_epochs=1, tol=None), start)
        return self._commit(data, fitted)

    def _check_parameters(self) -> None:
        check_choice(self, "penalty", "l2", "l1", "elasticnet", None)
        check_number(self, "alpha", at_least=0)
        check_number(self, "l1_ratio", at_least=0, at_most=1, or_none=self.penalty != "elasticnet")
        check_number(self, "max_iter", at_least=1, integer=True)
        check_number(self, "tol", at_least=0, or_none=True)
        check_number(self, "eta0", above=0)
        check_number(self, "validation_fraction", above=0, at_most=1)
        if self.validation_fraction == 1:
            raise invalid(self, "validation_fraction", "below 1")
        check_number(self, "n_iter_no_change", at_least=1, integer=True)
        check_flags(self, "fit_intercept", "shuffle", "early_stopping", "warm_start")
        for name, least in (("average", 1), ("verbose", 0)):
            if not isinstance(getattr(self, name), bool | np.bool_):
                check_number(self, name, at_least=least, integer=True)
        check_jobs(self)

    @property
    def _draws_from_global_state(self) -> bool:
        return self.random_state is None and (self.shuffle or self.early_stopping)

    def _check_streamable(self) -> None:
        if self.early_stopping:
            raise ValueError(needs_memory("early_stopping", f"Use {type(self).__name__} without it"))

    def _learn(self, data: TrainingSet, coef: Input = None, intercept: Input = None) -> Fitted:
        data.require_two_labels()
        if self.warm_start and hasattr(self, "coef_"):
            coef = self.coef_ if coef is None else coef
            intercept = self.intercept_ if intercept is None else intercept
        fitted, history = self._descend(data, self._plan(data), _start(data, coef, intercept))
        if self.tol is not None and not history.converged:
            warn(
                f"{type(self).__name__} had not met its stopping rule after max_iter={self.max_iter} epochs. "
                "Raise max_iter, or set tol=None if that many is what you want.",
                ConvergenceWarning,
            )
        return fitted

    def _descend(self, data: TrainingSet, plan: EpochPlan, start: Progress) -> tuple[Fitted, EpochHistory]:
        with thread_limit(self.n_jobs):
            progress, history = descend(data, plan, start)
        coef, intercept = progress.answer()
        return {
            "coef_": coef,
            "intercept_": intercept,
            "n_iter_": len(history.losses),
            "t_": progress.step,
            "mistakes_": np.array(history.mistakes),
            "loss_curve_": np.array(history.losses),
            "_progress_": progress if self.average else None,
        }, history

    def _plan(self, data: TrainingSet) -> EpochPlan:
        alpha = float(self.alpha)
        strength = 0.0 if self.penalty is None else alpha
        l1_share = float(self.l1_ratio if self.penalty == "elasticnet" else self.penalty == "l1")
        rule = sgd.Rule(
            loss=LOSSES[self.loss],
            schedule=SCHEDULES[self.learning_rate],
            fit_intercept=bool(self.fit_intercept),
            epsilon=float(self.epsilon),
            alpha=alpha,
            power=float(self.power_t),
            l1=strength * l1_share,
            l2=strength * (1 - l1_share),
            average_from=float(self.average or np.inf),
        )
        return EpochPlan(
            rule,
            # Bottou's first rate: the size that a weight is expected to reach.
            rate=alpha**-0.25 if self.learning_rate == "optimal" else float(self.eta0),
            class_factors=data.unweighted().class_factors(self.class_weight),
            seed=draw_seed(self.random_state) if self.shuffle else None,
            max_epochs=self.max_iter,
            tol=self.tol,
            patience=self.n_iter_no_change,
            cuts_rate=self.learning_rate == "adaptive",
            # A penalty goes on moving the weights, mistakes or not.
            stops_when_clean=self._stops_when_clean and strength == 0,
            held_out=self._held_out(data) if self.early_stopping else None,
            report=print if self.verbose else None,
        )

    def _held_out(self, data: TrainingSet) -> Integers:
        from sklearn.model_selection import StratifiedShuffleSplit

        splitter = StratifiedShuffleSplit(
            1, test_size=self.validation_fraction, random_state=random_source(self.random_state)
        )
        try:
            with filters_lock:
                _, rows = next(splitter.split(data.codes, data.codes))
        except ValueError as error:
            raise ValueError(
                f"early_stopping cannot hold out validation_fraction={self.validation_fraction} of each "
                f"class: {error} Change the fraction, add rows, or turn early_stopping off."
            ) from error
        if data.source.weight is not None and not data.source.weight[rows].any():
            raise ValueError(
                "The sample weights for validation set are all zero. Drop the rows of weight 0, or use "
                "another random_state."
            )
        return np.sort(rows)


def _start(data: TrainingSet, coef: Input, intercept: Input) -> Progress:
    n_problems = len(data.classes) if len(data.classes) > 2 else 1
    require_room_for_model(n_problems, data.source.n_columns, copies=3)
    return Progress(
        _initial(coef, (n_problems, data.source.n_columns), "coef_init"),
        _initial(intercept, (n_problems,), "intercept_init"),
    )


def _initial(given: Input, shape: tuple[int, ...], name: str) -> Floats:
    if given is None:
        return np.zeros(shape)
    values = as_floats(given.toarray() if sp.issparse(given) else given, name)
    if values.shape != shape and (1, *values.shape) != shape:
        raise ValueError(
            f"The starting values ({name}, or the earlier fit's) have shape {values.shape}, but this data "
            f"needs {shape}. Give that shape, or start afresh with fit and warm_start=False."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinity. Give finite starting values.")
    return values.reshape(shape)
