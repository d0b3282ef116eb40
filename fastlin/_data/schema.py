"""What a fit learns of its columns besides their values, so that later rows are read in the same way."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from fastlin._types import Array

# What a column holds. One that has had no value has the type None.
NUMBER, BOOLEAN, STRING, MIXED, OBJECT = "number", "boolean", "string", "mixed", "object"
DATETIME, ZONED, TIME, DURATION = "datetime", "zoned datetime", "time", "duration"
# In place of a type, for a column that the model does not read.
DROPPED = "dropped"
TYPES = (None, NUMBER, BOOLEAN, STRING, MIXED, OBJECT, DATETIME, ZONED, TIME, DURATION, DROPPED)

# The key of Arrow's metadata under which a file reader says how a column, or the file, was written.
MARK = b"fastlin"
# What stands for a missing value in any column of a CSV file, unless the user lists other markers.
TEXT_MARKERS = frozenset({"?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N"})
_SCAN_TYPES = {
    None: None,
    NUMBER: "number",
    BOOLEAN: "number",
    DURATION: "number",
    DATETIME: "date",
    ZONED: "date",
}

Json = dict[str, Any]


class Field(NamedTuple):
    type: str | None
    notation: Json

    @property
    def scan_type(self) -> str | None:
        """The entry of ``scan(types=)`` that reads a file's column as this one was read in the fit."""
        return _SCAN_TYPES.get(self.type, "text")


@dataclass(frozen=True, eq=False)
class Schema:
    names: Array | None = None
    # One for each column; None if all are numbers.
    types: Sequence[str | None] | None = None
    # What a file reader marked: how each column was written, by name, and the options for the whole file.
    notations: Mapping[str, Json] = field(default_factory=dict)
    options: Json = field(default_factory=dict)
    # If TableEncoder made the columns, the digest of its plans.
    encoding: str | None = None

    @classmethod
    def of_arrow(cls, names: Array | None, arrow_schema: Any) -> Self:
        notations = {column.name: found for column in arrow_schema if (found := _mark(column.metadata))}
        return cls(names, None, notations, _mark(arrow_schema.metadata))

    @property
    def fields(self) -> dict[str, Field]:
        """The named columns that the model reads."""
        names = [] if self.names is None else list(self.names)
        types = self.types or [NUMBER] * len(names)
        return {
            name: Field(type, self.notations.get(name, {}))
            for name, type in zip(names, types, strict=False)
            if type != DROPPED
        }

    @property
    def is_of_text_cells(self) -> bool:
        """Whether the rows were read from delimited text or a workbook, whose cells the reader trims."""
        return "delimiter" in self.options

    @property
    def gap_markers(self) -> list[str]:
        """The cells that became gaps when the rows were read."""
        if not self.is_of_text_cells:
            return []
        return ["", *self.options.get("given", {}).get("missing", TEXT_MARKERS)]

    def require_alike(self, later: "Schema") -> None:
        """Raise if the numbers of later rows would mean something else."""
        self.require_encoding(later.encoding)
        for name, notation in later.notations.items():
            then, now = self.notations.get(name, {}).get("unit"), notation.get("unit")
            if then and now and then != now:
                raise ValueError(
                    f"Column {name!r} is in {now!r} here, but was in {then!r} in the rows of the fit. "
                    "Convert it to one unit."
                )

    def require_encoding(self, later: str | None) -> None:
        if later and self.encoding and later != self.encoding:
            raise ValueError(
                "These columns come from another TableEncoder than the one that the model was fitted on, or "
                "from the same after it has learnt more, so they mean something else. Call fit on the model "
                "again, or use the encoder as it was."
            )

    def merged(self, later: "Schema") -> Self:
        """This schema, with any type or notation that it lacks taken from that of later rows."""
        self.require_alike(later)
        notations = {
            name: later.notations.get(name, {}) | self.notations.get(name, {})
            for name in {**self.notations, **later.notations}
        }
        types = self.types or later.types
        if self.types and later.types:
            types = list(map(self._joint_type, range(len(self.types)), later.types))
        options, encoding = later.options | self.options, self.encoding or later.encoding
        return replace(self, types=types, notations=notations, options=options, encoding=encoding)

    def label(self, j: int) -> Any:
        return j if self.names is None else self.names[j]

    def _joint_type(self, j: int, later: str | None) -> str | None:
        assert self.types is not None
        earlier = self.types[j]
        if earlier is None or later is None or earlier == later:
            return earlier or later
        if (pair := {earlier, later}) & {MIXED, OBJECT}:
            return OBJECT if OBJECT in pair else MIXED
        raise ValueError(
            f"Column {self.label(j)!r} holds {earlier} values in some rows and {later} values in others. "
            "Give it one type."
        )


def joint_schema(earlier: Schema | None, later: Schema | None) -> Schema | None:
    return earlier.merged(later) if earlier and later else earlier or later


def schema_of(model: Any) -> Schema | None:
    """The schema of the input of a fitted estimator, or of a Pipeline's first step; None if it has none."""
    for _, step in getattr(model, "steps", ()):
        if step not in (None, "passthrough"):
            return schema_of(step)
    # Users may set the names by hand, and imported models have nothing else.
    schema, names = getattr(model, "_schema_", None), getattr(model, "feature_names_in_", None)
    if schema is None:
        return None if names is None else Schema(names)
    return schema if schema.names is names else replace(schema, names=names)


def _mark(metadata: Mapping[bytes, bytes] | None) -> Json:
    if not metadata or MARK not in metadata:
        return {}
    try:
        return dict(json.loads(metadata[MARK]))
    except (ValueError, TypeError):
        raise ValueError(
            f"The Arrow metadata of X has {metadata[MARK][:40]!r} under {MARK!r}, which is no JSON object. "
            "Remove that entry."
        ) from None
