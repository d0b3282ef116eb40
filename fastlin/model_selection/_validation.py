"""The rows that score the points of a penalty path, and the rule that ends it early."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlin._data.encoded import with_origin
from fastlin._data.inputs import is_stream, needs_memory
from fastlin._data.streams.dataset import Dataset
from fastlin._data.streams.stream_set import StreamSet, stream_set
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import frozen
from fastlin._runtime.warn import warn
from fastlin._text import some
from fastlin._types import Floats, Input
from fastlin.estimators._columns import check_columns
from fastlin.estimators._selection.path_scores import models_per_product, path_scores
from fastlin.estimators._selection.scoring import Metric, call_scorer
from fastlin.metrics._inputs import require_same_kind

# The score must stay down for this many points, and until C is this many times the best.
_PATIENCE, _LEAST_SPAN = 2, 10.0
# A fit takes about as long as this many reads of its rows.
_PASSES_PER_FIT = 10

Rows = tuple[Input, Input, Input]


def as_rows(validation: Any, scorer: Metric | Callable[..., float]) -> Rows:
    """X, y and the weights."""
    if isinstance(validation, tuple | list) and len(validation) in (2, 3):
        X, y, weight = (*validation, None)[:3]
    elif is_stream(validation) and not hasattr(validation, "dask"):
        X, y, weight = validation, None, None
    else:
        found = f"{len(validation)} items" if isinstance(validation, tuple) else type(validation).__name__
        raise ValueError(f"validation must be (X, y), (X, y, sample_weight) or a Dataset; got {found}.")
    if is_stream(X) and not isinstance(scorer, Metric):
        raise ValueError(needs_memory("Validation by a scorer", "A name, such as 'accuracy', does run there"))
    return X, y, weight


@dataclass
class Validation:
    X: Input
    data: TrainingSet  # Its classes are the models', and then any that they never saw.
    scorer: Metric | Callable[..., float]

    def scores(self, models: Sequence[Any]) -> list[float]:
        data = self.data
        if not isinstance(self.scorer, Metric):
            labels = data.classes[data.codes]
            return [call_scorer(self.scorer, model, self.X, labels, data.source.weight) for model in models]
        with _named():
            W, b = map(np.array, zip(*(model._hyperplanes() for model in models), strict=True))
            return path_scores(self.scorer, data.source, W, b, len(data.classes)).tolist()

    def batch_size(self, training: TrainingSet, may_stop: bool) -> int:
        """How many models to score together. A path that may stop fits ahead only as long as a read takes."""
        source, n_classes = self.data.source, len(training.classes)
        most = models_per_product(source, n_classes if n_classes > 2 else 1)
        ours, theirs = (each.n_values + each.read_cost for each in (source, training.source))
        return min(most, 1 + int(ours / (_PASSES_PER_FIT * theirs + 1))) if may_stop else most

    def effective_rows(self) -> float:
        """As many rows of equal classes and weights would be as noisy. A rare class counts for most."""
        data = self.data
        if isinstance(data, StreamSet):
            counts = data.unweighted().class_totals[data.class_totals > 0]
        elif (weight := data.source.weight) is None:
            counts = data.class_totals[data.class_totals > 0]
        else:  # Kish's effective sample size.
            totals, squares = (np.bincount(data.codes, (weight / weight.max()) ** power) for power in (1, 2))
            counts = totals[squares > 0] ** 2 / squares[squares > 0]
        return float(len(counts) ** 2 / np.sum(1 / counts))


@contextmanager
def opened(rows: Rows, scorer: Metric | Callable[..., float], blank: Any) -> Iterator[Validation]:
    """Checked against ``blank``, a model with the columns and classes of the path. A file is parsed once."""
    X, y, weight = rows
    if not is_stream(X):
        with _named():
            data = _recoded(TrainingSet.of(blank._source(X).table, y, weight), blank.classes_)
        yield Validation(X, data, scorer)
        return
    with ExitStack() as stack:
        with _named():
            matched = X._fitted_to(blank) if isinstance(X, Dataset) else X
            data = stack.enter_context(stream_set(matched, y, weight))
            schema, fitted = with_origin(data.source.schema, X), getattr(blank, "_schema_", None)
            if schema and fitted:
                fitted.require_alike(schema)
            check_columns(blank, data.source.names, data.source.n_columns)
            data = _recoded(data, blank.classes_)
        yield Validation(X, data, scorer)


def has_turned_down(Cs: Floats, scores: Sequence[float], n_rows: float) -> bool:
    """Whether the last scores are all clearly below the best, and show no recovery.

    Clearly is by the standard error of a score on ``n_rows`` rows: of a share, if it may be one.
    """
    known = np.where(np.isnan(scores), -np.inf, scores)
    peak = int(known.argmax())
    best, since = float(known[peak]), np.asarray(scores[peak + 1 :])
    if len(since) < _PATIENCE or Cs[len(scores) - 1] < _LEAST_SPAN * Cs[peak]:
        return False
    noise = (
        max(math.sqrt(best * (1 - best) / n_rows), 2 / n_rows) if 0 <= best <= 1 else abs(best) / n_rows**0.5
    )
    is_down = (since[-_PATIENCE:] < best - noise).all()
    return bool(is_down and since[-1] <= np.nanmin(since) + noise / 2)


def _recoded(data: TrainingSet, known: Any) -> TrainingSet:
    require_same_kind(known, data.classes, "the training y", "its y")
    position = {label: code for code, label in enumerate(known.tolist())}
    is_unseen = np.array([label not in position for label in data.classes.tolist()])
    unseen, listed = data.classes[is_unseen], some(map(repr, known.tolist()))
    if is_unseen.all():
        raise ValueError(
            f"None of its labels, {some(map(repr, unseen.tolist()))}, is among the classes {listed}."
        )
    if len(unseen):
        warn(
            f"validation has the label{'s' * (len(unseen) > 1)} {some(map(repr, unseen.tolist()))}, which "
            f"the training rows lack, so those rows count as wrong. The classes are {listed}."
        )
    codes = np.array([position.setdefault(label, len(position)) for label in data.classes.tolist()], np.int32)
    classes = np.concatenate([known, unseen]) if len(unseen) else known
    if isinstance(data, StreamSet):
        return replace(data, source=replace(data.source, codes=codes), classes=classes)
    return TrainingSet(replace(data.source, y=frozen(codes[data.codes])), classes)


@contextmanager
def _named() -> Iterator[None]:
    """The checks speak of X and y, which a user would take for the training rows."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In validation: {error}") from error
