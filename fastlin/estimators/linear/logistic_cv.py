"""Logistic regression that chooses its penalty by cross-validation."""

import numbers
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastlin import _sklearn_spellings as spellings
from fastlin._data.classes import encode_as, label_column
from fastlin._data.inputs import as_table, require_resident
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.memory.views import copy_rows, view_rows
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import as_weights, frozen
from fastlin._models.separation import is_separated
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.warn import warn
from fastlin._solvers.stopping import Outcome, Solution
from fastlin._types import Floats, Input, Integers
from fastlin.estimators._base import Fitted, ProbabilisticClassifier
from fastlin.estimators._jobs import check_jobs, thread_limit
from fastlin.estimators._parameters import LEAST_INVERTIBLE, check_choice, check_flags, invalid
from fastlin.estimators._routing import Keywords, of_rows, routed, router_of
from fastlin.estimators._schemas import LinearSchema
from fastlin.estimators._selection.path_scores import path_scores
from fastlin.estimators._selection.scoring import (
    Metric,
    as_scorer,
    call_scorer,
    responses_of,
)
from fastlin.estimators._selection.splits import Split, fold_rounds, training_fold
from fastlin.estimators.linear.convex import ConvexClassifier, solvers_of
from fastlin.estimators.linear.logistic import LogisticRegression
from fastlin.estimators.linear.problems import Problems
from fastlin.metrics._inputs import require_same_kind


class LogisticRegressionCV(ConvexClassifier, ProbabilisticClassifier):
    """``LogisticRegression`` with ``C`` and ``l1_ratio`` chosen by cross-validation.

    Each fold walks from the strongest penalty to the weakest, and every point reaches its optimum.

    Parameters
    ----------
    Cs : int or array-like, default=10
        The values of C, or how many to space evenly in logarithm from 1e-4 to 1e4.
    l1_ratios : array-like, optional
        The values of ``l1_ratio``. By default the penalty is L2.
    cv : int, splitter or iterable of (train, test) row numbers, optional
        A number of stratified folds; 5 by default.
    scoring : str, scorer or None, default="neg_log_loss"
        As for ``model_selection.k_fold``; None is accuracy. ``score`` uses it too.
    refit : bool, default=True
        Fit all rows at the best mean score. If False, average each fold's best coefficients and parameters.
    class_weight : dict or "balanced", optional
        Weighs the fits but not the scores. "balanced" counts all rows, not each fold's.
    use_legacy_attributes : bool, default=True
        Chooses between the shapes below.
    penalty : {"l2", "l1", "elasticnet"}, optional
        The older way to choose the penalty. Only "elasticnet" uses ``l1_ratios``.
    fit_intercept, dual, solver, tol, max_iter, n_jobs, verbose, intercept_scaling, random_state
        As for ``LogisticRegression``, but without ``solver="gd"``.
    penalty_factor, bounds
        A factor on each column's penalty, and limits on its weight, as for ``LogisticRegression``.

    Attributes
    ----------
    classes_, coef_, intercept_, solver_, n_features_in_, feature_names_in_
        As for ``LogisticRegression``.
    Cs_, l1_ratios_ : ndarray
        The grid. ``l1_ratios_`` is ``[None]`` if none were given.
    C_, l1_ratio_ : float
        The choice. Legacy: an array that repeats it for each row of ``coef_``.
    scores_, n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_cs)
        Legacy: the shape is (n_folds, n_cs), or (n_folds, n_cs, n_l1_ratios) if ``l1_ratios`` was given;
        ``scores_`` is a dict of those by class, and ``n_iter_`` has a first axis of length 1.
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_cs, len(coef_), n_features + fit_intercept)
        Legacy: a dict by class, with the axes of the legacy scores and then one for the coefficients.

    Examples
    --------
    >>> from fastlin import LogisticRegressionCV
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 0, 1, 1, 1]
    >>> LogisticRegressionCV(Cs=[0.01, 1], cv=3).fit(X, y).C_.tolist()
    [1.0]
    """

    _stored_as = LinearSchema(
        "n_iter_", "C_", "Cs_", "l1_ratio_", "l1_ratios_", "scores_", "coefs_paths_", "solver_"
    )
    warm_start = False

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = spellings.UNSET,
        scoring: Any = "neg_log_loss",
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = True,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    def fit(
        self, X: Input, y: Input = None, sample_weight: Input = None, *, groups: Input = None, **params: Any
    ) -> Self:
        """Score the grid on every fold, and fit the best. If that fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Weighs the rows in both the fits and the scores.
        groups : array-like of shape (n_samples,), optional
            The rows of a group stay on one side of each split. A splitter receives them.
        **params : dict
            Under scikit-learn's metadata routing, whatever the splitter and the scorer request.

        Returns
        -------
        self
        """
        self._check_parameters()
        require_resident(X, type(self).__name__, "Use LogisticRegression, which can")
        to_split, to_score = routed(self, "fit", {"sample_weight": sample_weight, "groups": groups}, params)
        data = self._training_set(X, y, sample_weight)
        weighted = data.with_class_weight(self.class_weight)
        weighted.require_two_classes()
        cv, labels, groups = self.cv, data.classes[data.codes], to_split.get("groups", groups)
        if to_split.keys() - {"groups"}:
            cv, groups = cv.split(X, labels, **to_split), None
        rounds = fold_rounds(cv, X, labels, data.codes, len(data.classes), groups)
        score = partial(self._test_scores, X, data, to_score)
        with serial_blas, thread_limit(self.n_jobs):
            fitted = self._search(weighted, chain.from_iterable(rounds), score)
        return self._commit(data, fitted)

    def score(self, X: Input, y: Input = None, sample_weight: Input = None, **score_params: Any) -> float:
        """Return the score that ``scoring`` names, which by default is minus the log loss.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
        **score_params : dict
            Under scikit-learn's metadata routing, whatever the scorer requests.
        """
        self._require_fitted()
        _, to_score = routed(self, "score", {"sample_weight": sample_weight}, score_params)
        require_resident(X, "LogisticRegressionCV.score", "Apply a metric to its predictions")
        scorer, table = self._scorer(), as_table(X)
        labels, weight = label_column(y, table.shape[0]), as_weights(sample_weight, table.shape[0])
        if not isinstance(scorer, Metric):
            if to_score is None:
                return call_scorer(scorer, self, X, labels, weight)
            return float(scorer(self, X, labels, **to_score))
        require_same_kind(self.classes_, labels, "classes_", "y")
        if self.scoring in (None, "accuracy"):
            return super().score(table, labels, weight)
        classes = np.union1d(self.classes_, np.unique(labels))
        return scorer(responses_of(self, table, classes), encode_as(labels, classes), weight, len(classes))

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn which keywords of ``fit`` and ``score`` go to the splitter and the scorer."""
        return router_of(self, super().get_metadata_routing())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self, "penalty", *spellings.PENALTIES)
        check_choice(self, "solver", *spellings.LOGISTIC_SOLVERS)
        check_flags(self, "dual", "refit", "use_legacy_attributes")
        check_jobs(self)
        self._grid()
        self._scorer()
        spellings.warn_if_penalty_overrides_grid(self.penalty, self.l1_ratios)

    def _scorer(self) -> Metric | Callable[..., float]:
        return as_scorer("accuracy" if self.scoring is None else self.scoring)

    def _grid(self) -> tuple[Floats, Floats]:
        """The values of C, and the L1 ratios that take effect."""
        is_count = isinstance(self.Cs, numbers.Integral) and int(self.Cs) > 0
        Cs = np.logspace(-4, 4, self.Cs) if is_count else _numbers(self.Cs)
        if Cs is None or not (Cs >= LEAST_INVERTIBLE).all():
            raise invalid(self, "Cs", "a count of 1 or more, or a list of numbers above 0")
        is_plain = self.l1_ratios is None and not spellings.needs_l1_ratio(self.penalty)
        ratios = np.zeros(1) if is_plain else _numbers(self.l1_ratios)
        if ratios is None or not ((ratios >= 0) & (ratios <= 1)).all():
            raise invalid(self, "l1_ratios", "a list of numbers from 0 to 1")
        return Cs, spellings.grid_of_l1_ratios(self.penalty, ratios)

    def _search(self, data: TrainingSet, splits: Iterator[Split], score: Callable[..., Floats]) -> Fitted:
        (Cs, ratios), seed, columns = self._grid(), self._seed(), self._column_penalties(data)
        whole = Problems(data, LOGISTIC, columns, 0.0, self.fit_intercept, seed)
        layout = whole.at(1.0).layout
        scores, coefs, solutions = self._score_folds(whole, Cs, ratios, splits, score)
        iterations = np.array([s.iterations for s in solutions], np.int32).reshape(scores.shape)
        # With refit all folds share one choice. A tie goes to the first C, then to the first ratio.
        judged = _comparable(scores, self.refit).transpose(0, 2, 1)
        best_C, best_ratio = np.divmod(judged.reshape(len(judged), -1).argmax(axis=1), len(ratios))
        C, ratio = Cs[best_C].mean(), ratios[best_ratio].mean()
        best = coefs[np.arange(len(coefs)), best_ratio, best_C].mean(axis=0)
        best[:, :-1] = best[:, :-1].clip(columns.lower, columns.upper)  # A mean may round past a bound.
        whole.l1_ratio = float(ratio)
        if self.refit:
            solutions += self._walk(whole, np.array([C]), [layout.join(best[:, :-1], best[:, -1])])
            best = np.column_stack(layout.split(solutions[-1].theta))
        chosen = whole.at(C)
        self._report_worst(solutions, chosen.penalty.spares_a_column and self._separates(chosen, best))
        if layout.n_scores > 1:
            for values in (best, coefs):
                values[..., -1] -= values[..., -1].mean(axis=-1, keepdims=True)
        coefs = coefs if self.fit_intercept else coefs[..., :-1]
        found = {
            "C_": float(C),
            "l1_ratio_": float(ratio),
            "scores_": scores,
            "n_iter_": iterations,
            "coefs_paths_": coefs,
        }
        if self.use_legacy_attributes:
            keys = data.classes[-layout.n_scores :]
            found = spellings.legacy_attributes(found, keys, self.l1_ratios is not None, self.refit)
        return {
            "coef_": best[:, :-1].copy(layout.order),
            "intercept_": best[:, -1].copy(),
            "Cs_": Cs,
            "solver_": solvers_of(solutions),
            "l1_ratios_": np.array([None] if self.l1_ratios is None else self.l1_ratios),
        } | found

    def _score_folds(
        self,
        whole: Problems,
        Cs: Floats,
        ratios: Floats,
        splits: Iterator[Split],
        score: Callable[..., Floats],
    ) -> tuple[Floats, Floats, list[Solution]]:
        """The scores, with shape (folds, ratios, Cs); and in that order, the models and their solutions."""
        order, layout = np.argsort(Cs, kind="stable"), whole.at(1.0).layout
        neighbours: list[Any] = [None] * len(ratios)
        paths, fold_scores, solutions = [], [], []
        for fold, split in enumerate(splits):
            # This fold's solutions and its path, and at the end a copy of all paths.
            layout.require_room(copies=(fold + 3) * len(ratios) * len(Cs))
            rows = training_fold(whole.data, split)
            for r, ratio in enumerate(ratios.tolist()):
                walked = self._walk(replace(whole, data=rows, l1_ratio=ratio), Cs[order], neighbours[r])
                neighbours[r] = [solution.theta for solution in walked]
                in_order = [walked[step] for step in np.argsort(order)]
                solutions += in_order
                paths.append(np.array([np.column_stack(layout.split(s.theta)) for s in in_order]))
                self._require_finite(in_order)
                fold_scores.append(score(split.test, paths[-1], Cs))
                if self.verbose:
                    print(f"Fold {fold}, l1_ratio {ratio:g}: scores {fold_scores[-1]}", file=sys.stderr)
        shape = (-1, len(ratios), len(Cs))
        return np.reshape(fold_scores, shape), np.reshape(paths, shape + paths[0].shape[1:]), solutions

    def _walk(self, problems: Problems, Cs: Floats, neighbour: list[Floats] | None) -> list[Solution]:
        return [solution for (solution,) in problems.walk(Cs, self._stopping, neighbour)]

    def _test_scores(
        self, X: Input, data: TrainingSet, to_score: Keywords | None, test: Integers, path: Floats, Cs: Floats
    ) -> Floats:
        """The score of each model of a path, whose shape is (Cs, scores, columns and bias)."""
        scorer, codes = self._scorer(), data.codes[test]
        weight = None if data.source.weight is None else data.source.weight[test]
        if to_score is None and weight is not None and not weight.any():
            return np.full(len(path), np.nan)
        if not isinstance(scorer, Metric):
            rows, labels = copy_rows(X, test), data.classes[codes]
            models = (
                LogisticRegression(C=C)._commit(data, {"coef_": model[:, :-1], "intercept_": model[:, -1]})
                for C, model in zip(Cs, path, strict=True)
            )
            if to_score is None:
                return np.array([call_scorer(scorer, model, rows, labels, weight) for model in models])
            keywords = of_rows(to_score, test, data.source.n_rows)
            return np.array([float(scorer(model, rows, labels, **keywords)) for model in models])
        source = ResidentSource(view_rows(data.source.table, test), frozen(codes), weight)
        return path_scores(scorer, source, path[..., :-1], path[..., -1], len(data.classes))

    def _require_finite(self, solutions: list[Solution]) -> None:
        for solution in solutions:
            if not np.isfinite(solution.theta).all():
                self._report(solution)

    @staticmethod
    @np.errstate(all="ignore")
    def _separates(problem: Problem, model: Floats) -> bool:
        return is_separated(problem, problem.layout.join(model[:, :-1], model[:, -1]))

    def _report_worst(self, solutions: list[Solution], is_separated: bool) -> None:
        """One warning stands for all the fits."""
        if is_separated or any(solution.outcome is Outcome.VANISHED for solution in solutions):
            advice = "Use finite Cs" + ", and a penalty_factor above 0" * (self.penalty_factor is not None)
            warn(
                f"The classes are separable by columns without a penalty, so there is no optimum. {advice}.",
                ConvergenceWarning,
            )
        failed = (s for s in solutions if s.outcome in (Outcome.EXHAUSTED, Outcome.STALLED))
        self._report(next(failed, solutions[-1]))


def _numbers(values: Any) -> Floats | None:
    array = np.asarray(values)
    return array.astype(np.float64) if array.ndim == 1 and array.size and array.dtype.kind in "iuf" else None


def _comparable(scores: Floats, pooled: bool) -> Floats:
    """Each fold's scores, or their sum, where an undefined score can never win."""
    defined = ~np.isnan(scores).all(axis=(1, 2))
    if not (defined.any() if pooled else defined.all()):
        raise ValueError("The score is undefined on a fold, so C cannot be chosen. Change cv or scoring.")
    scores = np.where(np.isnan(scores), -np.inf, scores)
    return scores[defined].sum(axis=0, keepdims=True) if pooled else scores
