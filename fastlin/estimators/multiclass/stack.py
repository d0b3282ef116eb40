"""The weights of many binary linear models as one matrix, and prediction through it."""

from collections.abc import Callable, Sequence
from operator import attrgetter, is_
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.memory.table import Table
from fastlin._data.rows import csr, stored_values
from fastlin._data.vectors import frozen
from fastlin._kernels.label_scores import best_labels, label_scores
from fastlin._kernels.links import SCORES
from fastlin._kernels.rows import Rows
from fastlin._models.prediction import linear_outputs
from fastlin._runtime.memory import has_room
from fastlin._runtime.threads import parallel_map
from fastlin._stats.magnitudes import refuse_overflow
from fastlin._types import Array, Floats
from fastlin.estimators._linear import LinearClassifier
from fastlin.estimators._storable import is_ours
from fastlin.estimators.linear.logistic import LogisticRegression
from fastlin.estimators.multiclass.constant import ConstantPredictor

# A run of rows has at most this many scores, and takes about this many products.
_RUN_SCORES, _RUN_PRODUCTS = 1 << 18, 1 << 25
# From this many dense rows on, tiles of them repay a copy of the weights in the order that they need.
_TILED_ROWS = 64
_MODELS_AT_ONCE = 8
_COEF, _INTERCEPT = attrgetter("coef_"), attrgetter("intercept_")


class WeightStack:
    """``weights`` has a row for each column of X, so that an entry of X meets all labels in one stretch.

    The models' ``coef_`` and ``intercept_`` become views of it: nothing is held twice, and a change in place
    reaches both. Sparse weights cannot be shared, so there the models' own are made read-only.
    """

    def __init__(self, n_models: int, n_columns: int, weights: Any = None) -> None:
        self.weights: Any = _touched_zeros(n_columns, n_models) if weights is None else weights
        self.biases = np.zeros(n_models)
        self.models: list[Any] = [None] * n_models

    @classmethod
    def of(cls, models: Sequence[Any]) -> Self | None:
        """None unless they are plain hyperplanes of one kind, apart from any that are constant."""
        linear = [model for model in models if not isinstance(model, ConstantPredictor)]
        if not linear or not all(map(_is_stackable, linear)):
            return None
        kinds = {(type(model), model.coef_.shape, sp.issparse(model.coef_)) for model in linear}
        (_, shape, is_sparse), d = next(iter(kinds)), linear[0].coef_.shape[-1]
        if len(kinds) > 1 or shape not in ((d,), (1, d)) or len(set(map(id, linear))) < len(linear):
            return None
        if is_sparse:
            rows = [getattr(model, "coef_", None) for model in models]
            whole = sp.vstack([sp.csr_matrix((1, d)) if row is None else row for row in rows], format="csr")
            stack = cls(len(models), d, whole.T.tocsr())
        elif has_room(len(models) * d):
            stack = cls(len(models), d)
        else:
            return None
        for first in range(0, len(models), _MODELS_AT_ONCE):
            run = range(len(models))[first : first + _MODELS_AT_ONCE]
            stack.adopt(run, [models[k] for k in run])
        return stack.sealed()

    def adopt(self, places: Sequence[int], models: Sequence[Any]) -> None:
        """Take over these models' weights. Threads may do so at once for different places."""
        dense = {}
        for k, model in zip(places, models, strict=True):
            self.models[k] = model
            if isinstance(model, ConstantPredictor):
                self.biases[k] = model.answer
                continue
            self.biases[k] = np.ravel(model.intercept_)[0]
            if isinstance(model.intercept_, np.ndarray):
                model.intercept_ = self.biases[k : k + 1].reshape(model.intercept_.shape)
            if sp.issparse(model.coef_):
                model.coef_.sum_duplicates()
                model.coef_.data.flags.writeable = False
            else:
                dense[k] = model.coef_.ravel()
                model.coef_ = self.weights[:, k].reshape(model.coef_.shape)
        if dense:
            run = slice(min(dense), max(dense) + 1)
            is_run = run.stop - run.start == len(dense)  # A slice writes whole cache lines.
            self.weights[:, run if is_run else list(dense)] = np.array(list(dense.values())).T

    def sealed(self) -> Self:
        """Call it once every model has been adopted."""
        W = self.weights
        self._rows: Rows = (
            csr(W.data, W.indices, W.indptr, W.shape[1]) if sp.issparse(W) else frozen(W.view())
        )
        self._linear = [model for model in self.models if not isinstance(model, ConstantPredictor)]
        self._coefs, self._intercepts = list(map(_COEF, self._linear)), list(map(_INTERCEPT, self._linear))
        self._constant = [k for k, model in enumerate(self.models) if isinstance(model, ConstantPredictor)]
        # One model of each kind.
        self.examples = [self._linear[0], *(self.models[k] for k in self._constant[:1])]
        self.is_logistic = type(self._linear[0]) is LogisticRegression
        return self

    def has_models(self, models: Sequence[Any]) -> bool:
        return self.models == models

    def holds(self, models: Sequence[Any]) -> bool:
        """Whether these are still its models, with the weights that it gave them."""
        return (
            self.has_models(models)
            and all(map(is_, map(_COEF, self._linear), self._coefs))
            and all(map(is_, map(_INTERCEPT, self._linear), self._intercepts))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy's models would no longer share its memory, so it becomes None, and is built again."""
        return type(None), ()

    def scores(self, X: Table) -> Floats:
        if self._suits_tiles(X):
            return linear_outputs(ResidentSource(X), self.weights.T, self.biases, SCORES)
        out = np.empty((X.shape[0], len(self.biases)))
        parallel_map(lambda run: self.fill(X, run, out[run]), self.runs(X))
        return out

    def probabilities(self, X: Table) -> Floats:
        """For logistic models."""
        shares = self.scores(X)
        expit(shares, out=shares)
        shares[:, self._constant] = self.biases[self._constant]
        return shares

    def by_runs(self, X: Table, keep: Callable[[Floats], Any]) -> list[Any]:
        """What ``keep`` takes from the scores of each run of rows."""
        if self._suits_tiles(X) and X.shape[0] * len(self.biases) <= X.n_values // 4:
            return [keep(self.scores(X))]
        return parallel_map(lambda run: keep(self.fill(X, run)), self.runs(X))

    def runs(self, X: Table) -> list[slice]:
        n, K = X.shape[0], len(self.biases)
        step = max(1, min(_RUN_SCORES, _RUN_PRODUCTS * n // max(X.n_values, 1)) // K)
        return [slice(start, min(start + step, n)) for start in range(0, n, step)]

    def fill(self, X: Table, run: slice, out: Floats | None = None) -> Floats:
        """The scores of a run of rows."""
        out = np.empty((run.stop - run.start, len(self.biases))) if out is None else out
        rows = X.rows(run.start, run.stop)
        label_scores(rows, self._rows, self.biases, out)
        if sp.issparse(self.weights) and not np.isfinite(stored_values(rows)).all():  # It may meet no weight.
            ResidentSource(X).require_finite()
        if not np.isfinite(out).all():
            if not (np.isfinite(stored_values(self._rows)).all() and np.isfinite(self.biases).all()):
                raise ValueError(
                    "The scores are not finite, because the coefficients are not. Fit the model again."
                )
            refuse_overflow(ResidentSource(X), "scores")
        return out

    def _suits_tiles(self, X: Table) -> bool:
        is_dense = not (X.is_sparse or sp.issparse(self.weights))
        return is_dense and X.shape[0] >= max(_TILED_ROWS, len(self.biases))


def _touched_zeros(n_columns: int, n_models: int) -> Floats:
    """Written in pieces, or the first model would fault in every page in one call, deaf to Ctrl-C."""
    flat = np.empty(n_columns * n_models)
    parallel_map(lambda start: flat[start : start + _RUN_SCORES].fill(0), range(0, len(flat), _RUN_SCORES))
    return flat.reshape(n_columns, n_models)


def _is_stackable(model: Any) -> bool:
    if not (isinstance(model, LinearClassifier) and is_ours(model)):
        return False
    W, b = vars(model).get("coef_"), vars(model).get("intercept_")
    return (
        type(model)._predict is LinearClassifier._predict
        and (type(W) is np.ndarray or getattr(W, "format", None) == "csr")
        and getattr(W, "dtype", None) == np.float64
        and (isinstance(b, float) or (type(b) is np.ndarray and b.size == 1 and b.dtype == np.float64))
    )


def top_k(scores: Floats, k: int) -> tuple[Array, Floats]:
    """The columns of each row's k greatest scores, best first, and those scores."""
    scores, best = np.ascontiguousarray(scores, np.float64), np.empty((len(scores), k), np.intp)
    best_labels(scores, best)
    return best, scores[np.arange(len(scores))[:, None], best]
