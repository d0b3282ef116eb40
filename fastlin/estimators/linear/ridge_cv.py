"""Least squares on class indicators, with the penalty chosen by cross-validation."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastlin._data.inputs import is_stream, require_resident
from fastlin._data.memory.views import copy_rows, view_rows
from fastlin._data.training_set import TrainingSet
from fastlin._runtime.memory import require_room_for_table
from fastlin._runtime.warn import warn
from fastlin._solvers.least_squares.leave_one_out import LeftOut
from fastlin._solvers.least_squares.problem import LeastSquares, RidgeFit
from fastlin._solvers.plan_ridge import leave_one_out, ridge_path
from fastlin._types import Array, Floats, Input, Integers
from fastlin.estimators._base import Fitted
from fastlin.estimators._parameters import check_flags, invalid
from fastlin.estimators._routing import Keywords, of_rows, routed, router_of
from fastlin.estimators._selection.scoring import Metric, as_scorer, call_scorer, responses_of
from fastlin.estimators._selection.splits import Split, fold_rounds, training_fold
from fastlin.estimators.linear.least_squares import LeastSquaresClassifier
from fastlin.estimators.linear.ridge import DEFAULT_MAX_ITER, DEFAULT_TOL, RidgeClassifier
from fastlin.estimators.linear.schemas import RidgeSchema


class RidgeClassifierCV(LeastSquaresClassifier):
    """``RidgeClassifier`` with ``alpha`` chosen by cross-validation.

    The default is exact leave-one-out, for all values from one factorisation.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,), default=(0.1, 1.0, 10.0)
        The penalties to try; a tie goes to the first. Leave-one-out needs them above 0.
    fit_intercept : bool, default=True
        The intercept is not penalised.
    scoring : str, scorer or None, default=None
        Any of scikit-learn's that needs no probabilities. None is minus the mean of the weighted squared
        errors for leave-one-out, and accuracy for folds. ``score`` is always accuracy.
    cv : int, splitter or iterable of (train, test) row numbers, optional
        A number of stratified folds. None is leave-one-out, which also takes a `Dataset` or Dask.
    class_weight : dict or "balanced", optional
        As for ``RidgeClassifier``. It weighs both the fits and the scores.
    store_cv_results : bool, default=False
        Keep ``cv_results_``, for leave-one-out only.

    Attributes
    ----------
    classes_, coef_, intercept_, n_features_in_, feature_names_in_
        As for ``RidgeClassifier``, fitted to all rows at ``alpha_``.
    alpha_ : float
        The choice.
    best_score_ : float
        Its score; with folds, the mean of theirs.
    cv_results_ : ndarray of shape (n_samples, n_targets, n_alphas)
        Each left-out row's weighted squared errors. With ``scoring``, its decision scores instead, which are
        NaN for a row of weight 0.

    Examples
    --------
    >>> from fastlin import RidgeClassifierCV
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 0, 1, 1, 1]
    >>> RidgeClassifierCV(alphas=[1, 100]).fit(X, y).alpha_
    1.0
    """

    _stored_as = RidgeSchema("alpha_", "best_score_", "cv_results_")

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        class_weight: Any = None,
        store_cv_results: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.class_weight = class_weight
        self.store_cv_results = store_cv_results

    def fit(
        self, X: Input, y: Input = None, sample_weight: Input = None, *, groups: Input = None, **params: Any
    ) -> Self:
        """Score each alpha, and fit the best. If that fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            One class for each row, or a 0 or 1 for each label.
        sample_weight : array-like of shape (n_samples,), optional
            Weighs the rows in both the fits and the scores. A row is left out with all its weight.
        groups : array-like of shape (n_samples,), optional
            With ``cv``, the rows of a group stay on one side of each split. A splitter receives them.
        **params : dict
            Under scikit-learn's metadata routing, whatever the splitter and the scorer request.

        Returns
        -------
        self
        """
        if self.cv is None and groups is not None:
            raise ValueError("Leave-one-out cannot keep groups together. Give cv a number, or a splitter.")
        if self.cv is not None and is_stream(X):
            require_resident(X, "RidgeClassifierCV with folds", "Use cv=None, which can")
        to_split, to_score = routed(self, "fit", {"sample_weight": sample_weight, "groups": groups}, params)
        to_split = {"groups": groups} | to_split
        return self._fit_labels(X, y, sample_weight, given=X, to_split=to_split, to_score=to_score)

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn which keywords of ``fit`` go to the splitter and the scorer."""
        return router_of(self, super().get_metadata_routing(), score_uses_scoring=False)

    def _check_parameters(self) -> None:
        check_flags(self, "fit_intercept", "store_cv_results")
        self._alphas()
        self._scorer(is_multilabel=False)
        if self.store_cv_results and self.cv is not None:
            raise ValueError(
                "cv!=None and store_cv_results=True are incompatible: only leave-one-out has them."
            )

    def _alphas(self) -> Floats:
        alphas = np.atleast_1d(self.alphas)
        is_list = (
            alphas.ndim == 1 and alphas.size and alphas.dtype.kind in "iuf" and np.isfinite(alphas).all()
        )
        if self.cv is None and not (is_list and alphas.min() > 0):
            raise invalid(self, "alphas", "a list of numbers above 0 (or of 0 or more, with folds)")
        if not (is_list and alphas.min() >= 0):
            raise invalid(self, "alphas", "a list of numbers of 0 or more")
        return alphas.astype(np.float64)

    def _scorer(self, is_multilabel: bool) -> Metric | Callable[..., float]:
        """Our own metric where there is one, since it needs no copy of the rows."""
        scoring = "accuracy" if self.scoring is None else self.scoring
        try:
            scorer = as_scorer(scoring)
            if not (is_multilabel and isinstance(scorer, Metric)):
                return scorer
        except ValueError:
            if not isinstance(scoring, str):
                raise
        from sklearn.metrics import get_scorer, get_scorer_names

        if scoring not in get_scorer_names():
            raise invalid(self, "scoring", "None, a scorer, or one of sklearn.metrics.get_scorer_names()")
        return get_scorer(scoring)

    def _solve(self, data: TrainingSet, targets: Floats, **options: Any) -> Fitted:
        alphas = self._alphas()
        each_target = np.repeat(alphas[:, None], targets.shape[1], axis=1)
        problem = LeastSquares(data.source, targets, data.class_totals, each_target, self.fit_intercept)
        fitted, fit = {}, None
        if self.cv is None:
            keeps_rows = self.store_cv_results or self.scoring is not None
            if keeps_rows:
                shape, advice = (
                    (data.source.n_rows, *each_target.shape),
                    "Leave out scoring and store_cv_results",
                )
                require_room_for_table(shape, 3, "A score for each row, alpha and target", advice)
            found = leave_one_out(problem, keeps_rows)
            scores = -found.squares / (data.source.n_rows * targets.shape[1])
            if found.rows is not None:
                results = self._results(found.rows, targets)
                fitted = {"cv_results_": results} if self.store_cv_results else {}
                if self.scoring is not None:
                    scores = self._left_out_scores(data.classes, found.rows, results, options["to_score"])
            fit = found.fit(best := _best(scores))
        else:
            best = _best(scores := self._fold_scores(data, problem, **options))
        if fit is None:
            (fit,) = _converged_path(replace(problem, alphas=each_target[[best]]))
        return (
            self._weights_of(fit)
            | fitted
            | {"alpha_": float(alphas[best]), "best_score_": float(scores[best])}
        )

    def _results(self, rows: LeftOut, targets: Floats) -> Floats:
        if self.scoring is not None:
            return targets[rows.codes, :, None] - rows.residuals
        squares = rows.weight[:, None, None] * np.square(rows.residuals)
        squares[rows.weight == 0] = 0
        return squares

    def _left_out_scores(self, classes: Array, rows: LeftOut, Z: Floats, to_score: Keywords | None) -> Floats:
        """A scorer is shown the decision scores as X, and a model that returns its input."""
        scorer, K, kept = self._scorer(classes.ndim == 2), Z.shape[1], np.flatnonzero(rows.weight)
        model = _model(classes, np.eye(K), np.zeros(K))
        keywords = None if to_score is None else of_rows(to_score, kept, len(Z))
        truth = classes, rows.codes[kept], None if (rows.weight == 1).all() else rows.weight[kept]
        return np.array([_score(scorer, model, Z[kept, :, a], *truth, keywords) for a in range(Z.shape[2])])

    def _fold_scores(
        self,
        data: TrainingSet,
        problem: LeastSquares,
        given: Input,
        to_split: Keywords,
        to_score: Keywords | None,
    ) -> Floats:
        """The mean over the folds on which the score is defined."""
        source, scorer, scores = data.source, self._scorer(data.classes.ndim == 2), []
        # Iterative solvers start from the last fit, and a stronger penalty is the easier problem.
        order = np.argsort(-problem.alphas[:, 0], kind="stable")
        for split in self._splits(data, given, to_split):
            train = training_fold(data, split)
            test_weight = None if source.weight is None else source.weight[split.test]
            if to_score is None and test_weight is not None and not test_weight.any():
                continue
            X = (
                view_rows(source.table, split.test)
                if isinstance(scorer, Metric)
                else copy_rows(given, split.test)
            )
            keywords = None if to_score is None else of_rows(to_score, split.test, source.n_rows)
            fold = replace(
                problem, source=train.source, totals=train.class_totals, alphas=problem.alphas[order]
            )
            scores.append(np.empty(len(order)))
            for a, fit in zip(order, _converged_path(fold), strict=True):
                model = _model(data.classes, fit.W, fit.b, data)
                scores[-1][a] = _score(
                    scorer, model, X, data.classes, data.codes[split.test], test_weight, keywords
                )
        defined = [fold_scores for fold_scores in scores if not np.isnan(fold_scores).all()]
        return np.mean(defined, axis=0) if defined else np.full(len(order), np.nan)

    def _splits(self, data: TrainingSet, X: Input, to_split: Keywords) -> Iterator[Split]:
        cv, labels, groups = self.cv, data.classes[data.codes], to_split["groups"]
        if to_split.keys() - {"groups"}:
            asked = {name: value for name, value in to_split.items() if value is not None}
            cv, groups = cv.split(X, labels, **asked), None
        if data.classes.ndim == 1:
            return chain.from_iterable(fold_rounds(cv, X, labels, data.codes, len(data.classes), groups))
        # Sets of labels are too many to stratify by.
        codes = np.zeros_like(data.codes)
        return chain.from_iterable(
            fold_rounds(cv, X, labels if hasattr(cv, "split") else codes, codes, 1, groups)
        )


def _converged_path(problem: LeastSquares) -> Iterator[RidgeFit]:
    for alpha, fit in zip(
        problem.alphas[:, 0], ridge_path(problem, DEFAULT_TOL, DEFAULT_MAX_ITER), strict=True
    ):
        if not fit.is_solved.all():
            warn(
                f"RidgeClassifierCV stopped short of the optimum at alpha={alpha:g}. Raise it.",
                ConvergenceWarning,
            )
        yield fit


def _model(classes: Array, W: Floats, b: Floats, data: TrainingSet | None = None) -> RidgeClassifier:
    """What a scorer is given. It knows the columns of ``data``."""
    fitted: Fitted = {"coef_": W[0] if len(W) == 1 else W, "intercept_": b}
    if classes.ndim == 2:
        fitted["_label_form_"], classes = np.empty((0, 0)), np.arange(len(W))
    return RidgeClassifier()._replace_fit(fitted, classes, W.shape[1], data.source.schema if data else None)


def _score(
    scorer: Metric | Callable[..., float],
    model: RidgeClassifier,
    X: Input,
    classes: Array,
    codes: Integers,
    weight: Floats | None,
    keywords: Keywords | None,
) -> float:
    if isinstance(scorer, Metric):
        return scorer(responses_of(model, X, classes), codes, weight, len(classes))
    if keywords is None:
        return call_scorer(scorer, model, X, classes[codes], weight)
    return float(scorer(model, X, classes[codes], **keywords))


def _best(scores: Floats) -> int:
    if np.isnan(scores).all():
        raise ValueError("The score is undefined, so alpha cannot be chosen. Change cv or scoring.")
    return int(np.nanargmax(scores))
