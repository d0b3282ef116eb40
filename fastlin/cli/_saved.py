"""A model file, with what it remembers of its training file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from fastlin._types import Array, Floats
from fastlin.io._store.files import load_with_metadata, save

_KEY = "command_line"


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
    def __init__(self, path: str) -> None:
        whole, metadata = load_with_metadata(path)
        *self._transformers, self._model = _steps(whole) or [whole]
        if not (hasattr(self._model, "predict") and hasattr(self._model, "classes_")):
            raise ValueError(
                f"{path} holds a {type(self._model).__name__}, which is not a fitted classifier."
            )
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

    def apply(self, X: Any) -> tuple[Array, Floats]:
        """Each row's place in ``classes``, and its probabilities or else its scores."""
        for transformer in self._transformers:
            X = transformer.transform(X)
        scores = self._model.predict_proba(X) if self.has_probabilities else self._model.decision_function(X)
        return self.classes.searchsorted(self._model.predict(X)), scores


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
