"""Learning from unlabelled rows by expectation-maximisation."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import get_tags

from fastlin._data.classes import check_class_count, encode, label_column
from fastlin._data.inputs import require_resident
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import as_array, as_weights, frozen, is_missing
from fastlin._kernels.links import PROBABILITIES
from fastlin._models.links import softmax
from fastlin._runtime.memory import require_room_for_table
from fastlin._runtime.warn import warn
from fastlin._types import Array, Floats, Input
from fastlin.estimators._base import Fitted
from fastlin.estimators._one_pass import OnePassClassifier
from fastlin.estimators._parameters import check_number, invalid
from fastlin.estimators.generative.base import GenerativeClassifier
from fastlin.estimators.generative.bayes_schemas import EMSchema

_UNLABELLED = -1


class EMClassifier(GenerativeClassifier):
    """A generative model fitted to labelled and unlabelled rows together.

    It starts from the labelled rows. Each step then shares every unlabelled row among the classes by its
    posterior, and fits again. The objective is log p(x, y) over the labelled rows, plus log p(x) over the
    others, plus the log-prior that the model's ``alpha`` stands for. It never falls, unless the model moves
    its covariances away from maximum likelihood (``ddof``, shrinkage, ``reg_param``, a large
    ``var_smoothing``). What it reaches is a local optimum, which helps as far as the model suits the data.

    Parameters
    ----------
    estimator : estimator
        One of fastlin's models of p(x, y): discriminant analysis, or any naive Bayes but ``ComplementNB``.
    missing_label : label, optional
        A label, such as -1, that marks a row as unlabelled. None, NaN and null always do.
    unlabelled_weight : float, default=1.0
        Multiplies the weight of the unlabelled rows, so that many of them need not outvote the labels.
    max_iter : int, default=200
    tol : float, default=1e-4
        Stop when a step changes the objective by no more than this for each unit of row weight.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy of ``estimator``.
    classes_ : ndarray of shape (n_classes,)
    objective_curve_ : ndarray of shape (n_iter_,)
        The objective after each step.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.
    """

    _stored_as = EMSchema()
    estimator_: Any

    def __init__(
        self,
        estimator: Any,
        *,
        missing_label: Any = None,
        unlabelled_weight: float = 1.0,
        max_iter: int = 200,
        tol: float = 1e-4,
    ) -> None:
        self.estimator = estimator
        self.missing_label = missing_label
        self.unlabelled_weight = unlabelled_weight
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: Input, y: Input = None, sample_weight: Input = None) -> Self:
        """Fit the model. If that fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : whatever ``estimator`` takes, of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            The labels, with None, NaN or ``missing_label`` where there is none.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        self._check_parameters()
        require_resident(X, type(self).__name__, "Use its estimator on the labelled rows")
        table = self.estimator._first_table(X)
        classes, codes = self._encode(y, table.shape[0])
        check_class_count(classes, len(codes), self._MOST_LONE_CLASSES)
        weight = as_weights(sample_weight, len(codes))
        return self._fit(TrainingSet(ResidentSource(table, codes, weight), classes))

    def sample(self, n_samples: int = 1, random_state: Any = None, **options: Any) -> tuple[Any, Array]:
        """Return ``estimator_.sample(n_samples, random_state, **options)``: rows and their labels.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, Generator or RandomState, optional
        **options : dict
            Such as the ``length`` of ``MultinomialNB.sample``.
        """
        self._require_fitted()
        return self.estimator_.sample(n_samples, random_state, **options)

    def score(self, X: Input, y: Input = None, sample_weight: Input = None) -> float:
        """Return the accuracy of ``predict(X)`` on the rows that have a label.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
        """
        from fastlin.metrics import accuracy_score

        require_resident(X, "EMClassifier.score", "Use estimator_.score on the labelled rows")
        guess = self.predict(X)
        classes, codes = self._encode(y, len(guess))
        rows, weight = codes != _UNLABELLED, as_weights(sample_weight, len(guess))
        return accuracy_score(
            classes[codes[rows]], guess[rows], sample_weight=None if weight is None else weight[rows]
        )

    @property
    def coef_(self) -> Floats:
        """The weights of ``estimator_``, if it is linear."""
        self._require_fitted()
        return self.estimator_.coef_

    @property
    def intercept_(self) -> Floats:
        """The bias that goes with each row of ``coef_``."""
        self._require_fitted()
        return self.estimator_.intercept_

    def _check_parameters(self) -> None:
        model = self.estimator
        if not (isinstance(model, OnePassClassifier) and isinstance(model, GenerativeClassifier)):
            raise invalid(self, "estimator", "one of fastlin's models of p(x, y), such as MultinomialNB()")
        if getattr(model, "class_weight", None) is not None:
            raise invalid(self, "estimator", "free of class_weight, as not every row has a class")
        model._check_parameters()
        model._check_incremental()
        if np.ndim(self.missing_label):
            raise invalid(self, "missing_label", "a single label, or None")
        check_number(self, "unlabelled_weight", at_least=0)
        check_number(self, "max_iter", at_least=1, integer=True)
        check_number(self, "tol", at_least=0)

    def _encode(self, y: Input, n_rows: int) -> tuple[Array, Array]:
        """The classes, and each row's position among them, or ``_UNLABELLED``."""
        missing = np.zeros(n_rows, bool)
        if y is not None and (y := _label_cells(y)).ndim and y.size == n_rows:
            cells = y.ravel().tolist()
            missing[:] = [is_missing(cell) or cell == self.missing_label for cell in cells]
            if missing.all():
                raise ValueError(
                    "Input y contains NaN or missing_label in every row. Label some of each class."
                )
            y = y.copy()
            # Fill in any real label, so that the usual checks can run.
            y.flat[missing] = y.flat[missing.argmin()]
        classes, codes = encode(label_column(y, n_rows))
        return classes, frozen(np.where(missing, _UNLABELLED, codes))

    def _learn(self, data: TrainingSet) -> Fitted:
        model, table, codes = clone(self.estimator), data.source.table, data.codes
        (labelled,), unlabelled = np.nonzero(codes != _UNLABELLED), codes == _UNLABELLED
        weight = np.where(unlabelled, float(self.unlabelled_weight), 1.0)
        weight *= 1.0 if data.source.weight is None else data.source.weight
        if not weight[labelled].any():
            raise ValueError("Every labelled row has a sample_weight of zero. Give some of them weight.")

        def summarise(y: Array, row_weight: Floats) -> Any:
            source = replace(data.source, y=frozen(y), weight=frozen(row_weight))
            return model._summarise(replace(data, source=source))

        def refit(statistic: Any) -> None:
            model._commit(data, model._solved(statistic, data.classes, table.names))

        shape = len(codes), len(data.classes)
        require_room_for_table(shape, 5, "EM, which weighs every row in every class,", "Use fewer rows")
        known = summarise(np.maximum(codes, 0), weight * ~unlabelled)
        refit(known)
        if problem := getattr(model, "_unsolved_", None):
            raise ValueError(f"The labelled rows alone give no model to start from. {problem}")
        joint, K = model._log_joint(table), len(data.classes)
        curve: list[float] = []
        for _ in range(self.max_iter):
            if weight[unlabelled].any():
                posterior, statistic = _posterior(model, table, joint), known.regrouped(np.arange(K), K)
                for k in range(K):
                    statistic.merge(summarise(np.full_like(codes, k), weight * unlabelled * posterior[:, k]))
                refit(statistic)
                joint = model._log_joint(table)
            likelihood = logsumexp(joint, axis=1)
            likelihood[labelled] = joint[labelled, codes[labelled]]
            curve.append(weight[weight > 0] @ likelihood[weight > 0] + model._log_parameter_prior())
            if not weight[unlabelled].any() or _has_settled(curve, self.tol * weight.sum()):
                break
        else:
            warn(
                f"EMClassifier had not settled after max_iter={self.max_iter} steps. Raise max_iter or tol.",
                ConvergenceWarning,
            )
        return {"estimator_": model, "objective_curve_": np.array(curve), "n_iter_": len(curve)}

    def _predict(self, X: Input, link: int) -> Floats:
        self._require_fitted()
        return self.estimator_._predict(X, link)

    def _log_joint(self, X: Input) -> Floats:
        return self.estimator_._log_joint(X)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.classifier_tags.poor_score = (
            inner.classifier_tags is not None and inner.classifier_tags.poor_score
        )
        return tags


def _label_cells(y: Input) -> Array:
    """NumPy would turn a column of integers with nulls into floats, and so change the labels."""
    labels = as_array(y, "y")
    as_list = getattr(y, "to_list", getattr(y, "to_pylist", None))
    if labels.dtype.kind == "f" and as_list and np.isnan(labels).any():
        return np.array(as_list(), dtype=object)
    return labels


def _posterior(model: Any, table: Any, joint: Floats) -> Floats:
    # A row has probability 0 in every class. The model has its own rule for that.
    if np.isinf(joint.max(axis=1)).any():
        return model._predict(table, PROBABILITIES)
    return softmax(joint)


def _has_settled(curve: list[float], tolerance: float) -> bool:
    return len(curve) > 1 and (curve[-1] == curve[-2] or abs(curve[-1] - curve[-2]) <= tolerance)
