"""Later files, read as a fitted model's own were.

The text reader marks each batch with how it read the file and each column. The model's schema keeps those
marks, and they come back here as `FittedColumns`.
"""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from fastlin._data.schema import schema_of
from fastlin._data.streams.dataset import Dataset
from fastlin.estimators._steps import steps_of


@dataclass(frozen=True)
class TrainingFormat:
    """How a training file was saved. Stored in model files under these names; fields may only be added."""

    header: bool | None = None
    delimiter: str | None = None
    quote: str | None = None
    encoding: str | None = None
    n_columns: int | None = None
    # Those in the file itself. Partition folders may have given more.
    n_features: int | None = None
    # The options that the user gave.
    given: Mapping[str, Any] = field(default_factory=dict)
    # The lines that "skip_lines" and "skip_footer" left out, if the user gave them.
    skipped: Mapping[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{name: value for name, value in stored.items() if name in cls.__dataclass_fields__})

    @property
    def code_page(self) -> str | None:
        return None if self.encoding is None or self.encoding.lower().startswith("utf") else self.encoding


@dataclass(frozen=True)
class FittedColumns:
    """What a fit knows of its features. A notation has "decimal", "thousands" and "unit", or "day_first"."""

    # None for a column that had no values.
    types: Mapping[str, str | None] = field(default_factory=dict)
    notations: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    file: TrainingFormat = field(default_factory=TrainingFormat)
    levels: Mapping[str, Container[str]] = field(default_factory=dict)

    @property
    def known_types(self) -> dict[str, str]:
        return {name: kind for name, kind in self.types.items() if kind}

    def convention(self, key: str) -> Any:
        """A file writes all its columns alike, so any of them tells."""
        return next((own[key] for own in self.notations.values() if own.get(key) is not None), None)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """For a file whose columns are matched by position."""
        return replace(
            self,
            types={names[name]: kind for name, kind in self.types.items() if name in names},
            notations={names[name]: own for name, own in self.notations.items() if name in names},
            levels={names[name]: own for name, own in self.levels.items() if name in names},
        )


def fitted_by(model: Any) -> FittedColumns:
    if (schema := schema_of(model)) is None:
        return FittedColumns()
    types = {name: column.scan_type for name, column in schema.fields.items()}
    notations = {name: own for name, own in schema.notations.items() if name in types}
    first = steps_of(model)[0]
    levels = first._known_levels() if hasattr(first, "_known_levels") else {}
    return FittedColumns(types, notations, TrainingFormat.of(schema.options), levels)


def read_for_model(rescan: Callable[..., Dataset], reader: Any, model: Any) -> Dataset | None:
    """The files as the model's schema has them read, or None if ``reader`` does so already."""
    fitted = fitted_by(model)
    return None if reader.reads_as(fitted) else rescan(fitted=fitted)
