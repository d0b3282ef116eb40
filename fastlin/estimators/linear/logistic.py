"""Logistic and softmax regression."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastlin import _sklearn_spellings as spellings
from fastlin._data.binomial import as_offset, binomial_training_set, with_offset
from fastlin._data.inputs import is_stream, needs_memory
from fastlin._data.training_set import TrainingSet
from fastlin._kernels.links import BEST, LOG_PROBABILITIES, PROBABILITIES, SCORES, apply_link
from fastlin._models.prediction import link_width
from fastlin._models.separation import is_separated
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.problem import Problem
from fastlin._runtime.warn import warn
from fastlin._solvers.gradient_descent import gradient_descent
from fastlin._solvers.plan import find_optimum
from fastlin._solvers.stopping import Outcome, Solution, Start
from fastlin._types import Array, Floats, Input
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._base import Fitted, ProbabilisticClassifier
from fastlin.estimators._jobs import check_jobs, thread_limit
from fastlin.estimators._parameters import check_choice, check_flags, check_number, invalid
from fastlin.estimators._schemas import LinearSchema
from fastlin.estimators._streaming import by_parts
from fastlin.estimators.linear.column_penalties import refuse_column_penalties
from fastlin.estimators.linear.convex import PathClassifier
from fastlin.estimators.linear.inference import summarise
from fastlin.estimators.linear.problems import Problems
from fastlin.estimators.linear.summary import Summary


class LogisticRegression(PathClassifier, ProbabilisticClassifier):
    """Logistic regression for two classes, softmax regression for more.

    Minimises ``C * sum(weight * cross_entropy) + (1 - l1_ratio) * |w|^2 / 2 + l1_ratio * |w|_1``. The
    intercept is never penalised. The defaults reach the optimum to a relative 1e-6, whatever the columns'
    units and offsets; a fit that does not get there warns.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet", None}, optional
        The older way to choose the penalty. If given, it overrides ``l1_ratio`` (None overrides ``C``).
    C : float, default=1.0
        The inverse strength of the penalty; ``np.inf`` for none.
    l1_ratio : float, default=0.0
        0 for L2, 1 for L1, and between them the elastic net. Any L1 share gives exact zeros.
    dual : bool, default=False
        Accepted for compatibility: the primal and the dual have the same optimum, and the faster is chosen.
    tol : float, default=1e-4
        Bounds the Newton decrement relative to the objective, which has no units; the relative gap to the
        optimum is then under ``100 * tol**2``. For ``solver="gd"``, bounds the mean gradient's entries.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        Accepted for compatibility: it cannot change the optimum of an intercept without a penalty.
    class_weight : dict or "balanced", optional
        Multiplies the sample weights.
    random_state : int or RandomState, optional
        Seeds the solvers' sampling and shuffling. By default the seed is fixed, so that fits repeat exactly.
    solver : str, default="lbfgs"
        "auto" and each of scikit-learn's names mean "find the optimum", by a method chosen from the data's
        shape. "gd" is the textbook's gradient descent from w = 0.
    max_iter : int, default=100
        The most iterations. One is a model of the curvature with the steps taken under it, an epoch of the
        dual solver, or a step of "gd".
    verbose : int, default=0
        If positive, print the plan of solvers and the objective's course to standard error.
    warm_start : bool, default=False
        Start from the last fit's coefficients, if they have the right shape.
    n_jobs : int, optional
        The most threads for ``fit``. None and -1 mean ``fastlin.get_num_threads()``, -2 all but one.
    learning_rate : float, optional
        The step of ``solver="gd"`` on the mean objective. By default, one that is sure to descend.
    penalty_factor : array-like of shape (n_features,) or dict, optional
        Multiplies each column's L1 and L2 terms, so 0 leaves a column unpenalised. A dict or a Series goes by
        column name or position, and leaves the others at 1.
    bounds : (lower, upper) or dict, optional
        Limits on the weights: each a number, an array of shape (n_features,), or None for no limit. A dict
        gives such a pair for some columns. All classes have the same factors and bounds, and the intercept
        has neither.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    n_iter_ : ndarray of shape (1,)
    solver_ : str
        The solvers that ran, joined by "+", such as "sample+lbfgs". docs/architecture.md lists them.
    loss_curve_ : list of float
        The objective divided by ``C * sum(weight)``, at each accepted point where the solver measured it.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.

    Examples
    --------
    >>> from fastlin import LogisticRegression
    >>> LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"]).predict([[2.5]]).tolist()
    ['yes']
    """

    _stored_as = LinearSchema("n_iter_", "loss_curve_", "solver_")

    def __init__(
        self,
        penalty: str | None = spellings.UNSET,
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        learning_rate: float | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.learning_rate = learning_rate
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    def fit(
        self,
        X: Input,
        y: Input = None,
        sample_weight: Input = None,
        *,
        offset: Input = None,
        trials: Input = None,
    ) -> Self:
        """Fit the model. If that fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Class labels, or with ``trials``, the number of successes.
        sample_weight : array-like of shape (n_samples,), optional
            Weights of zero or more.
        offset : array-like of shape (n_samples,), or (n_samples, n_classes) for softmax, optional
            Known log-odds, added to each row's score. Pass the new rows' offsets when predicting.
        trials : array-like of shape (n_samples,), optional
            Each row then stands for ``y`` rows of class 1 and ``trials - y`` rows of class 0.

        Returns
        -------
        self
        """
        self._check_parameters()
        if type(X) is not np.ndarray and is_stream(X):
            if offset is not None or trials is not None:
                raise ValueError(needs_memory("A fit with offset or trials", "Weights do run there"))
            return self._fit_stream(X, y, sample_weight)
        if trials is None:
            data = self._training_set(X, y, sample_weight)
        else:
            data = binomial_training_set(X, y, trials, sample_weight)
        return self._fit(with_offset(data, offset))

    @by_parts(shapes.scores)
    def decision_function(self, X: Input, *, offset: Input = None) -> Floats:
        """Return ``X @ coef_.T + intercept_ + offset``: for two classes the log-odds of ``classes_[1]``.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        offset : array-like, optional
            Added to the scores, as in `fit`. It needs X in memory.
        """
        scores = self._predict_shifted(X, SCORES, offset)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @by_parts(shapes.labels)
    def predict(self, X: Input, *, offset: Input = None) -> Array:
        """Return the most probable class of each row; a tie goes to the first in ``classes_``.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        offset : array-like, optional
            Added to the scores, as in `fit`. It needs X in memory.
        """
        best = self._predict_shifted(X, BEST, offset)
        return self.classes_[best[:, 0].astype(np.intp)]

    @by_parts(shapes.per_class)
    def predict_proba(self, X: Input, *, offset: Input = None) -> Floats:
        """Return probabilities of shape (n_samples, n_classes), in the order of ``classes_``.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        offset : array-like, optional
            Added to the scores, as in `fit`. It needs X in memory.
        """
        if offset is None:
            return self._predict(X, PROBABILITIES)
        return self._predict_shifted(X, PROBABILITIES, offset)

    @by_parts(shapes.per_class)
    def predict_log_proba(self, X: Input, *, offset: Input = None) -> Floats:
        """Return the logarithm of ``predict_proba``, finite even where that underflows to 0.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        offset : array-like, optional
            Added to the scores, as in `fit`. It needs X in memory.
        """
        return self._predict_shifted(X, LOG_PROBABILITIES, offset)

    def summary(
        self,
        X: Input,
        y: Input = None,
        sample_weight: Input = None,
        *,
        offset: Input = None,
        trials: Input = None,
        confidence: float = 0.95,
        robust: bool = False,
        reference: Any = None,
        names: Input = None,
    ) -> Summary:
        """Return the coefficients with their standard errors, tests, limits and odds ratios.

        Fit with ``C=np.inf``. Whatever makes the figures invalid, such as a penalty, separation or
        collinearity, gives a warning and an entry in the result's ``caveats``.

        Parameters
        ----------
        X, y, sample_weight, offset, trials
            As they were passed to ``fit``.
        confidence : float, default=0.95
        robust : bool, default=False
            Base the tests and limits on the sandwich errors (HC0), which take each row as one observation,
            rather than on the classical errors, which take a weight as a count of identical rows.
        reference : label, optional
            The class that the others' log-odds are against; by default ``classes_[0]``.
        names : list of str, optional
            The columns' names; by default a data frame's own, or those of the `TableEncoder` that made X.

        Returns
        -------
        Summary
            Prints as a table. Its columns are attributes, and ``to_dict()`` suits a data frame.
        """
        return summarise(self, X, y, sample_weight, offset, trials, confidence, robust, reference, names)

    def _predict_shifted(self, X: Input, link: int, offset: Input) -> Floats:
        if offset is None:
            return self._predict(X, link)
        scores = self._predict(X, SCORES)
        scores += as_offset(offset, len(scores), len(self.classes_))
        if link == SCORES:
            return scores
        out = np.empty((len(scores), link_width(scores.shape[1], link)))
        apply_link(np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores, link, out)
        return out

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self, "penalty", *spellings.PENALTIES, None)
        check_choice(self, "solver", *spellings.LOGISTIC_SOLVERS, "gd")
        check_number(self, "C", above=0, at_most=math.inf)
        check_number(
            self, "l1_ratio", at_least=0, at_most=1, or_none=not spellings.needs_l1_ratio(self.penalty)
        )
        check_jobs(self)
        check_number(self, "learning_rate", above=0, or_none=True)
        check_flags(self, "dual")
        if self.learning_rate is not None and self.solver != "gd":
            raise invalid(self, "learning_rate", "None unless solver='gd'")
        if self.solver == "gd" and self._penalties()[1] > 0:
            raise invalid(self, "solver", "other than 'gd' for an L1 penalty, which has no gradient")
        if self.solver == "gd":
            refuse_column_penalties(self, "solver='gd'", "Use the default solver")

    def _penalties(self) -> tuple[float, float]:
        """The strengths of the L2 and L1 penalties beside the summed loss."""
        strength, ratio = spellings.strength_and_l1_ratio(self.penalty, self.C, self.l1_ratio)
        return strength * (1 - ratio), strength * ratio

    def _fit(self, data: TrainingSet) -> Self:
        # The solvers hold BLAS themselves where they use it; a tiny fit would notice the cost.
        return self._commit(data, self._learn(data))

    def _problems(self, data: TrainingSet) -> Problems:
        data = data.with_class_weight(self.class_weight)
        data.require_two_labels()
        _, ratio = spellings.strength_and_l1_ratio(self.penalty, 1.0, self.l1_ratio)
        return Problems(data, LOGISTIC, self._column_penalties(data), ratio, self.fit_intercept, self._seed())

    def _learn(self, data: TrainingSet) -> Fitted:
        spellings.warn_if_penalty_overrides(self.penalty, self.C, self.l1_ratio)
        problem = self._problems(data).at(math.inf if self.penalty is None else self.C)
        with thread_limit(self.n_jobs):
            return self._attributes(problem, self._solve(problem, self._warm_start(data, problem)))

    def _learn_path(self, data: TrainingSet, Cs: Floats) -> Iterator[Fitted]:
        spellings.warn_if_penalty_overrides(self.penalty, self.C, self.l1_ratio)
        yield from super()._learn_path(data, Cs)

    def _fitted(self, problems: Problems, C: float, solutions: Sequence[Solution], is_first: bool) -> Fitted:
        problem = problems.at(C)
        self._with_C(C)._review(problem, solutions[0], may_be_separated=is_first or math.isinf(C))
        return self._attributes(problem, solutions[0])

    @staticmethod
    def _attributes(problem: Problem, solution: Solution) -> Fitted:
        (W, b), total = problem.layout.split(solution.theta), sum(problem.class_totals.tolist())
        return {
            "coef_": W.copy(order="K"),
            "intercept_": b - b.mean() if len(b) > 1 else b.copy(),
            "n_iter_": np.array([solution.iterations], np.int32),
            "solver_": solution.solver,
            "loss_curve_": [value / total for value in solution.values],
        }

    def _warm_start(self, data: TrainingSet, problem: Problem) -> Start:
        hyperplanes = self._warm_hyperplanes(data)
        return Start(None if hyperplanes is None else problem.feasible(problem.layout.join(*hyperplanes)))

    def _solve(self, problem: Problem, start: Start) -> Solution:
        if self.fit_intercept and np.count_nonzero(problem.class_totals) < 2:
            warn(
                "Only one class has any weight, so the likelihood has no maximum, and the model always "
                "predicts that class. Give some weight to a row of another class.",
                ConvergenceWarning,
            )
            return Solution(problem.null_model(), Outcome.VANISHED, 0, [])
        if self.solver == "gd":
            solution = gradient_descent(problem, start, self._stopping(), self.learning_rate)
        else:
            solution = find_optimum(problem, start, self._stopping())
        self._review(problem, solution, may_be_separated=self.solver != "gd")
        return solution

    def _review(self, problem: Problem, solution: Solution, may_be_separated: bool) -> None:
        is_final = may_be_separated and solution.outcome is not Outcome.EXHAUSTED
        if solution.outcome is Outcome.VANISHED or (
            is_final and problem.penalty.spares_a_column and is_separated(problem, solution.theta)
        ):
            advice = "Give them a penalty_factor above 0" if any(self._penalties()) else "Use a finite C"
            warn(
                "The classes are separable, wholly or in part, by columns without a penalty, so the "
                f"likelihood has no maximum and their coefficients' size is arbitrary. {advice}.",
                ConvergenceWarning,
            )
            solution = solution._replace(outcome=Outcome.VANISHED)
        self._report(solution)
