"""One part's rows, labels and weights, checked; and what all parts must have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.classes import encode, label_column, require_few_classes, union
from fastlin._data.inputs import as_table
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.memory.table import Table
from fastlin._data.schema import Schema, joint_schema
from fastlin._data.streams.parts import Part, count_rows
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import as_weights
from fastlin._types import Array, Input


def checked_part(part: Part, table_of: Callable[[Input], Table] = as_table) -> TrainingSet | None:
    """With the part's own classes; None if it has no rows. A cache hands back parts that are checked."""
    if isinstance(part.y, Labels):
        return TrainingSet(ResidentSource(part.X, part.y.codes, part.weight), part.y.classes)
    if not count_rows(part.X):
        return None
    require_labels(part)
    table = table_of(part.X)
    classes, codes = encode(label_column(part.y, table.shape[0]))
    require_few_classes(classes)
    weight = as_weights(part.weight, len(codes), may_be_all_zero=True)
    return TrainingSet(ResidentSource(table, codes, weight), classes)


def require_labels(part: Part) -> None:
    if part.y is None:
        raise ValueError(
            "The rows have no labels. Name their column with scan(..., target=), or yield tuples (X, y)."
        )


class Labels(NamedTuple):
    classes: Array
    codes: Array


@dataclass(frozen=True)
class Columns:
    count: int
    schema: Schema | None

    @classmethod
    def of(cls, table: Table) -> "Columns":
        return cls(table.shape[1], table.schema)

    @property
    def names(self) -> Array | None:
        return self.schema.names if self.schema else None

    def merged(self, later: "Columns") -> "Columns":
        ours, theirs = (None if c.names is None else c.names.tolist() for c in (self, later))
        if self.count != later.count:
            difference = f"{self.count} columns, and a later one has {later.count}"
        elif ours is None or theirs is None:
            difference = "" if ours == theirs else "named columns, and another has not"
        else:
            pairs = ((a, b) for a, b in zip(ours, theirs, strict=True) if a != b)
            difference = next((f"the column {a!r} where a later one has {b!r}" for a, b in pairs), "")
        if difference:
            raise ValueError(f"One batch has {difference}. Give every batch the same columns.")
        return Columns(self.count, joint_schema(self.schema, later.schema))


def joint_classes(earlier: Any, later: Any) -> Array:
    """The classes of two summaries of parts, which must agree. ``earlier`` gains the ``columns`` of both."""
    earlier.columns = earlier.columns.merged(later.columns)
    classes = union(earlier.classes, later.classes)
    require_few_classes(classes)
    return classes


def require_weight(total: float) -> None:
    if not total > 0:
        raise ValueError("The data has no rows, or only rows of weight 0. Check the step that selected them.")


def positions_among(known: Array, classes: Array) -> Array:
    position = {label: code for code, label in enumerate(known.tolist())}
    labels = classes.tolist()
    if new := [label for label in labels if label not in position]:
        raise ValueError(changed(f"the label {new[0]!r} is new"))
    return np.array([position[label] for label in labels], np.int32)


def changed(how: str) -> str:
    return f"The data changed between two passes of the fit: {how}. Each pass must read the same rows."
