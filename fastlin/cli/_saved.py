"""A model file, with what it remembers of its training file."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from fastlin._data.parts import count_rows
from fastlin._types import Array, Floats
from fastlin.cli._labels import LabelCodes
from fastlin.estimators._shapes import is_multilabel
from fastlin.io._store.files import load_with_metadata, save

_KEY = "command_line"
# A batch has up to a million rows, whatever the number of classes.
_SCORES_AT_ONCE = 1 << 23


@dataclass(frozen=True)
class Training:
    """Stored in model files under these names, which docs/command-line.md lists. Fields may only be added."""

    columns: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    target: list[Any] | None = None
    weight: str | None = None
    skip_unlabeled: bool = False
    options: dict[str, Any] = field(default_factory=dict)


def save_model(model: Any, training: Training, path: Path) -> None:
    save(model, path, metadata={_KEY: asdict(training)})


class SavedModel:
    """``positive`` is the positive class's place in ``classes``, or None unless there are two."""

    def __init__(self, path: str, positive: str | None, threshold: float | None) -> None:
        whole, metadata = load_with_metadata(path)
        *self._transformers, self._model = _steps(whole) or [whole]
        if not (hasattr(self._model, "predict") and hasattr(self._model, "classes_")):
            raise ValueError(
                f"{path} holds a {type(self._model).__name__}, which is not a fitted classifier."
            )
        if is_multilabel(self._model):
            raise ValueError(f"{path} holds a multilabel model. Use it from Python, through fastlin.load.")
        self.first = first = [*self._transformers, self._model][0]
        self.classes: Array = self._model.classes_
        self.n_features: int = first.n_features_in_
        self.is_named = hasattr(first, "feature_names_in_")
        self.is_encoded = hasattr(first, "_scan_types")
        self.has_probabilities = hasattr(self._model, "predict_proba")
        stored = metadata.get(_KEY)
        stored = stored if isinstance(stored, Mapping) else {}
        training = Training(
            **{item.name: stored[item.name] for item in fields(Training) if item.name in stored}
        )
        if self.is_named:
            training = _completed(training, first)
        self.training = training
        self._choose_decision(positive, threshold)

    def _choose_decision(self, positive: str | None, threshold: float | None) -> None:
        self.positive, self.threshold = None, threshold
        if (n_classes := len(self.classes)) == 2:
            codes = LabelCodes(self.classes, [], False)
            self.positive = 1 if positive is None else codes.code_of(positive, "--positive")
        elif positive is not None or threshold is not None:
            flag = "--positive" if threshold is None else "--threshold"
            raise ValueError(f"{flag} needs a model of two classes, and this one has {n_classes}.")
        if threshold is not None and self.has_probabilities and not 0 <= threshold <= 1:
            raise ValueError(f"--threshold is a probability for this model, from 0 to 1; got {threshold:g}.")

    def positive_score(self, scores: Floats) -> Floats:
        """A lone score speaks for the later class."""
        return scores[:, self.positive].copy() if scores.ndim == 2 else scores if self.positive else -scores

    def apply(self, X: Any) -> Iterator[tuple[slice, Array, Floats]]:
        """Runs of rows, with each row's place in ``classes`` and its probabilities or else its scores."""
        for transformer in self._transformers:
            X = transformer.transform(X)
        step = max(_SCORES_AT_ONCE // len(self.classes), 1)
        if (n_rows := count_rows(X)) <= step:
            yield slice(None), *self._answers(X)
            return
        for start in range(0, n_rows, step):
            yield slice(start, start + step), *self._answers(X[start : start + step])

    def _answers(self, X: Any) -> tuple[Array, Floats]:
        scores = self._model.predict_proba(X) if self.has_probabilities else self._model.decision_function(X)
        if self.threshold is None:
            return self.classes.searchsorted(self._model.predict(X)), scores
        is_positive = self.positive_score(scores) >= self.threshold
        return (is_positive if self.positive else ~is_positive).astype(int), scores


def _steps(model: Any) -> list[Any]:
    """Those that do something. A Pipeline may hold another, or "passthrough" or None in place of a step."""
    if isinstance(model, Pipeline):
        return [step for _, inner in model.steps for step in _steps(inner)]
    return [] if model in (None, "passthrough") else [model]


def _completed(training: Training, first: Any) -> Training:
    """With what the model itself knows, which is all there is if it was saved from Python."""
    names = first.feature_names_in_.tolist()
    if hasattr(first, "_scan_types"):
        types = first._scan_types()
        return replace(training, columns=training.columns or names, features=list(types), types=types)
    return replace(training, columns=training.columns or names, features=names)
