"""One binary model for each pair of classes."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastlin._types import Array, Floats, Input, Integers
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._base import Fitted
from fastlin.estimators._streaming import by_parts
from fastlin.estimators.multiclass.reduction import (
    BinaryInput,
    BinaryReduction,
    confidence,
    inner_has,
    threshold,
)
from fastlin.estimators.multiclass.schemas import OneVsOneSchema

# The pairs that are scored together have about this many scores, and as many weights.
_BUNDLE_VALUES = 1 << 24
_LEAST_BUNDLE = 8


def _too_early(earlier: Any, later: Any, advice: str) -> str:
    return f"The rows so far give no model for the classes {earlier!r} and {later!r}: {advice}"


class OneVsOneClassifier(BinaryReduction):
    """Fit a binary model for each pair of classes, and predict the class with the most votes.

    fastlin's models read their pair's rows from one shared X, and train side by side on fastlin's threads.
    Any other estimator, a ``Pipeline`` included, gets a copy of those rows.

    Parameters
    ----------
    estimator : estimator
        Needs ``decision_function`` or ``predict_proba``, or is a regressor.
    n_jobs : int, optional
        For fastlin's models, the most threads to use (by default all); for others, joblib's ``n_jobs``.

    Attributes
    ----------
    estimators_ : tuple of estimators
        For the pairs (0, 1), (0, 2) ... (1, 2) ... of ``classes_``; the later class of each is positive.
    classes_ : ndarray of shape (n_classes,)
    n_classes_ : int
    pairwise_indices_ : tuple of ndarray, or None
        Each pair's rows, where X is a precomputed kernel.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only when the inner models have it.
    """

    _stored_as = OneVsOneSchema()
    pairwise_indices_: tuple[Integers, ...] | None
    _MOST_LONE_CLASSES = 300

    def __init__(self, estimator: Any, *, n_jobs: int | None = None) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs

    def fit(self, X: Input, y: Input = None, sample_weight: Input = None, **fit_params: Any) -> Self:
        """Fit the binary models. If one fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : whatever ``estimator`` takes
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
        **fit_params
            Handed to each binary model's ``fit``; those with a value for each row are cut to its rows.

        Returns
        -------
        self
        """
        return self._fit_labels(self._batch(X, sample_weight, fit_params, is_partial=False), y)

    @available_if(inner_has("partial_fit"))
    def partial_fit(
        self, X: Input, y: Input, classes: Input = None, sample_weight: Input = None, **fit_params: Any
    ) -> Self:
        """Update each pair that has rows here. The first call needs ``classes``, which lists every label.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like of shape (n_classes,), optional
        sample_weight : array-like of shape (n_samples,), optional
        **fit_params : dict
            Passed on to each binary model.
        """
        return self._fit_labels(self._batch(X, sample_weight, fit_params, is_partial=True), y, classes)

    @by_parts(shapes.labels)
    def predict(self, X: Input) -> Array:
        """Return the class with the most votes for each row; the summed confidences break a tie.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        best = np.add(*self._count_votes(X)).argmax(axis=1)
        return self.classes_[best]

    @by_parts(shapes.scores)
    def decision_function(self, X: Input) -> Floats:
        """Return each class's votes, plus its summed confidences squeezed to between -1/3 and 1/3.

        The shape is (n_samples, n_classes); for two classes, (n_samples,), which is the second's.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        scores = np.add(*self._count_votes(X))
        return scores[:, 1] if len(self.classes_) == 2 else scores

    @by_parts(shapes.flags)
    def ambiguous(self, X: Input) -> Array:
        """Return True for each row on which several classes share the most votes.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        votes, _ = self._count_votes(X)
        return (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1

    def _learn(self, batch: BinaryInput, classes: Array, codes: Array) -> Fitted:
        batch.require_room(len(classes) * (len(classes) - 1) // 2, "Use OneVsRestClassifier")
        pairs = list(combinations(range(len(classes)), 2))
        earlier = getattr(self, "estimators_", None) if batch.is_partial else None
        starts = earlier or [clone(self.estimator) for _ in pairs]
        members = [np.flatnonzero(codes == code) for code in range(len(classes))]
        is_pairwise, weight = get_tags(self).input_tags.pairwise, batch.keywords.get("sample_weight")

        def rows_of(k: int) -> Integers:
            return np.sort(np.concatenate([members[code] for code in pairs[k]]), kind="stable")

        def solve(k: int) -> Any:
            rows = rows_of(k)
            if batch.is_partial and not (len(rows) if weight is None else weight[rows].any()):
                return starts[k]
            negative, positive = pairs[k]
            problem = f"class {classes[positive]} (as 1) against class {classes[negative]} (as 0)"
            return batch.select(rows, is_pairwise).fit_binary(starts[k], codes[rows] == positive, problem)

        return {
            "estimators_": tuple(self._solve(batch, solve, len(pairs))),
            "pairwise_indices_": tuple(map(rows_of, range(len(pairs)))) if is_pairwise else None,
        }

    def _count_votes(self, X: Input) -> tuple[Floats, Floats]:
        """Each class's votes, and a tie-breaker too small to outweigh a vote."""
        X = self._checked_rows(X)
        self._require_every_pair()
        self._require_room_for_scores(X, copies=5)
        K = len(self.classes_)
        for (earlier, later), (scores, says_later) in zip(
            combinations(range(K), 2), self._answers(X), strict=True
        ):
            if later == 1:  # Only an answer tells how many rows an input of unknown type has.
                votes, support = np.zeros((2, K, len(scores)))
            votes[earlier] += ~says_later
            votes[later] += says_later
            support[earlier] -= scores
            support[later] += scores
        return votes.T, (support / (3 * (np.abs(support) + 1))).T

    def _answers(self, X: Any) -> Iterator[tuple[Floats, Array]]:
        """Each pair's scores and verdicts. With many classes, those of all pairs would not fit in memory."""
        step = max(_BUNDLE_VALUES // max((1, *getattr(X, "shape", ()))), _LEAST_BUNDLE)
        for start in range(0, len(self.estimators_), step):
            models = self.estimators_[start : start + step]
            if (scores := self._linear_scores(X, models)) is None:
                yield from (self._ask(start + k, X) for k in range(len(models)))
            else:
                yield from zip(scores.T, scores.T > 0, strict=True)

    def _require_every_pair(self) -> None:
        for pair, model in zip(combinations(self.classes_.tolist(), 2), self.estimators_, strict=True):
            if "classes_" not in vars(model) and hasattr(model, "partial_fit"):
                advice = "partial_fit has had no row of either. Give it some."
                check_is_fitted(model, msg=_too_early(*pair, advice).replace("%", "%%"))
            if reason := getattr(model, "_unsolved_", None):
                raise ValueError(_too_early(*pair, f"add more rows with partial_fit. {reason}"))

    def _ask(self, k: int, X: Any) -> tuple[Floats, Array]:
        model = self.estimators_[k]
        if self.pairwise_indices_ is not None:
            X = _safe_indexing(X if hasattr(X, "shape") else np.asarray(X), self.pairwise_indices_[k], axis=1)
        scores = confidence(model, X)
        return scores, scores > threshold(model) if is_regressor(model) else model.predict(X) == 1
