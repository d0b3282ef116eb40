"""The linear support vector machine."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastlin._data.inputs import needs_memory
from fastlin._data.training_set import TrainingSet
from fastlin._objective.loss import HINGE, SQUARED_HINGE
from fastlin._runtime.memory import require_room_for_model
from fastlin._solvers.plan import find_optimum
from fastlin._solvers.plan_labels import plan_labels
from fastlin._solvers.stopping import Outcome, Solution, Start
from fastlin.estimators._base import Fitted
from fastlin.estimators._parameters import check_choice, check_number, invalid
from fastlin.estimators._schemas import LinearSchema
from fastlin.estimators.linear.column_penalties import refuse_column_penalties
from fastlin.estimators.linear.convex import PathClassifier, solvers_of
from fastlin.estimators.linear.problems import Problems

_LOSSES = {"squared_hinge": SQUARED_HINGE, "hinge": HINGE}


class LinearSVC(PathClassifier):
    """A linear support vector machine; one against the rest for more than two classes.

    Minimises ``C * sum(weight * loss) + penalty``, where the intercept is penalised as the weight of a column
    that holds ``intercept_scaling``. The defaults reach the optimum to a relative 1e-6; a fit that does not
    get there warns.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        ``|w|^2 / 2`` or ``|w|_1``. L1 gives exact zeros, and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
    dual : "auto" or bool, default="auto"
        Accepted for compatibility: the primal and the dual have the same optimum, and the faster is chosen.
    tol : float, default=1e-4
        The relative gap to the optimum is under ``100 * tol**2``.
    C : float, default=1.0
        The inverse strength of the penalty.
    multi_class : {"ovr"}, default="ovr"
        "crammer_singer" is not supported.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        A greater value weakens the penalty on the intercept.
    class_weight : dict or "balanced", optional
        Multiplies the sample weights. With more than two classes, a class's weight counts only in its own
        problem against the rest, as in scikit-learn.
    verbose : int, default=0
        If positive, print the plan of solvers and the objective's course to standard error.
    random_state : int or RandomState, optional
        Seeds the solvers' sampling and shuffling. By default the seed is fixed, so that fits repeat exactly.
    max_iter : int, default=1000
    warm_start : bool, default=False
        Start from the last fit's coefficients, if they have the right shape.
    penalty_factor, bounds
        A factor on each column's penalty, and limits on its weight, as for ``LogisticRegression``. They need
        the squared hinge.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,); 0.0 without ``fit_intercept``
    n_iter_ : int
        The most iterations that any class took.
    solver_ : str
        The solvers that ran, joined by "+", such as "dual_cd+multipliers". docs/architecture.md lists them.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.
    """

    _stored_as = LinearSchema("n_iter_", "solver_")

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        warm_start: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self, "penalty", "l2", "l1")
        check_choice(self, "loss", *_LOSSES)
        check_choice(self, "dual", "auto", True, False)
        check_number(self, "C", above=0)
        if self.penalty == "l1" and self.loss == "hinge":
            raise invalid(self, "penalty", "'l2' when loss='hinge' (for zeros, use loss='squared_hinge')")
        if self.loss == "hinge":
            refuse_column_penalties(self, "loss='hinge'", "Use loss='squared_hinge'")
        if self.multi_class != "ovr":
            raise invalid(
                self, "multi_class", "'ovr' (for a joint model of all classes, use LogisticRegression)"
            )

    def _check_streamable(self) -> None:
        if self.loss == "hinge":
            option = "loss='hinge'"
            raise ValueError(
                needs_memory(f"LinearSVC({option})", f"Use LinearSVC() or SGDClassifier({option})")
            )

    def _problems(self, data: TrainingSet) -> Problems:
        data.require_two_labels()
        n_classes, factors = len(data.classes), data.class_factors(self.class_weight)
        require_room_for_model(n_classes if n_classes > 2 else 1, data.source.n_columns, copies=3)
        if n_classes == 2 and self.class_weight is not None:
            data = data.with_class_factors(factors)
            data.require_two_labels()
        return Problems(
            data,
            _LOSSES[self.loss],
            self._column_penalties(data),
            l1_ratio=float(self.penalty == "l1"),
            has_bias=self.fit_intercept,
            seed=self._seed(),
            bias_column=float(self.intercept_scaling),
            rest_factors=factors if n_classes > 2 else None,
        )

    def _learn(self, data: TrainingSet) -> Fitted:
        problems, warm = self._problems(data), self._warm_hyperplanes(data)
        if warm is None and len(problems) > 1:
            stop = self._stopping()
            if together := plan_labels(problems.at(self.C), len(problems), stop):
                return self._fitted(problems, self.C, problems.in_batches(self.C, together, stop), True)

        def solve(k: int) -> Solution:
            problem = problems.at(self.C, k)
            start = Start(None if warm is None else problem.feasible(np.append(warm[0][k], warm[1][k])))
            return find_optimum(problem, start, self._stopping(problems.label(k)))

        return self._fitted(problems, self.C, problems.each(solve), True)

    def _fitted(self, problems: Problems, C: float, solutions: Sequence[Solution], is_first: bool) -> Fitted:
        self._report(next((s for s in solutions if s.outcome is not Outcome.CONVERGED), solutions[0]))
        thetas = np.array([solution.theta for solution in solutions])
        return {
            "coef_": thetas[:, :-1].copy(),
            "intercept_": thetas[:, -1].copy() if self.fit_intercept else 0.0,
            "solver_": solvers_of(solutions),
            "n_iter_": max(solution.iterations for solution in solutions),
        }
