"""What the multiclass wrappers share: fitting binary models side by side, and scoring with them."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import get_config
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, is_regressor
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from fastlin._data.classes import check_class_count, classes_of_batches, encode, encode_as, label_column
from fastlin._data.columns.frames import eager, is_frame
from fastlin._data.encoded import origin_of, remember_origin
from fastlin._data.inputs import as_table, require_resident
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.memory.table import Selection, Table
from fastlin._data.vectors import as_weights
from fastlin._kernels.links import SCORES
from fastlin._models.prediction import linear_outputs
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.memory import has_room, no_room, require_room_for_model, require_room_for_table
from fastlin._runtime.threads import get_num_threads, parallel_map
from fastlin._types import Array, Floats, Input, Integers
from fastlin.estimators._base import Classifier, Fitted
from fastlin.estimators._columns import check_columns, check_table, continued_schema
from fastlin.estimators._jobs import check_jobs, thread_limit
from fastlin.estimators._linear import LinearClassifier
from fastlin.estimators._parameters import invalid, seeded_in_order
from fastlin.estimators._routing import length, of_rows, take
from fastlin.estimators._storable import Storable, is_ours
from fastlin.estimators._streaming import accuracy

# The size of a fitted model apart from its weights, in 8-byte numbers.
_MODEL_OVERHEAD = 300


class BinaryInput(NamedTuple):
    """The rows of one call, and the keywords for each binary model."""

    X: Any  # a Table for fastlin's models; for others, what the user passed
    keywords: dict[str, Any]
    is_partial: bool

    @property
    def n_rows(self) -> int:
        return length(self.X)

    def select(self, rows: Integers, is_pairwise: bool) -> "BinaryInput":
        X = Selection(self.X, rows) if isinstance(self.X, Table) else take(self.X, rows)
        if origin := origin_of(self.X):  # The inner model may name the encoder's columns.
            remember_origin(X, origin)
        keywords = of_rows(self.keywords, rows, self.n_rows)
        return BinaryInput(_safe_indexing(X, rows, axis=1) if is_pairwise else X, keywords, self.is_partial)

    def require_room(self, n_models: int, advice: str) -> None:
        """Raise if this many binary models would not fit in memory together."""
        width = self.X.shape[1] if len(getattr(self.X, "shape", ())) == 2 else 0
        if not has_room(size := n_models * float(width + _MODEL_OVERHEAD)):
            what = f"A model of {width:,} columns for each binary problem (there are {n_models:,})"
            raise no_room(
                size,
                what,
                advice if n_models > width else "Drop the empty columns of X, or hash it into fewer",
            )

    def fit_binary(self, model: Any, is_positive: Array, problem: str) -> Any:
        """``problem`` says which classes 1 and 0 stand for, as the inner model's errors know only those."""
        y = is_positive.astype(np.int64)
        try:
            if self.is_partial:
                # Update a copy, so that a failure in a later problem leaves this model unchanged.
                model = deepcopy(model)
                model.partial_fit(self.X, y, classes=np.arange(2), **self.keywords)
            else:
                model.fit(self.X, y, **self.keywords)
        except ValueError as error:
            error.add_note(f"This is the binary model of {problem}.")
            raise
        return model


def inner_has(method: str) -> Callable[[Any], bool]:
    """For ``available_if``: whether the inner models have the method. A search may gain it in a fit."""

    def check(wrapper: Any) -> bool:
        models = getattr(wrapper, "estimators_", [wrapper.estimator])
        if (stack := getattr(wrapper, "_stack_", None)) is not None and stack.has_models(models):
            models = stack.examples
        return all(getattr(model, method) for model in models)

    return check


class BinaryReduction(MetaEstimatorMixin, ClassifierMixin, Storable):
    """A classifier made of binary ones. A subclass supplies ``_learn``."""

    estimator: Any
    n_jobs: int | None
    classes_: Array
    estimators_: Sequence[Any]
    _MOST_LONE_CLASSES = Classifier._MOST_LONE_CLASSES

    # The weights are only handed on, so under metadata routing it is the inner model that asks for them.
    __metadata_request__fit = {"sample_weight": UNUSED}
    __metadata_request__partial_fit = {"sample_weight": UNUSED}

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)

    def score(self, X: Input, y: Input = None, sample_weight: Input = None) -> float:
        """Return the accuracy of ``predict(X)`` against ``y``.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Left out if X is a `Dataset`.
        sample_weight : array-like of shape (n_samples,), optional
        """
        return accuracy(self, X, y, sample_weight)

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn that the keywords of ``fit`` and ``partial_fit`` go to the inner model."""
        methods = MethodMapping().add(caller="fit", callee="fit")
        methods.add(caller="partial_fit", callee="partial_fit")
        return (
            MetadataRouter(owner=self)
            .add_self_request(self)
            .add(estimator=self.estimator, method_mapping=methods)
        )

    def _check_parameters(self) -> None:
        if not hasattr(self.estimator, "fit"):
            raise invalid(self, "estimator", "an estimator with a fit method")
        check_jobs(self)

    def _learn(self, batch: BinaryInput, classes: Array, codes: Array) -> Fitted:
        raise NotImplementedError

    def _fit_labels(self, batch: BinaryInput, y: Input, classes: Input = None) -> Self:
        labels = label_column(y, batch.n_rows)
        if not len(labels):
            raise ValueError("X is empty: found 0 sample(s). Check the step that selected it.")
        if batch.is_partial:
            known = classes_of_batches(classes, getattr(self, "classes_", None))
            codes = encode_as(labels, known)
        else:
            known, codes = encode(labels)
            check_class_count(known, len(codes), self._MOST_LONE_CLASSES)
        if len(known) < 2:
            raise ValueError(f"y has only one class: {known.tolist()}. This model needs at least 2 classes.")
        return self._commit(batch, self._learn(batch, known, codes) | {"classes_": known})

    def _batch(
        self, X: Input, sample_weight: Input, keywords: dict[str, Any], is_partial: bool
    ) -> BinaryInput:
        self._check_parameters()
        require_resident(
            X, type(self).__name__, "Use LogisticRegression or LinearSVC, which take many classes"
        )
        X = self._checked_rows(X) if is_partial and hasattr(self, "classes_") else self._rows(X)
        if not isinstance(X, Table):
            (X,) = indexable(X)
        if sample_weight is not None:
            keywords = keywords | {"sample_weight": as_weights(sample_weight, length(X))}
        if get_config()["enable_metadata_routing"]:
            method = "partial_fit" if is_partial else "fit"
            keywords = dict(process_routing(self, method, **keywords).estimator[method])
        return BinaryInput(X, keywords, is_partial)

    def _rows(self, X: Input) -> Any:
        """A table, checked once and shared, if the inner model is one of fastlin's numeric ones."""
        X, inner = eager(X), self.estimator
        if not (isinstance(inner, Classifier) and is_ours(inner)):
            return X
        if hasattr(inner, "cv"):  # Its splitter and scorer are the user's code, which expects arrays.
            return X
        accepts = get_tags(inner).input_tags
        return (
            X if accepts.allow_nan or accepts.string or isinstance(inner, MetaEstimatorMixin) else as_table(X)
        )

    def _checked_rows(self, X: Input) -> Any:
        if "estimators_" not in vars(self):  # The full check would double the time of a single row.
            check_is_fitted(self)
        X = self._rows(X)
        if isinstance(X, Table):
            check_table(self, X)
            X.schema = continued_schema(self, X)
        # The inner models check the names, and so the width of a frame, in which one column may hold several.
        elif len(getattr(X, "shape", ())) == 2 and not is_frame(X):
            check_columns(self, getattr(self, "feature_names_in_", None), X.shape[1])
        return X

    def _solve(self, batch: BinaryInput, solve: Callable[[int], Any], count: int) -> list[Any]:
        """``solve(k)`` for each binary problem k."""
        if not isinstance(batch.X, Table):
            return Parallel(n_jobs=self.n_jobs)(delayed(solve)(k) for k in range(count))
        solve = seeded_in_order(self.estimator, solve, count)
        with serial_blas, thread_limit(self.n_jobs):
            if count < get_num_threads():  # Too few to fill the pool, so let each of them use it.
                return [solve(k) for k in range(count)]
            return parallel_map(solve, range(count))

    def _commit(self, batch: BinaryInput, fitted: Fitted) -> Self:
        for name in ("n_features_in_", "feature_names_in_", "_schema_"):
            found = [getattr(model, name) for model in fitted["estimators_"] if hasattr(model, name)]
            if found:
                fitted[name] = found[0]
        if get_tags(self).input_tags.pairwise:  # Each inner model may have seen only its own columns.
            fitted["n_features_in_"] = batch.n_rows
            fitted.pop("feature_names_in_", None)
            fitted.pop("_schema_", None)
        return self._replace_fitted(fitted)

    def _require_room_for_scores(self, X: Any, copies: float) -> None:
        shape = length(X), len(self.classes_)
        require_room_for_table(shape, copies, "A score for each row and class", "Take fewer rows at a time")

    def _linear_scores(self, X: Any, models: Sequence[Any]) -> Floats | None:
        """The scores of these binary models from one pass over X, if each is a plain hyperplane."""
        if not isinstance(X, Table) or not all(map(_is_hyperplane, models)):
            return None
        planes = [model._hyperplanes() for model in models]
        if any(W.shape != (1, X.shape[1]) for W, _ in planes):
            return None
        require_room_for_model(len(models), X.shape[1], copies=2)
        W, b = (np.concatenate(parts) for parts in zip(*planes, strict=True))
        return linear_outputs(ResidentSource(X), W, b, SCORES)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        for name in ("pairwise", "sparse", "allow_nan", "positive_only"):
            setattr(tags.input_tags, name, getattr(inner, name))
        return tags


def _is_hyperplane(model: Any) -> bool:
    return isinstance(model, LinearClassifier) and type(model)._predict is LinearClassifier._predict


def confidence(model: Any, X: Any) -> Floats:
    """A binary model's score for its positive class."""
    if is_regressor(model):
        return model.predict(X)
    if hasattr(model, "decision_function"):
        return np.ravel(model.decision_function(X))
    return model.predict_proba(X)[:, 1]


def threshold(model: Any) -> float:
    """The confidence above which a binary model says yes."""
    return 0.0 if hasattr(model, "decision_function") and not is_regressor(model) else 0.5
