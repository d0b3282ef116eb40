"""A model as the steps that a row goes through."""

from typing import Any


def steps_of(model: Any) -> list[Any]:
    """Pipelines, at any depth, and a fitted `TableClassifier` are taken apart. The result is never empty."""
    if hasattr(model, "steps"):
        used = (step for _, step in model.steps if step not in (None, "passthrough"))
        return [inner for step in used for inner in steps_of(step)] or [model]
    return (
        [model.encoder_, model.model_] if hasattr(model, "encoder_") and hasattr(model, "model_") else [model]
    )
