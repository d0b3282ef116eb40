"""A linear model at many strengths of its penalty, as one job."""

import math
import numbers
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from fastlin._data.encoded import with_origin
from fastlin._data.inputs import is_stream
from fastlin._data.streams.progress import status_line
from fastlin._data.training_set import TrainingSet
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.memory import require_room_for_table
from fastlin._runtime.warn import held_warnings, warn
from fastlin._store.pickles import public
from fastlin._text import some
from fastlin._types import Floats, Input
from fastlin.estimators._base import Fitted
from fastlin.estimators._jobs import thread_limit
from fastlin.estimators._parameters import LEAST_INVERTIBLE
from fastlin.estimators._selection.scoring import PROBA, Metric, as_scorer
from fastlin.estimators._streaming import file_attributes
from fastlin.estimators.linear.logistic import LogisticRegression
from fastlin.estimators.linear.ridge import RidgeClassifier
from fastlin.estimators.linear.svm import LinearSVC
from fastlin.model_selection._validation import Validation, as_rows, has_turned_down, opened

_MODELS = (LogisticRegression, LinearSVC, RidgeClassifier)


@public("fastlin.model_selection")
@dataclass(frozen=True, eq=False, repr=False)
class PenaltyPath(Sequence[Any]):
    """The fitted models of `penalty_path`, as a sequence: ``path[i]`` is the one at ``path.Cs[i]``.

    Attributes
    ----------
    Cs : ndarray of shape (len(path),)
        Ascending. For ``RidgeClassifier``, 1 / alpha.
    models : tuple of estimators
    stored : tuple
        What ``models`` are built from on request. With an L1 penalty, it has only the weights that are not 0.
    scores : ndarray of shape (len(path),), or None without ``validation``
        Greater is better.
    scoring : str or None
        The name of the score.
    stopped_early : bool
        Whether greater values of C were left out, because the score had turned down or for ``max_features``.
    best : estimator
    best_index : int
    """

    Cs: Floats
    stored: tuple[Any, ...]
    scores: Floats | None = None
    scoring: str | None = None
    stopped_early: bool = False

    @property
    def models(self) -> tuple[Any, ...]:
        """The model at each of ``Cs``."""
        return tuple(map(_unpacked, self.stored))

    @property
    def best_index(self) -> int:
        """The position of the greatest score; a tie goes to the strongest penalty."""
        if self.scores is None:
            raise AttributeError(
                "This path has no scores, and so no best. Give penalty_path validation=(X, y)."
            )
        return int(np.nanargmax(self.scores))

    @property
    def best(self) -> Any:
        """The model with the greatest score. It has not seen the validation rows."""
        return self[self.best_index]

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, index: Any) -> Any:
        if not (isinstance(index, slice) or hasattr(index, "__index__")):
            raise TypeError(f"A path's index is a position in path.Cs, not a value of C; got {index!r}.")
        if not (isinstance(index, slice) or -len(self) <= index < len(self)):
            raise IndexError(
                f"The path has {len(self)} models{', as it stopped early' * self.stopped_early}."
            )
        stored = self.stored[index]
        return tuple(map(_unpacked, stored)) if isinstance(index, slice) else _unpacked(stored)

    def __repr__(self) -> str:
        model, Cs = type(self[0]).__name__, self.Cs
        span = f"C={Cs[0]:.3g}" if len(Cs) == 1 else f"{len(Cs)} values of C from {Cs[0]:.3g} to {Cs[-1]:.3g}"
        if self.scores is not None:
            span += f"; best {self.scoring} {self.scores[self.best_index]:.4g} at C={Cs[self.best_index]:.3g}"
        return f"<PenaltyPath of {model}: {span}{'; stopped early' * self.stopped_early}>"


def _unpacked(model: Any) -> Any:
    return copy(model).densify() if sp.issparse(model.coef_) else model


def penalty_path(
    estimator: Any,
    X: Input,
    y: Input = None,
    Cs: Any = 20,
    validation: Any = None,
    *,
    scoring: Any = "accuracy",
    early_stopping: bool = True,
    max_features: int | None = None,
    sample_weight: Input = None,
    progress: bool = True,
) -> PenaltyPath:
    """Fit a linear model at many values of C, from the strongest penalty to the weakest.

    The rows are checked once, each fit starts from the last, and each reaches its optimum as ``fit`` does.

    Parameters
    ----------
    estimator : LogisticRegression, LinearSVC or RidgeClassifier
        It is cloned, never changed. All its parameters count but ``C`` or ``alpha``, and ``warm_start``.
    X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        It may be a Dask collection. A `Dataset` holds its own labels and weights.
    y : array-like of shape (n_samples,)
    Cs : int or array-like, default=20
        The values of C, which for ridge is 1 / alpha; or how many to space geometrically over a range that is
        found from the data. With an L1 penalty, that range starts at the greatest C that selects no column.
    validation : (X, y), (X, y, sample_weight) or Dataset, optional
        Other rows, on which to score each model.
    scoring : str or scorer, default="accuracy"
        As for ``k_fold``, but only one.
    early_stopping : bool, default=True
        With ``validation``, leave out the remaining values once the score has clearly turned down.
    max_features : int, optional
        With an L1 penalty, end the path before the first model that uses more columns than this.
    sample_weight : array-like of shape (n_samples,), optional
        Weighs the training rows.
    progress : bool, default=True
        Show a line of progress, if standard error is a terminal.

    Returns
    -------
    PenaltyPath

    Examples
    --------
    >>> from fastlin import LogisticRegression
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 0, 1, 1]
    >>> path = penalty_path(LogisticRegression(), X, y, Cs=[0.01, 1, 100], validation=([[1], [3]], [0, 1]))
    >>> path.scores.tolist(), path.best.C
    ([0.5, 1.0, 1.0], 1.0)
    """
    template, wanted, scorer = _template(estimator), _checked_Cs(Cs), as_scorer(scoring)
    for C in [1.0] if isinstance(wanted, int) else wanted[[0, -1]].tolist():
        template._with_C(C)._check_parameters()
    for name, flag in (("early_stopping", early_stopping), ("progress", progress)):
        if not isinstance(flag, bool | np.bool_):
            raise ValueError(f"{name} must be True or False; got {flag!r}.")
    _check_max_features(max_features, template)
    if validation is None and scoring != "accuracy":
        raise ValueError("scoring has no effect without rows to score. Give validation=(X, y).")
    if isinstance(scorer, Metric) and scorer.response == PROBA and not hasattr(template, PROBA):
        raise ValueError(f"scoring={scoring!r} needs {PROBA}, which {template!r} lacks. Choose another.")
    rows = None if validation is None else as_rows(validation, scorer)
    with ExitStack() as stack:
        if is_stream(X):
            data = stack.enter_context(template._stream_set(X, y, sample_weight))
        else:
            data = template._training_set(X, y, sample_weight)
        data.require_two_classes()
        maker = _ModelMaker(template, data, X)
        maker.require_room(wanted if isinstance(wanted, int) else len(wanted))
        judge = None if rows is None else stack.enter_context(opened(rows, scorer, maker.blank()))
        stack.enter_context(serial_blas)
        stack.enter_context(thread_limit(getattr(template, "n_jobs", None)))
        values = _spaced(template, data, wanted) if isinstance(wanted, int) else wanted
        models, scores = _walk(maker, values, judge, early_stopping, max_features, progress)
    kept = values[: len(models)]
    if judge is None:
        return PenaltyPath(kept, tuple(models), stopped_early=len(kept) < len(values))
    if np.isnan(scores).all():
        raise ValueError(
            "The score is undefined on validation, so C cannot be chosen. Change it, or scoring."
        )
    name = scoring if isinstance(scoring, str) else "score"
    return PenaltyPath(kept, tuple(models), np.array(scores), name, len(kept) < len(values))


def _template(estimator: Any) -> Any:
    if type(estimator) not in _MODELS:
        kind = type(estimator)
        if isinstance(estimator, type):
            found = f"the class {estimator.__name__}. Pass an instance"
        elif isinstance(estimator, _MODELS):
            found = f"the subclass {kind.__name__}, whose own fit would not be called"
        else:
            found = f"{kind.__module__.partition('.')[0]}'s {kind.__name__}"
            found += ". Transform X first, and pass the last step" * hasattr(estimator, "steps")
        raise ValueError(
            f"estimator must be fastlin's LogisticRegression, LinearSVC or RidgeClassifier; got {found}."
        )
    if isinstance(estimator, LogisticRegression):
        if estimator.penalty is None:
            raise ValueError("With penalty=None, C has no effect. Leave penalty out; Cs may hold np.inf.")
        if estimator.solver == "gd":
            raise ValueError(
                "solver='gd' does not reach the optimum, as a path must. Use the default solver."
            )
    return clone(estimator)


def _has_l1(template: Any) -> bool:
    if isinstance(template, LogisticRegression):
        return template._with_C(1.0)._penalties()[1] > 0
    return isinstance(template, LinearSVC) and template.penalty == "l1"


def _check_max_features(count: Any, template: Any) -> None:
    if count is None:
        return
    if isinstance(count, bool) or not isinstance(count, numbers.Integral) or int(count) < 1:
        raise ValueError(f"max_features must be None or an integer of 1 or more; got {count!r}.")
    if not _has_l1(template):
        raise ValueError(
            f"max_features needs an L1 penalty, without which {template!r} uses every column. "
            "Use LogisticRegression(l1_ratio=1) or LinearSVC(penalty='l1')."
        )


def _checked_Cs(Cs: Any) -> int | Floats:
    if isinstance(Cs, numbers.Integral) and int(Cs) > 1:
        return int(Cs)
    try:
        values = np.asarray(Cs)
    except ValueError:
        values = np.empty(0)
    if not (values.ndim == 1 and values.size and values.dtype.kind in "iuf"):
        raise ValueError(f"Cs must be a count of 2 or more, or a list of the values of C; got {Cs!r}.")
    if not (is_valid := (values := values.astype(np.float64)) >= LEAST_INVERTIBLE).all():
        raise ValueError(f"Cs must hold numbers above 0, but has {values[is_valid.argmin()]:g}.")
    return np.unique(values)


def _spaced(template: Any, data: TrainingSet, count: int) -> Floats:
    least, greatest = template._range_of_C(data)
    if not LEAST_INVERTIBLE <= least < greatest < math.inf:
        raise ValueError(
            "No range of C can be found: no penalised column of X both varies and is free to affect the fit, "
            "or X is too large or small. Check X, penalty_factor and bounds, or give the values as Cs."
        )
    return np.geomspace(least, greatest, count)


class _ModelMaker:
    """Turns what a fit found into a model like that of ``fit``."""

    def __init__(self, template: Any, data: TrainingSet, X: Input) -> None:
        self.template, self.data, self._described, self._of_file = template, data, data, file_attributes(X)
        self._shape = (len(data.classes) if len(data.classes) > 2 else 1, data.source.n_columns)
        if is_stream(X):
            source: Any = copy(data.source)
            source.schema = with_origin(source.schema, X)
            self._described = replace(data, source=source)

    def require_room(self, count: int) -> None:
        what = f"A path of {count:,} models"
        require_room_for_table(
            self._shape, 3 if _has_l1(self.template) else count + 2, what, "Take fewer values of C"
        )

    def __call__(self, C: float, fitted: Fitted) -> Any:
        return self.template._with_C(C)._commit(self._described, fitted | self._of_file)

    def blank(self) -> Any:
        return self(1.0, {"coef_": np.zeros(self._shape), "intercept_": np.zeros(self._shape[0])})


def _walk(
    maker: _ModelMaker,
    Cs: Floats,
    judge: Validation | None,
    may_stop: bool,
    max_features: int | None,
    progress: bool,
) -> tuple[list[Any], list[float]]:
    models: list[Any] = []
    scores: list[float] = []
    troubles: dict[tuple[str, type[Warning]], list[float]] = defaultdict(list)
    batch = 0 if judge is None else judge.batch_size(maker.data, may_stop)
    n_rows = judge.effective_rows() if judge and may_stop else 0.0
    # A model's own log would break up the line.
    is_shown = progress and not getattr(maker.template, "verbose", 0)
    fits: Iterator[Fitted] = maker.template._learn_path(maker.data, Cs)
    with closing(fits), status_line(is_shown) as show:  # type: ignore[type-var]
        for C in Cs.tolist():
            show(_status(Cs, len(models), scores))
            with held_warnings() as held:
                model = maker(C, next(fits))
            is_over = max_features is not None and model.coef_.any(axis=0).sum() > max_features
            if is_over and not models:
                raise ValueError(
                    f"The model at the least C, {C:.3g}, already uses {model.coef_.any(axis=0).sum():,} "
                    f"columns, and max_features is {max_features}. Raise it, or start Cs lower."
                )
            if not is_over:
                models.append(model.sparsify() if _has_l1(maker.template) else model)
            for trouble in held:
                troubles[trouble].append(C)
            is_due = is_over or len(models) - len(scores) == batch or len(models) == len(Cs)
            if judge and is_due and len(scores) < len(models):
                scored = len(scores)
                scores += judge.scores(models[scored:])
                # Where the path ends must not depend on how many models were scored together.
                ends = range(scored + 1, len(scores) + 1) if may_stop else ()
                if end := next((end for end in ends if has_turned_down(Cs, scores[:end], n_rows)), 0):
                    del models[end:], scores[end:]
                    break
            if is_over:
                break
    for (message, category), where in troubles.items():
        if kept := [f"{C:.3g}" for C in where if Cs[len(models) - 1] >= C]:
            warn(f"At C={some(kept)}: {message}", category)
    return models, scores


def _status(Cs: Floats, step: int, scores: list[float]) -> str:
    text = f"Fitting {step + 1} of {len(Cs)}, C={Cs[step]:.3g}"
    if np.isnan(scores).all():
        return text
    best = int(np.nanargmax(scores))
    return f"{text}; best score {scores[best]:.4g} at C={Cs[best]:.3g}"
