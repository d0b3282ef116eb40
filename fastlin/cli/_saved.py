"""A model file, with what it remembers of its training file."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from fastlin._data.streams.parts import count_rows
from fastlin._types import Array, Floats
from fastlin.cli._labels import LabelCodes
from fastlin.estimators._shapes import is_multilabel
from fastlin.estimators._steps import steps_of
from fastlin.estimators.tables.encoder import TableEncoder
from fastlin.io._model_files.files import load_metadata, load_with_metadata, save
from fastlin.io._readers.for_model import FittedColumns, TrainingFormat, fitted_by

_KEY = "command_line"
# A batch has up to a million rows, whatever the number of classes.
_SCORES_AT_ONCE = 1 << 23


@dataclass(frozen=True)
class Training:
    """Stored in model files under these names, which docs/reference.md lists. Fields may only be added."""

    columns: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    target: list[Any] | None = None
    weight: str | None = None
    skip_unlabeled: bool = False
    options: dict[str, Any] = field(default_factory=dict)


def save_model(model: Any, training: Training, path: Path) -> None:
    save(model, path, metadata={_KEY: asdict(training)})


def is_model_file(path: str) -> bool:
    try:
        load_metadata(path)
    except ValueError:
        return False
    return True


class SavedModel:
    """``positive`` is the positive class's place in ``classes``, or None unless there are two."""

    @classmethod
    def load(cls, path: str, positive: str | None = None, threshold: float | None = None) -> Self:
        whole, metadata = load_with_metadata(path)
        stored = metadata.get(_KEY)
        stored = stored if isinstance(stored, Mapping) else {}
        training = Training(
            **{item.name: stored[item.name] for item in fields(Training) if item.name in stored}
        )
        saved = cls(whole, training, path)
        saved._choose_decision(positive, threshold)
        return saved

    def __init__(self, whole: Any, training: Training, path: str) -> None:
        self.whole = whole
        *self._transformers, self._model = steps_of(whole)
        if not (hasattr(self._model, "predict") and hasattr(self._model, "classes_")):
            raise ValueError(
                f"{path} holds a {type(self._model).__name__}, which is not a fitted classifier."
            )
        self.is_multilabel = is_multilabel(self._model)
        if self.is_multilabel and (self._transformers or not hasattr(self._model, "predict_top_k")):
            raise ValueError(f"{path} holds a multilabel model. Use it from Python, through fastlin.load.")
        self.first = first = [*self._transformers, self._model][0]
        self.classes: Array = self._model.classes_
        self.n_features: int = first.n_features_in_
        self.is_named = hasattr(first, "feature_names_in_")
        self.is_encoded = isinstance(first, TableEncoder)
        self.has_probabilities = hasattr(self._model, "predict_proba")
        fitted = fitted_by(first)
        # The encoder ignores a column that was empty in the fit, so read it as text, which cannot fail.
        if self.is_encoded:
            fitted = replace(fitted, types={name: kind or "text" for name, kind in fitted.types.items()})
        self.fitted = _with_version1_format(fitted, training)
        if self.is_named:
            columns = training.columns or first.feature_names_in_.tolist()
            training = replace(training, columns=columns, features=list(self.fitted.types))
        self.training = training

    def _choose_decision(self, positive: str | None, threshold: float | None) -> None:
        self.positive, self.threshold = None, threshold
        if self.is_multilabel:
            if positive is not None or threshold is not None:
                raise ValueError("--positive and --threshold do not apply to a multilabel model.")
        elif (n_classes := len(self.classes)) == 2:
            codes = LabelCodes(self.classes, [], False)
            self.positive = 1 if positive is None else codes.code_of(positive, "--positive")
        elif positive is not None or threshold is not None:
            flag = "--positive" if threshold is None else "--threshold"
            raise ValueError(f"{flag} needs a model of two classes, and this one has {n_classes}.")
        if threshold is not None and self.has_probabilities and not 0 <= threshold <= 1:
            raise ValueError(f"--threshold is a probability for this model, from 0 to 1; got {threshold:g}.")

    def positive_score(self, scores: Floats) -> Floats:
        """The score of the positive class. A single score is that of the second class."""
        return scores[:, self.positive].copy() if scores.ndim == 2 else scores if self.positive else -scores

    def apply(self, X: Any) -> Iterator[tuple[slice, Array, Floats]]:
        """Runs of rows, with each row's place in ``classes`` and its probabilities or else its scores."""
        for transformer in self._transformers:
            X = transformer.transform(X)
        step = max(_SCORES_AT_ONCE // len(self.classes), 1)
        if (n_rows := count_rows(X)) <= step:
            yield slice(0, n_rows), *self._answers(X)
            return
        for start in range(0, n_rows, step):
            yield slice(start, start + step), *self._answers(X[start : start + step])

    def _answers(self, X: Any) -> tuple[Array, Floats]:
        scores = self._model.predict_proba(X) if self.has_probabilities else self._model.decision_function(X)
        if self.threshold is None:
            return self.classes.searchsorted(self._model.predict(X)), scores
        is_positive = self.positive_score(scores) >= self.threshold
        return (is_positive if self.positive else ~is_positive).astype(int), scores


def _with_version1_format(fitted: FittedColumns, training: Training) -> FittedColumns:
    """Format 1 kept how the training file was written in their metadata, and not in a schema."""
    options = training.options
    if fitted.file != TrainingFormat() or not options.keys() & {"header", "delimiter", "decimal"}:
        return fitted
    given = {name: options[name] for name in ("missing", "comment") if name in options}
    file = TrainingFormat.of(options | {"n_columns": len(training.columns), "given": given})
    types = {name: kind or training.types.get(name) for name, kind in fitted.types.items()}
    notation = {name: options.get(name) for name in ("decimal", "thousands", "day_first")}
    return replace(fitted, types=types, notations=dict.fromkeys(training.features, notation), file=file)
