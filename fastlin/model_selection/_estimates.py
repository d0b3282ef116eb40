"""Hold-out, k-fold and out-of-bag estimates."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from fastlin._store.pickles import public
from fastlin._types import Floats, Input
from fastlin.estimators._parameters import generator
from fastlin.estimators._selection.scoring import as_scorer
from fastlin.estimators._selection.splits import Round, SamplingUnits, fold_rounds
from fastlin.metrics._inputs import check_count
from fastlin.model_selection._experiment import Experiment


@public("fastlin.model_selection")
@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A score on each of several test sets.

    Attributes
    ----------
    scores : ndarray of shape (n_splits,)
        Greater is better.
    mean : float
    std : float
        The scores' sample standard deviation; NaN for a single split. The splits share rows, so dividing it
        by the root of their number understates the error of the mean.
    """

    scores: Floats

    @property
    def mean(self) -> float:
        """The mean of ``scores``."""
        return float(self.scores.mean())

    @property
    def std(self) -> float:
        """The sample standard deviation of ``scores``."""
        return float(self.scores.std(ddof=1)) if len(self.scores) > 1 else float("nan")

    def __repr__(self) -> str:
        return f"Estimate(mean={self.mean:.4g}, std={self.std:.2g}, n_splits={len(self.scores)})"


def k_fold(
    estimator: Any,
    X: Input,
    y: Input,
    *,
    cv: Any = 5,
    shuffle: bool = False,
    n_repeats: int = 1,
    scoring: Any = "accuracy",
    groups: Input = None,
    sample_weight: Input = None,
    random_state: Any = None,
) -> Any:
    """Cross-validate a classifier: score each fold by a model fitted on the others.

    Naive Bayes and the discriminant models read X twice in all: once to fit every fold, and once to score.

    Parameters
    ----------
    estimator : classifier
        Any with scikit-learn's API, or a Pipeline. It is cloned, never changed.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    cv : int, splitter or iterable of (train, test) row numbers, default=5
        A number gives the folds of ``StratifiedKFold``, or with ``groups`` of ``StratifiedGroupKFold``.
    shuffle : bool, default=False
        Deal the rows into folds at random rather than in order. Only if ``cv`` is a number.
    n_repeats : int, default=1
        How many times to shuffle and cross-validate.
    scoring : str, scorer, list of str, or dict of either, default="accuracy"
        One of scikit-learn's names, or ``scorer(estimator, X, y)``. Of two classes, the greater is positive.
    groups : array-like of shape (n_samples,), optional
        The rows of a group stay on one side of each split. A splitter receives them.
    sample_weight : array-like of shape (n_samples,), optional
        Weighs the rows in both the fit and the score.
    random_state : int, Generator or RandomState, optional
        Seeds ``shuffle``.

    Returns
    -------
    Estimate, or for a list or dict of scorings, a dict of them by name

    Examples
    --------
    >>> from fastlin import GaussianNB
    >>> k_fold(GaussianNB(), [[0], [1], [2], [3], [10], [11], [12], [13]], [0] * 4 + [1] * 4, cv=4)
    Estimate(mean=1, std=0, n_splits=4)
    """
    check_count("n_repeats", n_repeats, 1)
    if not isinstance(shuffle, bool | np.bool_):
        raise ValueError(f"shuffle must be True or False; got {shuffle!r}.")
    if not shuffle and (n_repeats > 1 or random_state is not None):
        raise ValueError("n_repeats and random_state have no effect on folds in order. Set shuffle=True.")
    if shuffle and not isinstance(cv, int | np.integer | None):
        raise ValueError("shuffle=True needs cv to be a number. Set the splitter's own shuffle instead.")
    trial = Experiment(estimator, X, y, sample_weight)
    seeds: list[Any] = generator(random_state).integers(2**31, size=n_repeats).tolist() if shuffle else [None]
    repeats = (
        fold_rounds(cv, trial.X, trial.labels, trial.codes, len(trial.classes), groups, s) for s in seeds
    )
    return _estimate(trial, chain.from_iterable(repeats), scoring)


def hold_out(
    estimator: Any,
    X: Input,
    y: Input,
    *,
    test_size: float = 0.25,
    n_repeats: int = 10,
    scoring: Any = "accuracy",
    groups: Input = None,
    sample_weight: Input = None,
    random_state: Any = None,
) -> Any:
    """Score a classifier on random test sets in which each class has its share.

    Parameters
    ----------
    estimator, X, y, scoring, sample_weight
        As for ``k_fold``.
    test_size : float or int, default=0.25
        A share of the rows, rounded up, or their number. Each class keeps at least one row to train on.
    n_repeats : int, default=10
        How many test sets to draw.
    groups : array-like of shape (n_samples,), optional
        Hold out whole groups, whatever their classes. ``test_size`` then counts groups.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    Estimate, or for a list or dict of scorings, a dict of them by name
    """
    check_count("n_repeats", n_repeats, 1)
    trial, rng = Experiment(estimator, X, y, sample_weight), generator(random_state)
    units = SamplingUnits(trial.codes, len(trial.classes), groups)
    return _estimate(trial, ([units.held_out(test_size, rng)] for _ in range(n_repeats)), scoring)


def bootstrap(
    estimator: Any,
    X: Input,
    y: Input,
    *,
    n_resamples: int = 100,
    scoring: Any = "accuracy",
    groups: Input = None,
    sample_weight: Input = None,
    random_state: Any = None,
) -> Any:
    """Fit a classifier on rows drawn with replacement within each class, and score it on those not drawn.

    A fit sees about 63% of the distinct rows, so this out-of-bag estimate errs on the low side.

    Parameters
    ----------
    estimator, X, y, scoring, sample_weight
        As for ``k_fold``.
    n_resamples : int, default=100
    groups : array-like of shape (n_samples,), optional
        Draw whole groups, whatever their classes.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    Estimate, or for a list or dict of scorings, a dict of them by name
    """
    check_count("n_resamples", n_resamples, 1)
    trial, rng = Experiment(estimator, X, y, sample_weight), generator(random_state)
    units = SamplingUnits(trial.codes, len(trial.classes), groups)
    return _estimate(trial, ([units.resampled(rng)] for _ in range(n_resamples)), scoring)


def _estimate(trial: Experiment, rounds: Iterable[Round], scoring: Any) -> Any:
    if isinstance(scoring, list | tuple | set):
        if not all(isinstance(name, str) for name in scoring):
            raise ValueError("A list for scoring may hold only names. Put scorers in a dict, by name.")
        scoring = {name: name for name in scoring}
    is_several = isinstance(scoring, Mapping)
    scorers = [as_scorer(each) for each in (scoring.values() if is_several else [scoring])]
    if not scorers:
        raise ValueError("scoring is empty. Name at least one score, such as 'accuracy'.")
    scores = [
        trial.scores(model, split, scorers)
        for splits in rounds
        for split, model in zip(splits, trial.models(splits), strict=True)
    ]
    estimates = [Estimate(np.array(column)) for column in zip(*scores, strict=True)]
    return dict(zip(scoring, estimates, strict=True)) if is_several else estimates[0]
